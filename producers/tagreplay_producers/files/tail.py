"""The lines of a file as they are written, across renaming and truncation."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from tagreplay_producers.files.source import MAX_LINE

_READ = 1 << 18
_START = 256  # bytes by which a file that was truncated and has grown again is told
# A server writes to a renamed log until it is told to reopen it.
_RETIRE_SECONDS = 60


class OpenFile:
    """A place in one file. `generation` differs for each file that a path has named."""

    def __init__(self, descriptor: int, generation: int) -> None:
        self.descriptor, self.generation = descriptor, generation
        self.offset, self.line = 0, 1
        self._start = b""
        self._skipping = False

    def truncated(self) -> bool:
        start = os.pread(self.descriptor, _START, 0)
        same = start.startswith(self._start) and os.fstat(self.descriptor).st_size >= self.offset
        self._start = start if same else self._start
        return not same

    def read(self, *, final: bool = False) -> tuple[int, bytes] | None:
        """Some whole lines and the first one's number. A line past the limit comes cut, alone."""
        data = os.pread(self.descriptor, _READ, self.offset)
        while self._skipping and data:
            self.offset += data.find(b"\n") + 1 or len(data)
            self._skipping = b"\n" not in data
            data = os.pread(self.descriptor, _READ, self.offset)
        if b"\n" not in data and len(data) == _READ:
            data = os.pread(self.descriptor, MAX_LINE + 1, self.offset)
            self._skipping = b"\n" not in data and len(data) > MAX_LINE
        if not (self._skipping or (final and b"\n" not in data)):
            data = data[: data.rfind(b"\n") + 1]
        if not data:
            return None
        first = self.line
        self.offset, self.line = self.offset + len(data), first + (data.count(b"\n") or 1)
        return first, data


class Tail:
    def __init__(self, path: Path, current: OpenFile, clock: Callable[[], float]) -> None:
        self._path, self._current, self._clock = path, current, clock
        self._retiring: dict[OpenFile, float] = {}  # by when each was last written

    def poll(self) -> Iterator[tuple[int, int, bytes]]:
        """A bounded amount of new lines, as generation, first line's number and bytes."""
        self._notice_rotation()
        for file, written in list(self._retiring.items()):
            idle = self._clock() - written > _RETIRE_SECONDS
            if lines := file.read(final=idle):
                self._retiring[file] = self._clock()
                yield file.generation, *lines
                return  # the older file goes first
            if idle:
                del self._retiring[file]
                os.close(file.descriptor)
        if lines := self._current.read():
            yield self._current.generation, *lines

    def close(self) -> None:
        for file in (self._current, *self._retiring):
            os.close(file.descriptor)

    def _notice_rotation(self) -> None:
        current = self._current
        try:
            if not os.path.samestat(self._path.stat(), os.fstat(current.descriptor)):
                self._current = OpenFile(os.open(self._path, os.O_RDONLY), current.generation + 1)
                self._retiring[current] = self._clock()
                return
        except FileNotFoundError:
            pass  # renamed, and not yet made anew
        if current.truncated():
            self._current = OpenFile(current.descriptor, current.generation + 1)
