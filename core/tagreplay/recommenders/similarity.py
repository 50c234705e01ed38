"""How alike two tags are, by the public posts that have them."""

from collections.abc import Mapping, Set

import numpy as np
from numpy.typing import NDArray

from tagreplay.folksonomy.indexes import Index, StoredPost
from tagreplay.state.tables import Table

_WIDE = 32  # a post with more tags has too many pairs to count, and is listed instead
_AT_ONCE = 256  # rows of a matrix
Key = tuple[str, str]


class Cooccurrence(Index):
    name = "tag-pairs"

    def open(self) -> None:
        self._pairs: Table[str, dict[str, int]] = self.table(dict[str, int], dict)
        self._wide: Table[str, list[Key]] = self.table(list[Key], list, "wide")  # by tag

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        for post, step in (old, -1), (new, 1):
            if post is None or not post.public:
                continue
            for tag in post.tags:
                if len(post.tags) > _WIDE:
                    listed = self._wide.edit(tag)
                    (listed.append if step > 0 else listed.remove)((post.user, post.resource))
                    continue
                counts = self._pairs.edit(tag)
                for other in post.tags:
                    counts[other] = counts.get(other, 0) + step
                    if not counts[other]:
                        del counts[other]

    def associations(self, shares: Mapping[str, float], own: Set[str]) -> dict[str, float]:
        """For the tags in `own`: Σ share(j) · Jaccard(tag, j)."""
        seeds = sorted(shares)
        wide = {key: n for n, key in enumerate({key for j in seeds for key in self._wide[j]})}
        paired = [self._pairs[j].keys() & own for j in seeds]
        tags = list(own if wide else set().union(*paired))
        columns = {tag: place for place, tag in enumerate(tags)}
        in_wide, sizes, scores = self._in_wide(tags, wide), self._sizes(tags), np.zeros(len(tags))
        for start in range(0, len(seeds), _AT_ONCE):
            some = seeds[start : start + _AT_ONCE]
            both = self._in_wide(some, wide) @ in_wide.T
            for row, seed, others in zip(both, some, paired[start:], strict=False):
                row[[columns[tag] for tag in others]] += [self._pairs[seed][t] for t in others]
            either = np.maximum(self._sizes(some)[:, None] + sizes - both, 1)
            for row in np.array([shares[seed] for seed in some])[:, None] * (both / either):
                scores += row
        return {tag: score for tag, score in zip(tags, scores.tolist(), strict=True) if score}

    def _sizes(self, tags: list[str]) -> NDArray[np.float64]:
        return np.array([self._pairs[t].get(t, 0) + len(self._wide[t]) for t in tags], float)

    def _in_wide(self, tags: list[str], wide: Mapping[Key, int]) -> NDArray[np.float64]:
        matrix = np.zeros((len(tags), len(wide)))
        for row, tag in zip(matrix, tags if wide else (), strict=False):
            row[[wide[key] for key in self._wide[tag] if key in wide]] = 1
        return matrix
