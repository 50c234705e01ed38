"""Going on from the cursor that a bridge of state format 1 left in its last envelope."""

import math

import msgspec
from msgspec import Struct

from tagreplay_producers.kafka.clients import Place
from tagreplay_streams.bridge.merge import Item, Mark
from tagreplay_streams.bridge.sources import Sources


class _Mark(Struct, array_like=True):
    low: int  # the oldest record that is not yet released
    previous: float | None  # the time of the event before that one
    read: int


class _Position(Struct):
    """A record has been released if it lies before its partition's `read` and not after `time`."""

    time: float
    marks: dict[Place, _Mark]


class OldCursor(Struct):
    """The events from number `start` are those released between two positions."""

    start: int
    before: _Position
    after: _Position

    @staticmethod
    def decode(data: bytes) -> "OldCursor | None":
        try:
            return msgspec.msgpack.decode(data, type=OldCursor)
        except msgspec.DecodeError:
            return None

    def resume(self, sources: Sources, *, level: bool) -> list[Item]:
        """Unless the partitions are `level`, it returns the last release, made again."""
        first = self.after if level else self.before
        for place in self.after.marks:
            mark = first.marks.get(place, _Mark(0, None, 0))
            if sources.reads(place[0]):
                sources.merge.lanes[place] = Mark(mark.low, previous=mark.previous)
        sources.skip_lost()
        _release_up_to(first, sources)  # which every partition has
        return [] if level else _release_up_to(self.after, sources)


def _release_up_to(position: _Position, sources: Sources) -> list[Item]:
    for place, mark in position.marks.items():
        if lane := sources.merge.lanes.get(place):
            for records in sources.reader.between(place, lane.read, mark.read):
                sources.take(place, records, again=True)
            lane.read = max(lane.read, mark.read)
    sources.merge.time = position.time
    return sources.merge.release(-math.inf)
