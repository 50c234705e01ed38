"""Each user's posts in the order in which they were made."""

from bisect import bisect_left, insort

from tagreplay.indexes.base import Index
from tagreplay.posts import StoredPost
from tagreplay.state.tables import Table

Entry = tuple[float, str, tuple[str, ...]]  # time, resource, tags


def _entry(post: StoredPost) -> Entry:
    return post.created, post.resource, post.tags


class Timelines(Index):
    """Each user's tagged posts, private ones included."""

    name = "timelines"

    def open(self) -> None:
        self.timelines: Table[str, list[Entry]] = self.table(list[Entry], list)

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        if new is None:
            if old:
                self.timelines.remove(old.user)
            return
        posts = self.timelines.edit(new.user)
        if old and old.tags:
            del posts[bisect_left(posts, _entry(old))]
        if new.tags:
            insort(posts, _entry(new))
