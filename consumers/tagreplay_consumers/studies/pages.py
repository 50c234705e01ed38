"""Users' pages as lists that only grow, so that a view of one is a length and not a copy."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct
from tagreplay.candidates import count_candidates

from tagreplay.events import Interaction
from tagreplay.folksonomy import Folksonomy
from tagreplay.folksonomy.indexes import Index, StoredPost

_ALL = 1 << 30


def yielded(folksonomy: Folksonomy, view: Interaction) -> Iterable[str]:
    return count_candidates(folksonomy, [view], _ALL)


class _Page(Struct):
    start: float = -math.inf  # when it last lost a tag
    added: list[tuple[float, Iterable[str]]] = []  # since then, and not yet in `tags`
    tags: dict[str, None] | None = None
    times: list[float] = []


class Pages(Index):
    """It stores nothing, and also notes the changes that reach back to earlier views."""

    name = "growing-pages"

    def open(self) -> None:
        self._pages: dict[str, _Page] = defaultdict(_Page)
        self._time = -math.inf  # of the latest change
        self.hidings = 0
        self.hidden: dict[str | None, int] = {}  # the number of each name's last hiding

    def hide(self, *names: str) -> None:
        self.hidings += 1
        self.hidden |= dict.fromkeys(names, self.hidings)

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        before, after = old.versions if old else (), new.versions if new else ()
        # A turn to private, a re-export and a lifted flag all change what was seen earlier.
        added = {version.time for version in after[len(before) :]}
        hides = after[: len(before)] != before or len(added) > 1 or min(added) < self._time
        self._time = max([self._time, *added])
        if hides and (post := old or new):
            self.hide(post.user, post.resource)
            self._pages[post.user] = _Page(self._time)
        elif new:
            shown = new.tags if new.public else ()
            if old and old.public and not set(old.tags).issubset(shown):
                self._pages[new.user] = _Page(self._time)
            else:
                self._pages[new.user].added.append((self._time, shown))

    def seen(self, folksonomy: Folksonomy, view: Interaction) -> tuple[dict[str, None], int] | None:
        """A page's tags, and how many of them the view yields. None if it has lost one since."""
        page = self._pages[view.owner or ""]
        if view.time <= page.start:
            return None
        if page.tags is None:
            page.tags = {}
            if page.start > -math.inf:
                then = math.nextafter(page.start, math.inf)
                tags = yielded(folksonomy, Interaction(then, view.user, "user", owner=view.owner))
                page.added.insert(0, (page.start, tags))
        for time, tags in page.added:
            page.tags |= dict.fromkeys(tags)
            page.times += [time] * (len(page.tags) - len(page.times))
        page.added.clear()
        return page.tags, bisect_left(page.times, view.time)
