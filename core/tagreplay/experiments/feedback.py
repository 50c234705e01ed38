"""What remote recommenders are told of each step: public posts, and their removal."""

from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct

from tagreplay.blocks import Block
from tagreplay.engine import Engine
from tagreplay.events import Delete, Post
from tagreplay.partitioning import Partition
from tagreplay.predictions import Predictions

PostKey = tuple[str, str]  # the user and the resource


class Feedback(Struct, omit_defaults=True):
    type: Literal["post", "delete", "erase"]
    user: str  # a pseudonym
    resource: str | None = None
    tags: tuple[str, ...] | None = None
    time: float | None = None


def public_posts_hidden_by(
    block: Block, engine: Engine, partition: Partition | None
) -> list[PostKey]:
    """The posts that the block asks to delete or to make private. Call it before the step."""
    private = [post for post in block.events_of(Post) if post.private]
    keys = {(e.user, e.resource) for events in (private, block.events_of(Delete)) for e in events}
    own = [key for key in sorted(keys) if partition is None or partition.owns(key[0])]
    return [key for key in own if engine.is_public(*key)]


def feedback_on(
    predictions: Predictions, hidden: list[PostKey], engine: Engine, pseudonym: Callable[[str], str]
) -> Iterator[Feedback]:
    """Call it after the step. Removals come first, as only what outlasted them is then told."""
    for user in dict.fromkeys(user for _, user in predictions.withdrawals):
        yield Feedback("erase", pseudonym(user))
    posts = [post for post in predictions.rows() if not post.private]
    reposted = {(post.user, post.resource) for post in posts}
    for user, resource in hidden:
        if (user, resource) in reposted or not engine.is_public(user, resource):
            yield Feedback("delete", pseudonym(user), resource)
    for post in posts:
        if engine.is_public(post.user, post.resource):
            yield Feedback("post", pseudonym(post.user), post.resource, post.tags, post.time)
