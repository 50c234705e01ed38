"""When each user used each tag."""

import struct
from bisect import bisect_left
from functools import cached_property

from msgspec import Struct

from tagreplay.activation import Activations
from tagreplay.indexes.base import Index
from tagreplay.posts import StoredPost

_TIME = struct.Struct("d")


class History(Struct, array_like=True, dict=True):
    """One user's tag assignments, private ones included."""

    # For each tag, its times as packed doubles, ascending: NumPy and the store take them as is.
    uses: dict[str, bytearray] = {}

    @cached_property
    def _summaries(self) -> dict[float, Activations]:
        return {}

    def activations(self, decay: float) -> Activations:
        if decay not in self._summaries:
            self._summaries[decay] = Activations(self.uses, decay)
        return self._summaries[decay]

    def add(self, tag: str, time: float) -> None:
        times = self.uses.get(tag)
        if times is None:
            self.uses[tag] = bytearray(_TIME.pack(time))
        elif _TIME.unpack_from(times, -8)[0] <= time:
            times += _TIME.pack(time)
        else:
            place = _place(times, time)
            times[place:place] = _TIME.pack(time)
        for summary in self._summaries.values():
            summary.used(tag, time)

    def remove(self, tag: str, time: float) -> None:
        times = self.uses[tag]
        place = _place(times, time)
        del times[place : place + 8]
        if not times:
            del self.uses[tag]
        for summary in self._summaries.values():
            summary.revised(tag)


def _place(times: bytearray, time: float) -> int:
    return 8 * bisect_left(memoryview(times).cast("d"), time)


class Histories(Index):
    name = "histories"

    def open(self) -> None:
        self.histories = self.table(History, History)

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        if new is None:
            if old:
                self.histories.remove(old.user)
            return
        history = self.histories.edit(new.user)
        added = new.assignments()
        if old:
            for tag, time in old.assignments().items():
                if added.get(tag) == time:
                    del added[tag]
                else:
                    history.remove(tag, time)
        for tag, time in added.items():
            history.add(tag, time)
