"""Ordered events on their way from the producers to the engine."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tagreplay.events import Event

Fingerprints = NDArray[np.uint64]


@dataclass(frozen=True)
class Block:
    """Events in time order. A timestamp is never split between two blocks.

    A fingerprint stands for an event's content and its occurrence number in its source.
    """

    events: list[Event]
    times: NDArray[np.float64]
    fingerprints: Fingerprints

    def __len__(self) -> int:
        return len(self.events)

    def part(self, start: int, end: int) -> Self:
        return type(self)(
            self.events[start:end], self.times[start:end], self.fingerprints[start:end]
        )

    def pieces(self, size: int) -> Iterator[Self]:
        """Blocks of about `size` events."""
        start = 0
        while start < len(self):
            end = int(self.times.searchsorted(self.times[start : start + size][-1], "right"))
            yield self.part(start, end)
            start = end

    def only(self, kept: NDArray[np.bool_]) -> Self:
        if kept.all():
            return self
        events = [self.events[place] for place in np.flatnonzero(kept).tolist()]
        return type(self)(events, self.times[kept], self.fingerprints[kept])
