"""Releasing events at a multiple of their original speed."""

import math
import time
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from tagreplay.blocks import Block

DEFAULT_MAX_IDLE = 5.0
_TICK = 0.05  # the longest sleep, so that the caller can always stop or redraw soon
_BEAT = 0.02  # the least time between two releases, so that dense traffic comes in batches


class Pacer:
    """Plays `speed` seconds of events a second, and waits at most `max_idle` between two.

    Every event is due at a fixed distance from the start, so delays never add up.
    """

    def __init__(
        self,
        speed: float | None,
        max_idle: float = DEFAULT_MAX_IDLE,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.speed, self._max_idle = speed, max_idle
        self._clock, self._sleep = clock, sleep

    def pace(self, blocks: Iterable[Block]) -> Iterator[Block]:
        """The same events, each when it is due, with empty blocks while waiting."""
        if self.speed is None:
            yield from blocks
            return
        last_time, last_due, released = math.nan, math.nan, -math.inf
        for block in filter(len, blocks):
            if math.isnan(last_time):
                last_time, last_due = block.times[0], self._clock()
            gaps = np.diff(block.times, prepend=last_time)
            due = last_due + np.minimum(gaps / self.speed, self._max_idle).cumsum()
            start = 0
            while start < len(block):
                wake = min(max(due[start], released + _BEAT), due[-1])
                if (wait := wake - self._clock()) > 0:
                    self._sleep(min(wait, _TICK))
                released = self._clock()
                end = int(due.searchsorted(released, "right"))
                yield block.part(start, end)
                start = end
            last_time, last_due = block.times[-1], due[-1]
