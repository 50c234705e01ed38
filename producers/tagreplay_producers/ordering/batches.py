"""Events made ready for the spool: routed, encoded and hashed."""

from collections import Counter
from functools import partial
from itertools import compress
from operator import attrgetter
from typing import Any

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from tagreplay.blocks import Fingerprints
from tagreplay.errors import SettingsError
from tagreplay.events import Event, Interaction, Post, RawEvent, Request, Router
from tagreplay_producers.files.lookup import Lookup
from tagreplay_producers.kafka.envelopes import packed_array
from tagreplay_producers.site import Site, built_in

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(list[Event]).decode
_time = attrgetter("time")


class Batch(Struct):
    """Events in one piece, which costs little to hand from one process to another."""

    packed: bytes  # a MessagePack array
    times: NDArray[np.float64]
    marks: Fingerprints  # a hash of each event as it was given
    posts: int
    requests: int
    dropped: Counter[str]

    def events(self) -> list[Event]:
        return _decode(self.packed)

    def rename(self, aliases: Lookup) -> None:
        """Give the resources of page views their usual names."""
        self.packed = _encode([_renamed(event, aliases) for event in self.events()])


def pack(source: str, events: list[RawEvent], site: Router | None) -> Batch:
    kinds = Counter(map(type, events))
    dropped: Counter[str] = Counter()
    if kinds[Request]:
        results = _routed(source, events, site, only_requests=kinds[Request] == len(events))
        if str in map(type, results):
            dropped.update([result for result in results if type(result) is str])
            kept = [type(result) is not str for result in results]
            events, results = list(compress(events, kept)), list(compress(results, kept))
    contents = list(map(_encode, events))
    return Batch(
        _encode(results) if kinds[Request] else packed_array(contents),
        np.fromiter(map(_time, events), np.float64, len(events)),
        np.fromiter(map(xxh3_64_intdigest, contents), np.uint64, len(events)),
        kinds[Post],
        kinds[Request],
        dropped,
    )


def _routed(
    source: str, events: list[Any], site: Router | None, *, only_requests: bool
) -> list[Any]:
    """The events, with each request's interaction in its place, or the reason why it has none."""
    if site is None:
        raise SettingsError(
            f"{source} holds requests, which need a site profile: "
            f"add --site with one of {', '.join(built_in())}, or with a file of your own"
        )
    route = site.route if isinstance(site, Site) else partial(map, site)
    if only_requests:
        return list(route(events))
    routed = iter(route([event for event in events if type(event) is Request]))
    return [next(routed) if type(event) is Request else event for event in events]


def _renamed(event: Event, aliases: Lookup) -> Event:
    if type(event) is Interaction and event.resource and (name := aliases.get(event.resource)):
        return msgspec.structs.replace(event, resource=name)
    return event
