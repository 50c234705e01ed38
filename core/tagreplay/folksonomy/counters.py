"""How often each tag occurs in some posts, and which tags lead."""

from typing import NamedTuple

from tagreplay.kernels import Row, helpers, hint
from tagreplay.ranking import Ranked, rank
from tagreplay.state.arrays import Rows, rows
from tagreplay.state.maps import Entry, Maps, maps
from tagreplay.state.memory import Memory

LEADERS = 16


@helpers
class Counters(NamedTuple):
    """A counter for each owner."""

    counts: Maps
    leading: Rows[Ranked]
    most: int  # leaders of each

    def entries(self, memory: Memory, owner: int) -> Row[Entry]:
        return self.counts.entries(memory, owner)

    def posts(self, memory: Memory, owner: int) -> int:
        return self.leading.head(memory, owner).count

    def leaders(self, memory: Memory, owner: int, limit: int) -> Row[Ranked]:
        """The most frequent tags, up to `most`, with their counts as scores."""
        return self.leading.first(memory, owner, limit)

    @hint
    def prefetch(self, memory: Memory, owner: int) -> None:
        self.leading.prefetch(memory, owner)
        self.counts.slots.prefetch(memory, owner)

    def count_post(self, memory: Memory, owner: int, step: int) -> None:
        self.leading.count_up(memory, owner, step)

    def add(self, memory: Memory, owner: int, tag: int, step: int) -> int:
        """Change a tag's count by `step`, and return it."""
        count = self.counts.add(memory, owner, tag, step)
        self._rank_anew(memory, owner, tag, count, step)
        return count

    def _rank_anew(self, memory: Memory, owner: int, tag: int, count: int, step: int) -> None:
        leaders = self.leading.get(memory, owner)
        size = len(leaders)
        if size == self.most and max(count, count - step) < leaders[size - 1].score:
            return
        place = 0
        while place < size and leaders[place].tag != tag:
            place += 1
        if place == size and step < 0:
            return
        if place == size and size < self.most:
            self.leading.append(memory, owner)
        leaders = self.leading.edit(memory, owner, 0, self.leading.head(memory, owner).length)
        if step > 0:  # it can only pass those before it
            rank(memory, self.leaders(memory, owner, place + 1), place, tag, float(count))
            return
        for later in range(place, size - 1):
            leaders[later] = leaders[later + 1]
        rank(memory, leaders, size - 1, tag, float(count))
        if not count or leaders[size - 1].tag == tag:
            self._find_leaders(memory, owner)

    def _find_leaders(self, memory: Memory, owner: int) -> None:
        leaders = self.leading.renew(memory, owner, min(self.counts.size(memory, owner), self.most))
        size = 0
        for entry in self.entries(memory, owner):
            if entry.key:
                size = rank(memory, leaders, size, entry.key, float(entry.value))


def counters(name: str, most: int = LEADERS) -> Counters:
    return Counters(maps(f"{name}:counts"), rows(f"{name}:leaders", Ranked), most)
