"""A user's most active tags by Σ age^-d, exactly ranked, without summing the whole history.

Two things keep the work small. Activation only decays, so a tag's last computed value bounds it
until the tag is used again, and weak tags are passed over. And old uses that lie close together,
relative to their age, are merged into one weighted point. That errs by a known small factor, and
only tags closer to each other than that factor are summed in full.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tagreplay.kernels import Kernel
from tagreplay.ranking import by_score

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

ALL = 0  # the slot that counts every use; tags have the slots from 1
_FINENESS = 16  # a merged point spans at most this fraction of its age
_FEW = 64  # up to this many terms, a correctly rounded sum is as quick as NumPy's
_TIME, _WEIGHT, _FIRST, _LAST = range(4)  # a point
_START, _LENGTH, _ROOM, _USES = range(4)  # a slot's stretch of the points


class Activations:
    """Follows one history, whose `uses` are packed (time, slot) pairs that only grow."""

    def __init__(self, uses: bytearray, tags: list[str], decay: float) -> None:
        self._uses, self._tags, self._decay = uses, tags, float(decay)
        # Taylor's remainder about the mean: by how much, relatively, an estimate may fall short.
        self.error = decay * (decay + 1) / 8 / _FINENESS**2 + 1e-11
        self._restart()

    def _restart(self) -> None:
        self._now = -math.inf
        self._points = np.zeros((32, 4))
        self._slots = np.zeros((0, 4), np.int64)
        self._bounds = np.zeros(0)
        self._progress = np.zeros(3, np.int64)  # uses taken in, points handed out, highest slot

    def top(self, now: float, limit: int) -> list[str]:
        """The most active tags at `now`, which is later than every use."""
        if now < self._now:
            self._restart()
        self._now = now
        if len(self._tags) > len(self._slots):
            self._slots = _grown(self._slots, 2 * len(self._tags))
            self._bounds = _grown(self._bounds, 2 * len(self._tags))
        uses, kernel = np.frombuffer(self._uses), _TOP.sized(len(self._uses) // 16)
        while True:
            arrays = uses, self._points, self._slots, self._bounds, self._progress
            ranked = kernel(*arrays, now, self._decay, self.error, limit)
            if ranked is not None:
                break
            self._points = _grown(self._points, 2 * len(self._points) + len(uses) // 4)
        tags = self._tags
        pairs = sorted([(score, tags[slot]) for score, slot in ranked])
        return [tag for _, tag in pairs[:limit]]

    def estimates(self, slots: Sequence[int]) -> list[float]:
        """The slots' activations at the time of the last `top`, each short by at most `error`."""
        kernel = _ESTIMATES.sized(20 * len(slots))
        wanted = np.array(slots, np.int64)
        return kernel(self._points, self._slots, wanted, self._now, self._decay).tolist()  # type: ignore[no-any-return]

    def exact(self, slot: int) -> float:
        """The slot's activation at the time of the last `top`, summed in full."""
        length, count = self._slots[slot, [_LENGTH, _USES]]
        if length == count:
            times = self._points[self._slots[slot, _START] :][:length, _TIME]
        else:
            times, slots = np.frombuffer(self._uses).reshape(-1, 2).T
            times = times if slot == ALL else times[slots == slot]
        ages = self._now - times
        if len(ages) > _FEW:
            return float((ages**-self._decay).sum())
        return math.fsum([age**-self._decay for age in ages.tolist()])


class FrozenActivations:
    """The same answers for a holdout, where an age is max(0, age) + 1, by summing everything."""

    error = 0.0

    def __init__(self, uses: bytearray, tags: list[str], decay: float, now: float) -> None:
        times, slots = np.frombuffer(uses).reshape(-1, 2).T
        terms = (np.maximum(now - times, 0) + 1) ** -decay
        self._tags = tags
        self._sums: list[float] = np.bincount(slots.astype(int), terms, len(tags) or 1).tolist()
        self._sums[ALL] = float(terms.sum())

    def top(self, now: float, limit: int) -> list[str]:
        pairs = zip(self._tags[1:], self._sums[1:], strict=True)
        return by_score({tag: value for tag, value in pairs if value}, limit)

    def estimates(self, slots: Sequence[int]) -> list[float]:
        return [self._sums[slot] for slot in slots]

    def exact(self, slot: int) -> float:
        return self._sums[slot]


def _grown(array: NDArray[np.generic], length: int) -> NDArray:  # type: ignore[type-arg]
    grown = np.zeros((length, *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


def _decayed(age: float, decay: float) -> float:
    return 1 / math.sqrt(age) if decay == 0.5 else math.pow(age, -decay)


def _estimate(points: Floats, slots: Ints, slot: int, now: float, decay: float) -> float:
    total = 0.0
    for place in range(slots[slot, _START], slots[slot, _START] + slots[slot, _LENGTH]):
        total += points[place, _WEIGHT] * _decayed(now - points[place, _TIME], decay)
    return total


def _estimates(points: Floats, slots: Ints, wanted: Ints, now: float, decay: float) -> Floats:
    values = np.zeros(len(wanted))
    for place in range(len(wanted)):
        values[place] = _estimate(points, slots, wanted[place], now, decay)
    return values


def _merge(points: Floats, start: int, length: int, now: float) -> int:
    """Merge the neighbours that have grown old enough, and return the new length."""
    kept = start
    for place in range(start + 1, start + length):
        first, last = points[kept, _FIRST], points[place, _LAST]
        if (last - first) * _FINENESS <= now - last:
            points[kept, _WEIGHT] += points[place, _WEIGHT]
            share = points[place, _WEIGHT] / points[kept, _WEIGHT]
            points[kept, _TIME] += share * (points[place, _TIME] - points[kept, _TIME])
            points[kept, _LAST] = last
        else:
            kept += 1
            for column in range(4):
                points[kept, column] = points[place, column]
    return kept + 1 - start


def _make_room(points: Floats, slots: Ints, slot: int, progress: Ints, now: float) -> bool:
    """See that the slot can take one more point. False if `points` has to grow first."""
    start, length, room = slots[slot, _START], slots[slot, _LENGTH], slots[slot, _ROOM]
    if length < room:
        return True
    if length >= 8:
        length = slots[slot, _LENGTH] = _merge(points, start, length, now)
        if 8 * length <= 7 * room:
            return True
    free, room = progress[1], room + room // 2 + 1
    if free + room > len(points):
        return False
    for place in range(length):
        for column in range(4):
            points[free + place, column] = points[start + place, column]
    slots[slot, _START], slots[slot, _ROOM], progress[1] = free, room, free + room
    return True


def _top(
    uses: Floats,
    points: Floats,
    slots: Ints,
    bounds: Floats,
    progress: Ints,
    now: float,
    decay: float,
    error: float,
    limit: int,
) -> list[tuple[float, int]] | None:
    """(-activation, slot) of the best slots and any that tie with them, or None to ask for room."""
    for use in range(progress[0], len(uses) // 2):
        time, tag = uses[2 * use], int(uses[2 * use + 1])
        for slot in (tag, ALL):
            if not _make_room(points, slots, slot, progress, now):
                return None
        for slot in (tag, ALL):
            place = slots[slot, _START] + slots[slot, _LENGTH]
            points[place, _TIME] = points[place, _FIRST] = points[place, _LAST] = time
            points[place, _WEIGHT] = 1.0
            slots[slot, _LENGTH] += 1
            slots[slot, _USES] += 1
        bounds[tag] = math.inf
        progress[0], progress[2] = use + 1, max(progress[2], tag)

    # Insertion into a short sorted list. Unused slots have the bound 0 and never pass the floor.
    best = [(0.0, 0) for _ in range(0)]
    floor = 1e-300
    for slot in range(progress[2] + 1):
        if bounds[slot] >= floor:
            value = _estimate(points, slots, slot, now, decay)
            bounds[slot] = value / (1 - error)
            if bounds[slot] >= floor:
                place = len(best)
                while place and -value < best[place - 1][0]:
                    place -= 1
                best.insert(place, (-value, slot))
                if len(best) >= limit:
                    floor = -best[limit - 1][0]
                    while -best[-1][0] < floor * (1 - error):
                        best.pop()

    # An estimate with no merged point is the exact sum. Any other is redone if it has a near tie.
    estimates = [-value for value, _ in best]
    for place, (_, slot) in enumerate(best):
        near = place > 0 and estimates[place] >= estimates[place - 1] * (1 - error)
        near |= place + 1 < len(best) and estimates[place + 1] >= estimates[place] * (1 - error)
        if near and slots[slot, _LENGTH] < slots[slot, _USES]:
            value = 0.0
            for use in range(0, len(uses), 2):
                if uses[use + 1] == slot:
                    value += _decayed(now - uses[use], decay)
            best[place] = (-value, slot)
    return best


_TOP = Kernel(_top, _decayed, _estimate, _merge, _make_room)
_ESTIMATES = Kernel(_estimates, _decayed, _estimate)
