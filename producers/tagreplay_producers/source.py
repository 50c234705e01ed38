"""One input file: its text, and what was read, rejected and dropped from it."""

import json
import lzma
import re
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from io import TextIOWrapper
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct
from xopen import xopen

from tagreplay.errors import InputError
from tagreplay.events import RawEvent, parse_event
from tagreplay.times import FUTURE_ALLOWANCE

MAX_LINE = 1 << 20
_CHUNK = 1 << 18
_HEAD = 1 << 16
_UNDECODED = re.compile("[\udc80-\udcff]")


class Reject(Struct, frozen=True):
    """A record that could not be read."""

    file: str
    line: int
    cause: str
    text: str


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    encoding: str | None = None
    latest: float = field(default_factory=lambda: time.time() + FUTURE_ALLOWANCE)


class Source:
    def __init__(
        self, path: Path, name: str, options: ReadOptions, on_reject: Callable[[Reject], None]
    ) -> None:
        self.path, self.name, self.options = path, name, options
        self._on_reject = on_reject
        self.format = ""
        self.accepted = 0  # records that were understood, dropped ones included
        self.rejected = 0
        self.first_reject: Reject | None = None
        self.dropped: Counter[str] = Counter()

    @cached_property
    def encoding(self) -> str:
        with self.binary() as file:
            return self.options.encoding or json.detect_encoding(file.read(4))

    @cached_property
    def head(self) -> list[str]:
        """The first lines, by which a format is recognised."""
        with self.text() as file:
            return file.read(_HEAD).split("\n")

    @contextmanager
    def binary(self) -> Iterator[BinaryIO]:
        """The bytes, decompressed."""
        try:
            with xopen(self.path, "rb", threads=0) as file:
                yield file
        except EOFError:
            raise InputError(f"{self.name}: the compressed file is cut short") from None
        except (OSError, UnicodeError, zlib.error, lzma.LZMAError) as error:
            raise InputError(f"{self.name}: {getattr(error, 'strerror', 0) or error}") from None

    @contextmanager
    def text(self) -> Iterator[TextIOWrapper]:
        # Undecodable bytes are kept as surrogates, so that only their record is rejected.
        with self.binary() as file:
            yield TextIOWrapper(file, self.encoding, "surrogateescape")

    def chunks(self) -> Iterator[tuple[int, str]]:
        """Runs of whole lines, each with the number of its first line."""
        line = 1
        with self.text() as file:
            while text := file.read(_CHUNK):
                start = text.rfind("\n") + 1
                if start < len(text):
                    text += file.readline(MAX_LINE + 1 - (len(text) - start))
                lines = text.count("\n")
                if len(text) - start > MAX_LINE and not text.endswith("\n"):
                    cause = f"the line is longer than {MAX_LINE:,} characters"
                    self.reject(line + lines, cause, text[start : start + 200])
                    while (rest := file.readline(_CHUNK)) and not rest.endswith("\n"):
                        pass
                    text, lines = text[:start] + "\n", lines + 1
                yield line, text
                line += lines

    def lines(self) -> Iterator[tuple[int, str]]:
        """Every line with its number, without the line end."""
        for first, text in self.chunks():
            yield from enumerate(text.removesuffix("\n").split("\n"), first)

    def event(
        self, line: int, fields: Mapping[str, object], record: str | Mapping[str, object]
    ) -> RawEvent | None:
        """The checked event, or None after rejecting the record."""
        try:
            event = parse_event(fields, self.options.latest)
        except InputError as error:
            text = record if isinstance(record, str) else json.dumps(record, ensure_ascii=False)
            self.reject(line, str(error), text)
            return None
        self.accepted += 1
        return event

    def drop(self, reason: str) -> None:
        """Count a record that was understood and is no event."""
        self.accepted += 1
        self.dropped[reason] += 1

    def reject(self, line: int, cause: str, text: str) -> None:
        if _UNDECODED.search(text):
            cause = f"not valid {self.encoding}: name the encoding, as in --encoding cp1252"
        reject = Reject(self.name, line, _printable(cause), _printable(text))
        self.rejected += 1
        self.first_reject = self.first_reject or reject
        self._on_reject(reject)


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
