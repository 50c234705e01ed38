"""A user's most active tags by Σ age^-d, exactly ranked, at a cost that ignores history length.

Two things keep the work small. Activation only decays, so a tag's last computed value bounds it
until the tag is used again: weak tags wait in a heap and are not looked at. And old uses that lie
close together, relative to their age, are merged into one weighted point. That errs by a known
small factor, and only tags closer than that factor are summed in full.
"""

import heapq
import math
from array import array
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from tagreplay.ranking import by_estimate

Floats = NDArray[np.float64]

_FINENESS = 16  # a merged point spans at most this fraction of its age
_KEEP = 24  # tags that stay in the working set when it is trimmed
_SLACK = 400  # points by which the working set may grow before it is trimmed
_FEW = 48  # up to this many terms, a loop beats NumPy
_FLOAT_ERROR = 1e-11


def _decayed(ages: Floats, decay: float, weights: Floats | float = 1.0) -> Floats:
    # A square root is several times faster than a power, and the same on every machine.
    return weights / (np.sqrt(ages, ages) if decay == 0.5 else ages**decay)


class _Points:
    """Weighted moments in time, each counted toward a numbered slot."""

    def __init__(self, decay: float) -> None:
        self.decay = decay
        self.times, self.weights, self.slots = array("d"), array("d"), array("q")
        self.error = _FLOAT_ERROR  # by how much, relatively, a sum may fall short
        self.capacity = _SLACK

    def add(self, slot: int, packed_times: bytes | bytearray) -> None:
        count = len(packed_times) // 8
        self.times.frombytes(packed_times)
        self.weights += array("d", (1.0,)) * count
        self.slots += array("q", (slot,)) * count

    def append(self, slot: int, time: float) -> None:
        self.times.append(time)
        self.weights.append(1.0)
        self.slots.append(slot)

    def clear(self, slot: int) -> None:
        np.frombuffer(self.weights)[np.frombuffer(self.slots, np.int64) == slot] = 0

    def sums(self, now: float) -> Floats:
        terms = _decayed(now - np.frombuffer(self.times), self.decay, np.frombuffer(self.weights))
        sums: Floats = np.bincount(np.frombuffer(self.slots, np.int64), terms)  # type: ignore[assignment]
        return sums

    def merge(self, now: float, new_slots: NDArray[np.int64]) -> None:
        """Renumber the slots, dropping those numbered -1, and merge neighbouring points."""
        slots = new_slots[np.frombuffer(self.slots, np.int64)]
        weights = np.frombuffer(self.weights)
        kept = np.flatnonzero((slots >= 0) & (weights > 0))
        kept = kept[slots[kept].argsort(kind="stable")]
        slots, weights, times = slots[kept], weights[kept], np.frombuffer(self.times)[kept]
        # Cells are aligned powers of two that only widen with age, so they nest, and merging
        # merged points is as exact as merging their parts.
        widths = np.ldexp(0.5, np.frexp((now - times) / _FINENESS)[1])
        starts = np.floor(times / widths) * widths
        opens = np.ones(len(kept), bool)
        opens[1:] = (
            (slots[1:] != slots[:-1]) | (starts[1:] != starts[:-1]) | (widths[1:] != widths[:-1])
        )
        first = np.flatnonzero(opens)
        totals = np.add.reduceat(weights, first)
        shifts = np.add.reduceat(weights * (times - times[first][opens.cumsum() - 1]), first)
        self.times = array("d", (times[first] + shifts / totals).tobytes())
        self.weights = array("d", totals.tobytes())
        self.slots = array("q", slots[first].tobytes())
        self.capacity = len(first) * 3 // 2 + _SLACK
        # Taylor's remainder about the mean, for points within age / (_FINENESS - 1) of each other.
        spread = 1 / (_FINENESS - 1)
        self.error = self.decay * (self.decay + 1) / 8 * spread**2 + _FLOAT_ERROR


class Activations:
    """Answers for one history, which reports its changes through `used` and `revised`."""

    def __init__(self, uses: Mapping[str, bytearray], decay: float) -> None:
        self._uses = uses
        self._decay = decay
        self._restart()

    def _restart(self) -> None:
        self._now = -math.inf
        self._points = _Points(self._decay)
        self._tags: list[str] = []  # by slot
        self._slots: dict[str, int] = {}
        self._waiting: list[tuple[float, str]] = []  # a heap of (-bound, tag)
        self._everything: _Points | None = None
        for tag in self._uses:
            self._wake(tag)

    @property
    def error(self) -> float:
        """By how much, relatively, `estimate` and `total` may fall short."""
        return max(self._points.error, self._everything.error if self._everything else 0)

    def used(self, tag: str, time: float) -> None:
        if tag in self._slots:
            self._points.append(self._slots[tag], time)
        else:
            self._wake(tag)
        if self._everything:
            self._everything.append(0, time)

    def revised(self, tag: str) -> None:
        """A use of the tag was taken back. A waiting tag's bound still holds."""
        self._everything = None
        if tag in self._slots:
            self._points.clear(self._slots.pop(tag))
            self._wake(tag)

    def top(self, now: float, limit: int) -> list[str]:
        """The most active tags at `now`, which is later than every use."""
        if now < self._now:
            self._restart()
        self._now = now
        if len(self._points.times) > self._points.capacity:
            self._trim()
        while True:
            sums = self._points.sums(now)
            order = (-sums).argsort()[: len(self._slots)]
            scores = sums[order].tolist()
            if not self._wake_above(scores[limit - 1] if len(scores) >= limit else 0.0):
                break
        self._sums = sums
        return by_estimate(
            zip(map(self._tags.__getitem__, order.tolist()), scores, strict=True),
            limit,
            self._points.error,
            self._uses.__getitem__,
            self.exact,
        )

    def exact(self, tag: str) -> float:
        """The tag's activation at the time of the last `top`."""
        return self._sum(self._uses.get(tag, b""))

    def estimate(self, tag: str) -> float:
        return float(self._sums[self._slots[tag]]) if tag in self._slots else self.exact(tag)

    def exact_total(self) -> float:
        return self._sum(b"".join(self._uses.values()))

    def total(self) -> float:
        """An estimate of the sum of all activations."""
        points = self._everything
        if points is None:
            points = self._everything = _Points(self._decay)
            points.add(0, np.sort(np.frombuffer(b"".join(self._uses.values()))).tobytes())
        if len(points.times) > points.capacity:
            points.merge(self._now, np.zeros(1, np.int64))
        return float(points.sums(self._now).sum())

    def _sum(self, packed_times: bytes | bytearray) -> float:
        now, power = self._now, -self._decay
        if len(packed_times) > 8 * _FEW:
            return float(_decayed(now - np.frombuffer(packed_times), self._decay).sum())
        return math.fsum([(now - time) ** power for time in memoryview(packed_times).cast("d")])

    def _wake(self, tag: str) -> None:
        if tag in self._uses:
            self._slots[tag] = len(self._tags)
            self._points.add(len(self._tags), self._uses[tag])
            self._tags.append(tag)

    def _wake_above(self, floor: float) -> bool:
        """Bring in the waiting tags that might reach `floor`, and say whether there were any."""
        awake = len(self._slots)
        floor *= _FLOAT_ERROR - 1
        while self._waiting and self._waiting[0][0] <= floor:
            tag = heapq.heappop(self._waiting)[1]
            if tag not in self._slots:
                self._wake(tag)
        return len(self._slots) > awake

    def _trim(self) -> None:
        sums = self._points.sums(self._now)
        order = (-sums).argsort()[: len(self._slots)]
        bounds = sums[order[_KEEP:]] / (self._points.error - 1)
        for slot, bound in zip(order[_KEEP:].tolist(), bounds.tolist(), strict=True):
            heapq.heappush(self._waiting, (bound, self._tags[slot]))
        kept = order[:_KEEP]
        new_slots = np.full(len(self._tags), -1, np.int64)
        new_slots[kept] = np.arange(len(kept))
        self._points.merge(self._now, new_slots)
        self._tags = [self._tags[slot] for slot in kept.tolist()]
        self._slots = {tag: slot for slot, tag in enumerate(self._tags)}
