"""Turning scores into rankings. Ties always rank by tag, in code point order."""

from collections.abc import Mapping

from tagreplay.kernels import F8, I4, Row, helper, inlined, record
from tagreplay.state.memory import Memory
from tagreplay.vocabulary import TAGS

MOST_RANKED = 1 << 20


@record
class Ranked:
    score: F8
    tag: I4
    order: I4  # the tag's


def by_score(scores: Mapping[str, float], limit: int) -> list[str]:
    """The best tags.

    >>> by_score({"web": 1, "css": 1, "html": 2}, 2)
    ['html', 'css']
    """
    tags = sorted(scores)
    tags.sort(key=scores.__getitem__, reverse=True)
    return tags[:limit]


@inlined
def rank(memory: Memory, ranking: Row[Ranked], size: int, tag: int, score: float) -> int:
    """Put a tag among the `size` best so far, if it belongs in the row. Returns the new size."""
    if size == len(ranking) and (not size or score < ranking[size - 1].score):
        return size
    return _insert(memory, ranking, size, tag, score)


@helper
def _insert(memory: Memory, ranking: Row[Ranked], size: int, tag: int, score: float) -> int:
    order, place = TAGS.order(memory, tag), size
    while place and _beats(memory, tag, score, order, ranking[place - 1]):
        if place < len(ranking):
            ranking[place] = ranking[place - 1]
        place -= 1
    if place < len(ranking):
        entry = ranking[place]
        entry.score, entry.tag, entry.order = score, tag, order
    return min(size + 1, len(ranking))


@inlined
def _beats(memory: Memory, tag: int, score: float, order: int, other: Ranked) -> bool:
    if score != other.score:
        return score > other.score
    return order < other.order if order != other.order else TAGS.precedes(memory, tag, other.tag)
