"""The tags that interactions yield: section 4.3 of Zoller et al. (2017)."""

from collections.abc import Iterable

from tagreplay.clouds import Cloud
from tagreplay.events import Interaction
from tagreplay.folksonomy import Folksonomy
from tagreplay.indexes import UserPages

INDEXES = (UserPages,)
_FEW_POSTS = 6


def count_candidates(
    folksonomy: Folksonomy, interactions: Iterable[Interaction], limit: int, public: bool = False
) -> dict[str, int]:
    """How many of the interactions yield each tag, for at least the `limit` best tags."""
    counts: dict[str, int] = {}
    views: list[tuple[Cloud, float]] = []
    for view in interactions:
        tags: Iterable[str] = listed_tags(folksonomy, view, public)
        if cloud := _cloud(folksonomy, view):
            time = view.time
            if tags := {*tags, *cloud.ended_tags(time)}:
                tags = [tag for tag in tags if cloud.since.get(tag, time) >= time]
            views.append((cloud, time))
        for tag in tags:
            counts[tag] = counts.get(tag, 0) + 1
    if views:
        _count_clouds(counts, views, limit)
    return counts


class Expansion:
    """The tags that one interaction yields, for asking about several."""

    def __init__(self, folksonomy: Folksonomy, view: Interaction) -> None:
        self._tags, self._time = listed_tags(folksonomy, view), view.time
        self._cloud = _cloud(folksonomy, view)

    def __contains__(self, tag: str) -> bool:
        cloud, time = self._cloud, self._time
        if tag in self._tags or cloud is None:
            return tag in self._tags
        return cloud.since.get(tag, time) < time or tag in cloud.ended_tags(time)


def listed_tags(folksonomy: Folksonomy, view: Interaction, public: bool = False) -> tuple[str, ...]:
    """The distinct tags that an interaction yields, apart from those of a page's cloud.

    Of a resource, these are the tags of its latest few posts. With `public`, the viewer's own
    private posts yield nothing either.
    """
    page, cleaner = view.page, folksonomy.cleaner
    viewer = None if public else view.user
    tags: tuple[str, ...] = ()
    if page == "tag":
        tags = cleaner.tags(view.tags or ())
    elif page == "concept":
        found = folksonomy.subtags(view.concept or "", view.owner, view.group, view.time)
        tags = tuple(sorted(found))
    elif page not in ("user", "search"):
        posts = folksonomy.resources[view.resource or ""].posts
        # A resource's cloud lacks the viewer's own post if that is private.
        if one := posts.get(view.user if page == "resource" else view.owner or ""):
            tags = one.tags_before(view.time, viewer)
        if page == "resource":
            wanted = _FEW_POSTS
            for post in reversed(posts.values()):
                if more := post.tags_before(view.time, viewer):
                    tags = tuple(dict.fromkeys(tags + more)) if tags else more
                    if not (wanted := wanted - 1):
                        break
    if view.query:
        terms = cleaner.terms(view.query)
        return tuple(dict.fromkeys(tags + terms)) if tags else terms
    return tags


def _cloud(folksonomy: Folksonomy, view: Interaction) -> Cloud | None:
    if view.page == "user":
        pages = folksonomy.index(UserPages).pages
        return pages[view.owner or ""].cloud(pages.smallest)
    if view.page == "resource":
        resource = folksonomy.resources[view.resource or ""]
        if len(resource.posts) > _FEW_POSTS:
            return resource.cloud()
    return None


def _count_clouds(counts: dict[str, int], views: list[tuple[Cloud, float]], limit: int) -> None:
    """Add views of clouds without walking the largest.

    A tag that only one cloud yields can rank only if it is among that cloud's first in code point
    order. Every other contender is already counted, or is in two clouds.
    """
    earliest = dict(reversed(views))
    contenders = set(counts)
    for cloud, time in earliest.items():
        since, wanted = cloud.since, limit
        for tag in cloud.in_order():
            contenders.add(tag)
            wanted -= since[tag] < time
            if not wanted:
                break
    if len(earliest) > 1:
        *smaller, largest = sorted(earliest, key=lambda cloud: len(cloud.since))
        passed: set[str] = set()
        for cloud in smaller:
            contenders |= cloud.since.keys() & passed
            passed.update(cloud.since)
        contenders |= largest.since.keys() & passed
    for cloud, time in views:
        since = cloud.since
        for tag in contenders:
            if since.get(tag, time) < time:
                counts[tag] = counts.get(tag, 0) + 1
