"""Which events of files a state has taken. It is the input position of an embedded replay."""

from functools import lru_cache

import numpy as np

from tagreplay.blocks import Block
from tagreplay.state.tables import State, Table


class Ledger:
    """Every event's fingerprint, in one sorted segment per commit: no input is too old to check."""

    def __init__(self, state: State) -> None:
        # Each segment's first and last event time, by the segment's number.
        self._spans: Table[int, tuple[float, float] | None] = state.table(
            "ledger-spans", tuple[float, float] | None, lambda: None
        )
        self._segments: Table[int, bytes] = state.table("ledger", bytes, bytes, 1, fleeting=True)
        known = sorted((number, span) for number, span in self._spans.stored() if span)
        self._known = np.array([span for _, span in known]).reshape(-1, 2)
        self._count = len(known)
        self._taken: list[tuple[float, float, bytes]] = []
        self._segment = lru_cache(4)(self._segments.read)
        self.skipped = 0

    def unseen(self, block: Block) -> Block:
        """The block without the events that earlier runs took."""
        if not len(block):
            return block
        near = (self._known[:, 0] <= block.times[-1]) & (self._known[:, 1] >= block.times[0])
        if not near.any():
            return block
        seen = np.zeros(len(block), bool)
        for number in np.flatnonzero(near).tolist():
            segment = np.frombuffer(self._segment(number), np.uint64)
            places = segment.searchsorted(block.fingerprints) % len(segment)
            seen |= segment[places] == block.fingerprints
        self.skipped += int(seen.sum())
        return block.only(~seen)

    def record(self, block: Block) -> None:
        if len(block):
            first, last = block.times[[0, -1]].tolist()
            self._taken.append((first, last, block.fingerprints.tobytes()))

    def stage(self) -> None:
        """Put what was recorded into the state's next commit."""
        if self._taken:
            fingerprints = np.frombuffer(b"".join(taken[2] for taken in self._taken), np.uint64)
            self._segments.put(self._count, np.sort(fingerprints).tobytes())
            self._spans.put(self._count, (self._taken[0][0], self._taken[-1][1]))
            self._count += 1
            self._taken.clear()
