"""The tags that interactions yield: section 4.3 of Zoller et al. (2017)."""

from collections.abc import Iterable

from tagreplay.events import Interaction
from tagreplay.folksonomy import Folksonomy
from tagreplay.indexes.clouds import Cloud, ResourceClouds, UserClouds

INDEXES = (UserClouds, ResourceClouds)
_SMALL_CLOUD = 32


def count_candidates(
    folksonomy: Folksonomy, interactions: Iterable[Interaction], limit: int
) -> dict[str, int]:
    """How many of the interactions yield each tag, for at least the `limit` best tags."""
    counts: dict[str, int] = {}
    views: list[tuple[Cloud, float]] = []
    for view in interactions:
        tags, cloud = _expand(folksonomy, view)
        if cloud is not None:
            time = view.time
            if cloud.ended:
                tags.update(cloud.ended_tags(time))
            if len(cloud.current) <= _SMALL_CLOUD:
                tags.update([tag for tag, since in cloud.current.items() if since[0] < time])
            else:
                tags = {tag for tag in tags if not cloud.shows(tag, time)}
                views.append((cloud, time))
        for tag in tags:
            counts[tag] = counts.get(tag, 0) + 1
    if views:
        _count_large_clouds(counts, views, limit)
    return counts


def _expand(folksonomy: Folksonomy, view: Interaction) -> tuple[set[str], Cloud | None]:
    """An interaction yields these tags, and those that the cloud showed at its time."""
    tags = set(folksonomy.cleaner.terms(view.query)) if view.query else set()
    if view.page == "tag":
        tags.update(folksonomy.cleaner.tags(view.tags or ()))
    elif view.page == "user":
        return tags, folksonomy.index(UserClouds).clouds[view.owner]
    elif view.page == "concept":
        tags |= folksonomy.subtags(view.concept or "", view.owner, view.group, view.time)
    elif view.page != "search":
        # On a resource's page, viewers also see their own post if it is private.
        owner = view.user if view.page == "resource" else view.owner
        if post := folksonomy.posts[owner or "", view.resource or ""]:
            tags.update(post.tags_before(view.time, view.user))
        if view.page == "resource":
            return tags, folksonomy.index(ResourceClouds).clouds[view.resource]
    return tags, None


def _count_large_clouds(
    counts: dict[str, int], views: list[tuple[Cloud, float]], limit: int
) -> None:
    """Add views of large clouds without walking the largest.

    A tag that only one cloud yields can rank only if it is among that cloud's first in code point
    order. Every other contender is already counted, or is in two clouds.
    """
    earliest = {id(cloud): (cloud, time) for cloud, time in reversed(views)}
    clouds = sorted(earliest.values(), key=lambda view: len(view[0].current))
    contenders = set(counts)
    passed: set[str] = set()
    for cloud, time in clouds:
        contenders.update(cloud.head(time, limit))
        if passed:
            contenders |= cloud.current.keys() & passed
        if cloud is not clouds[-1][0]:
            passed.update(cloud.current)
    for cloud, time in views:
        current = cloud.current
        for tag in contenders:
            if tag in current and current[tag][0] < time:
                counts[tag] = counts.get(tag, 0) + 1
