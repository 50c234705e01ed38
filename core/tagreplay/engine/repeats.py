"""Which events with an id a state has taken. Only keyed hashes are kept."""

import math
from collections.abc import Callable

import msgspec
import numpy as np
from numpy.typing import NDArray

from tagreplay.blocks import Block
from tagreplay.events import Delete, Erase, Event, Interaction, Post, Spam
from tagreplay.state.tables import State, Table

_Latest = tuple[float, bytes]  # an event's time, and the hash of its content


class Repeats:
    def __init__(self, state: State, digest: Callable[[str], bytes]) -> None:
        self._digest = digest
        self._seen: Table[bytes, bool] = state.table("seen", bool, bool, fleeting=True)
        self._latest: Table[bytes, _Latest] = state.table(
            "latest-by-id", _Latest, lambda: (-math.inf, b""), fleeting=True
        )
        # Format 1 kept an id without its user or content.
        self._bare: Table[bytes, bool] = state.table("ids", bool, bool, fleeting=True)

    def among(self, block: Block) -> NDArray[np.bool_]:
        """Note the events that have an id, and say which repeat an earlier one."""
        repeated = block.texts["id"].codes >= 0
        repeated[repeated] = list(map(self._repeats, block.only(repeated).events))
        return repeated

    def _repeats(self, event: Event) -> bool:
        whole = self._hash(event)
        if self._seen[whole]:
            return True
        self._seen.put(whole, True)
        # Views have ids of their own, as a partition sees every change but only its users' views.
        key = self._hash((event.user, event.id, type(event) is Interaction))
        content = self._hash(msgspec.structs.replace(event, time=0.0))
        time, latest = self._latest[key]
        retried = content == latest if latest else self._bare[self._digest(event.id or "")]
        if retried and not _withdraws(event):
            return True
        if event.time >= time:
            self._latest.put(key, (event.time, content))
        return False

    def _hash(self, value: object) -> bytes:
        return self._digest(msgspec.json.encode(value).decode())


def _withdraws(event: Event) -> bool:
    return isinstance(event, Erase | Spam | Delete) or (type(event) is Post and bool(event.private))
