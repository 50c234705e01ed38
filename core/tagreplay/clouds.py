"""The public tags on a user's or a resource's page, as of any past moment."""

from bisect import bisect_left, insort
from collections import Counter
from itertools import chain
from typing import cast

from msgspec import Struct

from tagreplay.posts import StoredPost

Tags = tuple[str, ...]


class Cloud(Struct, array_like=True, dict=True):
    """The post versions on one page. A view at time t shows one if since < t <= until."""

    current: list[tuple[float, Tags]] = []  # (since, tags), ascending
    ended: list[tuple[float, float, Tags]] = []  # (until, since, tags), ascending

    # Summaries of `current`, made on first use and then kept up to date, but not stored.
    _since = cast("dict[str, float] | None", None)
    _order = cast("list[str] | None", None)
    _counts = cast("Counter[str] | None", None)

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        if old:
            for span in old.public_spans():
                self._remove(*span)
        if new:
            for span in new.public_spans():
                self._add(*span)

    def since(self) -> dict[str, float]:
        """Since when each current tag has stood."""
        if self._since is None:
            self._since = {tag: since for since, tags in self.current[::-1] for tag in tags}
        return self._since

    def counts(self) -> Counter[str]:
        """How many current posts carry each tag."""
        if self._counts is None:
            self._counts = Counter(chain.from_iterable(tags for _, tags in self.current))
        return self._counts

    def head(self, time: float, count: int) -> list[str]:
        """The first current tags in code point order, up to `count` that stood before `time`."""
        since = self.since()
        if self._order is None:
            self._order = sorted(since)
        head = []
        for tag in self._order:
            head.append(tag)
            count -= since[tag] < time
            if not count:
                break
        return head

    def ended_tags(self, time: float) -> list[str]:
        """The tags of versions that stood at `time` and have ended since."""
        later = self.ended[bisect_left(self.ended, (time,)) :]
        return [tag for _, since, tags in later if since < time for tag in tags]

    def _add(self, since: float, until: float | None, tags: Tags) -> None:
        if until is not None:
            insort(self.ended, (until, since, tags))
            return
        if self.current and self.current[-1][0] >= since:
            insort(self.current, (since, tags))
        else:
            self.current.append((since, tags))
        if self._counts is not None:
            self._counts.update(tags)
        if (earliest := self._since) is not None:
            for tag in tags:
                if tag not in earliest:
                    earliest[tag] = since
                    if self._order is not None:
                        insort(self._order, tag)
                elif since < earliest[tag]:
                    earliest[tag] = since

    def _remove(self, since: float, until: float | None, tags: Tags) -> None:
        if until is not None:
            del self.ended[bisect_left(self.ended, (until, since, tags))]
            return
        del self.current[bisect_left(self.current, (since, tags))]
        if self._counts is not None:
            for tag in tags:
                self._counts[tag] -= 1
                if not self._counts[tag]:
                    del self._counts[tag]
        if self._since is not None:
            self._find_next(self._since, {tag for tag in tags if self._since[tag] == since}, since)

    def _find_next(self, earliest: dict[str, float], tags: set[str], time: float) -> None:
        """These tags have lost their first post, at `time`."""
        counts = self.counts()
        for tag in tags:
            if tag in counts:
                places = range(bisect_left(self.current, (time,)), len(self.current))
                later = map(self.current.__getitem__, places)
                earliest[tag] = next(since for since, others in later if tag in others)
            else:
                del earliest[tag]
                if self._order is not None:
                    del self._order[bisect_left(self._order, tag)]
