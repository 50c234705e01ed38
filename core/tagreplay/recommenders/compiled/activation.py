"""A profile's most active tags by Σ age^-d, exactly ranked, without summing the whole history.

Activation only decays, so a tag's last value bounds it, and weak tags are passed over. And old uses
that lie close together, relative to their age, count at their mean time. That errs by a known small
factor, and only tags that are closer to each other than that are summed in full.
"""

import math

from tagreplay.folksonomy.histories import ACTIVITY, HISTORIES, RUN, RUN_BOUNDS, USES, Use
from tagreplay.kernels import F8, I4, I8, Row, helper, record
from tagreplay.ranking import MOST_RANKED, Ranked, rank
from tagreplay.recommenders.compiled.context import Context
from tagreplay.recommenders.limits import allowed
from tagreplay.state.memory import MOST_KEYS, Memory, Scratch, scratch

DECAY = 0.5  # the one for which bounds are kept
_FINENESS = 8  # uses that count together span at most this fraction of their age
_GUESS = 0.7
_FEW = 48  # up to this many uses are always summed in full


@record
class Contender:
    estimate: F8
    tag: I4
    uses: I4


@record
class Answered:
    serial: I8
    decay: F8
    limit: I4
    size: I4


ACTIVATIONS: Scratch[Ranked] = scratch(Ranked, MOST_KEYS // 4)
_CONTENDERS: Scratch[Contender] = scratch(Contender, MOST_KEYS)
_BEST: Scratch[Ranked] = scratch(Ranked, MOST_RANKED)
_ANSWERED: Scratch[Answered] = scratch(Answered)


@helper
def most_active(memory: Memory, asked: Context, decay: float, limit: int) -> Row[Ranked]:
    last = _ANSWERED.one(memory)
    if last.serial != asked.serial or last.decay != decay or last.limit != limit:
        best = _BEST.first(memory, limit)
        # A floor a little under the last list's spares most sums, and is seldom too high.
        guess = _GUESS * ACTIVITY.get(memory, asked.profile).floor * asked.settled
        last.size = _rank(memory, asked, decay, best, guess if decay == DECAY else 0.0)
        if last.size < 0:
            last.size = _rank(memory, asked, decay, best, 0.0)
        last.serial, last.decay, last.limit = asked.serial, decay, limit
    return _BEST.first(memory, last.size)


@helper
def all_activations(memory: Memory, asked: Context, decay: float) -> float:
    """Fill `ACTIVATIONS`, and return their total. They are precise enough for shares to tie."""
    histories, total, total_error = HISTORIES.get(memory, asked.profile), 0.0, 0.0
    found = ACTIVATIONS.part(memory, 0, len(histories))
    for place in range(len(histories)):
        own, own_error = 0.0, 0.0
        for use in USES.get(memory, histories[place].uses):
            term = math.pow(_age(asked, use), -decay)
            own, own_error = _compensated(own, own_error, term)
            total, total_error = _compensated(total, total_error, term)
        found[place].tag, found[place].score = histories[place].tag, own + own_error
    return total + total_error


@helper
def _compensated(total: float, error: float, term: float) -> tuple[float, float]:
    """Neumaier's step: a sum, and what rounding has lost of it."""
    return total + term, error + (max(total, term) - (total + term) + min(total, term))


@helper
def _age(asked: Context, use: Use) -> float:
    """In a holdout it is max(0, age) + 1, as in TagRec."""
    return max(asked.time - use.time, 0.0) + 1 if asked.frozen else asked.time - use.time


@helper
def _activation(uses: Row[Use], asked: Context, decay: float) -> float:
    total = 0.0
    for use in uses:
        total += _term(_age(asked, use), decay)
    return total


@helper
def _term(age: float, decay: float) -> float:
    return 1 / math.sqrt(age) if decay == 0.5 else math.pow(age, -decay)


@helper
def _estimate(uses: Row[Use], asked: Context, decay: float) -> float:
    left, total = len(uses), 0.0
    if left <= _FEW or asked.frozen:
        return _activation(uses, asked, decay)
    # Younger uses count one by one, as the running sums are too coarse for them.
    old = asked.time - 1e-9 * uses[left - 1].total
    while left > 1:
        last = uses[left - 1]
        earliest = last.time - (old - last.time) / _FINENESS
        # If the uses are about even, this many fit. Then the processor can fetch several at once.
        size = min(1 + (len(uses) - left) // (_FINENESS + 3), left - 1)
        while size > 1 and uses[left - size].time < earliest:
            size -= size // 4 + 1
        left -= size
        mean = uses[0].time + (last.total - uses[left - 1].total) / size
        total += size * _term(asked.time - (mean if size > 1 else last.time), decay)
    return total + _term(asked.time - uses[0].time, decay)


@helper
def _rank(memory: Memory, asked: Context, decay: float, best: Row[Ranked], guess: float) -> int:
    """Returns how many tags there are, or -1 if too few reach the guess."""
    # Taylor's remainder about the mean, and rounding, for both sides of a comparison.
    sure = 1 - 2 * (decay * (decay + 1) / 8 / (_FINENESS * _FINENESS) + 1e-6)
    bounded = decay == DECAY and not asked.frozen
    tightening, found = bounded and asked.settled, _CONTENDERS.row(memory)
    histories, bounds = HISTORIES.get(memory, asked.profile), RUN_BOUNDS.get(memory, asked.profile)
    idle = asked.time - ACTIVITY.get(memory, asked.profile).latest
    per_use = _term(idle, decay) / sure if idle > 0 and not asked.frozen else math.inf
    if tightening:
        RUN_BOUNDS.edit(memory, asked.profile, 0, len(bounds))
    size, count, floor, long = 0, 0, guess * sure, False
    for run in range(len(bounds)):
        if bounded and bounds[run] < floor:
            continue
        start, end, highest = run * RUN, min(run * RUN + RUN, len(histories)), 0.0
        if tightening:
            HISTORIES.edit(memory, asked.profile, start, end)
        for place in range(start, end):
            history = histories[place]
            if (history.bound >= floor or not bounded) and history.count * per_use >= floor:
                uses = USES.get(memory, history.uses)
                estimate = _estimate(uses, asked, decay)
                if tightening:
                    history.bound = estimate / sure
                if estimate >= floor and allowed(memory, history.tag):
                    contender = found[count]
                    contender.estimate, contender.tag = estimate, history.tag
                    contender.uses, count, long = history.uses, count + 1, long or len(uses) > _FEW
                    size = rank(memory, best, size, history.tag, estimate)
                    if size == len(best):
                        floor = max(floor, best[size - 1].score * sure)
            highest = max(highest, history.bound)
        if tightening:
            bounds[run] = highest
    least = best[size - 1].score if size == len(best) else 0.0
    if least < guess:
        return -1
    if tightening and len(bounds) > 1:
        ACTIVITY.edit(memory, asked.profile).floor = least
    return _settle(memory, asked, decay, best, count, floor, sure) if long else size


@helper
def _settle(
    memory: Memory,
    asked: Context,
    decay: float,
    best: Row[Ranked],
    count: int,
    floor: float,
    sure: float,
) -> int:
    """Rank the contenders again, with near ties summed in full."""
    found, kept = _CONTENDERS.row(memory), 0
    for contender in _CONTENDERS.first(memory, count):
        if contender.estimate >= floor:
            found[kept] = contender
            kept += 1
    size, contenders = 0, _CONTENDERS.first(memory, kept)
    for contender in contenders:
        value, uses = contender.estimate, USES.get(memory, contender.uses)
        if len(uses) > _FEW and _too_close(memory, contender, contenders, sure):
            value = _activation(uses, asked, decay)
        size = rank(memory, best, size, contender.tag, value)
    return size


@helper
def _too_close(memory: Memory, one: Contender, others: Row[Contender], sure: float) -> bool:
    """Whether another tag is too close to call. Tags with the very same uses are known to tie."""
    for other in others:
        if sure <= other.estimate / one.estimate <= 1 / sure and (
            other.estimate != one.estimate
            or USES.head(memory, other.uses).count != USES.head(memory, one.uses).count
        ):
            return True
    return False
