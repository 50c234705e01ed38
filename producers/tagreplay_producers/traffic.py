"""Events from any number of sources, merged into time order without repeats."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import compress
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from tagreplay.blocks import Block, Fingerprints
from tagreplay.errors import SettingsError
from tagreplay.events import Event, Interaction, Post, RawEvent, Request, Router
from tagreplay_producers.lookup import Lookup
from tagreplay_producers.site import Site, built_in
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
        self.aliases: list[Lookup] = []  # resources by the other names that requests use
        self.posts = 0
        self.rejected = 0
        self.dropped: Counter[str] = Counter()
        self.overlapping = 0  # events that more than one source holds, counted by `blocks`

    def __len__(self) -> int:
        return self._spool.count

    def add(self, source: str, events: list[RawEvent]) -> None:
        _, records, times, marks = self._prepared(source, events)
        self._spool.add(records, times, marks, self._number(source))

    def blocks(self) -> Iterator[Block]:
        self.overlapping = 0
        for events, keys in self._spool.blocks():
            fingerprints, first = distinct(keys)
            block = Block(events, keys["time"], fingerprints).only(first)
            self.overlapping += len(keys) - len(block)
            yield block

    def close(self) -> None:
        self._spool.close()
        for aliases in self.aliases:
            aliases.close()

    def _number(self, source: str) -> int:
        return self._sources.setdefault(source, len(self._sources))

    def _prepared(
        self, source: str, events: list[RawEvent]
    ) -> tuple[list[Any], list[bytes], NDArray[np.float64], Fingerprints]:
        """The events to replay, their encodings and times, and a hash of each as it was given."""
        kinds = list(map(type, events))
        only_requests = Request in kinds and kinds.count(Request) == len(kinds)
        self.posts += 0 if only_requests else kinds.count(Post)
        contents: Iterable[bytes]
        if Request in kinds:
            given, events = self._route(source, events, only_requests)
            records, contents = list(map(_encode, events)), map(_encode, given)
        else:
            records = contents = list(map(_encode, events))
        times = np.fromiter(map(_time, events), np.float64, len(events))
        marks = np.fromiter(map(xxh3_64_intdigest, contents), np.uint64, len(events))
        return events, records, times, marks

    def _route(
        self, source: str, events: list[RawEvent], only_requests: bool
    ) -> tuple[list[RawEvent], list[RawEvent]]:
        """The events that are kept: as given, and with requests turned into interactions."""
        if self._site is None:
            raise SettingsError(
                f"{source} holds requests, which need a site profile: "
                f"add --site with one of {', '.join(built_in())}, or with a file of your own"
            )
        route = self._site.route if isinstance(self._site, Site) else partial(map, self._site)
        results: list[Any]
        if only_requests:
            results = list(route(events))  # type: ignore[arg-type]
        else:
            routed = iter(route([event for event in events if type(event) is Request]))
            results = [next(routed) if type(event) is Request else event for event in events]
        if reasons := [result for result in results if type(result) is str]:
            self.dropped.update(reasons)
            kept = [type(result) is not str for result in results]
            events, results = list(compress(events, kept)), list(compress(results, kept))
        for aliases in self.aliases:
            results = [_renamed(result, aliases) for result in results]
        return events, results


def _renamed(event: Event, aliases: Lookup) -> Event:
    if type(event) is Interaction and event.resource and (name := aliases.get(event.resource)):
        return msgspec.structs.replace(event, resource=name)
    return event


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
    fingerprints[order] = marks + (places - np.maximum.accumulate(starts)) * _OCCURRENCE_STEP
    return fingerprints
