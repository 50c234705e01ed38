"""When each tag of a profile was used."""

import math

from tagreplay.folksonomy.posts import Assignment
from tagreplay.kernels import F4, F8, I4, Row, helper, hint, record
from tagreplay.state.arrays import column, rows
from tagreplay.state.maps import look_up, maps, prefetch_key
from tagreplay.state.memory import Memory


@record
class History:
    """One tag of one profile."""

    bound: F4  # its activation was below this when last summed, and only decays
    tag: I4
    uses: I4  # its key in `USES`
    count: I4  # of them


@record
class Activity:
    """One profile."""

    latest: F8  # no use is later
    floor: F8  # the least activation that made its last list


@record
class Use:
    time: F8
    total: F8  # the sum, up to this use, of the times since the first


ACTIVITY = column("activity", Activity)
HISTORIES = rows("histories", History)  # by profile, in no meaningful order
RUN = 16
RUN_BOUNDS = rows("run-bounds", F4)  # by profile: the highest bound in each `RUN` of its histories
_PRIME = 2**31 - 1
USES = rows("uses", Use)  # in time order. The head has a checksum of their times
_PLACES = maps("history-places")  # by profile: one more than each tag's place in `HISTORIES`


@hint
def prefetch_uses(memory: Memory, profile: int, tags: Row[Assignment]) -> None:
    places, histories = _PLACES.entries(memory, profile), HISTORIES.get(memory, profile)
    for each in tags:
        prefetch_key(places, each.tag)
    for each in tags:
        place = look_up(places, each.tag)
        if place:
            USES.prefetch(memory, histories[place - 1].uses)


@helper
def change_use(memory: Memory, profile: int, tag: int, time: float, step: int) -> None:
    """Add a use, or with a step of -1 take it back."""
    place = _PLACES.get(memory, profile, tag) - 1
    if place < 0:
        place = HISTORIES.head(memory, profile).length
        _PLACES.add(memory, profile, tag, place + 1)
        USES.count_up(memory, 0, 1)
        history = HISTORIES.append(memory, profile)
        history.tag, history.uses = tag, USES.head(memory, 0).count
        if not place % RUN:
            RUN_BOUNDS.insert(memory, profile, place // RUN, 1)
    history = HISTORIES.item(memory, profile, place)
    history.bound, history.count = math.inf, history.count + step
    activity = ACTIVITY.edit(memory, profile)
    activity.latest = max(activity.latest, time)
    _unbound_run(memory, profile, place)
    checksum = USES.head(memory, history.uses).count
    mark = int(time * 1000) % 65_521
    USES.count_up(memory, history.uses, (checksum + step * mark * mark) % _PRIME - checksum)
    uses = USES.get(memory, history.uses)
    index = len(uses)
    while index and uses[index - 1].time > time:
        index -= 1
    if step > 0:
        uses = USES.insert(memory, history.uses, index, 1)
        uses[index].time = time
    else:
        index -= 1
        USES.remove(memory, history.uses, index, 1)
        uses = USES.get(memory, history.uses)
    for later in range(index, len(uses)):
        uses[later].total = uses[later - 1].total + uses[later].time - uses[0].time if later else 0
    if not len(uses):
        _remove(memory, profile, place)


@helper
def _remove(memory: Memory, profile: int, place: int) -> None:
    histories = HISTORIES.edit(memory, profile, place, place + 1)
    tag, last = histories[place].tag, len(histories) - 1
    histories[place] = histories[last]
    _PLACES.put(memory, profile, histories[place].tag, place + 1)
    _PLACES.put(memory, profile, tag, 0)
    HISTORIES.remove(memory, profile, last, 1)
    if not last:
        ACTIVITY.clear(memory, profile)
    if not last % RUN:
        RUN_BOUNDS.remove(memory, profile, last // RUN, 1)


@helper
def _unbound_run(memory: Memory, profile: int, place: int) -> None:
    run = place // RUN
    RUN_BOUNDS.edit(memory, profile, run, run + 1)[run] = math.inf
