"""The newest timestamp, which stays open for more events."""

import heapq
import math
from collections.abc import Iterable
from zlib import crc32

from msgspec import Struct

from tagreplay.events import Delete, Erase, Event, Post
from tagreplay.folksonomy import Folksonomy, OfAccount
from tagreplay.posts import Edit, StoredPost, changed

Key = tuple[str, str]  # a post's user and resource
Lessons = dict[Key, tuple[str, bytes]]  # the recommender's label, and its data
MOST_LESSONS = 1024  # for one model and timestamp: each takes about 10 kB


class Moment(Struct):
    time: float = -math.inf
    run: int = 0
    posts: dict[Key, StoredPost] = {}  # as they will be once the timestamp closes
    held: list[OfAccount] = []
    # New posts' resources by user and given time, and whether each is public.
    new: dict[tuple[str, float], dict[str, bool]] = {}
    removed: set[str] = set()
    hiding: bool = False  # whether something that is public now will not be after the close
    lessons: dict[str, Lessons] = {}  # by model
    unpurged: bool = False  # whether the store may still hold traces of an erased user

    @property
    def erasing(self) -> bool:
        return any(type(change) is Erase for change in self.held)

    def post(self, folksonomy: Folksonomy, key: Key) -> StoredPost | None:
        """The post after all changes that have arrived."""
        return self.posts.get(key) or folksonomy.kept_post(*key)

    def note_new(self, folksonomy: Folksonomy, events: Iterable[Event]) -> None:
        """Look ahead for `imported`."""
        posts: dict[Key, StoredPost] = {}
        for event in events:
            if isinstance(event, Post | Delete):
                key = event.user, event.resource
                old = posts.get(key) or self.post(folksonomy, key)
                new = posts[key] = changed(old, *key, Edit.of(event, self.run))[0]
                if is_new(old, new):
                    batch = self.new.setdefault((event.user, event.time), {})
                    batch[event.resource] = batch.get(event.resource, False) or new.public

    def imported(self, post: Post) -> bool:
        """The paper's filter. A private post must not decide what becomes of a public one."""
        batch = self.new.get((post.user, post.time), {})
        if post.resource not in batch:
            return False
        public = batch[post.resource]
        return any(name != post.resource and (too or not public) for name, too in batch.items())

    def add_lesson(self, model: str, key: Key, label: str, data: bytes) -> None:
        lessons = self.lessons.setdefault(model, {})
        lessons[key] = label, data
        if len(lessons) > 2 * MOST_LESSONS:
            self.lessons[model] = sample(lessons)

    def clear(self) -> None:
        """Its changes have been learned."""
        if self.held:
            self.unpurged |= self.erasing
            self.held.clear()
            self.removed.clear()
        self.hiding = False
        self.posts.clear()
        self.new.clear()
        self.lessons.clear()


def sample(lessons: Lessons) -> Lessons:
    """As many as one timestamp may teach, the same for any order of arrival."""
    if len(lessons) <= MOST_LESSONS:
        return lessons
    keys = heapq.nsmallest(MOST_LESSONS, lessons, lambda key: (crc32(" ".join(key).encode()), key))
    return {key: lessons[key] for key in keys}


def is_new(old: StoredPost | None, new: StoredPost) -> bool:
    """Whether a change brought the post into being, and so is no edit."""
    return new.exists and not (old and old.exists)
