"""Which posts a holdout learns from, and which it tests on."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from tagreplay.blocks import KIND_OF, Block
from tagreplay.events import Post
from tagreplay.folksonomy.indexes import StoredPost
from tagreplay.folksonomy.view import Folksonomy

Key = tuple[str, str]
Assignments = dict[Key, frozenset[str]]


class Standing:
    """The tagged posts that stand in a folksonomy, in order of user."""

    def __init__(self, folksonomy: Folksonomy) -> None:
        self.folksonomy, found = folksonomy, folksonomy.all_assignments()
        starts = np.flatnonzero(
            np.diff(found["user"], prepend=0) | np.diff(found["post"], prepend=0)
        )
        posts = found[starts]
        users = map(folksonomy.users.texts.__getitem__, posts["user"].tolist())
        resources = map(folksonomy.resources.texts.__getitem__, posts["resource"].tolist())
        tags = list(map(folksonomy.tags.texts.__getitem__, found["tag"].tolist()))
        keys = list(zip(users, resources, strict=True))
        sets = (frozenset(tags[a:b]) for a, b in pairwise([*starts.tolist(), len(tags)]))
        self.created: dict[Key, float] = dict(zip(keys, posts["created"].tolist(), strict=True))
        self.tags = dict(sorted(zip(keys, sets, strict=True), key=lambda post: post[0][0]))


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


def one_of_each_user(created: Mapping[Key, float], seed: int | None) -> list[Key]:
    """Of those who have another post to learn from."""
    chance = random.Random(seed)
    posts = sorted(created, key=lambda key: (key[0], created[key], key[1]))
    groups = (list(group) for _, group in groupby(posts, itemgetter(0)))
    return [own[-1] if seed is None else chance.choice(own) for own in groups if len(own) > 1]


def within_core(posts: Assignments, core: Assignments) -> list[Key]:
    users, resources = {key[0] for key in core}, {key[1] for key in core}
    tags = {tag for each in core.values() for tag in each}
    return [key for key in posts if key[0] in users and key[1] in resources and tags >= posts[key]]


def training_events(block: Block, kept: Assignments, clean: Callable[[str], str]) -> Block:
    """The block with only the kept posts, and only their kept tags."""
    keys: Iterable[Any] = zip(*(block.texts[f].values() for f in ("user", "resource")), strict=True)
    allowed, is_post = list(map(kept.get, keys)), block.kinds == KIND_OF[Post]
    rows, cleaned = np.arange(len(block)).repeat(block.tag_counts), [*map(clean, block.tags.names)]
    uses = zip(rows.tolist(), block.tags.codes.tolist(), strict=True)
    wanted = np.array([cleaned[tag] in (allowed[row] or ()) for row, tag in uses], bool)
    places = np.flatnonzero(wanted | ~is_post[rows])
    starts = places.searchsorted(block.tag_starts).astype(np.int32)
    block = replace(block, tags=block.tags.take(places), tag_starts=starts)
    return block.only(~is_post | np.fromiter(map(bool, allowed), bool))
