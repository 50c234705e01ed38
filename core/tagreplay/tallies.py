"""Counts of tags whose leaders are found without reading them all."""

from collections.abc import Iterable
from typing import cast

from msgspec import Struct

from tagreplay.ranking import by_score

_FEW = 16


class Tally(Struct, array_like=True, dict=True):
    counts: dict[str, int] = {}
    posts: int = 0

    # The last answer of `top`, and the tags that have caught up with its weakest since.
    _leaders = cast("tuple[list[str], set[str], int] | None", None)

    def add(self, tags: Iterable[str]) -> None:
        counts = self.counts
        self.posts += 1
        if self._leaders is None:
            for tag in tags:
                counts[tag] = counts.get(tag, 0) + 1
            return
        _, risen, floor = self._leaders
        for tag in tags:
            count = counts[tag] = counts.get(tag, 0) + 1
            if count >= floor:
                risen.add(tag)

    def remove(self, tags: Iterable[str]) -> None:
        self.posts -= 1
        self._leaders = None
        for tag in tags:
            self.counts[tag] -= 1
            if not self.counts[tag]:
                del self.counts[tag]

    def top(self, limit: int) -> list[str]:
        counts = self.counts
        if len(counts) <= max(limit, _FEW):
            return by_score(counts, limit)
        if self._leaders is None or len(self._leaders[0]) < limit:
            best = by_score(counts, limit)
        else:
            best, risen, _ = self._leaders
            if not risen:
                return best[:limit]
            best = by_score({tag: counts[tag] for tag in risen.union(best)}, len(best))
        self._leaders = best, set(), counts[best[-1]]
        return best[:limit]
