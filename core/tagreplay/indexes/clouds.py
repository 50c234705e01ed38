"""The public tags of each user and resource, as of any past moment."""

from bisect import bisect_left, insort
from collections.abc import Iterator
from typing import cast

from msgspec import Struct

from tagreplay.indexes.base import Index
from tagreplay.posts import StoredPost


class Cloud(Struct, array_like=True, dict=True):
    """The tags on one page. A view at time t shows an assignment if since < t <= until."""

    # For each tag, since when each of its current assignments stands, ascending.
    current: dict[str, list[float]] = {}
    # (until, since, tags) of the versions that were edited or deleted, ascending.
    ended: list[tuple[float, float, tuple[str, ...]]] = []

    # The current tags in code point order: made on first use, and not stored.
    _order = cast("list[str] | None", None)

    def add(self, since: float, until: float | None, tags: tuple[str, ...]) -> None:
        if until is not None:
            insort(self.ended, (until, since, tags))
            return
        current = self.current
        for tag in tags:
            if tag in current:
                insort(current[tag], since)
            else:
                current[tag] = [since]
                if self._order is not None:
                    insort(self._order, tag)

    def remove(self, since: float, until: float | None, tags: tuple[str, ...]) -> None:
        if until is not None:
            del self.ended[bisect_left(self.ended, (until, since, tags))]
            return
        for tag in tags:
            times = self.current[tag]
            del times[bisect_left(times, since)]
            if not times:
                del self.current[tag]
                if self._order is not None:
                    del self._order[bisect_left(self._order, tag)]

    def shows(self, tag: str, time: float) -> bool:
        """Whether a current assignment of the tag already stood before `time`."""
        return tag in self.current and self.current[tag][0] < time

    def ended_tags(self, time: float) -> Iterator[str]:
        """The tags of assignments that stood at `time` and have ended since."""
        for _, since, tags in self.ended[bisect_left(self.ended, (time,)) :]:
            if since < time:
                yield from tags

    def head(self, time: float, count: int) -> list[str]:
        """The first current tags in code point order, up to `count` that stood before `time`."""
        if self._order is None:
            self._order = sorted(self.current)
        head = []
        for tag in self._order:
            head.append(tag)
            count -= self.current[tag][0] < time
            if not count:
                break
        return head


class _Clouds(Index):
    def open(self) -> None:
        self.clouds = self.table(Cloud, Cloud)

    def _update(self, page: str, old: StoredPost | None, new: StoredPost | None) -> None:
        cloud = self.clouds.edit(page)
        if old:
            for span in old.public_spans():
                cloud.remove(*span)
        if new:
            for span in new.public_spans():
                cloud.add(*span)


class UserClouds(_Clouds):
    """What each user's page shows to others."""

    name = "user-clouds"

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        if post := new or old:
            self._update(post.user, old, new)


class ResourceClouds(_Clouds):
    """What each resource's page shows to everyone."""

    name = "resource-clouds"

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        if post := new or old:
            self._update(post.resource, old, new)
