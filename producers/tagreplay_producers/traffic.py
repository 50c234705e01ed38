"""Events from any number of sources, merged into time order without repeats."""

from collections import Counter
from collections.abc import Iterator
from operator import attrgetter

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from tagreplay.blocks import Block, Fingerprints
from tagreplay.errors import SettingsError
from tagreplay.events import Event, Post, RawEvent, Request, Router
from tagreplay_producers.spool import Keys, Spool

_encode = msgspec.msgpack.Encoder().encode
_time = attrgetter("time")
_OCCURRENCE_STEP = np.uint64(0x9E3779B97F4A7C15)


class Traffic:
    """Add every source's events, then read `blocks`. Requests pass through the site profile."""

    def __init__(self, site: Router | None = None) -> None:
        self._site = site
        self._spool: Spool[Event] = Spool(Event)
        self._sources: dict[str, int] = {}
        self.posts = 0
        self.rejected = 0
        self.dropped: Counter[str] = Counter()
        self.overlapping = 0  # events that more than one source holds, counted by `blocks`

    def __len__(self) -> int:
        return self._spool.count

    def add(self, source: str, events: list[RawEvent]) -> None:
        kinds = list(map(type, events))
        self.posts += kinds.count(Post)
        if Request in kinds:
            given, events = self._route(source, events)
            records = list(map(_encode, events))
            contents = list(map(_encode, given))
        else:
            records = contents = list(map(_encode, events))
        self._spool.add(
            records,
            np.fromiter(map(_time, events), np.float64, len(events)),
            np.fromiter(map(xxh3_64_intdigest, contents), np.uint64, len(events)),
            self._sources.setdefault(source, len(self._sources)),
        )

    def blocks(self) -> Iterator[Block]:
        self.overlapping = 0
        for events, keys in self._spool.blocks():
            block = Block(events, keys["time"], keys["mark"])
            marks = np.sort(keys["mark"])
            if (marks[1:] == marks[:-1]).any():
                fingerprints = _numbered(keys)
                first = np.zeros(len(keys), bool)
                first[np.unique(fingerprints, return_index=True)[1]] = True
                block = Block(events, keys["time"], fingerprints).only(first)
                self.overlapping += len(keys) - len(block)
            yield block

    def close(self) -> None:
        self._spool.close()

    def _route(self, source: str, events: list[RawEvent]) -> tuple[list[RawEvent], list[RawEvent]]:
        """The events that are kept: as given, and with requests turned into interactions."""
        if self._site is None:
            raise SettingsError(
                f"{source} holds requests, which need a site profile: "
                "add --site bibsonomy, or --site FILE for your own"
            )
        given: list[RawEvent] = []
        routed: list[RawEvent] = []
        for event in events:
            result = self._site(event) if type(event) is Request else event
            if type(result) is str:
                self.dropped[result] += 1
            else:
                given.append(event)
                routed.append(result)  # type: ignore[arg-type]
        return given, routed


def _numbered(keys: Keys) -> Fingerprints:
    """Each content hash, varied by how many equal events its source had before it."""
    order = np.lexsort((keys["source"], keys["mark"]))
    marks, sources = keys["mark"][order], keys["source"][order]
    places = np.arange(len(keys), dtype=np.uint64)
    starts = places.copy()
    starts[1:][(marks[1:] == marks[:-1]) & (sources[1:] == sources[:-1])] = 0
    fingerprints = np.empty(len(keys), np.uint64)
    fingerprints[order] = marks + (places - np.maximum.accumulate(starts)) * _OCCURRENCE_STEP
    return fingerprints
