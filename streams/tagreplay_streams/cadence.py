"""When to repeat work whose cost varies."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Cadence:
    """Due after `interval` seconds, or later if the work would take over `share` of the time."""

    def __init__(self, interval: float, share: float) -> None:
        self._interval, self._share = interval, share
        self._next = time.monotonic() + interval

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    @contextmanager
    def working(self) -> Iterator[None]:
        start = time.monotonic()
        yield
        end = time.monotonic()
        self._next = end + max(self._interval, (end - start) / self._share)
