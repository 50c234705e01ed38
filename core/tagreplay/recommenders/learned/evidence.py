"""Asking every source about one query."""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

from tagreplay.folksonomy.accounts import ACCOUNTS
from tagreplay.folksonomy.posts import VERSIONS
from tagreplay.kernels import helper
from tagreplay.recommenders.compiled.context import Context
from tagreplay.recommenders.learned import sources
from tagreplay.recommenders.learned.pool import empty_pool
from tagreplay.state.memory import Memory

Step = Callable[[Memory, int, Any], None]

_found = pkgutil.iter_modules(sources.__path__, f"{sources.__name__}.")
SOURCES = sorted((importlib.import_module(each.name) for each in _found), key=lambda s: s.ORDER)
GROUPS: list[str] = sorted({source.GROUP for source in SOURCES})


def sources_without(group: str) -> int:
    return sum(1 << place for place, source in enumerate(SOURCES) if group != source.GROUP)


def _in_turn(name: str, place: int = 0) -> Step:
    """One helper that calls the function of that name in each of the wanted sources."""
    if place == len(SOURCES):
        return helper(lambda memory, wanted, arguments: None)
    function, rest = getattr(SOURCES[place], name, None), _in_turn(name, place + 1)

    def both(memory: Memory, wanted: int, arguments: Any) -> None:
        if wanted >> place & 1:
            function(memory, *arguments)  # type: ignore[misc]
        rest(memory, wanted, arguments)

    return helper(both) if function else rest


_offer_tags, _measure, _count_post = map(_in_turn, ("offer_tags", "measure", "count_post"))


@helper
def gather(memory: Memory, asked: Context, wanted: int) -> None:
    """Fill the pool."""
    empty_pool(memory)
    _offer_tags(memory, wanted, (asked,))
    _measure(memory, wanted, (asked,))


@helper
def count_post(memory: Memory, version: int, step: int) -> None:
    """Count a post, or with a step of -1 take it back."""
    post = VERSIONS.get(memory, version)
    if post.public or not ACCOUNTS.get(memory, post.user).foreign:
        _count_post(memory, -1, (version, step))
