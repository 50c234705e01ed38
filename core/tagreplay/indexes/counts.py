"""How often tags occur: overall, by user, and beside each other."""

from abc import abstractmethod
from collections.abc import Iterable

from tagreplay.indexes.base import Index
from tagreplay.posts import StoredPost
from tagreplay.tallies import Tally

_WIDE = 32  # tags
_Posts = list[tuple[str, str]]  # their users and resources


class _Tallies(Index):
    """Counts each post's tags under some keys."""

    def open(self) -> None:
        self.tallies = self.table(Tally, Tally)

    @abstractmethod
    def keys(self, post: StoredPost) -> Iterable[str]: ...

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        if old and (tags := old.tags):
            for key in self.keys(old):
                self.tallies.edit(key).remove(tags)
        if new and (tags := new.tags):
            for key in self.keys(new):
                self.tallies.edit(key).add(tags)


class SiteCounts(_Tallies):
    """Public posts, under the key ""."""

    name = "site-counts"

    def keys(self, post: StoredPost) -> Iterable[str]:
        return ("",) if post.public else ()


class UserCounts(_Tallies):
    """Each user's posts, private ones included."""

    name = "user-counts"

    def keys(self, post: StoredPost) -> Iterable[str]:
        return (post.user,)


class Cooccurrence(_Tallies):
    """The public posts that carry each tag. Wide ones are listed, as their pairs are too many."""

    name = "cooccurrence"

    def open(self) -> None:
        super().open()
        self.wide = self.table(_Posts, _Posts, "wide")  # by tag

    def keys(self, post: StoredPost) -> Iterable[str]:
        return post.tags if post.public and len(post.tags) <= _WIDE else ()

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        super().update(old, new)
        for post, change in (old, list.remove), (new, list.append):
            if post and post.public and len(post.tags) > _WIDE:
                for tag in post.tags:
                    change(self.wide.edit(tag), (post.user, post.resource))
