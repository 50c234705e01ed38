"""The tags that interactions yield: section 4.3 of Zoller et al. (2017)."""

from collections.abc import Iterable

from tagreplay.clouds import Cloud
from tagreplay.events import Interaction
from tagreplay.folksonomy import Folksonomy
from tagreplay.indexes import UserPages

INDEXES = (UserPages,)
_FEW_POSTS = 6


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
            if tags:
                tags = {tag for tag in tags if cloud.since().get(tag, time) >= time}
            views.append((cloud, time))
        for tag in tags:
            counts[tag] = counts.get(tag, 0) + 1
    if views:
        _count_clouds(counts, views, limit)
    return counts


def yields(folksonomy: Folksonomy, view: Interaction, tag: str) -> bool:
    tags, cloud = _expand(folksonomy, view)
    if tag in tags or cloud is None:
        return tag in tags
    return cloud.since().get(tag, view.time) < view.time or tag in cloud.ended_tags(view.time)


def _expand(folksonomy: Folksonomy, view: Interaction) -> tuple[set[str], Cloud | None]:
    """An interaction yields these tags, and those that the cloud showed at its time."""
    tags = set(folksonomy.cleaner.terms(view.query)) if view.query else set()
    if view.page == "tag":
        tags.update(folksonomy.cleaner.tags(view.tags or ()))
    elif view.page == "user":
        return tags, folksonomy.index(UserPages).clouds[view.owner]
    elif view.page == "concept":
        tags |= folksonomy.subtags(view.concept or "", view.owner, view.group, view.time)
    elif view.page != "search":
        resource = folksonomy.resources[view.resource or ""]
        whole = view.page == "resource"
        if whole and len(resource.posts) <= _FEW_POSTS:
            for post in resource.posts.values():
                tags.update(post.tags_before(view.time, view.user))
            return tags, None
        # The cloud lacks the viewer's own post if that is private.
        if one := resource.posts.get(view.user if whole else view.owner or ""):
            tags.update(one.tags_before(view.time, view.user))
        return tags, resource.cloud() if whole else None
    return tags, None


def _count_clouds(counts: dict[str, int], views: list[tuple[Cloud, float]], limit: int) -> None:
    """Add views of clouds without walking the largest.

    A tag that only one cloud yields can rank only if it is among that cloud's first in code point
    order. Every other contender is already counted, or is in two clouds.
    """
    earliest = {id(cloud): (cloud, time) for cloud, time in reversed(views)}
    clouds = sorted(earliest.values(), key=lambda view: len(view[0].since()))
    contenders = set(counts)
    passed: set[str] = set()
    for cloud, time in clouds:
        contenders.update(cloud.head(time, limit))
        if passed:
            contenders |= cloud.since().keys() & passed
        if cloud is not clouds[-1][0]:
            passed.update(cloud.since())
    for cloud, time in views:
        since = cloud.since()
        for tag in contenders:
            if since.get(tag, time) < time:
                counts[tag] = counts.get(tag, 0) + 1
