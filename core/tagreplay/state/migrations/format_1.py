"""The tables of format 1. Fields that a migration has no use for are left out."""

import math
from collections.abc import Iterator
from typing import Any

from msgspec import Raw, Struct

from tagreplay.events import Change
from tagreplay.folksonomy.indexes import table_prefix
from tagreplay.state.migrations import totals
from tagreplay.state.tables import State

# Whatever a crash did to these does not matter: they are built again from the posts.
BUILT_IN_INDEXES = (
    *("associations", "cooccurrence", "graph", "histories", "profiles"),
    *("site-counts", "timelines", "user-counts", "user-pages"),
)
_TABLES = (
    *("accounts", "concepts", "erasures", "journal", "ledger", "ledger-spans"),
    *("moment", "resources", "weights", "windows", *totals.OLD_TABLES),
)
PREFIXES = (*(f"{name}/" for name in _TABLES), *map(table_prefix, BUILT_IN_INDEXES))


class Version(Struct, array_like=True, gc=False):
    time: float
    tags: tuple[str, ...] | None  # None after a deletion
    public: bool  # turning private has cleared it in the earlier versions too


class StoredPost(Struct, array_like=True, gc=False):
    user: str
    resource: str
    versions: list[Version]
    title: str | None


class Resource(Struct, array_like=True, gc=False):
    posts: dict[str, StoredPost] = {}


class Account(Struct, array_like=True):
    latest: str | None = None
    spam: bool = False
    concepts: list[str] = []
    groups: dict[str, list[tuple[float, bool]]] = {}  # when the user joined and left


class OpenTimestamp(Struct):
    time: float = -math.inf
    held: list[Change] = []  # with clean tags
    new: dict[tuple[str, float], set[str]] = {}  # by user and time: posts, bulk imports included
    lessons: dict[tuple[str, str, str], Raw] = {}  # by model, user and resource
    unpurged: bool = False


def records(state: State, name: str, kind: Any) -> Iterator[tuple[Any, Any]]:
    """A table's keys and records, one at a time."""
    return state.table(name, kind, bool).stored()


def open_timestamp(state: State) -> OpenTimestamp:
    return state.table("moment", OpenTimestamp, OpenTimestamp)[""]


def last_batch(state: State) -> int:
    """The number of the last entry of the write-ahead log that the state has learned."""
    return state.table("journal", int, int)[""]
