"""An external sort by time, in bounded memory."""

import math
import os
import tempfile
from bisect import insort
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tagreplay_producers.ordering.pages import Page, SourcedBlock, unpacked

# Blocks come out with one to two times so many events or bytes, unless a timestamp has more.
BLOCK_EVENTS, BLOCK_BYTES = 1 << 14, 1 << 23
_RUN_BYTES = 1 << 25
_PAGE_EVENTS, _PAGE_BYTES = 1 << 12, 1 << 19
_PAGES_PER_STEP = 4
_SMALL_PAGE = 1 << 16  # bytes
_OVERLAP = 4  # pages of one run that the merge may have to hold at once
_LEAST_SHARE = 512  # events to take from the average open page, to be worth the calls


class _Stored(NamedTuple):
    first_time: float
    offset: int
    events: int
    size: int


@dataclass
class _Open:
    """A page that the merge has read, and has given out before `start`."""

    stored: _Stored
    events: SourcedBlock
    start: int = 0

    def before(self, time: float) -> int:
        return int(self.events.block.times.searchsorted(time)) - self.start

    def take(self, count: int) -> SourcedBlock:
        self.start += count
        return self.events.part(self.start - count, self.start)


class ExternalSort:
    """Takes events in any order, and gives them back in time order.

    They go to an unnamed temporary file in runs of pages. Few pages of a run overlap in time, so
    merging holds few at once. Equal times keep their input order, which the file's order tells.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._stored: list[_Stored] = []
        self._run: list[tuple[Page, int]] = []
        self._run_bytes = 0
        self._spilling: Iterator[None] = iter(())  # the steps left of the previous run
        self.count = 0

    def add(self, page: Page, source: int = 0) -> None:
        if page.events:
            self._run.append((page, source))
            self._run_bytes += len(page.data)
            self.count += page.events
        next(self._spilling, None)
        if self._run_bytes >= _RUN_BYTES:
            self._end_run()

    def blocks(self) -> Iterator[SourcedBlock]:
        """The events, in blocks that never split a timestamp."""
        self._end_run()
        deque(self._spilling, maxlen=0)
        self._file.flush()
        pages = sorted(self._stored)
        # No page that is still unread holds anything before the next page's first time.
        horizons = [page.first_time for page in pages[1:]] + [math.inf]
        held: list[_Open] = []
        for page, horizon in zip(pages, horizons, strict=False):
            insort(held, _Open(page, self._read(page)), key=lambda each: each.stored.offset)
            ready = [(each, count) for each in held if (count := each.before(horizon))]
            events = sum(count for _, count in ready)
            size = sum(count * each.stored.size / each.stored.events for each, count in ready)
            enough = events >= max(BLOCK_EVENTS, _LEAST_SHARE * len(ready)) or size >= BLOCK_BYTES
            if enough or horizon == math.inf:
                merged = SourcedBlock.joined([each.take(n) for each, n in ready]).in_time_order()
                held = [each for each in held if each.start < len(each.events)]
                if events < 2 * BLOCK_EVENTS and size < 2 * BLOCK_BYTES:
                    yield merged
                else:
                    even = math.ceil(events / (events // BLOCK_EVENTS or 1))
                    yield from _pieces(merged, even, BLOCK_BYTES)

    def close(self) -> None:
        self._file.close()

    def _end_run(self) -> None:
        deque(self._spilling, maxlen=0)
        self._spilling, self._run, self._run_bytes = self._spill(self._run), [], 0

    def _spill(self, run: list[tuple[Page, int]]) -> Iterator[None]:
        """Write a run, in steps: between two, the caller can hand its readers more work."""
        if _can_stay([page for page, _ in run]):
            for page, source in run:
                self._write(page, np.full(page.events, source, np.uint32).tobytes())
            return
        whole = SourcedBlock.joined([SourcedBlock.of(page.block(), source) for page, source in run])
        run.clear()
        yield
        whole = SourcedBlock(whole.block.compacted(), whole.sources)
        yield
        whole = whole.in_time_order()
        yield
        for number, piece in enumerate(_pieces(whole, _PAGE_EVENTS, _PAGE_BYTES)):
            self._write(Page.of(piece.block), piece.sources.tobytes())
            if not number % _PAGES_PER_STEP:
                yield

    def _write(self, page: Page, sources: bytes) -> None:
        size = len(sources) + len(page.data)
        self._stored.append(_Stored(page.first_time, self._file.tell(), page.events, size))
        self._file.writelines([sources, page.data])

    def _read(self, page: _Stored) -> SourcedBlock:
        data = memoryview(os.pread(self._file.fileno(), page.size, page.offset))
        sources = np.frombuffer(data, np.uint32, page.events).copy()
        return SourcedBlock(unpacked(data[sources.nbytes :]), sources).in_time_order()


def _can_stay(run: list[Page]) -> bool:
    """Whether the pages can be merged as they came. Those of a log can, even read backwards."""
    if len(run) <= 1:
        return True
    firsts, lasts = np.sort([(page.first_time, page.last_time) for page in run], axis=0).T
    overlap = (np.arange(1, len(run) + 1) - lasts.searchsorted(firsts, "right")).max()
    return overlap <= _OVERLAP and sum(len(page.data) for page in run) >= _SMALL_PAGE * len(run)


def _pieces(whole: SourcedBlock, events: int, size: int) -> Iterator[SourcedBlock]:
    start = 0
    for block in whole.block.pieces(events, size):
        yield SourcedBlock(block, whole.sources[start : start + len(block)])
        start += len(block)
