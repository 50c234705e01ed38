"""A stored post, with the earlier versions that old page views still refer to."""

from msgspec import Struct

from tagreplay.events import Post

Mark = tuple[float, bool, tuple[str, ...]]  # at this time, these tags came, or if true, left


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

    def tags_before(self, time: float, viewer: str) -> tuple[str, ...]:
        """The tags that `viewer` saw on this post in a page view at `time`."""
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

    def revised(self, post: Post) -> "StoredPost":
        """This post after an edit, or after being posted anew following a deletion."""
        versions = list(self.versions)
        public = self.public or not self.exists if post.private is None else not post.private
        if not public:
            # Turning private reaches back over every version since the last deletion.
            for place in reversed(range(len(versions))):
                if versions[place].tags is None:
                    break
                versions[place] = Version(versions[place].time, versions[place].tags, False)
        tags = tuple(dict.fromkeys(self.tags + post.tags)) if post.append else post.tags
        versions.append(Version(post.time, tags, public))
        title = self.title if post.title is None else post.title
        return StoredPost(self.user, self.resource, tuple(versions), title, self.previous)

    def deleted(self, time: float) -> "StoredPost":
        versions = (*self.versions, Version(time, None, False))
        return StoredPost(self.user, self.resource, versions, None, self.previous)


def marks_between(old: StoredPost | None, new: StoredPost | None) -> list[Mark]:
    """The marks that turn one state of a post into another. A mark's opposite takes it back."""
    before, after = old.marks() if old else [], new.marks() if new else []
    if after[: len(before)] == before:
        return after[len(before) :]
    return [(time, not leaving, tags) for time, leaving, tags in before] + after
