"""A resource's posts. Most resources have one, so they are stored together as one record."""

from collections import Counter
from typing import cast

from msgspec import Struct

from tagreplay.clouds import Cloud
from tagreplay.posts import Mark, StoredPost, marks_between


class Resource(Struct, array_like=True, dict=True):
    posts: dict[str, StoredPost] = {}  # by user, deleted and private ones included

    # Made on first use, with the marks that it has yet to take. It is not stored.
    _cloud = cast("tuple[Cloud, list[Mark]] | None", None)

    def replace(self, user: str, new: StoredPost | None) -> None:
        old = self.posts.pop(user, None)
        if new:
            self.posts[user] = new
        if self._cloud:
            self._cloud[1].extend(marks_between(old, new))

    def cloud(self) -> Cloud:
        if not self._cloud or not self._cloud[0].take(self._cloud[1]):
            self._cloud = Cloud(m for post in self.posts.values() for m in post.marks()), []
        self._cloud[1].clear()
        return self._cloud[0]

    def counts(self, viewer: str | None) -> Counter[str]:
        """How often each tag is assigned, in the posts that the viewer may see."""
        if not self.posts:
            return Counter()
        counts, own = Counter(self.cloud().counts()), self.posts.get(viewer or "")
        if own and not own.public:
            counts.update(own.tags)
        return counts
