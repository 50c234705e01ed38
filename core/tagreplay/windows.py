"""Each user's recent interactions."""

from bisect import bisect_left, insort
from collections.abc import Callable, Iterable
from operator import attrgetter

from msgspec import Struct, structs

from tagreplay.events import Interaction
from tagreplay.state.tables import State, Table

_time = attrgetter("time")
_OWNED = "user", "detail", "copy", "concept"
MOST_VIEWS = 1000


class Reach(Struct, frozen=True):
    """How far back a recommender reads: this many seconds, and this many interactions."""

    seconds: float = 60
    count: int = 6

    def __or__(self, other: "Reach") -> "Reach":
        return Reach(max(self.seconds, other.seconds), max(self.count, other.count))


class Windows:
    """Interactions in time order, as they arrived: they are expanded only when a post needs it."""

    def __init__(self, state: State, reach: Reach) -> None:
        self.reach = reach
        self.most_views: float = MOST_VIEWS  # of one user
        self.table: Table[str, list[Interaction]] = state.table("windows", list[Interaction], list)

    def add(self, window: list[Interaction], view: Interaction) -> None:
        if window and view.time < window[-1].time:
            insort(window, view, key=_time)
        else:
            window.append(view)
        if len(window) > self.most_views:
            del window[0]

    def kept(self, user: str, time: float) -> list[Interaction]:
        """Those before `time` that the line-up can reach."""
        by_time = self.within(user, time, self.reach.seconds)
        return max(by_time, self.last(user, time, self.reach.count), key=len)

    def within(self, user: str, time: float, seconds: float) -> list[Interaction]:
        """Those with `time - seconds <= interaction.time < time`."""
        window = self.table[user]
        if not window or window[-1].time < time - seconds:
            return []
        start = bisect_left(window, time - seconds, key=_time)
        return window[start : bisect_left(window, time, start, key=_time)]

    def last(self, user: str, time: float, count: int) -> list[Interaction]:
        """The last `count` before `time`, and any that share the oldest one's timestamp."""
        window = self.table[user]
        end = bisect_left(window, time, key=_time)
        return window[_start_of_last(window, end, count) : end]

    def prune(self, windows: Iterable[list[Interaction]], now: float, longer_than: int = 0) -> None:
        """Drop what no post at `now` or later can reach."""
        seconds, count = self.reach.seconds, self.reach.count
        for window in windows:
            if len(window) > longer_than:
                by_count = _start_of_last(window, bisect_left(window, now, key=_time), count)
                del window[: bisect_left(window, now - seconds, 0, by_count, key=_time)]

    def blank_owners(self, erased: Callable[[str, float], bool]) -> None:
        """Take erased users' names out of everyone's stored views of their pages."""
        for user, stored in self.table.stored():
            for place, view in enumerate(stored):
                if view.owner and erased(view.owner, view.time):
                    self.table.edit(user)[place] = without_owner(view)


def without_owner(view: Interaction) -> Interaction:
    """The view still counts toward n, and its query still yields terms."""
    return structs.replace(view, page="search" if view.page in _OWNED else view.page, owner=None)


def _start_of_last(window: list[Interaction], end: int, count: int) -> int:
    return bisect_left(window, window[end - count].time, 0, end, key=_time) if end > count else 0
