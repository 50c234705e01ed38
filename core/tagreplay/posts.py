"""A stored post, with the earlier versions that old page views still refer to."""

from bisect import bisect_left, bisect_right
from operator import attrgetter
from typing import Self

from msgspec import Struct, structs

from tagreplay.events import MAX_TAGS, Delete, Post

Mark = tuple[float, bool, tuple[str, ...]]  # at this time, these tags came, or if true, left
_order = attrgetter("order")


class Edit(Struct, frozen=True, array_like=True, gc=False):
    """One change of a post. A post is the fold of its changes, by `order` and then arrival."""

    time: float
    order: float
    run: int
    tags: tuple[str, ...] | None = None  # None in a deletion
    title: str | None = None
    private: bool | None = None
    append: bool = False

    @classmethod
    def of(cls, event: Post | Delete, run: int) -> Self:
        if type(event) is Delete:
            return cls(event.time, event.time, run)
        order = event.time if event.modified is None else max(event.time, event.modified)
        return cls(event.time, order, run, event.tags, event.title, event.private, event.append)


class Version(Struct, frozen=True, array_like=True, gc=False):
    time: float
    tags: tuple[str, ...] | None  # None after a deletion
    public: bool


class StoredPost(Struct, frozen=True, array_like=True, gc=False):
    user: str
    resource: str
    versions: tuple[Version, ...]
    title: str | None
    # The resource that the user posted before this one: the chain leads to all their posts.
    previous: str | None
    edits: tuple[Edit, ...] = ()  # one for each version

    @property
    def exists(self) -> bool:
        return self.versions[-1].tags is not None

    @property
    def tags(self) -> tuple[str, ...]:
        return self.versions[-1].tags or ()

    @property
    def public(self) -> bool:
        """A private post may shape only its owner's suggestions."""
        return self.versions[-1].public

    @property
    def created(self) -> float:
        """When it was posted, or posted anew after a deletion."""
        time = self.versions[-1].time
        for version in self.versions[::-1]:
            if version.tags is None:
                break
            time = version.time
        return time

    def assignments(self) -> dict[str, float]:
        """When each current tag was assigned. A tag that an edit kept has kept its time."""
        times: dict[str, float] = {}
        for version in self.versions:
            times = {tag: times.get(tag, version.time) for tag in version.tags or ()}
        return times

    def tags_before(self, time: float, viewer: str | None) -> tuple[str, ...]:
        """The tags that `viewer`, or the public, saw on this post in a page view at `time`."""
        for version in reversed(self.versions):
            if version.time < time:
                return version.tags or () if version.public or viewer == self.user else ()
        return ()

    def marks(self) -> list[Mark]:
        """When the tags of each public version came and left."""
        marks: list[Mark] = []
        shown = None
        for version in self.versions:
            if shown:
                marks.append((version.time, True, shown))
            if shown := version.public and version.tags:
                marks.append((version.time, False, shown))
        return marks


def changed(
    old: StoredPost | None, user: str, resource: str, edit: Edit
) -> tuple[StoredPost, bool]:
    """The post with one more change, and whether that was an append which had no room."""
    edits, previous = (old.edits, old.previous) if old else ((), None)
    place = bisect_right(edits, edit.order, key=_order)
    if edit.private is False:
        # No time tells which of two exports is the later, so private wins.
        tied = edits[bisect_left(edits, edit.order, key=_order) : place]
        if any(other.private and other.run < edit.run for other in tied):
            edit = structs.replace(edit, private=None)
    edits = (*edits[:place], edit, *edits[place:])
    versions: list[Version] = []
    title, overfull = None, False
    if old and place == len(old.edits):
        versions, title = list(old.versions), old.title
    for each in edits[len(versions) :]:
        fitted = _add_version(versions, each)
        overfull |= each is edit and not fitted
        title = title if each.title is None and each.tags is not None else each.title
    return StoredPost(user, resource, tuple(versions), title, previous, edits), overfull


def _add_version(versions: list[Version], edit: Edit) -> bool:
    """False if the edit's tags had no room."""
    last = versions[-1] if versions else Version(edit.time, None, False)
    time, tags = max(edit.time, last.time), edit.tags
    if tags is None:
        versions.append(Version(time, None, False))
        return True
    public = last.public or last.tags is None if edit.private is None else not edit.private
    # Turning private reaches back over every version since the last deletion.
    for place in () if public else reversed(range(len(versions))):
        if not versions[place].public:
            break
        versions[place] = Version(versions[place].time, versions[place].tags, False)
    if edit.append and last.tags:
        tags = tuple(dict.fromkeys(last.tags + tags))
    fits = len(tags) <= MAX_TAGS
    versions.append(Version(time, tags if fits else last.tags, public))
    return fits


def marks_between(old: StoredPost | None, new: StoredPost | None) -> list[Mark]:
    """The marks that turn one state of a post into another. A mark's opposite takes it back."""
    before, after = old.marks() if old else [], new.marks() if new else []
    if after[: len(before)] == before:
        return after[len(before) :]
    return [(time, not leaving, tags) for time, leaving, tags in before] + after
