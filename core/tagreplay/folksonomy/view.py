"""The folksonomy as Python reads it. While a post is scored, it holds only what is earlier."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tagreplay.blocks import JSON_FIELDS
from tagreplay.errors import SettingsError
from tagreplay.folksonomy.accounts import ACCOUNTS
from tagreplay.folksonomy.counters import LEADERS, Counters
from tagreplay.folksonomy.indexes import Index, StoredPost
from tagreplay.folksonomy.interactions import PAGES, WINDOWS, end_before
from tagreplay.folksonomy.listings import (
    PROFILE_POSTS,
    PROFILE_TAGS,
    RESOURCE_POSTS,
    SITE,
    SITE_TAGS,
    own_profile,
    public_profile,
    resource_tags,
)
from tagreplay.folksonomy.posts import (
    ASSIGNMENTS,
    BODIES,
    BY_RESOURCE,
    BY_USER,
    CATEGORIES,
    TITLES,
    VERSIONS,
    assigned_at,
    stands,
)
from tagreplay.kernels import F8, I4, Kernel, Row, expect, record
from tagreplay.kernels.records import as_array, dtype_of
from tagreplay.ranking import by_score
from tagreplay.state.maps import Entry, look_up
from tagreplay.state.memory import Memory
from tagreplay.state.pages import PagedMemory
from tagreplay.text.cleaning import Cleaner
from tagreplay.vocabulary import LABELS, RESOURCES, TAGS, USERS, Vocabulary

IndexType = TypeVar("IndexType", bound=Index)
Assignments = NDArray[np.void]


@record
class TagAssignment:
    time: F8
    created: F8  # when its post was
    post: I4  # the post's place in its user's or its resource's timeline
    user: I4
    resource: I4
    tag: I4


class TagCounts(Mapping[str, int]):
    """How many of some posts carry each tag. It is valid until the next event."""

    def __init__(self, folksonomy: "Folksonomy", counters: Counters, owner: int) -> None:
        self._tags, self._memory = folksonomy.tags, folksonomy.memory.record
        self._counters, self._owner = counters, owner
        self._entries = counters.entries(self._memory, owner)

    def __getitem__(self, tag: str) -> int:
        if count := look_up(self._entries, self._tags.id(tag)):
            return count
        raise KeyError(tag)

    def __iter__(self) -> Iterator[str]:
        return iter(self.as_dict())

    def __len__(self) -> int:
        return self._counters.counts.size(self._memory, self._owner)

    def as_dict(self) -> dict[str, int]:
        return _named(self._entries, self._tags)

    def total(self) -> int:
        return _total(self._entries)

    def top(self, limit: int) -> list[str]:
        if limit > LEADERS:
            return by_score(self.as_dict(), limit)
        leaders = self._counters.leaders(self._memory, self._owner, limit)
        return [self._tags.texts[leader.tag] for leader in leaders]


class Folksonomy:
    def __init__(self, memory: PagedMemory, cleaner: Cleaner, seed: int) -> None:
        self.memory, self.cleaner = memory, cleaner
        self.users, self.resources, self.tags, self.labels = (
            Vocabulary(memory, names, seed) for names in (USERS, RESOURCES, TAGS, LABELS)
        )
        self.indexes: dict[type[Index], Index] = {}
        self._graphs: dict[float, dict[Any, Any]] = {}

    def index(self, kind: type[IndexType]) -> IndexType:
        try:
            return self.indexes[kind]  # type: ignore[return-value]
        except KeyError:
            raise SettingsError(f"list {kind.__name__} in the recommender's `indexes`") from None

    def post(self, user: str, resource: str) -> StoredPost | None:
        """The user's post on the resource, which may be private or deleted."""
        memory, owner = self.memory.record, self.users.id(user)
        if ACCOUNTS.get(memory, owner).spam:
            return None
        return self.stored_post(BY_USER.get(memory, owner, self.resources.id(resource)))

    def posts_of(self, user: str, *, public: bool = False) -> Iterator[StoredPost]:
        """The user's standing posts that have tags, the newest first."""
        posts = PROFILE_POSTS.posts(self.memory.record, self._profile(user, public=public))
        versions = reversed(as_array(posts)["version"].tolist())
        return filter(None, map(self.stored_post, versions))

    def last_posted(self, user: str) -> float:
        posts = PROFILE_POSTS.posts(self.memory.record, self._profile(user, public=False))
        return posts[len(posts) - 1].created if len(posts) else -math.inf

    def is_posted(self, resource: str | None) -> bool:
        """Whether a post stands on the resource. It may be private, so this is for statistics."""
        return any(stands(self.memory.record, each) for each in self._versions_on(resource))

    def last_viewed(self, user: str, before: float) -> tuple[float, set[str]]:
        """The time of the user's last earlier view, and the kinds of page that they saw then."""
        window = WINDOWS.get(self.memory.record, self.users.id(user))
        end, pages = end_before(window, before), set[str]()
        time = window[end - 1].time if end else -math.inf
        while end and window[end - 1].time == time:
            end -= 1
            pages.add(PAGES[window[end].page])
        return time, pages

    def stored_post(self, version: int) -> StoredPost | None:
        if not version:
            return None
        memory, names = self.memory.record, self.tags.texts
        post, assignments = VERSIONS.get(memory, version), ASSIGNMENTS.get(memory, version)
        has_title = VERSIONS.get(memory, post.titled).has_title
        has_body = VERSIONS.get(memory, post.described).has_body
        categories = bytes(CATEGORIES.get(memory, post.categorised))
        return StoredPost(
            self.users.texts[post.user],
            self.resources.texts[post.resource],
            tuple([names[each.tag] for each in assignments]),
            bytes(TITLES.get(memory, post.titled)).decode() if has_title else None,
            post.public,
            not post.deleted,
            post.created,
            tuple([assigned_at(memory, each) for each in assignments]),
            bytes(BODIES.get(memory, post.described)).decode() if has_body else None,
            JSON_FIELDS["categories"](categories) if categories else (),
        )

    def site_counts(self) -> TagCounts:
        """Of the public posts."""
        return TagCounts(self, SITE_TAGS, SITE)

    def user_counts(self, user: str, *, public: bool = False) -> TagCounts:
        return TagCounts(self, PROFILE_TAGS, self._profile(user, public=public))

    def resource_counts(self, resource: str | None, viewer: str) -> Counter[str]:
        """Of the posts that the viewer may see."""
        entries = resource_tags(self.memory.record, self.resources.id(resource))
        counts, own = Counter(_named(entries, self.tags)), self.post(viewer, resource or "")
        if own and not own.public:
            counts.update(own.tags)
        return counts

    def user_assignments(self, user: str, since: float = -math.inf) -> Assignments:
        """`TagAssignment`s of the user's posts from a time on, private ones included."""
        profile = self._profile(user, public=False)
        return self._assignments([profile], self._size(profile), since)

    def resource_assignments(self, resource: str | None) -> Assignments:
        """Of the public posts."""
        number = self.resources.id(resource)
        size = _total(resource_tags(self.memory.record, number))
        return self._assignments([number], size, by_resource=True)

    def public_assignments(self) -> Assignments:
        profiles = range(0, public_profile(len(self.users) + 1), 2)
        return self._assignments(profiles, self.site_counts().total())

    def all_assignments(self) -> Assignments:
        """Everyone's, private ones included, so this is for statistics. A post's are adjacent."""
        profiles = [own_profile(self.memory.record, user) for user in range(len(self.users) + 1)]
        private = sum(self._size(profile) for profile in profiles if profile % 2)
        return self._assignments(profiles, self.site_counts().total() + private)

    def derived_before(self, time: float) -> dict[Any, Any]:
        """A place to keep what follows from the public assignments made before `time`."""
        if time not in self._graphs and len(self._graphs) > 3:
            del self._graphs[next(iter(self._graphs))]
        return self._graphs.setdefault(time, {})

    def changed(self, earliest: float) -> None:
        """Public assignments from this time on have changed."""
        if self._graphs:
            self._graphs = {time: kept for time, kept in self._graphs.items() if time <= earliest}

    def _profile(self, user: str, *, public: bool) -> int:
        number = self.users.id(user)
        return public_profile(number) if public else own_profile(self.memory.record, number)

    def _versions_on(self, resource: str | None) -> Iterator[int]:
        memory = self.memory.record
        entries = BY_RESOURCE.entries(memory, self.resources.id(resource))
        return (e.value for e in entries if e.key and not ACCOUNTS.get(memory, e.key).spam)

    def _size(self, profile: int) -> int:
        return _total(PROFILE_TAGS.entries(self.memory.record, profile))

    def _assignments(
        self, owners: Sequence[int], most: int, since: float = -math.inf, by_resource: bool = False
    ) -> Assignments:
        found = np.empty(most, dtype_of(TagAssignment))
        expect(most * 3e-6)
        size = self.memory.run(_EXPORT, np.array(owners, np.int32), by_resource, since, found)
        return found[:size]


def _total(entries: Row[Entry]) -> int:
    return int(as_array(entries)["value"].sum())


def _named(entries: Row[Entry], tags: Vocabulary) -> dict[str, int]:
    return {tags.texts[tag]: count for tag, count in as_array(entries).tolist() if tag}


def _export(
    memory: Memory, owners: Row[int], by_resource: bool, since: float, found: Row[TagAssignment]
) -> int:
    size = 0
    for owner in owners:
        if by_resource:
            posts = RESOURCE_POSTS.posts(memory, owner)
        else:
            posts = PROFILE_POSTS.posts(memory, owner)
        place = len(posts)
        while place and posts[place - 1].created >= since:
            place -= 1
            post = VERSIONS.get(memory, posts[place].version)
            for assignment in ASSIGNMENTS.get(memory, posts[place].version):
                each = found[size]
                each.time = assigned_at(memory, assignment)
                each.created, each.post = post.created, place
                each.user, each.resource, each.tag = post.user, post.resource, assignment.tag
                size += 1
    return size


_EXPORT = Kernel(_export)
