"""Merging partitions by event time. It reads no clock, and does no I/O."""

import math
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec import Struct, structs
from numpy.typing import ArrayLike, NDArray

from tagreplay.events import Event
from tagreplay.live_time import SiteClock, Stamps
from tagreplay.times import HOUR
from tagreplay_producers.kafka.clients import Place
from tagreplay_streams.bridge.mapping.rows import SETTLING, RowChange

Item = Event | RowChange
_time = attrgetter("time")
_TIME, _LANE, _OFFSET, _SERIAL, _TIMED, _SLOT = range(6)  # the rows of the buffer's table


class Mark(Struct):
    """A partition's records before `read` are released or refused, but for the `pending` ones."""

    read: int
    pending: list[tuple[int, int]] = []  # each from an offset to before another
    previous: float | None = None  # the time of the last item that was read
    reached: float = -math.inf  # the event time that the partition is believed to have come to
    stamps: Stamps = ()  # only the inbox has any
    placed: dict[int, float] = {}  # the times that pending records took from those before them

    @property
    def low(self) -> int:
        return self.pending[0][0] if self.pending else self.read


class Position(Struct):
    time: float = -math.inf  # of the latest released event
    marks: dict[Place, Mark] = {}
    clock: SiteClock = SiteClock()
    retried: int = 0  # the dead letters before this offset were fed in again


class Merge:
    def __init__(self, lateness: float) -> None:
        self._lateness = lateness
        self.lanes: dict[Place, Mark] = {}  # never removed. Only `marks` fills in `pending`
        self.time = -math.inf
        self.clock = SiteClock()
        # The buffer, in order of arrival: a column of the table for each item.
        self._table: NDArray[np.float64] = np.empty((6, 0))
        self._items: NDArray[Any] = np.empty(0, object)  # by slot: copying it touches every item
        self._free = 0  # the next slot
        self._serial = 0  # rises by one within an `add`, and by more between two
        self.has_rows = False

    def __len__(self) -> int:
        return int(self._table.shape[1])

    def add(
        self,
        place: Place,
        items: Sequence[Item],
        offsets: ArrayLike,
        stamped: ArrayLike,
        timed: ArrayLike = True,
    ) -> None:
        """Take a partition's next items, with their records' offsets and own times.

        An item is `timed` if its time is the site's own, not one that the HTTP API gave it.
        """
        lane, size = self.lanes[place], len(items)
        if not size:
            return
        table, times = np.empty((6, size)), np.fromiter(map(_time, items), float, size)
        table[_TIME], table[_OFFSET], table[_TIMED] = times, offsets, timed
        table[_LANE], table[_SERIAL] = [*self.lanes].index(place), self._serial + np.arange(size)
        self._serial += size + 1
        if self._free + size > len(self._items):
            room = np.empty(8 * (len(self) + size), object)
            self._items, self._free = np.concatenate([self._items[self._slots()], room]), len(self)
            self._table[_SLOT] = np.arange(len(self))
        table[_SLOT] = self._free + np.arange(size)
        self._items[self._free : self._free + size] = np.fromiter(items, object, size)
        self._table, self._free = np.concatenate([self._table, table], axis=1), self._free + size
        # One timestamp alone proves no progress: its record or the previous event must agree.
        time, ahead = table[_TIME], np.subtract(table[_TIME], stamped)
        before = np.append(-math.inf if lane.previous is None else lane.previous, time[:-1])
        agreed = (ahead >= -HOUR) & (ahead <= self._lateness)
        reached = np.where(agreed, time, np.minimum(time, before)).max()
        lane.previous, lane.reached = items[-1].time, max(lane.reached, float(reached))

    def horizon(self, busy: list[Place], now: float) -> float:
        """The event time up to which nothing more is expected. Idle partitions hold nothing up."""
        if busy:
            return min(min(self.lanes[place].reached for place in busy) - self._lateness, now)
        if self.has_rows:  # a database's changes come as they happen, however old its rows are
            return now
        furthest = max(lane.reached for lane in self.lanes.values())
        if furthest == -math.inf and len(self):
            furthest = float(self._table[_TIME].min())
        return min(max(furthest, self.time) + HOUR, now)

    def release(self, horizon: float) -> list[Item]:
        """The items up to the horizon, and the late ones, in time order."""
        if self.has_rows:
            self._keep_rows_in_order()
            horizon = self._gather_posts(max(horizon, self.time))
        due = self._table[_TIME] <= max(horizon, self.time)
        if not due.any():
            return []
        order = self._in_order(due)
        slots, times = self._slots()[order], self._table[_TIME, order]
        items, self._items[slots] = self._items[slots].tolist(), None
        self.time = max(self.time, float(times[-1]))
        timed = times[self._table[_TIMED, order] > 0]  # in order, so those between say nothing
        self.clock = self.clock.after(np.delete(timed, slice(1, -2)).tolist())
        self._table = self._table.compress(~due, axis=1)
        return items  # type: ignore[no-any-return]

    def marks(self) -> dict[Place, Mark]:
        table, pending = self._table, [list[tuple[int, int]]() for _ in self.lanes]
        firsts = np.flatnonzero(np.diff(table[_SERIAL], prepend=-2) > 1)
        lasts = np.append(firsts[1:], len(self))[: len(firsts)] - 1
        runs = table[_LANE, firsts], table[_OFFSET, firsts], table[_OFFSET, lasts] + 1
        for number, start, end in np.array(runs, np.int64).T.tolist():
            own = pending[number]
            own.append((own.pop()[0] if own and own[-1][1] >= start else start, end))
        marks = {}
        for (place, lane), own in zip(self.lanes.items(), pending, strict=True):
            mark = marks[place] = structs.replace(lane, pending=own)
            mark.placed = {at: time for at, time in lane.placed.items() if at >= mark.low}
            lane.placed = dict(mark.placed)
        return marks

    def _slots(self) -> NDArray[np.intp]:
        return np.asarray(self._table[_SLOT], np.intp)

    def _in_order(self, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
        """By time, then by partition, then as they came."""
        places, names = chosen.nonzero()[0], [*self.lanes]
        ranks = np.argsort(sorted(range(len(names)), key=names.__getitem__))
        lanes = ranks[self._table[_LANE, places].astype(np.intp)]
        return places[np.lexsort((lanes, self._table[_TIME, places]))]

    def _keep_rows_in_order(self) -> None:
        """A row's changes apply as they came, whatever their times say."""
        latest: dict[bytes, float] = {}
        for place, item in enumerate(self._items[self._slots()].tolist()):
            if type(item) is RowChange:
                if item.time < latest.get(item.key, -math.inf):
                    item.time = self._table[_TIME, place] = latest[item.key]
                latest[item.key] = item.time

    def _gather_posts(self, horizon: float) -> float:
        """Give a new post's rows the time of its first. Returns a horizon that splits none."""
        opened: dict[bytes, float] = {}
        changed, items = set[bytes](), self._items[self._slots()]
        for place in self._in_order(self._table[_TIME] <= horizon).tolist():
            if type(item := items[place]) is RowChange and item.time > -math.inf:
                if item.key not in changed and (group := item.group):
                    if item.time - opened.get(group, -math.inf) > SETTLING:
                        opened[group] = item.time
                    item.time = self._table[_TIME, place] = opened[group]
                changed.add(item.key)
        unsettled = [first for first in opened.values() if first > horizon - SETTLING]
        return math.nextafter(min(unsettled), -math.inf) if unsettled else horizon
