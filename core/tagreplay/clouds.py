"""The public tags on a user's or a resource's page, as of any past moment."""

from bisect import bisect_left, insort
from collections.abc import Iterable
from math import inf
from sys import intern

from tagreplay.posts import Mark


class Cloud:
    """Made from posts' marks. A view at time t shows a tag that stood with since < t <= until."""

    __slots__ = "_again", "_ended", "_order", "_time", "since"

    def __init__(self, marks: Iterable[Mark]) -> None:
        self.since: dict[str, float] = {}  # of the current tags
        self._again: dict[str, int] = {}  # how many more posts than one carry each
        self._ended: list[tuple[float, float, str]] = []  # (until, since, tag), ascending
        self._order: list[str] | None = None
        self._time = -inf
        self.take(marks)

    def take(self, marks: Iterable[Mark]) -> bool:
        """Go on with later marks. False if they reach back, which needs a new cloud."""
        marks = sorted(marks)
        if marks and marks[0][0] <= self._time:
            return False
        since, again, order = self.since, self._again, self._order
        for self._time, leaving, tags in marks:
            for tag in tags:
                if leaving:
                    self._leave(tag)
                elif tag in since:
                    again[tag] = again.get(tag, 0) + 1
                else:
                    since[tag := intern(tag)] = self._time
                    if order is not None:
                        insort(order, tag)
        return True

    def counts(self) -> dict[str, int]:
        """How many current posts carry each tag."""
        return dict.fromkeys(self.since, 1) | {t: more + 1 for t, more in self._again.items()}

    def in_order(self) -> list[str]:
        """The current tags in code point order."""
        if self._order is None:
            self._order = sorted(self.since)
        return self._order

    def ended_tags(self, time: float) -> list[str]:
        """The tags that stood at `time` and have ended since."""
        if not self._ended:
            return []
        later = self._ended[bisect_left(self._ended, (time,)) :]
        return [tag for _, since, tag in later if since < time]

    def _leave(self, tag: str) -> None:
        more = self._again.pop(tag, 0)
        if more > 1:
            self._again[tag] = more - 1
        elif not more:
            self._ended.append((self._time, self.since.pop(tag), tag))
            if self._order is not None:
                del self._order[bisect_left(self._order, tag)]
