"""The words of a title or address, in the form in which they are matched with tags."""

import re
from functools import lru_cache
from itertools import pairwise

from tagreplay.cleaning import Cleaner

_MOST_WORDS = 24
_ENDING = re.compile(r"(?<=\w\w\w)(ies|ing|es|ed|s|e|y)$")
_URL_WORD = re.compile(r"[^\W\d_]{3,}")
_URL_NOISE = frozenset(("http", "https", "www", "com", "org", "net", "html", "htm", "php", "index"))


@lru_cache(1 << 17)
def stem(word: str) -> str:
    """A rough stem, so that `Visas`, `visa` and `air-travel`, `air travel` meet."""
    return _ENDING.sub("", "".join(filter(str.isalnum, word))) or word


def opening(word: str) -> str:
    """The first letters, by which `Indian` finds `india` and `indian-citizens`."""
    return stem(word)[:4] + " "


def words(cleaner: Cleaner, title: str | None, resource: str | None) -> list[str]:
    """The title's terms, then those of the resource if it is an address."""
    found = list(cleaner.terms(title.replace("/", " "))) if title else []
    if resource and "://" in resource:
        parts = cleaner.terms(" ".join(_URL_WORD.findall(resource)))
        found += [part for part in parts if part not in _URL_NOISE and part not in found]
    return found[:_MOST_WORDS]


def phrases(terms: list[str]) -> list[str]:
    """The stems of neighbouring words, joined."""
    return [stem(first + second) for first, second in pairwise(terms)]
