"""Another user's tags and resources ranked for me, and the users most like me (Hotho, 2009)."""

import heapq
import math
from itertools import islice

import numpy as np
from msgspec import Struct

from tagreplay.folksonomy.bags import bag
from tagreplay.folksonomy.listings import PROFILE_TAGS, public_profile
from tagreplay.folksonomy.view import Folksonomy
from tagreplay.kernels import Kernel, Row, expect
from tagreplay.ranking import by_score
from tagreplay.state.memory import Memory

MOST_POSTS = 5000  # of the other user, the newest first
MOST_TAGS = 100  # of mine, in the search for similar users
_MINE = bag()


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


def ranking(folksonomy: Folksonomy, user: str, owner: str, limit: int) -> Ranking:
    """The owner's tags that the user shares, and the owner's public posts by their tags' sum.

    rank(t) = my frequency of t * ln(highest frequency / global frequency of t).
    """
    mine, site = folksonomy.user_counts(user).as_dict(), folksonomy.site_counts()
    shared = mine.keys() & folksonomy.user_counts(owner, public=True).as_dict()
    highest = max((site[tag] for tag in site.top(1)), default=0)
    ranks = {tag: mine[tag] * math.log(highest / site[tag]) for tag in shared}
    posts = [
        RankedResource(p.resource, p.title, p.tags, math.fsum(ranks.get(t, 0) for t in p.tags))
        for p in islice(folksonomy.posts_of(owner, public=True), MOST_POSTS if ranks else 0)
        if not ranks.keys().isdisjoint(p.tags)
    ]
    return Ranking(
        [RankedTag(tag, ranks[tag]) for tag in by_score(ranks, limit)],
        heapq.nsmallest(limit, posts, key=lambda post: (-post.score, post.resource)),
    )


def similar_users(folksonomy: Folksonomy, user: str, limit: int) -> list[SimilarUser]:
    """By the cosine between their public tag counts and the counts of my most used tags."""
    counts = folksonomy.user_counts(user).as_dict()
    mine = np.array([(folksonomy.tags.id(t), counts[t]) for t in by_score(counts, MOST_TAGS)])
    if not len(mine):
        return []
    cosines = np.zeros(len(folksonomy.users) + 1)
    expect(len(cosines) * 1e-4)
    folksonomy.memory.run(_COSINES, *np.ascontiguousarray(mine.T), cosines)
    cosines[folksonomy.users.id(user)] = 0
    best = np.flatnonzero((cosines > 0) & (cosines >= np.sort(cosines)[-limit:][0])).tolist()
    scores = {folksonomy.users.texts[other]: float(cosines[other]) for other in best}
    return [SimilarUser(other, scores[other]) for other in by_score(scores, limit)]


def _cosines(memory: Memory, tags: Row[int], counts: Row[int], cosines: Row[float]) -> None:
    _MINE.clear(memory)
    own_squares = 0.0
    for place in range(len(tags)):
        _MINE.add(memory, tags[place], counts[place])
        own_squares += counts[place] * counts[place]
    for user in range(len(cosines)):
        product, squares = 0.0, 0.0
        for entry in PROFILE_TAGS.entries(memory, public_profile(user)):
            if entry.key:
                product += float(entry.value) * _MINE.get(memory, entry.key)
                squares += float(entry.value) * entry.value
        cosines[user] = product / math.sqrt(own_squares) / math.sqrt(squares) if product else 0.0


_COSINES = Kernel(_cosines)
