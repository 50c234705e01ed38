"""One input file: its text, and what was read, rejected and dropped from it."""

import copy
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from functools import cached_property
from io import TextIOWrapper
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
from msgspec import Struct
from xopen import xopen

from tagreplay.errors import AmbiguityError, InputError
from tagreplay.events import MAX_BODY, RawEvent, parse_event
from tagreplay.times import Dates, latest_time
from tagreplay_producers.files.lookup import Lookup
from tagreplay_producers.files.markup import declared_encoding, is_html, plain_text

MAX_LINE = 1 << 20
_CHUNK = MAX_LINE  # no more, or a line past the limit could lie within one
_HEAD = 1 << 16
UNDECODED = re.compile("[\udc80-\udcff]")
_SURROGATE = re.compile("[\ud800-\udfff]")
# Each library that xopen may choose has an error class of its own.
_DECOMPRESSORS = re.compile("zlib|isal|igzip|lzma|zstd")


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
    timezone: tzinfo = UTC
    time_format: str | None = None
    date_order: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # a column's name by its role
    tag_separator: str | None = None
    default_user: str | None = None
    default_time: str | None = None  # for the rows of tables and exports that have none
    log_format: str | None = None
    user_field: str | None = None
    user_pattern: str | None = None
    from_: float = -math.inf  # Unix seconds: only events from this time on are read,
    until: float = math.inf  # and only those before this one

    @property
    def latest(self) -> float:
        """It moves with the clock: a pipe or a growing file may be read for hours."""
        return latest_time()


class Source:
    def __init__(
        self, path: Path, name: str, options: ReadOptions, on_reject: Callable[[Reject], None]
    ) -> None:
        self.path, self.name, self.options = path, name, options
        self.origin = name  # files of one origin never overlap: their equal events all count
        self._on_reject = on_reject
        self.format = ""
        self.owner = ""  # the user of an export that names none
        self.user_column = ""  # of a table that may hold several people's posts
        self.accepted = 0  # records that were understood, dropped ones included
        self.rejected = 0
        self.first_reject: Reject | None = None
        self.dropped: Counter[str] = Counter()
        self.details: list[str] = []  # how the file was understood, for `inspect`
        self.warnings: list[str] = []
        self.mended: Counter[str] = Counter()  # what was changed so that a record could be kept
        self.aliases: Lookup | None = None  # resources by the other names that requests use
        self.dates = Dates(options.timezone, options.time_format, options.date_order)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, also in another process, knows the file's start and has counted nothing."""
        known = {"format": self.format, "encoding": self.encoding, "head": self.head}
        return Source, (self.path, self.name, self.options, None), known

    def twin(self, on_reject: Callable[[Reject], None]) -> Self:
        twin = copy.copy(self)
        twin._on_reject = on_reject
        return twin

    @cached_property
    def encoding(self) -> str:
        with self.binary() as file:
            start = file.read(_HEAD)
        return self.options.encoding or declared_encoding(start) or json.detect_encoding(start[:4])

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
        except Exception as error:
            kind = type(error)
            if not (issubclass(kind, OSError | UnicodeError) or _DECOMPRESSORS.search(str(kind))):
                raise
            raise InputError(f"{self.name}: {getattr(error, 'strerror', 0) or error}") from None

    @contextmanager
    def text(self, newline: str | None = None) -> Iterator[TextIOWrapper]:
        # Undecodable bytes are kept as surrogates, so that only their record is rejected.
        with self.binary() as file:
            yield TextIOWrapper(file, self.encoding, "surrogateescape", newline)

    def chunks(self, newline: str | None = None) -> Iterator[tuple[int, str]]:
        """Runs of whole lines, each with the number of its first. A rejected line is empty."""
        for first, text in self.unchecked_chunks(newline):
            yield first, text if self.within_limit(first, text) else "\n"

    def unchecked_chunks(self, newline: str | None = None) -> Iterator[tuple[int, str]]:
        """Runs of whole lines. A line past the limit comes cut, alone."""
        line = 1
        with self.text(newline) as file:
            while text := file.read(_CHUNK):
                start = text.rfind("\n") + 1
                if start < len(text):
                    text += file.readline(MAX_LINE + 1 - (len(text) - start))
                lines = line_ends(text)
                if len(text) - start > MAX_LINE and not text.endswith("\n"):
                    if start:
                        yield line, text[:start]
                    line, lines, text = line + lines, 1, text[start:]
                    while (rest := file.readline(_CHUNK)) and not rest.endswith("\n"):
                        pass
                yield line, text
                line += lines

    def within_limit(self, first: int, text: str) -> bool:
        """False after rejecting a line that came cut."""
        if len(text) <= MAX_LINE or "\n" in text:
            return True
        self.reject(first, f"the line is longer than {MAX_LINE:,} characters", text[:200])
        return False

    def lines(self, newline: str | None = None) -> Iterator[tuple[int, str]]:
        """Every line with its number, without the line end."""
        for first, text in self.chunks(newline):
            yield from enumerate(text.removesuffix("\n").split("\n"), first)

    def event(self, line: int, fields: dict[str, object], record: object) -> RawEvent | None:
        """The checked event, or None after rejecting the record. Every format's way to events."""
        try:
            latest = self.options.latest
            time = fields["time"] = self.dates.checked(fields.get("time"), latest)
            given = fields.pop("modified", None) if fields.get("type") == "post" else None
            if given not in (None, "", 0, "0"):
                modified = self.dates.checked(given, latest)
                fields["modified"] = modified if modified > time else None
            event = parse_event(fields, latest)
        except AmbiguityError as error:
            raise self.error(line, str(error)) from None
        except InputError as error:
            self.reject(line, str(error), record)
            return None
        self.accepted += 1
        return event

    def body(self, *cells: object, html: bool | None = None) -> str | None:
        """A post's body from an export's texts. Whatever they hold, the post is not lost over it.

        Unless `html` is given, each text shows whether it is HTML.
        """
        texts = []
        for text in filter(None, cells):
            if type(text) is not str:
                continue
            if not text.isascii() and _SURROGATE.search(text):
                self.mended[f"bodies that are not valid {self.encoding} (see --encoding)"] += 1
                text = _SURROGATE.sub("\ufffd", text)
            texts.append(plain_text(text) if html or (html is None and is_html(text)) else text)
        body = "\n".join(filter(None, map(str.strip, texts)))
        if len(body) > MAX_BODY:
            self.mended[f"bodies cut at {MAX_BODY:,} characters"] += 1
        return body[:MAX_BODY] or None

    def error(self, line: int, cause: str) -> InputError:
        """For a fault after which the rest of the file cannot be trusted."""
        return InputError(f"{self.name}:{line}: {_printable(cause)}")

    def drop(self, reason: str) -> None:
        """Count a record that was understood and is no event."""
        self.accepted += 1
        self.dropped[reason] += 1

    def reject(self, line: int, cause: str, record: object) -> None:
        text = record if isinstance(record, str) else _as_json(record)
        if UNDECODED.search(text):
            cause = f"not valid {self.encoding}: name the encoding, as in --encoding cp1252"
        self.report(Reject(self.name, line, _printable(cause), _printable(text)))

    def report(self, reject: Reject) -> None:
        self.rejected += 1
        self.first_reject = self.first_reject or reject
        self._on_reject(reject)


def line_ends(text: str) -> int:
    """`str.count` takes five times as long."""
    return int(np.count_nonzero(np.frombuffer(text.encode(errors="surrogatepass"), "u1") == 10))


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _as_json(record: object) -> str:
    try:
        return json.dumps(record, ensure_ascii=False, default=str)
    except RecursionError:
        return ""
