"""Which posts a holdout learns from, and which it tests on."""

import random
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import groupby

from msgspec import structs

from tagreplay.events import Event, Post
from tagreplay.folksonomy.indexes import StoredPost

Key = tuple[str, str]
Assignments = dict[Key, frozenset[str]]


def assignments(posts: list[StoredPost]) -> Assignments:
    return {post_key(post): frozenset(post.tags) for post in posts}


def post_core(posts: Assignments, level: int) -> Assignments:
    """What is left once every user, resource and tag occurs in at least `level` posts."""
    while level > 1:
        users, resources = Counter(key[0] for key in posts), Counter(key[1] for key in posts)
        counts = Counter(tag for tags in posts.values() for tag in tags)
        rare = {tag for tag, count in counts.items() if count < level}
        left = {
            (user, resource): tags - rare
            for (user, resource), tags in posts.items()
            if min(users[user], resources[resource]) >= level and tags - rare
        }
        if left == posts:
            break
        posts = left
    return posts


def post_key(post: Post | StoredPost) -> Key:
    return post.user, post.resource


def one_of_each_user(posts: list[StoredPost], seed: int | None) -> list[StoredPost]:
    """Of those who have another post to learn from."""
    chance = random.Random(seed)
    posts = sorted(posts, key=lambda post: (post.user, post.created, post.resource))
    groups = (list(group) for _, group in groupby(posts, lambda post: post.user))
    return [own[-1] if seed is None else chance.choice(own) for own in groups if len(own) > 1]


def within_core(posts: list[StoredPost], core: Assignments) -> list[StoredPost]:
    users, resources = {key[0] for key in core}, {key[1] for key in core}
    tags = {tag for each in core.values() for tag in each}
    return [p for p in posts if p.user in users and p.resource in resources and tags >= {*p.tags}]


def training_events(
    events: list[Event], kept: Assignments, clean: Callable[[Iterable[str]], tuple[str, ...]]
) -> Iterable[Event]:
    for event in events:
        if type(event) is not Post:
            yield event
        elif tags := kept.get(post_key(event)):
            own = tuple(tag for tag in event.tags if not tags.isdisjoint(clean([tag])))
            yield structs.replace(event, tags=own)
