"""The migration from format 1, in an order that a crash cannot harm."""

import logging

from tagreplay.state.migrations import format_1
from tagreplay.state.migrations.fingerprints import migrate_fingerprints
from tagreplay.state.migrations.folksonomy import SORTED, Loader
from tagreplay.state.migrations.totals import migrate_totals
from tagreplay.state.migrations.weights import migrate_weights
from tagreplay.state.schema import (
    FORMAT,
    check_format,
    open_manifest,
    stored_format,
    stored_manifest,
)
from tagreplay.state.tables import State, Store, Table
from tagreplay.text.cleaning import Cleaning

_DRAFTS = "erased-users/", "fingerprint-spans/", "fingerprints/", "pages/", SORTED


def migrate(store: Store, cache_mb: float, cleaning: Cleaning | None = None) -> None:
    """Call it before anything else opens the store. An evaluator's store has no `cleaning`."""
    old = format_of(State(store)) == 1
    # A refusal comes before any change: these states are never committed.
    if old and cleaning:
        open_manifest(State(store), cleaning)
    check_format(State(store))
    if old:
        logging.getLogger(__name__).warning(
            "Upgrading the state from format 1 to %d. It is safe to interrupt this.", FORMAT
        )
        _convert(State(store, cache_mb))
    # 3. The old tables go, and every copy of them, or no erasure would reach it.
    if _leftovers(state := State(store))[""]:
        for prefix in (*format_1.PREFIXES, SORTED):
            state.drop(prefix)
        store.purge()
        _leftovers(state).remove("")
        state.commit()


def format_of(state: State) -> int:
    """0 for an empty state. In format 1, an evaluator's store did not say."""
    return stored_format(state)[""] or int(any(state.store.scan(b"totals/")))


def _convert(state: State) -> None:
    # 1. The new tables are written beside the old. Until step 2, a restart begins them afresh.
    for prefix in _DRAFTS:
        state.drop(prefix)
    manifest = stored_manifest(state).read("")
    migrate_totals(state)
    if manifest.cleaning:
        migrate_fingerprints(state)
        loader = Loader(state, manifest)
        state.work_through(loader.load())
        state.work_through(migrate_weights(state, loader.folksonomy, manifest))
        for name in format_1.BUILT_IN_INDEXES:
            manifest.indexes.pop(name, None)
        stored_manifest(state).put("", manifest)
    # 2. One atomic write makes them count.
    if number := format_1.last_batch(state):
        positions: Table[str, dict[str, int]] = state.table("live-position", dict[str, int], dict)
        positions.put("", {"number": number})
    stored_format(state).put("", FORMAT)
    _leftovers(state).put("", True)
    state.commit()


def _leftovers(state: State) -> Table[str, bool]:
    """Under the key "", whether the old tables have yet to be destroyed."""
    return state.table("leftovers", bool, bool)
