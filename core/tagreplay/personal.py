"""Another user's tags and resources ranked for me, and the users most like me (Hotho, 2009)."""

import heapq
import math
from collections import Counter
from itertools import islice
from operator import itemgetter
from typing import TypeVar

from msgspec import Struct

from tagreplay.folksonomy import Folksonomy
from tagreplay.indexes import Index
from tagreplay.posts import StoredPost
from tagreplay.ranking import by_score
from tagreplay.state.tables import Table

Key = TypeVar("Key", str, int)
MOST_POSTS = 5000  # of the other user, the newest first
MOST_TAGS = 100  # of mine, in the search for similar users


class Profile(Struct, array_like=True):
    public: dict[str, int] = {}
    private: dict[str, int] = {}

    def counts(self) -> Counter[str]:
        return Counter(self.public) + Counter(self.private)


class TagUse(Struct, array_like=True):
    total: int = 0
    users: dict[str, int] = {}


class RankedTag(Struct, frozen=True):
    tag: str
    score: float


class RankedResource(Struct, frozen=True):
    resource: str
    title: str | None
    tags: tuple[str, ...]
    score: float


class Ranking(Struct, frozen=True):
    tags: list[RankedTag]
    resources: list[RankedResource]


class SimilarUser(Struct, frozen=True):
    user: str
    score: float


class Profiles(Index):
    """How often each user uses each tag. Only public posts count toward what others see."""

    name = "profiles"

    def open(self) -> None:
        self.profiles = self.table(Profile, Profile)
        self.uses = self.table(TagUse, TagUse, "uses")
        self.squares = self.table(int, int, "squares")  # each public profile's squared length
        # How many tags have each total, so that the highest is known after a deletion too.
        self._totals: Table[str, dict[int, int]] = self.table(dict[int, int], dict, "totals")

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        for post, step in (old, -1), (new, 1):
            if post and post.tags:
                profile = self.profiles.edit(post.user)
                for tag in post.tags:
                    _shift(profile.public if post.public else profile.private, tag, step)
                if post.public:
                    self._count(post, step)

    def ranks(self, user: str) -> dict[str, float]:
        """rank(t) = my frequency of t * ln(highest frequency / global frequency of t)."""
        mine, highest = self.profiles[user].counts(), max(self._totals[""], default=0)
        totals = {tag: self.uses[tag].total for tag in mine}
        return {t: mine[t] * math.log(highest / total) for t, total in totals.items() if total}

    def busiest(self, count: int) -> list[str]:
        """The users with the largest public profiles, as of the last commit."""
        return [user for user, _ in heapq.nlargest(count, self.squares.stored(), itemgetter(1))]

    def _count(self, post: StoredPost, step: int) -> None:
        totals, squares = self._totals.edit(""), self.squares[post.user]
        for tag in post.tags:
            use = self.uses.edit(tag)
            squares += 2 * step * use.users.get(post.user, 0) + 1
            _shift(use.users, post.user, step)
            if use.total:
                _shift(totals, use.total, -1)
            use.total += step
            if use.total:
                _shift(totals, use.total, 1)
        self.squares.put(post.user, squares)


def ranking(folksonomy: Folksonomy, user: str, owner: str, limit: int) -> Ranking:
    """The owner's tags that the user shares, and the owner's public posts by their tags' sum."""
    index = folksonomy.index(Profiles)
    theirs = index.profiles[owner].public
    ranks = {tag: rank for tag, rank in index.ranks(user).items() if tag in theirs}
    posts = [
        RankedResource(p.resource, p.title, p.tags, math.fsum(ranks.get(t, 0) for t in p.tags))
        for p in islice(folksonomy.posts_of(owner), MOST_POSTS if ranks else 0)
        if p.public and not ranks.keys().isdisjoint(p.tags)
    ]
    return Ranking(
        [RankedTag(tag, ranks[tag]) for tag in by_score(ranks, limit)],
        heapq.nsmallest(limit, posts, key=lambda post: (-post.score, post.resource)),
    )


def similar_users(folksonomy: Folksonomy, user: str, limit: int) -> list[SimilarUser]:
    """By the cosine between their public tag counts and the counts of my most used tags."""
    index = folksonomy.index(Profiles)
    counts = index.profiles[user].counts()
    mine = {tag: counts[tag] for tag in by_score(counts, MOST_TAGS)}
    products: Counter[str] = Counter()
    for tag, count in mine.items():
        for other, theirs in index.uses[tag].users.items():
            products[other] += count * theirs
    del products[user]
    length = math.hypot(*mine.values())
    scores = {u: dot / length / math.sqrt(index.squares[u]) for u, dot in products.items()}
    return [SimilarUser(other, scores[other]) for other in by_score(scores, limit)]


def _shift(counts: dict[Key, int], key: Key, step: int) -> None:
    counts[key] = counts.get(key, 0) + step
    if not counts[key]:
        del counts[key]
