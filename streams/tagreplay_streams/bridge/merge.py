"""Merging partitions by event time. It reads no clock, and does no I/O."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from operator import itemgetter

from msgspec import Struct

from tagreplay.events import Event
from tagreplay.live_time import SiteClock, Stamps
from tagreplay.times import HOUR
from tagreplay_producers.kafka.clients import Place

_time = itemgetter(0)


class Mark(Struct, array_like=True):
    low: int  # the oldest record that is not yet released
    previous: float | None  # the time of the event before that one
    read: int  # the next record to read
    stamps: Stamps = ()  # as of `previous`


class Position(Struct):
    """A record has been released if it lies before its partition's `read` and not after `time`."""

    time: float = -math.inf
    marks: dict[Place, Mark] = {}
    clock: SiteClock = SiteClock()

    def covers(self, place: Place, offset: int, time: float) -> bool:
        return time <= self.time and place in self.marks and offset < self.marks[place].read


@dataclass
class Lane:
    """One source partition."""

    read: int
    previous: float | None
    heard: float  # when, on the caller's clock, it last gave a record
    reached: float = -math.inf  # the event time that it is believed to have come to
    stamps: Stamps = ()  # only the inbox has any


class Merge:
    def __init__(self, lateness: float) -> None:
        self._lateness = lateness
        self.lanes: dict[Place, Lane] = {}
        self.time = -math.inf
        self.clock = SiteClock()
        # (time, place, offset, index in the record, event, timed, its lane's previous and stamps)
        self._buffer: list[tuple[float, Place, int, int, Event, bool, float | None, Stamps]] = []

    def __len__(self) -> int:
        return len(self._buffer)

    def add(
        self, place: Place, offset: int, events: list[Event], stamped: float, *, timed: bool = True
    ) -> None:
        """Take one record's events, which share a time. `stamped` is the record's own time.

        They are `timed` if their time is the site's own, not one that the HTTP API gave them.
        """
        lane, time = self.lanes[place], events[0].time
        before = lane.previous, lane.stamps
        for index, event in enumerate(events):
            self._buffer.append((time, place, offset, index, event, timed and not index, *before))
        # One timestamp alone proves no progress: its record or the previous event must agree.
        if not stamped - HOUR <= time <= stamped + self._lateness:
            reached = -math.inf if lane.previous is None else min(time, lane.previous)
        else:
            reached = time
        lane.previous = time
        if reached > lane.reached:
            lane.reached = reached

    def horizon(self, busy: list[Place], now: float) -> float:
        """The event time up to which nothing more is expected. Idle partitions hold nothing up."""
        if busy:
            return min(min(self.lanes[place].reached for place in busy) - self._lateness, now)
        furthest = max(lane.reached for lane in self.lanes.values())
        if furthest == -math.inf and self._buffer:
            furthest = min(map(_time, self._buffer))
        return min(max(furthest, self.time) + HOUR, now)

    def release(self, horizon: float) -> list[Event]:
        """The events up to the horizon, and the late ones, in time order."""
        buffer = self._buffer
        buffer.sort()
        end = bisect_right(buffer, max(horizon, self.time), key=_time)
        if end:
            self.time = max(self.time, buffer[end - 1][0])
        self._buffer = buffer[end:]
        self.clock = self.clock.after([entry[0] for entry in buffer[:end] if entry[5]])
        return [entry[4] for entry in buffer[:end]]

    def position(self) -> Position:
        marks = {p: Mark(n.read, n.previous, n.read, n.stamps) for p, n in self.lanes.items()}
        for _, place, offset, _, _, _, previous, stamps in self._buffer:
            if offset < (mark := marks[place]).low:
                mark.low, mark.previous, mark.stamps = offset, previous, stamps
        return Position(self.time, marks, self.clock)
