"""Turning scores into rankings. Ties always rank by tag, in code point order."""

from collections.abc import Mapping


def by_score(scores: Mapping[str, float], limit: int) -> list[str]:
    """The best tags.

    >>> by_score({"web": 1, "css": 1, "html": 2}, 2)
    ['html', 'css']
    """
    tags = sorted(scores)
    tags.sort(key=scores.__getitem__, reverse=True)
    return tags[:limit]
