"""A resource's posts. Most resources have one, so they are stored together as one record."""

from collections import Counter
from typing import cast

from msgspec import Struct

from tagreplay.clouds import Cloud
from tagreplay.posts import StoredPost


class Resource(Struct, array_like=True, dict=True):
    posts: dict[str, StoredPost] = {}  # by user, deleted and private ones included

    _cloud = cast("Cloud | None", None)  # made on first use, and not stored

    def replace(self, user: str, new: StoredPost | None) -> None:
        old = self.posts.pop(user, None)
        if new:
            self.posts[user] = new
        if self._cloud is not None:
            self._cloud.update(old, new)

    def cloud(self) -> Cloud:
        if self._cloud is None:
            self._cloud = Cloud()
            for post in self.posts.values():
                self._cloud.update(None, post)
        return self._cloud

    def counts(self, viewer: str) -> Counter[str]:
        """How often each tag is assigned, in the posts that the viewer may see."""
        if not self.posts:
            return Counter()
        own = self.posts.get(viewer)
        public = self.cloud().counts()
        return public + Counter(own.tags) if own and not own.public else public
