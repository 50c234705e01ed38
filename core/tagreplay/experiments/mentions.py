"""Whether a value in the impression log is about users who are being erased.

Only whole values count, never substrings: `li` is not in `ul > li`, nor `42` in `/item/42`.
"""

import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from itertools import pairwise
from urllib.parse import parse_qsl, unquote

from tagreplay.events import Interaction, Request, Router
from tagreplay.text.cleaning import Cleaner

# What sites put before a name or a tag in an address, as a path segment or a parameter's name.
_BEFORE_USER = re.compile(r"u|(user|author|member|owner|profile|account)(s|[-_]?id|name)?|people")
_BEFORE_TAGS = re.compile(r"[qst]|(search)?tags?|tagged|search|query|concepts?")
_BETWEEN_TAGS = re.compile(r"[\s+,]+")
_ADDRESS = re.compile(r"(?:[^/?#]*//[^/?#]*)?([^?]*)\??(.*)", re.DOTALL)


@dataclass(frozen=True)
class Mentions:
    """
    >>> from tagreplay.text.cleaning import Cleaning
    >>> mentions = Mentions({"42"}, {"rare"}, Cleaner(Cleaning()), None)
    >>> [mentions.in_link(link) for link in ("/user/42", "/item/42", "/?tag=web+Rare", "/rare")]
    [True, False, True, False]
    """

    users: Set[str]
    tags: Set[str]  # that only they used
    cleaner: Cleaner
    site: Router | None

    def in_tags(self, tags: Iterable[str]) -> bool:
        return not self.tags.isdisjoint(self.cleaner.tags(tags))

    def in_title(self, title: str) -> bool:
        title = title.strip()
        return self._is_user("", title) or (not title.isdigit() and self.in_tags([title]))

    def in_link(self, link: str) -> bool:
        """The site profile knows what its pages are about. Other addresses are read by custom."""
        view = self.site(Request(0, "reader", link)) if self.site else None
        if isinstance(view, Interaction):
            terms = _BETWEEN_TAGS.split(view.query or "")
            return view.owner in self.users or self.in_tags([*(view.tags or ()), *terms])
        return any(
            self.in_tags([value, *_BETWEEN_TAGS.split(value)])
            if _BEFORE_TAGS.fullmatch(key)
            else self._is_user(key, value)
            for key, value in _values(link)
        )

    def _is_user(self, key: str, value: str) -> bool:
        if value.startswith(("@", "~")) and value[1:] in self.users:
            return True
        # Anything can have a number, and a user may be named like a part of every address.
        common = value.isdigit() or _BEFORE_USER.fullmatch(value) or _BEFORE_TAGS.fullmatch(value)
        return value in self.users and (not common or bool(_BEFORE_USER.fullmatch(key)))


def _values(link: str) -> Iterator[tuple[str, str]]:
    """Each path segment with the one before it, and each parameter with its name."""
    for part in link.split("#"):  # single-page sites keep their route in the fragment
        path, query = _ADDRESS.findall(part)[0]
        for key, value in (*pairwise(["", *map(unquote, path.split("/"))]), *parse_qsl(query)):
            yield key.lower(), value
