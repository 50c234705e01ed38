"""Working memory that counts ids, and is emptied as quickly as it was filled."""

from typing import NamedTuple

from tagreplay.kernels import I4, Row, helpers, inlined
from tagreplay.state.memory import MOST_KEYS, Memory, Scratch, scratch


@helpers
class Bag(NamedTuple):
    counts: Scratch[int]  # by id. Under 0, which is no id, stands the number of members
    found: Scratch[int]

    @inlined
    def members(self, memory: Memory) -> Row[int]:
        """In the order in which they came."""
        return self.found.first(memory, self.counts.row(memory)[0])

    @inlined
    def get(self, memory: Memory, member: int) -> int:
        return self.counts.row(memory)[member]

    @inlined
    def add(self, memory: Memory, member: int, count: int) -> None:
        counts = self.counts.row(memory)
        self.found.row(memory)[counts[0]] = member  # it stays only if it is new: no branch
        counts[0] += counts[member] == 0
        counts[member] += count

    def clear(self, memory: Memory) -> None:
        counts = self.counts.row(memory)
        for member in self.members(memory):
            counts[member] = 0
        counts[0] = 0


def bag() -> Bag:
    return Bag(scratch(I4, MOST_KEYS), scratch(I4, MOST_KEYS))
