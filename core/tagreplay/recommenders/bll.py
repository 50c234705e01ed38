"""Base-level learning, alone and mixed with the resource's tags (Trattner et al., 2016)."""

import math
from functools import cache
from itertools import pairwise
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from tagreplay.activation import ALL, Activations, FrozenActivations
from tagreplay.codes import common_code
from tagreplay.indexes import Histories, Index, PublicHistories
from tagreplay.indexes.counts import Cooccurrence, SiteCounts, UserCounts
from tagreplay.ranking import by_score
from tagreplay.recommenders.base import Query, Recommender

Decay = Annotated[float, Meta(gt=0, le=4)]


class Bll(Recommender, frozen=True):
    """The user's tags by ln Σ age^-d over their uses, with age in seconds.

    >>> from tagreplay import Pipeline, Post
    >>> pipeline = Pipeline(["bll"])
    >>> _ = pipeline.feed([Post(0, "u", "r1", ("css", "web")), Post(9, "u", "r2", ("web", "sql"))])
    >>> pipeline.suggest("u")
    ['web', 'sql', 'css']
    """

    name: ClassVar[str] = "bll"
    indexes: ClassVar[tuple[type[Index], ...]] = (Histories,)
    because: ClassVar[str] = "you have used it often or lately"

    d: Decay = 0.5

    def suggest(self, query: Query) -> list[str]:
        index = query.folksonomy.index(PublicHistories if query.public else Histories)
        history = index.histories[query.user]
        if not history.uses:
            return []
        activations = query.memo[Activations, self.d] = (
            FrozenActivations(history.uses, self.d, query.time)
            if query.frozen
            else history.activations(self.d, index.histories.smallest)
        )
        return index.most_active(activations, query.time, query.limit)


class BllMpR(Bll, frozen=True):
    """The mean of BLL's softmax and the tag's share of the resource's assignments.

    The softmax of ln Σ age^-d is the tag's share of the user's total activation.
    """

    name: ClassVar[str] = "bll+mp-r"
    because: ClassVar[str] = "you have used it lately, or others gave it to this resource"

    def suggest(self, query: Query) -> list[str]:
        return _mixed(query, self.d, query.resource_shares())


class BllAc(Bll, frozen=True):
    """The user's tags by BLL's softmax plus Σ share(j) · Jaccard(tag, j) over the resource's j."""

    name: ClassVar[str] = "bll-ac"
    indexes: ClassVar[tuple[type[Index], ...]] = (Histories, Cooccurrence, SiteCounts, UserCounts)
    because: ClassVar[str] = "you have used it, and it goes with this resource's tags"

    def suggest(self, query: Query) -> list[str]:
        return _mixed(query, self.d, _associations(query))


class BllAcMpR(BllAc, frozen=True):
    """The mean of `bll-ac`'s normalised score and the tag's share of the resource."""

    name: ClassVar[str] = "bll-ac+mp-r"
    because: ClassVar[str] = BllMpR.because

    def suggest(self, query: Query) -> list[str]:
        bonus = _associations(query)
        total = 1 + math.fsum(bonus.values())
        for tag, share in query.resource_shares().items():
            bonus[tag] = bonus.get(tag, 0) + total * share
        return _mixed(query, self.d, bonus)


def _associations(query: Query) -> dict[str, float]:
    """For the user's tags: their Jaccard overlap, in posts, with the resource's."""
    folksonomy, shares = query.folksonomy, query.resource_shares()
    if not shares:
        return {}
    own = {tag: n for n, tag in enumerate(folksonomy.index(UserCounts).tallies[query.user].counts)}
    index, site = folksonomy.index(Cooccurrence), folksonomy.index(SiteCounts).tallies[""].counts
    posts, scores = np.array([site.get(tag, 0) for tag in own]), np.zeros(len(own))

    @cache
    def own_tags_of(key: tuple[str, str]) -> NDArray[np.int32]:
        post, found = folksonomy.post(*key), np.zeros(len(own), np.int32)
        found[[own[tag] for tag in (post.tags if post else ()) if tag in own]] = 1
        return found

    for other in sorted(shares.keys() & site.keys()):
        row, both = index.tallies[other].counts, np.zeros(len(own), np.int32)
        common = row.keys() & own.keys()
        both[[own[tag] for tag in common]] = [row[tag] for tag in common]
        for key in index.wide[other]:
            both += own_tags_of(key)
        scores += shares[other] * (both / (posts + site[other] - both))
    return {tag: score for tag, score in zip(own, scores.tolist(), strict=True) if score}


def _mixed(query: Query, decay: float, bonus: dict[str, float]) -> list[str]:
    """Tags by their share of the user's activation plus their bonus."""
    active = query.ask(Bll(decay))
    if not active or not bonus:
        return active or by_score(bonus, query.limit)
    activations: Activations | FrozenActivations = query.memo[Activations, decay]
    tags = list({*bonus, *active})
    total, *estimates = activations.estimates([ALL, *map(common_code, tags)])
    own = {tag: estimate for tag, estimate in zip(tags, estimates, strict=True) if estimate}
    scores = bonus | {tag: bonus.get(tag, 0) + estimate / total for tag, estimate in own.items()}
    # Estimates that could rank, and are too close to another score to call, are redone.
    ordered = sorted(scores.values(), reverse=True)
    factor = 1 - 4 * activations.error
    floor = ordered[: query.limit][-1] * factor
    contenders = [score for score in ordered if score >= floor]
    close = {s for pair in pairwise(contenders) if pair[1] >= pair[0] * factor for s in pair}
    unsure = [tag for tag in own if scores[tag] in close]
    if unsure and len({bonus.get(tag) for tag, score in scores.items() if score in close}) > 1:
        total = activations.exact(ALL)  # among equal bonuses, the divisor cannot matter
    for tag in unsure:
        scores[tag] = bonus.get(tag, 0) + activations.exact(common_code(tag)) / total
    return by_score(scores, query.limit)
