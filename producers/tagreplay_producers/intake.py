"""From the paths that a user names to checked traffic."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from tagreplay.errors import InputError, SettingsError, quoted
from tagreplay.events import Router
from tagreplay_producers.formats import FORMATS
from tagreplay_producers.source import ReadOptions, Reject, Source
from tagreplay_producers.traffic import Traffic


class Intake:
    """Reads files and folders. The callbacks hear of bad records, skipped files and progress."""

    def __init__(
        self,
        options: ReadOptions | None = None,
        site: Router | None = None,
        on_reject: Callable[[Reject], None] = lambda reject: None,
        on_note: Callable[[str], None] = lambda note: None,
        on_progress: Callable[[int], None] = lambda events: None,
    ) -> None:
        self._options = options or ReadOptions()
        self._site = site
        self._on_reject, self._on_note, self._on_progress = on_reject, on_note, on_progress
        self.sources: list[Source] = []
        if self._options.format not in (None, *FORMATS):
            raise SettingsError(
                f"no format is called {quoted(self._options.format)}; try {', '.join(FORMATS)}"
            )

    def read(self, paths: Sequence[str | Path]) -> Traffic:
        """Read everything, so that no event is replayed from input that turns out unusable."""
        traffic = Traffic(self._site)
        with ExitStack() as copies:
            found = (source for path in paths for source in self._open(Path(path), copies))
            self.sources = list({source.path.resolve(): source for source in found}.values())
            # Files of one format in one folder may refer to each other.
            groups: dict[tuple[str, Path], list[Source]] = {}
            for source in self.sources:
                groups.setdefault((source.format, source.path.parent), []).append(source)
            for (name, _), sources in groups.items():
                for source, events in FORMATS[name].read(sources):
                    traffic.add(source.name, events)
                    self._on_progress(len(traffic))
                for source in sources:
                    _check_readable(source)
                    traffic.rejected += source.rejected
                    traffic.dropped += source.dropped
        return traffic

    def _open(self, path: Path, copies: ExitStack) -> Iterator[Source]:
        if not path.is_dir():
            name = "standard input" if str(path) == "-" else str(path)
            source = Source(_rereadable(path, copies), name, self._options, self._on_reject)
            if not any(map(str.strip, source.head)):
                self._on_note(f"{name} is empty")
            elif self._recognise(source, self._options.format):
                yield source
            else:
                first = quoted(next(filter(str.strip, source.head)))
                raise InputError(
                    f"{name}: the format is not recognised. It starts with {first}. "
                    f"--format takes {', '.join(FORMATS)}"
                )
            return
        files = sorted(file for file in path.iterdir() if not file.name.startswith("."))
        skipped = []
        for file in files:
            source = Source(file, str(file), self._options, self._on_reject)
            known = file.is_file() and self._recognise(source, None)
            if known and self._options.format in (None, source.format):
                yield source
            else:
                skipped.append(file.name)
        if len(skipped) == len(files):
            raise InputError(f"{path}: the folder holds no file of a known format")
        if skipped:
            self._on_note(f"{path}: not read: {', '.join(skipped)}")

    def _recognise(self, source: Source, given: str | None) -> bool:
        names = (name for name, each in FORMATS.items() if each.recognises(source))
        source.format = given or next(names, "")
        return bool(source.format)


def _rereadable(path: Path, copies: ExitStack) -> Path:
    """The path itself, or a temporary copy of what a pipe holds."""
    if str(path) != "-" and (path.is_file() or not path.exists()):
        return path
    copy = copies.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
    pipe = sys.stdin.buffer if str(path) == "-" else copies.enter_context(path.open("rb"))
    shutil.copyfileobj(pipe, copy)
    copy.flush()
    return Path(copy.name)


def _check_readable(source: Source) -> None:
    if source.first_reject and source.rejected > source.accepted:
        raise InputError(
            f"{source.name} is mostly unreadable as {source.format}: {source.rejected:,} of "
            f"{source.rejected + source.accepted:,} records are bad. "
            f"Line {source.first_reject.line}: {source.first_reject.cause}"
        )
