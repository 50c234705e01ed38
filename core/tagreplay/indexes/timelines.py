"""Posts in the order in which they were made."""

from bisect import bisect_left, insort
from operator import itemgetter

from msgspec import Struct, field

from tagreplay.indexes.base import Index
from tagreplay.posts import StoredPost
from tagreplay.tallies import Tally

Entry = tuple[float, str, tuple[str, ...]]  # time, resource, tags
_TREND = 200


class Timeline(Struct, array_like=True):
    posts: list[Entry] = []
    habits: dict[str, list[float]] = {}  # what each learned ranker has noticed of the user


def _entry(post: StoredPost) -> Entry:
    return post.created, post.resource, post.tags


class Timelines(Index):
    """Each user's tagged posts, private ones included."""

    name = "timelines"

    def open(self) -> None:
        self.timelines = self.table(Timeline, Timeline)

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        if new is None:
            if old:
                self.timelines.remove(old.user)
            return
        posts = self.timelines.edit(new.user).posts
        if old and old.tags:
            place = bisect_left(posts, old.created, key=itemgetter(0))
            place = posts.index(_entry(old), place)
            if new.tags:
                posts[place] = _entry(new)
                return
            del posts[place]
        if new.tags:
            insort(posts, _entry(new), key=itemgetter(0))


class Trend(Struct, array_like=True):
    posts: list[tuple[float, str, str, tuple[str, ...]]] = []  # time, user, resource, tags
    tally: Tally = field(default_factory=Tally)


class Trends(Index):
    """The site's latest public posts, under the key ""."""

    name = "trends"

    def open(self) -> None:
        self.trends = self.table(Trend, Trend)

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        trend = self.trends.edit("")
        if old and (entry := (old.created, old.user, old.resource, old.tags)) in trend.posts:
            trend.posts.remove(entry)
            trend.tally.remove(old.tags)
        if new and new.public and new.tags:
            insort(trend.posts, (new.created, new.user, new.resource, new.tags))
            trend.tally.add(new.tags)
            if len(trend.posts) > _TREND:
                # Several go at once, as each removal makes the tally find its leaders again.
                for *_, tags in trend.posts[: _TREND // 10]:
                    trend.tally.remove(tags)
                del trend.posts[: _TREND // 10]
