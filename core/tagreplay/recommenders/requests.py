"""Counting the tags that a user's recent views yield."""

from tagreplay.folksonomy.bags import bag
from tagreplay.folksonomy.interactions import (
    WINDOWS,
    end_before,
    start_of_reach,
    view_start,
    yielded,
)
from tagreplay.kernels import I4, I8, Row, helper, record
from tagreplay.ranking import MOST_RANKED, Ranked, rank
from tagreplay.recommenders.context import Context
from tagreplay.state.arrays import MOST_KEYS, Memory, Scratch, scratch


@record
class Counted:
    serial: I8
    start: I8  # the views from here on are in `_COUNTS`
    limit: I8
    size: I8


_COUNTS = bag()
_LATEST: Scratch[int] = scratch(I4, MOST_KEYS)
_BEST: Scratch[Ranked] = scratch(Ranked, MOST_RANKED)
_COUNTED: Scratch[Counted] = scratch(Counted)


@helper
def latest_view(memory: Memory, tag: int) -> int:
    """Where the latest view starts that yielded the tag to `most_requested`, or else -1."""
    return _LATEST.row(memory)[tag] if _COUNTS.get(memory, tag) else -1


@helper
def most_requested(
    memory: Memory, asked: Context, seconds: float, count: int, limit: int
) -> Row[Ranked]:
    """Tags by how many views yield them. A longer reach goes on from the last one's counts."""
    window, last = WINDOWS.get(memory, asked.user), _COUNTED.one(memory)
    start = start_of_reach(window, asked.time, seconds, count)
    if last.serial != asked.serial or last.start < start:
        _COUNTS.clear(memory)
        last.serial, last.start, last.limit = asked.serial, end_before(window, asked.time), 0
    while last.start > start:
        last.start, last.limit = view_start(window, last.start), 0
        for tag in yielded(memory, window, last.start, asked.viewer, True):
            if not _COUNTS.get(memory, tag):
                _LATEST.row(memory)[tag] = last.start
            _COUNTS.add(memory, tag, 1)
    if last.limit != limit:
        best, size = _BEST.first(memory, limit), 0
        for tag in _COUNTS.members(memory):
            size = rank(memory, best, size, tag, float(_COUNTS.get(memory, tag)))
        last.limit, last.size = limit, size
    return _BEST.first(memory, last.size)
