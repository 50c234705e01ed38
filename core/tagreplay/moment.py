"""The newest timestamp, which stays open for more events."""

import math

from msgspec import Struct

from tagreplay.events import Change, Delete, Erase, Post
from tagreplay.folksonomy import Folksonomy

Existence = dict[tuple[str, str], bool]  # by user and resource
Lessons = dict[tuple[str, str, str], tuple[str, bytes]]  # (model, user, resource): (label, data)
_ON_A_POST = Post, Delete


class Moment(Struct):
    time: float = -math.inf
    held: list[Change] = []
    exists: Existence = {}  # the posts that the held changes touch
    new: dict[tuple[str, float], set[str]] = {}  # new posts' resources by user and given time
    removed: set[str] = set()
    lessons: Lessons = {}
    unpurged: bool = False  # whether the store may still hold traces of an erased user
    run: int = 0

    @property
    def erasing(self) -> bool:
        return any(type(change) is Erase for change in self.held)

    def imported(self, folksonomy: Folksonomy, changes: list[Change]) -> list[bool]:
        """The paper's filter: new posts of one user that share a timestamp are a bulk import."""
        exists = dict(self.exists)
        for change in changes:
            if is_new(folksonomy, change, exists) and type(change) is Post:
                self.new.setdefault((change.user, change.time), set()).add(change.resource)
        batches = (self.new.get((change.user, change.time), ()) for change in changes)
        return [
            len(batch) > 1 and type(change) is Post and change.resource in batch
            for change, batch in zip(changes, batches, strict=True)
        ]

    def clear(self) -> None:
        """Its changes have been learned."""
        if self.removed:
            self.unpurged |= self.erasing
            self.removed.clear()
        self.held.clear()
        self.exists.clear()
        self.new.clear()
        self.lessons.clear()


def is_new(folksonomy: Folksonomy, change: Change, exists: Existence) -> bool:
    """Whether this is a post that is no edit. `exists` follows the posts through changes."""
    if not isinstance(change, _ON_A_POST):
        return False
    key = change.user, change.resource
    existed = exists.get(key)
    if existed is None:
        stored = folksonomy.post(*key)
        existed = stored is not None and stored.exists
    exists[key] = posting = type(change) is Post
    return posting and not existed
