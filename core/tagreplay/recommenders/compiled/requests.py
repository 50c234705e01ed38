"""Counting the tags that a user's recent views yield.

A user's page can have tens of thousands of tags, so the largest is set aside and never walked. The
other views' tags are looked up on it. Its remaining tags all count 1, so its first by name suffice.
"""

from tagreplay.folksonomy.bags import bag
from tagreplay.folksonomy.interactions import (
    WINDOWS,
    View,
    end_before,
    open_page,
    page_size,
    start_of_reach,
    view_start,
    was_shown,
    yielded,
)
from tagreplay.folksonomy.listings import FIRST_TAGS, public_profile
from tagreplay.kernels import I4, I8, Row, helper, record
from tagreplay.ranking import MOST_RANKED, Ranked, rank
from tagreplay.recommenders.compiled.context import Context
from tagreplay.recommenders.limits import allowed
from tagreplay.state.memory import MOST_KEYS, Memory, Scratch, scratch


@record
class Counted:
    serial: I8
    start: I8  # the views from here on are in `_COUNTS`
    limit: I8
    size: I8
    aside: I8  # where the view starts that is not in `_COUNTS`
    aside_size: I8  # its number of tags, or 0 if there is none


_COUNTS = bag()
_LATEST: Scratch[int] = scratch(I4, MOST_KEYS)
_BEST: Scratch[Ranked] = scratch(Ranked, MOST_RANKED)
_COUNTED: Scratch[Counted] = scratch(Counted)


@helper
def latest_view(memory: Memory, window: Row[View], tag: int) -> int:
    """Where the latest view starts that yielded the tag to `most_requested`, or else -1."""
    latest = _LATEST.row(memory)[tag] if _COUNTS.get(memory, tag) else -1
    last = _COUNTED.one(memory)
    if last.aside_size and was_shown(memory, tag, open_page(memory, window[last.aside])):
        return max(latest, last.aside)
    return latest


@helper
def most_requested(
    memory: Memory, asked: Context, seconds: float, count: int, limit: int
) -> Row[Ranked]:
    """Tags by how many views yield them. A longer reach goes on from the last one's counts."""
    window, last = WINDOWS.get(memory, asked.user), _COUNTED.one(memory)
    start = start_of_reach(window, asked.time, seconds, count)
    if last.serial != asked.serial or last.start < start:
        _COUNTS.clear(memory)
        last.serial, last.start = asked.serial, end_before(window, asked.time)
        last.limit = last.aside_size = 0
    while last.start > start:
        last.start, last.limit = view_start(window, last.start), 0
        size = page_size(memory, window, last.start)
        if size > last.aside_size:
            _count_aside(memory, asked, window)
            last.aside, last.aside_size = last.start, size
        else:
            _count(memory, asked, window, last.start)
    if last.limit != limit:
        best = _BEST.first(memory, limit)
        last.limit, last.size = limit, limit
        if not (last.aside_size and _rank_with_page(memory, window[last.aside], best)):
            _count_aside(memory, asked, window)
            last.size = 0
            for tag in _COUNTS.members(memory):
                last.size = rank(memory, best, last.size, tag, float(_COUNTS.get(memory, tag)))
    return _BEST.first(memory, last.size)


@helper
def _count(memory: Memory, asked: Context, window: Row[View], start: int) -> None:
    latest = _LATEST.row(memory)
    for tag in yielded(memory, window, start, asked.viewer, True):
        if allowed(memory, tag):
            latest[tag] = max(latest[tag], start) if _COUNTS.get(memory, tag) else start
            _COUNTS.add(memory, tag, 1)


@helper
def _count_aside(memory: Memory, asked: Context, window: Row[View]) -> None:
    last = _COUNTED.one(memory)
    if last.aside_size:
        _count(memory, asked, window, last.aside)
        last.aside_size = 0


@helper
def _rank_with_page(memory: Memory, view: View, best: Row[Ranked]) -> bool:
    """Fill the row, if enough of the page's first tags are known."""
    counts, size, shown = open_page(memory, view), 0, 0
    for first in FIRST_TAGS.get(memory, public_profile(view.owner)):
        if was_shown(memory, first.tag, counts) and allowed(memory, first.tag):
            shown += 1
            if not _COUNTS.get(memory, first.tag):
                size = rank(memory, best, size, first.tag, 1.0)
    if shown < len(best):
        return False
    for tag in _COUNTS.members(memory):
        count = _COUNTS.get(memory, tag) + was_shown(memory, tag, counts)
        size = rank(memory, best, size, tag, float(count))
    return True
