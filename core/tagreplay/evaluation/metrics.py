"""The metrics, computed from integer counts of outcomes so that totals merge exactly.

With h hits among the s <= k tags shown and n true tags:

- precision is the mean of h/s, or 0 where nothing was shown, and recall the mean of h/n;
- f is the mean of 2h/(s+n), and f_strict the mean of 2h/(k+n);
- f_challenge is the harmonic mean of precision and recall, or 0 where both are 0;
- coverage is the share of posts with any suggestion.
"""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from msgspec import Struct

from tagreplay.predictions import MAX_K

# An outcome packs, from the lowest bit: which ranks were hits, how many tags were shown, and how
# many were true. That fixes (h, s, n) for every k.
OUTCOME_BITS = 26
_SHOWN, _TRUE = MAX_K, MAX_K + 4


class Scores(Struct, frozen=True):
    precision: float
    recall: float
    f: float
    f_strict: float
    f_challenge: float


class Result(Struct, frozen=True):
    """One recommender's metrics over a set of posts."""

    posts: int
    coverage: float
    by_k: dict[int, Scores]


def outcome(ranking: Sequence[str], true_tags: Collection[str]) -> int:
    code = len(true_tags) << _TRUE | len(ranking) << _SHOWN
    for tag in true_tags:
        if tag in ranking:
            code |= 1 << ranking.index(tag)
    return code


def result(outcomes: Mapping[int, int]) -> Result:
    """The metrics of posts, given how many had each outcome.

    >>> result({outcome(["css", "web"], {"web", "html", "design"}): 1}).by_k[5].f
    0.4
    """
    codes = np.array(sorted(outcomes), np.int64)
    posts = sum(outcomes.values())
    counts = np.array([outcomes[code] for code in codes.tolist()], np.int64)
    k = np.arange(1, MAX_K + 1)[:, None]
    hits = (codes >> (k - 1) & 1).cumsum(axis=0) * counts
    shown, true = np.minimum(codes >> _SHOWN & 15, k), codes >> _TRUE
    terms = np.array(
        [hits / np.maximum(shown, 1), hits / true, 2 * hits / (shown + true), 2 * hits / (k + true)]
    )
    means = (terms.sum(axis=2) / max(posts, 1)).T.tolist()
    by_k = {
        size: Scores(p, r, f, strict, 2 * p * r / (p + r) if p + r else 0.0)
        for size, (p, r, f, strict) in enumerate(means, 1)
    }
    return Result(posts, int(counts[shown[0] > 0].sum()) / max(posts, 1), by_k)
