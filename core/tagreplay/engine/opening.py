"""Opening a state's folksonomy."""

import hashlib
import math
from collections.abc import Callable, Collection
from functools import partial

from tagreplay.engine.erasure import ReturningUsers
from tagreplay.engine.step.records import CLOCK
from tagreplay.errors import SettingsError, StateError, quoted
from tagreplay.folksonomy.accounts import ACCOUNTS, is_leaving
from tagreplay.folksonomy.view import Folksonomy
from tagreplay.state.arrays import STORED
from tagreplay.state.pages import PagedMemory
from tagreplay.state.schema import Manifest
from tagreplay.state.tables import State
from tagreplay.text.cleaning import Cleaner


def open_folksonomy(state: State, manifest: Manifest, cleaner: Cleaner) -> Folksonomy:
    memory, digest = state.attach("pages", PagedMemory), digester(manifest)
    is_new = not manifest.directories
    sizes = {name: array.size for name, array in STORED.items()}
    if any(manifest.sizes.get(name) != sizes[name] for name in manifest.directories.keys() & sizes):
        raise StateError("the state was written by an unreleased version: replay into a new one")
    manifest.sizes = sizes
    memory.place(manifest.directories)
    if is_new:
        CLOCK.edit(memory.record, 0).time = -math.inf
    folksonomy = Folksonomy(memory, cleaner, int.from_bytes(digest("")[:8]))
    folksonomy.users.on_new = ReturningUsers(state, memory, digest)
    return folksonomy


def digester(manifest: Manifest) -> Callable[[str], bytes]:
    """A keyed hash, by which a name can be recognised without being kept."""
    return partial(_digest, manifest.hash_key)


def check_excluded(folksonomy: Folksonomy, users: Collection[str]) -> None:
    for user in sorted(users):
        account = ACCOUNTS.get(folksonomy.memory.record, folksonomy.users.id(user))
        if (account.known or account.held) and not (account.spam or is_leaving(account)):
            raise SettingsError(
                f"the state already holds posts of excluded user {quoted(user)}: "
                "remove them with a spam event, or use a new state"
            )


def _digest(key: bytes, text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), key=key, digest_size=16).digest()
