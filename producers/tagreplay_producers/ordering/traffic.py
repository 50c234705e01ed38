"""Events from any number of sources, merged into time order without repeats."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tagreplay.blocks import OCCURRENCE_STEP, Block, Fingerprints
from tagreplay.events import Event, RawEvent, Router
from tagreplay_producers.files.lookup import Lookup
from tagreplay_producers.ordering.batches import Batch, pack
from tagreplay_producers.ordering.external_sort import ExternalSort, Keys


class Traffic:
    """Add every source's events, then read `blocks`. Requests pass through the site profile."""

    def __init__(self, site: Router | None = None) -> None:
        self._site = site
        self._spool: ExternalSort[Event] = ExternalSort(Event)
        self._sources: dict[str, int] = {}
        self.aliases: list[Lookup] = []  # resources by the other names that requests use
        self.posts = 0
        self.rejected = 0
        self.dropped: Counter[str] = Counter()
        self.overlapping = 0  # events that more than one source holds, counted by `blocks`

    def __len__(self) -> int:
        return self._spool.count

    def add(self, source: str, events: list[RawEvent]) -> None:
        self.add_batch(source, pack(source, events, self._site))

    def add_batch(self, source: str, batch: Batch) -> None:
        self._admit(batch)
        self._spool.add(batch.packed, batch.times, batch.marks, self._number(source))

    def blocks(self) -> Iterator[Block]:
        self.overlapping = 0
        for events, keys in self._spool.blocks():
            fingerprints, first = distinct(keys)
            block = Block.of(events, fingerprints).only(first)
            self.overlapping += len(keys) - len(block)
            yield block

    def close(self) -> None:
        self._spool.close()
        for aliases in self.aliases:
            aliases.close()

    def _number(self, source: str) -> int:
        return self._sources.setdefault(source, len(self._sources))

    def _admit(self, batch: Batch) -> None:
        self.posts += batch.posts
        self.dropped.update(batch.dropped)
        for aliases in self.aliases if batch.requests else ():
            batch.rename(aliases)


def distinct(keys: Keys) -> tuple[Fingerprints, NDArray[np.bool_]]:
    """Each event's fingerprint, and whether it is the first with it: the others are overlap."""
    first = np.ones(len(keys), bool)
    marks = np.sort(keys["mark"])
    if not (marks[1:] == marks[:-1]).any():
        return keys["mark"], first
    fingerprints = _numbered(keys)
    first[:] = False
    first[np.unique(fingerprints, return_index=True)[1]] = True
    return fingerprints, first


def _numbered(keys: Keys) -> Fingerprints:
    """Each content hash, varied by how many equal events its source had before it."""
    order = np.lexsort((keys["source"], keys["mark"]))
    marks, sources = keys["mark"][order], keys["source"][order]
    places = np.arange(len(keys), dtype=np.uint64)
    starts = places.copy()
    starts[1:][(marks[1:] == marks[:-1]) & (sources[1:] == sources[:-1])] = 0
    fingerprints = np.empty(len(keys), np.uint64)
    fingerprints[order] = marks + (places - np.maximum.accumulate(starts)) * OCCURRENCE_STEP
    return fingerprints
