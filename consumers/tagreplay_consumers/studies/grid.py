"""Last Requests for many settings at once.

Every window of a post ends with the same interactions, so one walk back in time passes through
all of them. Each interaction is expanded once, and the counting is left to a compiled loop.
"""

import math
from array import array
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from tagreplay.events import Concept, Erase, Event, Interaction, Spam
from tagreplay.kernels import Kernel
from tagreplay.recommenders import Query
from tagreplay_consumers.studies.pages import Pages, yielded

SHOWN = 5
Numbers = NDArray[np.int32]  # of tags, in code point order; -1 fills a short list
Places = NDArray[np.int64]
_time = attrgetter("time")


class _Trail(Struct):
    """A user's expanded interactions, and the posts that look back on them."""

    hidings: int  # that it takes account of
    until: float = -math.inf
    times: "array[float]" = field(default_factory=lambda: array("d"))
    # For each interaction: a list of tags, and the start and end of its part of that list.
    parts: "array[int]" = field(default_factory=lambda: array("q"))
    posts: list[int] = []


class Grid:
    """Tell it of all events and of each scored post. Then ask for `rankings`."""

    def __init__(self, count: int, seconds: float) -> None:
        """No setting will reach further back than this."""
        self._count, self._seconds = count, seconds
        self._loose: list[str] = []
        self._lists: list[Iterable[str]] = [self._loose]
        self._list_numbers: dict[int, int] = {}
        self._trails: list[_Trail] = []
        self._current: dict[str, _Trail] = {}
        self._post_times = array("d")
        self._removals: deque[Spam | Erase] = deque()
        self._filers: set[str] = set()

    def expect(self, changes: Iterable[Event]) -> None:
        """Call it before the engine gets these events."""
        for change in changes:
            if type(change) is Concept:
                self._filers.add(change.user)
            elif isinstance(change, Spam | Erase):
                self._removals.append(change)

    def add_post(self, query: Query) -> None:
        folksonomy, user, time = query.folksonomy, query.user, query.time
        pages, windows = folksonomy.index(Pages), folksonomy.windows
        views = windows.within(user, time, self._seconds)
        if len(views) < self._count:
            views = windows.last(user, time, self._count)
        trail, loose = self._trail(query, pages, views), self._loose
        new = views[bisect_left(views, trail.until, key=_time) :]
        parts: list[int] = []
        for view in new:
            if view.page == "user" and not view.query and (seen := pages.seen(folksonomy, view)):
                parts += self._list_number(seen[0]), 0, seen[1]
            else:
                start = len(loose)
                loose += yielded(folksonomy, view)
                parts += 0, start, len(loose)
        trail.parts.fromlist(parts)
        trail.times.extend(map(_time, new))
        trail.until = time
        trail.posts.append(len(self._post_times))
        self._post_times.append(time)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The number of every tag that an interaction yields."""
        return {tag: number for number, tag in enumerate(sorted(set().union(*self._lists)))}

    def rankings(self, posts: Places, counts: Sequence[int], windows: Sequence[float]) -> Numbers:
        """For each of these posts, the first tags of `lr-n` by count, then of `lr-t` by window."""
        post_times = np.array(self._post_times)
        ends = np.zeros(len(post_times), np.int64)
        starts = np.zeros((len(post_times), len(counts) + len(windows)), np.int64)
        passed = 0
        for trail in self._trails:
            # A last time that no window reaches gives a trail without interactions an index.
            times, own = np.append(trail.times, math.inf), post_times[trail.posts]
            end = times.searchsorted(own)
            by_count = times[np.maximum(end[:, None] - counts, 0)]
            oldest = np.hstack([by_count, own[:, None] - windows])
            ends[trail.posts] = passed + end
            starts[trail.posts] = passed + times.searchsorted(oldest)
            passed += len(trail.times)
        starts, ends = starts[posts], ends[posts]
        pool, slices = self._pool
        work = np.append(0, np.diff(slices).cumsum())
        steps = (work[ends] - work[starts.min(axis=1)]).sum() + starts.size
        order = (-starts).argsort(axis=1)
        scores, best = np.zeros(len(self.numbers), np.int64), np.empty(SHOWN, np.int32)
        rankings = np.empty((*starts.shape, SHOWN), np.int32)
        _RANK.sized(steps)(pool, slices, ends, starts, order, scores, best, rankings)
        return rankings

    @cached_property
    def _pool(self) -> tuple[Numbers, Places]:
        """All lists as one, and each interaction's start and end in it."""
        lists = [np.fromiter(map(self.numbers.get, tags), np.int32) for tags in self._lists]
        offsets = np.cumsum([0, *map(len, lists)])
        parts = np.concatenate([trail.parts for trail in self._trails]).reshape(-1, 3)
        return np.concatenate(lists), parts[:, 1:] + offsets[parts[:, :1]]

    def _trail(self, query: Query, pages: Pages, views: list[Interaction]) -> _Trail:
        """The user's trail, or a new one if what these views yield may have changed."""
        while self._removals and self._removals[0].time < query.time:
            user = self._removals.popleft().user
            self._current.pop(user, None)
            if user in self._filers:
                pages.hide("concept")
        trail = self._current.get(query.user)
        if trail and trail.hidings < pages.hidings:
            names = {*chain.from_iterable(map(attrgetter("page", "owner", "resource"), views))}
            if any(pages.hidden[name] > trail.hidings for name in names & pages.hidden.keys()):
                trail = None
        if trail is None:
            trail = self._current[query.user] = _Trail(0)
            self._trails.append(trail)
        trail.hidings = pages.hidings
        return trail

    def _list_number(self, tags: Iterable[str]) -> int:
        number = self._list_numbers.setdefault(id(tags), len(self._lists))
        if number == len(self._lists):
            self._lists.append(tags)
        return number


def _rank(
    pool: Numbers,
    slices: Places,
    ends: Places,
    starts: Places,
    order: Places,
    scores: Places,
    best: Numbers,
    rankings: Numbers,
) -> None:
    """A score is `zero + count * tags - tag`. Raising `zero` for each post resets all counts."""
    zero = tags = len(scores)
    for post in range(len(ends)):
        best[:], view, floor = -1, ends[post], 0
        for setting in order[post]:
            while view > starts[post, setting]:
                view -= 1
                for tag in pool[slices[view, 0] : slices[view, 1]]:
                    score = scores[tag] = max(scores[tag], zero - np.int64(tag)) + tags
                    if score > floor:
                        place = 0
                        while place < SHOWN - 1 and best[place] != tag:
                            place += 1
                        while place and (best[place - 1] < 0 or scores[best[place - 1]] < score):
                            best[place] = best[place - 1]
                            place -= 1
                        best[place] = tag
                        floor = scores[best[-1]] if best[-1] >= 0 else 0
            for place in range(SHOWN):
                rankings[post, setting, place] = best[place]
        zero += (ends[post] - view + 1) * tags


_RANK = Kernel(_rank)
