"""Rows that are hash tables, from one positive integer to another."""

from typing import NamedTuple

from tagreplay.kernels import I4, Row, helper, helpers, hint, inlined, record
from tagreplay.kernels.records import bit_length, prefetch
from tagreplay.state.arrays import Rows, rows
from tagreplay.state.memory import MOST_KEYS, Memory, Scratch, scratch


@record
class Entry:
    key: I4  # 0 in a free slot
    value: I4


_TEMPORARY: Scratch[Entry] = scratch(Entry, MOST_KEYS)


@helpers
class Maps(NamedTuple):
    """A map for each owner. A missing key has the value 0.

    The order of the entries depends on ids and on history, so no result may depend on it.
    """

    slots: Rows[Entry]

    def entries(self, memory: Memory, owner: int) -> Row[Entry]:
        """With free slots among them. `look_up` finds a key."""
        return self.slots.get(memory, owner)

    def size(self, memory: Memory, owner: int) -> int:
        return self.slots.head(memory, owner).count

    def get(self, memory: Memory, owner: int, key: int) -> int:
        return look_up(self.slots.get(memory, owner), key)

    def put(self, memory: Memory, owner: int, key: int, value: int) -> None:
        step = value - self.get(memory, owner, key)
        if step:
            self.add(memory, owner, key, step)

    def add(self, memory: Memory, owner: int, key: int, step: int) -> int:
        """Change a value by `step`, and return it."""
        entries = self.slots.get(memory, owner)
        slot = _slot(entries, key) if len(entries) else 0
        if not (len(entries) and entries[slot].key):
            if 4 * self.size(memory, owner) + 4 > 3 * len(entries):
                slot = _slot(self._grown(memory, owner), key)
            self.slots.count_up(memory, owner, 1)
        entry = self.slots.item(memory, owner, slot)
        entry.key, entry.value = key, entry.value + step
        if entry.value:
            return entry.value
        self._vacate(memory, owner, slot)
        return 0

    def clear(self, memory: Memory, owner: int) -> None:
        self.slots.count_up(memory, owner, -self.size(memory, owner))
        self.slots.renew(memory, owner, 0)

    def _grown(self, memory: Memory, owner: int) -> Row[Entry]:
        old = self.slots.get(memory, owner)
        spare = _TEMPORARY.first(memory, len(old))
        for slot in range(len(old)):
            spare[slot] = old[slot]
        entries = self.slots.renew(memory, owner, max(2, 2 * len(spare)))
        for entry in spare:
            if entry.key:
                fill(entries, entry.key, entry.value)
        return entries

    def _vacate(self, memory: Memory, owner: int, slot: int) -> None:
        """Free a slot, and move up the keys that had to pass it."""
        entries = self.slots.get(memory, owner)
        entries[slot].key = 0
        self.slots.count_up(memory, owner, -1)
        slot = slot + 1 & len(entries) - 1
        while entries[slot].key:
            entry = self.slots.item(memory, owner, slot)
            key, value, entry.key, entry.value = entry.key, entry.value, 0, 0
            fill(entries, key, value)
            slot = slot + 1 & len(entries) - 1
        if not self.size(memory, owner):
            self.slots.renew(memory, owner, 0)


def maps(name: str) -> Maps:
    return Maps(rows(name, Entry))


@helper
def temporary_map(memory: Memory, keys: int) -> Row[Entry]:
    """Free slots for so many keys. Valid until the next call, or a change to any map."""
    slots = 2 << bit_length(keys)
    _TEMPORARY.clear(memory, 0, slots)
    return _TEMPORARY.first(memory, slots)


@inlined
def fill(entries: Row[Entry], key: int, value: int) -> None:
    entry = entries[_slot(entries, key)]
    entry.key, entry.value = key, value


@inlined
def look_up(entries: Row[Entry], key: int) -> int:
    return entries[_slot(entries, key)].value if len(entries) else 0


@hint
def prefetch_key(entries: Row[Entry], key: int) -> None:
    prefetch(entries, _first_slot(entries, key))


@inlined
def _first_slot(entries: Row[Entry], key: int) -> int:
    return key * 0x9E3779B1 >> 19 & max(len(entries) - 1, 0)


@inlined
def _slot(entries: Row[Entry], key: int) -> int:
    """The slot that has the key, or is free for it."""
    slot = _first_slot(entries, key)
    while entries[slot].key != key and entries[slot].key:
        slot = slot + 1 & len(entries) - 1
    return slot
