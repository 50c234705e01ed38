"""Opening state: its format, its cleaning settings, and which indexes it holds."""

import operator
import secrets
from collections.abc import Collection
from functools import reduce

import msgspec
from msgspec import Struct

from tagreplay.errors import StateError
from tagreplay.folksonomy import Folksonomy
from tagreplay.indexes.base import Index, table_prefix
from tagreplay.recommenders import Recommender
from tagreplay.state.tables import State, Table
from tagreplay.text.cleaning import Cleaner, Cleaning
from tagreplay.windows import Reach

FORMAT = 1


class Manifest(Struct):
    cleaning: Cleaning | None = None
    hash_key: bytes = b""  # for the hashes that stand in for ids and erased users
    indexes: dict[str, bool] = {}  # by name: whether it covers every post


def open_folksonomy(
    state: State,
    cleaning: Cleaning,
    recommenders: Collection[Recommender],
    more: Collection[type[Index]],
) -> Folksonomy:
    """Open the folksonomy with exactly the indexes that the recommenders need, and `more`."""
    _check_format(state)
    manifests: Table[str, Manifest] = state.table("manifest", Manifest, Manifest)
    _check_cleaning(manifests.edit(""), cleaning, used=any(stored_counts(state)[""].values()))
    needed = {kind.name: kind for each in recommenders for kind in each.indexes}
    needed |= {kind.name: kind for kind in more}
    stored = manifests[""].indexes
    missing = [kind for name, kind in needed.items() if not stored.get(name)]
    stale = [name for name, whole in stored.items() if not whole or name not in needed]

    # An index is marked incomplete before it is touched, so a crash only means doing it again.
    stored.update(dict.fromkeys([*stale, *(kind.name for kind in missing)], False))
    state.commit()
    for name in stale:
        state.drop(table_prefix(name))
    reach = reduce(operator.or_, (each.reach for each in recommenders), Reach())
    folksonomy = Folksonomy(
        state, Cleaner(cleaning), needed.values(), reach, manifests[""].hash_key
    )
    if missing:
        _build(state, folksonomy, [folksonomy.index(kind) for kind in missing])
    manifests.edit("").indexes = dict.fromkeys(needed, True)
    state.commit()
    return folksonomy


def stored_counts(state: State) -> Table[str, dict[str, int]]:
    """The engine's counts of events, under the key ""."""
    return state.table("counts", dict[str, int], dict)


def _build(state: State, folksonomy: Folksonomy, indexes: list[Index]) -> None:
    for user, _ in folksonomy.accounts.stored():
        for post in reversed(list(folksonomy.posts_of(user))):
            for index in indexes:
                index.update(None, post)
        if state.overflowing:
            state.commit()


def _check_format(state: State) -> None:
    formats = state.table("format", int, int)
    if formats[""] > FORMAT:
        raise StateError(
            f"the state has format {formats['']}, and this release reads up to {FORMAT}: "
            "upgrade tagreplay"
        )
    formats.put("", FORMAT)


def _check_cleaning(manifest: Manifest, cleaning: Cleaning, *, used: bool) -> None:
    # The key is drawn once: an opt-out may be kept by it before there is any event.
    manifest.hash_key = manifest.hash_key or secrets.token_bytes(32)
    if manifest.cleaning is None or not used:
        manifest.cleaning = cleaning
    elif manifest.cleaning != cleaning:
        settings = msgspec.json.encode(manifest.cleaning, order="deterministic").decode()
        raise StateError(
            f"the state was made under other tag cleaning, {settings:.300}: "
            "use those settings, or a new state"
        )
