"""The name that a misspelt one was meant to be."""

from difflib import get_close_matches
from functools import lru_cache

MISSPELT = 0.8  # the likeness from which two names are taken for one


@lru_cache(1024)
def nearest(name: str, names: frozenset[str], likeness: float = 0) -> str | None:
    """Letter case and punctuation do not count.

    >>> nearest("isPrivat", frozenset({"is_private", "is_primary"}), MISSPELT)
    'is_private'
    """
    bare = {_bare(each): each for each in sorted(names)}
    return next((bare[each] for each in get_close_matches(_bare(name), bare, 1, likeness)), None)


def _bare(name: str) -> str:
    return "".join(filter(str.isalnum, name[:100].lower()))
