"""Turning scores into rankings. Ties always rank by tag, in code point order."""

from collections.abc import Mapping

from tagreplay.kernels import F8, I4, Row, helper, inlined, record
from tagreplay.state.arrays import Memory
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
def beats(memory: Memory, tag: int, score: float, other: Ranked) -> bool:
    if score != other.score:
        return score > other.score
    order = TAGS.order(memory, tag)
    return order < other.order if order != other.order else TAGS.precedes(memory, tag, other.tag)


@helper
def rank(memory: Memory, ranking: Row[Ranked], size: int, tag: int, score: float) -> int:
    """Put a tag among the `size` best so far, if it belongs in the row. Returns the new size."""
    if size == len(ranking):
        if not size or not beats(memory, tag, score, ranking[size - 1]):
            return size
        size -= 1
    low, high = 0, size
    while low < high:
        middle = (low + high) // 2
        if beats(memory, tag, score, ranking[middle]):
            high = middle
        else:
            low = middle + 1
    for place in range(size, low, -1):
        ranking[place] = ranking[place - 1]
    entry = ranking[low]
    entry.score, entry.tag, entry.order = score, tag, TAGS.order(memory, tag)
    return size + 1
