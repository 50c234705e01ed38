"""What a state says of itself: its format, its cleaning settings, and what it holds."""

import secrets

import msgspec
from msgspec import Struct

from tagreplay.errors import StateError
from tagreplay.state.tables import State, Table
from tagreplay.text.cleaning import Cleaning
from tagreplay.text.embeddings import STATIC

FORMAT = 2


class Manifest(Struct):
    cleaning: Cleaning | None = None
    hash_key: bytes = b""  # for the hashes that stand in for ids and erased users
    indexes: dict[str, bool] = {}  # by name: whether it covers every post
    directories: dict[str, int] = {}  # of the arrays, by name
    sizes: dict[str, int] = {}  # of their records
    partitioned: bool = False  # whether it is one partition's, and knows other users only in part
    run: int = 0
    # The learned ranker's
    models: list[str] = []
    inputs: list[str] = []
    sources: list[str] = []
    embeddings: str = STATIC


def stored_format(state: State) -> Table[str, int]:
    """Under the key "", as in the next three."""
    return state.table("format", int, int)


def stored_manifest(state: State) -> Table[str, Manifest]:
    return state.table("manifest", Manifest, Manifest)


def stored_counts(state: State) -> Table[str, dict[str, int]]:
    """The engine's counts of events."""
    return state.table("counts", dict[str, int], dict)


def stored_primaries(state: State) -> Table[str, list[str]]:
    """The labels of the recommenders that have answered by default, the latest first."""
    return state.table("primaries", list[str], list)


def check_format(state: State) -> None:
    formats = stored_format(state)
    if formats[""] > FORMAT:
        raise StateError(
            f"the state has format {formats['']}, and this release reads up to {FORMAT}: "
            "upgrade tagreplay"
        )
    formats.put("", FORMAT)


def open_manifest(state: State, cleaning: Cleaning, *, partitioned: bool = False) -> Manifest:
    """The manifest, in the state's next commit."""
    check_format(state)
    manifest = stored_manifest(state).edit("")
    if manifest.partitioned and not partitioned:
        raise StateError("the state is one partition of a worker's, and only a worker can use it")
    manifest.partitioned = partitioned
    # The key is drawn once: an opt-out may be kept by it before there is any event.
    manifest.hash_key = manifest.hash_key or secrets.token_bytes(32)
    if manifest.cleaning is None or not any(stored_counts(state)[""].values()):
        manifest.cleaning = cleaning
    elif manifest.cleaning != cleaning:
        settings = msgspec.json.encode(manifest.cleaning, order="deterministic").decode()
        raise StateError(
            f"the state was made under other tag cleaning, {settings:.300}: "
            "use those settings, or a new state"
        )
    return manifest
