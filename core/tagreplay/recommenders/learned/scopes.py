"""Counts that the sources derive from posts, in scopes.

Public posts count in scope 0, and a private one in its author's. A question reads the sum of the
public scope and the asker's, so private posts help their author and reach nobody else.
"""

from typing import NamedTuple

from tagreplay.folksonomy.counters import LEADERS, Counters, counters
from tagreplay.folksonomy.listings import SITE, SITE_TAGS
from tagreplay.folksonomy.posts import VERSIONS, Assignment
from tagreplay.kernels import Row, helper, helpers, hint, inlined
from tagreplay.ranking import Ranked, rank
from tagreplay.recommenders.compiled.context import Context
from tagreplay.state.maps import Entry, Maps, look_up, maps
from tagreplay.state.memory import Memory, Scratch, scratch

INDEX = "associations"
STORED_AS = f"index:{INDEX}:"  # the start of the name of every array that the sources derive
_SHARDS = 1024  # of the public scope

PRIVATE_TAGS = maps(f"{STORED_AS}private-tags")  # by scope. Under `POSTS`, the number of posts
POSTS = 2**31 - 1


@helpers
class Tally(NamedTuple):
    """The posts that have one key, as the asker sees them."""

    posts: int
    public_owner: int  # under which the counts of each scope are stored, or 0
    private_owner: int
    public: Row[Entry]
    private: Row[Entry]

    @inlined
    def of(self, tag: int) -> int:
        """How many of them have the tag."""
        return look_up(self.public, tag) + look_up(self.private, tag)


@helpers
class Associations(NamedTuple):
    """Tag counts for each scope and key, for as long as any post has the key."""

    owners: Maps
    counters: Counters
    merged: Scratch[Ranked]

    def count_post(self, memory: Memory, version: int, key: int, step: int) -> int:
        """Returns the owner, under which the caller counts the post's tags or anything else."""
        shard = _shard(scope_of(memory, version), key)
        owner = self.owners.get(memory, shard, 1 + key)
        if not owner:
            self.owners.slots.count_up(memory, 0, 1)
            owner = self.owners.size(memory, 0)
            self.owners.add(memory, shard, 1 + key, owner)
        self.counters.count_post(memory, owner, step)
        if not self.counters.posts(memory, owner):
            self.owners.put(memory, shard, 1 + key, 0)
        return owner

    def count_tags(
        self, memory: Memory, version: int, key: int, tags: Row[Assignment], step: int
    ) -> None:
        owner = self.count_post(memory, version, key, step)
        for each in tags:
            self.counters.add(memory, owner, each.tag, step)

    @hint
    def prefetch(self, memory: Memory, key: int) -> None:
        self.counters.prefetch(memory, self.owners.get(memory, _shard(0, key), 1 + key))

    def tally(self, memory: Memory, asked: Context, key: int) -> Tally:
        public, counters = self.owners.get(memory, _shard(0, key), 1 + key), self.counters
        private = self.owners.get(memory, _shard(asked.scope, key), 1 + key) if asked.scope else 0
        posts = counters.posts(memory, public) + counters.posts(memory, private)
        entries = counters.entries(memory, public), counters.entries(memory, private)
        return Tally(posts, public, private, entries[0], entries[1])

    def leaders(self, memory: Memory, tally: Tally, limit: int) -> Row[Ranked]:
        """The most frequent tags, with their counts as scores. Valid until the next call."""
        if not tally.private_owner:
            return self.counters.leaders(memory, tally.public_owner, limit)
        best, size = self.merged.first(memory, limit), 0
        for owner in tally.public_owner, tally.private_owner:
            for leader in self.counters.leaders(memory, owner, limit):
                if not _is_among(leader.tag, self.merged.first(memory, size)):
                    size = rank(memory, best, size, leader.tag, float(tally.of(leader.tag)))
        return self.merged.first(memory, size)


def associations(name: str, leaders: int = LEADERS) -> Associations:
    owners = maps(f"{STORED_AS}{name}:owners")
    return Associations(owners, counters(STORED_AS + name, leaders), scratch(Ranked, leaders))


@helper
def scope_of(memory: Memory, version: int) -> int:
    post = VERSIONS.get(memory, version)
    return 0 if post.public else post.user


@helper
def site_tally(memory: Memory, asked: Context) -> Tally:
    """Of all posts."""
    private = PRIVATE_TAGS.entries(memory, asked.scope)
    posts = SITE_TAGS.posts(memory, SITE) + look_up(private, POSTS)
    return Tally(posts, 0, 0, SITE_TAGS.entries(memory, SITE), private)


@inlined
def _shard(scope: int, key: int) -> int:
    return _SHARDS + scope if scope else 1 + key % _SHARDS


@helper
def _is_among(tag: int, ranking: Row[Ranked]) -> bool:
    found = False
    for each in ranking:
        found = found or each.tag == tag
    return found
