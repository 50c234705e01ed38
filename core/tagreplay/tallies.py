"""Counts of tags whose leaders are found without reading them all."""

from collections.abc import Collection
from typing import cast

from msgspec import Struct

from tagreplay.ranking import by_score

_FEW = 16


class Tally(Struct, array_like=True, dict=True):
    counts: dict[str, int] = {}
    posts: int = 0

    # By limit: the last answer of `top`, its lowest count, and the tags that have reached it since.
    _leaders = cast("dict[int, tuple[list[str], int, set[str]]] | None", None)

    def add(self, tags: Collection[str]) -> None:
        counts = self.counts
        self.posts += 1
        for tag in tags:
            counts[tag] = counts.get(tag, 0) + 1
        if self._leaders:
            for _, floor, risen in self._leaders.values():
                for tag in tags:
                    if counts[tag] >= floor:
                        risen.add(tag)

    def remove(self, tags: Collection[str]) -> None:
        self.posts -= 1
        for tag in tags:
            count = self.counts[tag] = self.counts[tag] - 1
            if not count:
                del self.counts[tag]
            for limit, (best, floor, risen) in list((self._leaders or {}).items()):
                if count > floor:
                    risen.add(tag)
                elif tag in best and self._leaders:
                    del self._leaders[limit]
                elif count < floor:
                    risen.discard(tag)

    def top(self, limit: int) -> list[str]:
        """The most frequent tags. The list is shared, and must not be changed."""
        counts = self.counts
        if len(counts) <= _FEW or len(counts) <= limit:
            return by_score(counts, limit)
        if self._leaders is None:
            self._leaders = {}
        if limit in self._leaders:
            best, _, risen = self._leaders[limit]
            if not risen:
                return best
            counts = {tag: counts[tag] for tag in risen.union(best)}
        best = by_score(counts, limit)
        self._leaders[limit] = best, counts[best[-1]], set()
        return best
