"""A user's most active tags by Σ age^-d, exactly ranked, without summing the whole history.

Two things keep the work small. Activation only decays, so a tag's last computed value bounds it,
and weak tags are passed over. And old uses that lie close together, relative to their age, count
at their mean time. That errs by a known small factor, and only tags closer to each other than that
factor are summed in full.
"""

import math
from array import array
from collections.abc import Sequence

import numpy as np

from tagreplay.codes import KINDS
from tagreplay.kernels import Floats, Ints, Kernel, helper

ALL = 1  # stands for every use, whatever its tag
_FINENESS = 8  # uses that count together span at most this fraction of their age
_FEW = 48  # up to this many uses are always summed in full
_BLOCK = 16  # slots that share one bound

# One buffer is read as integers and as floats. After these fields come each block's bound, each
# slot's bound, the slots, which are a hash table by tag, and each tag's stretch of uses.
_TAKEN, _FREE, _TAGS, _CAPACITY, _WITH_ALL, _NOW, _DECAY, _ERROR, _FLOOR, _BLOCKS = range(10)
_TAG, _START, _LENGTH, _HASH, _SLOT = range(5)  # the hash is of the uses' times
# A use in a stretch is its time, and the sum so far of the times since the stretch's first.
_USE = 2
_PRIME = 2**52 - 47
_NO_VALUES, _NO_CODES = array("d", [0]), array("q", [0])


class Activations:
    """Follows one history, whose `uses` are packed (time, tag's code) pairs that only grow."""

    __slots__ = "_floats", "_ints", "_uses", "error"

    def __init__(self, uses: bytearray, decay: float) -> None:
        self._uses = uses
        # Taylor's remainder about the mean, and rounding: how far, relatively, an estimate may err.
        self.error = decay * (decay + 1) / 8 / _FINENESS**2 + 1e-6
        self._floats = memoryview(bytearray(8 * _BLOCKS)).cast("d")
        self._floats[_DECAY], self._floats[_ERROR] = decay, self.error
        # Most histories have about half as many tags as uses.
        capacity = max(_BLOCK, 1 << min(len(uses) // 20, 4095).bit_length())
        self._restart(capacity, len(uses) // 3, with_all=False)

    def top(self, now: float, limit: int) -> tuple[list[float], list[int]]:
        """Minus the activations, and the codes, of the `limit` best tags and any that tie.

        `now` is later than every use.
        """
        if now < self._floats[_NOW]:
            self._restart(self._ints[_CAPACITY], 0, with_all=self._ints[_WITH_ALL] > 0)
        uses = memoryview(self._uses)
        times, tags, room = uses.cast("d"), uses.cast("q"), 2 * limit + 16
        kernel = _TOP.sized(100 + len(tags) - 2 * self._ints[_TAKEN])
        while True:
            values, codes = _NO_VALUES * room, _NO_CODES * room
            count = kernel(times, tags, self._ints, self._floats, values, codes, now, limit)
            if count >= 0:
                return values[:count].tolist(), codes[:count].tolist()
            if self._ints[_TAKEN] < len(tags) // 2:
                self._grow(with_all=self._ints[_WITH_ALL] > 0)
            else:
                room *= 4

    def estimates(self, codes: Sequence[int]) -> list[float]:
        """The tags' activations at the time of the last `top`, each within `error`."""
        if not self._ints[_WITH_ALL]:
            now = self._floats[_NOW]
            self._grow(with_all=True)
            self.top(now, 1)
        values = _NO_VALUES * len(codes)
        _ESTIMATES.sized(10 * len(codes))(self._ints, self._floats, array("q", codes), values)
        return values.tolist()

    def exact(self, code: int) -> float:
        """One of the `estimates`, summed in full."""
        ints, floats = self._ints, self._floats
        slot = _slots(ints[_CAPACITY]) + _SLOT * _place(ints, code)
        times = np.asarray(floats[ints[slot + _START] :: _USE][: ints[slot + _LENGTH]])
        ages = floats[_NOW] - times
        if len(ages) > _FEW:
            return float((ages ** -floats[_DECAY]).sum())
        return math.fsum([age ** -floats[_DECAY] for age in ages.tolist()])

    def _grow(self, *, with_all: bool) -> None:
        ints = self._ints
        capacity = ints[_CAPACITY]
        used = ints[_FREE] - _slots(capacity) - _SLOT * capacity
        if 4 * ints[_TAGS] + 8 > 3 * capacity:
            # A long history that is read for the first time gets there in few steps.
            capacity *= 4 if 32 * ints[_TAKEN] < len(self._uses) else 2
        self._restart(capacity, 3 * used // 2, with_all=with_all)

    def _restart(self, capacity: int, room: int, *, with_all: bool) -> None:
        start = _slots(capacity) + _SLOT * capacity
        buffer = memoryview(bytearray(8 * (start + max(room, len(self._uses) // 4) + 64)))
        floats = buffer.cast("d")
        self._ints = buffer.cast("q")
        floats[_DECAY:_FLOOR] = self._floats[_DECAY:_FLOOR]
        floats[_NOW], self._floats = -math.inf, floats
        self._ints[_FREE], self._ints[_CAPACITY], self._ints[_WITH_ALL] = start, capacity, with_all


class FrozenActivations:
    """The same answers for a holdout, where an age is max(0, age) + 1, by summing everything."""

    error = 0.0

    def __init__(self, uses: bytearray, decay: float, now: float) -> None:
        terms = (np.maximum(now - np.frombuffer(uses)[::2], 0) + 1) ** -decay
        codes, places = np.unique(np.frombuffer(uses, np.int64)[1::2], return_inverse=True)
        self._sums = dict(zip(codes.tolist(), np.bincount(places, terms).tolist(), strict=True))
        self._total = float(terms.sum())

    def top(self, now: float, limit: int) -> tuple[list[float], list[int]]:
        return [-value for value in self._sums.values()], list(self._sums)

    def estimates(self, codes: Sequence[int]) -> list[float]:
        return list(map(self.exact, codes))

    def exact(self, code: int) -> float:
        return self._total if code == ALL else self._sums.get(code, 0.0)


@helper
def _slots(capacity: int) -> int:
    return _BLOCKS + capacity // _BLOCK + capacity


@helper
def _place(ints: Ints, tag: int) -> int:
    """Which slot has the tag, or is free for it."""
    mask, slots = ints[_CAPACITY] - 1, _slots(ints[_CAPACITY])
    place = tag // KINDS & mask
    while ints[slots + _SLOT * place] != tag and ints[slots + _SLOT * place] != 0:
        place = place + 1 & mask
    return place


@helper
def _term(floats: Floats, time: float) -> float:
    age = floats[_NOW] - time
    return 1 / math.sqrt(age) if floats[_DECAY] == 0.5 else math.pow(age, -floats[_DECAY])


@helper
def _sum(ints: Ints, floats: Floats, slot: int, exact: bool) -> float:
    start, left, total = ints[slot + _START], ints[slot + _LENGTH], 0.0
    if not exact and left > _FEW:
        # Younger uses count one by one, as the running sums are too coarse for them.
        old, size = floats[_NOW] - 1e-9 * floats[start + _USE * left - 1], 1
        while left > 1:
            last = start + _USE * (left - 1)
            earliest = floats[last] - (old - floats[last]) / _FINENESS
            size = min(size + size // 2 + 1, left - 1)
            while size > 1 and floats[last - _USE * (size - 1)] < earliest:
                size -= size // 4 + 1
            mean = floats[start] + (floats[last + 1] - floats[last + 1 - _USE * size]) / size
            total += size * _term(floats, mean if size > 1 else floats[last])
            left -= size
    for use in range(start, start + _USE * left, _USE):
        total += _term(floats, floats[use])
    return total


@helper
def _append(ints: Ints, floats: Floats, slot: int, time: float) -> bool:
    """Add a use to the slot's stretch, which moves whenever its length doubles."""
    start, length = ints[slot + _START], ints[slot + _LENGTH]
    if length & length - 1 == 0:
        free, room = ints[_FREE], _USE * max(1, 2 * length)
        if free + room > len(ints):
            ints[_FREE] += room
            return False
        for cell in range(_USE * length):
            floats[free + cell] = floats[start + cell]
        start = ints[slot + _START] = free
        ints[_FREE] += room
    use = start + _USE * length
    floats[use] = time
    floats[use + 1] = floats[use - 1] + (time - floats[start]) if length else 0.0
    ints[slot + _LENGTH] += 1
    return True


@helper
def _take(times: Floats, tags: Ints, ints: Ints, floats: Floats) -> bool:
    """Take in the new uses. False if the buffer is too small, which leaves it unusable."""
    capacity = ints[_CAPACITY]
    bounds, slots = _BLOCKS + capacity // _BLOCK, _slots(capacity)
    for use in range(2 * ints[_TAKEN], len(tags), 2):
        if 4 * ints[_TAGS] + 8 > 3 * capacity:
            return False
        for again in range(1 + ints[_WITH_ALL]):
            tag = ALL if again else tags[use + 1]
            place = _place(ints, tag)
            slot = slots + _SLOT * place
            ints[_TAGS] += ints[slot + _TAG] == 0
            ints[slot + _TAG] = tag
            if not _append(ints, floats, slot, times[use]):
                return False
            ints[slot + _HASH] = (ints[slot + _HASH] * 1021 + tags[use] % _PRIME) % _PRIME
            if not again:
                floats[bounds + place] += _term(floats, times[use]) * (1 + 1e-6)
                block = _BLOCKS + place // _BLOCK
                floats[block] = max(floats[block], floats[bounds + place])
        ints[_TAKEN] += 1
    return True


@helper
def _search(
    ints: Ints, floats: Floats, values: Floats, best: Ints, floor: float, limit: int
) -> int:
    """List (-estimate, slot), in order, for the tags that may reach `floor` and the best few."""
    capacity, sure, count = ints[_CAPACITY], 1 - 2 * floats[_ERROR], 0
    bounds, slots = _BLOCKS + capacity // _BLOCK, _slots(capacity)
    for block in range(capacity // _BLOCK):
        if floats[_BLOCKS + block] < floor:
            continue
        highest = 0.0
        for place in range(block * _BLOCK, (block + 1) * _BLOCK):
            if floats[bounds + place] >= floor:
                value = _sum(ints, floats, slots + _SLOT * place, False)
                floats[bounds + place] = value / sure
                if value / sure >= floor:
                    if count == len(best):
                        return -1
                    rank = count
                    while rank and -value < values[rank - 1]:
                        values[rank], best[rank] = values[rank - 1], best[rank - 1]
                        rank -= 1
                    values[rank], best[rank] = -value, slots + _SLOT * place
                    count += 1
                    if count >= limit:
                        floor = max(floor, -values[limit - 1] * sure)
                        while -values[count - 1] / sure < floor:
                            count -= 1
            highest = max(highest, floats[bounds + place])
        floats[_BLOCKS + block] = highest
    return count


def _top(
    times: Floats,
    tags: Ints,
    ints: Ints,
    floats: Floats,
    values: Floats,
    best: Ints,
    now: float,
    limit: int,
) -> int:
    """Fill in minus the activations, and the tags. Their number, or -1 to ask for room."""
    floats[_NOW], sure = now, 1 - 2 * floats[_ERROR]
    if not _take(times, tags, ints, floats):
        return -1
    # Start from a guess at the weakest activation that ranks, and lower it until it holds.
    floor = max(0.8 * floats[_FLOOR], 1e-300)
    while True:
        count = _search(ints, floats, values, best, floor, limit)
        if count < 0:
            return -1
        if floor == 1e-300 or (count >= limit and -values[limit - 1] * sure >= floor):
            break
        floor = floor / 3 if floor > floats[_FLOOR] / 50 else 1e-300
    floats[_FLOOR] = -values[limit - 1] if count >= limit else 0.0

    for rank in range(count):
        if ints[best[rank] + _LENGTH] > _FEW and _is_close(ints, values, best, count, rank, sure):
            values[rank] = -_sum(ints, floats, best[rank], True)
    for rank in range(count):
        best[rank] = ints[best[rank] + _TAG]
    return count


@helper
def _is_close(ints: Ints, values: Floats, best: Ints, count: int, rank: int, sure: float) -> bool:
    """Whether another tag is too close to call. Tags with the very same uses are known to tie."""
    for other in range(count):
        twins = ints[best[other] + _HASH] == ints[best[rank] + _HASH]
        if (
            not (twins and values[other] == values[rank])
            and sure <= values[other] / values[rank] <= 1 / sure
        ):
            return True
    return False


def _estimates(ints: Ints, floats: Floats, tags: Ints, values: Floats) -> None:
    for number in range(len(tags)):
        slot = _slots(ints[_CAPACITY]) + _SLOT * _place(ints, tags[number])
        values[number] = _sum(ints, floats, slot, False)


_TOP, _ESTIMATES = Kernel(_top), Kernel(_estimates)
