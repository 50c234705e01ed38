"""When each user used each tag."""

import struct
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct

from tagreplay.activation import Activations
from tagreplay.indexes.base import Index
from tagreplay.posts import StoredPost

_USE = struct.Struct("dd")
_pack = _USE.pack


class History(Struct, array_like=True, dict=True):
    """One user's tag assignments, private ones included."""

    tags: list[str] = []  # by slot, from 1
    # (time, slot) pairs in time order, packed so that NumPy and the store take them as they are.
    uses: bytearray = bytearray()

    @cached_property
    def slots(self) -> dict[str, int]:
        return {tag: slot for slot, tag in enumerate(self.tags)}

    @cached_property
    def _activations(self) -> dict[float, Activations]:
        return {}

    def activations(self, decay: float) -> Activations:
        if decay not in self._activations:
            self._activations[decay] = Activations(self.uses, self.tags, decay)
        return self._activations[decay]

    def add(self, tags: Iterable[str], time: float) -> None:
        slots, uses = self.slots, self.uses
        if not self.tags:
            self.tags.append("")
        later = None
        if uses and _USE.unpack_from(uses, -_USE.size)[0] > time:
            place = self._place(time)
            later, uses[place:] = uses[place:], b""
            self._activations.clear()
        for tag in tags:
            slot = slots.get(tag)
            if slot is None:
                slot = slots[tag] = len(self.tags)
                self.tags.append(tag)
            uses += _pack(time, slot)
        if later:
            uses += later

    def remove(self, tag: str, time: float) -> None:
        place, use = self._place(time), _pack(time, self.slots[tag])
        while not self.uses.startswith(use, place):
            place += _USE.size
        del self.uses[place : place + _USE.size]
        self._activations.clear()

    def _place(self, time: float) -> int:
        return _USE.size * bisect_left(memoryview(self.uses).cast("d")[::2], time)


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
        if len(new.versions) == 1:
            history.add(new.tags, new.versions[0].time)
            return
        added = new.assignments()
        if old:
            for tag, time in old.assignments().items():
                if added.get(tag) == time:
                    del added[tag]
                else:
                    history.remove(tag, time)
        for tag, time in added.items():
            history.add((tag,), time)
