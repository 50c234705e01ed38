"""Base-level learning, alone and mixed with the resource's tags (Trattner et al., 2016)."""

from itertools import pairwise
from typing import Annotated, ClassVar

from msgspec import Meta

from tagreplay.activation import ALL
from tagreplay.indexes import Histories, Index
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

    d: Decay = 0.5

    def suggest(self, query: Query) -> list[str]:
        history = query.folksonomy.index(Histories).histories[query.user]
        return history.activations(self.d).top(query.time, query.limit) if history.uses else []


class BllMpR(Recommender, frozen=True):
    """The mean of BLL's softmax and the tag's share of the resource's assignments.

    The softmax of ln Σ age^-d is the tag's share of the user's total activation.
    """

    name: ClassVar[str] = "bll+mp-r"
    indexes: ClassVar[tuple[type[Index], ...]] = (Histories,)

    d: Decay = 0.5

    def suggest(self, query: Query) -> list[str]:
        active = query.ask(Bll(self.d))
        counts = query.folksonomy.resources[query.resource or ""].counts(query.user)
        if not active or not counts:
            return active or by_score(counts, query.limit)
        history = query.folksonomy.index(Histories).histories[query.user]
        activations, slots = history.activations(self.d), history.slots
        assignments = counts.total()
        shares = {tag: count / assignments for tag, count in counts.items()}
        own = list((counts.keys() & slots.keys()).union(active))
        total, *estimates = activations.estimates([ALL, *map(slots.__getitem__, own)])
        scores = shares | {
            tag: shares.get(tag, 0) + estimate / total
            for tag, estimate in zip(own, estimates, strict=True)
        }
        # Estimates that could rank, and are too close to another score to call, are redone.
        ordered = sorted(scores.values(), reverse=True)
        factor = 1 - 2 * activations.error
        floor = ordered[: query.limit][-1] * factor
        contenders = [score for score in ordered if score >= floor]
        close = {s for pair in pairwise(contenders) if pair[1] >= pair[0] * factor for s in pair}
        unsure = [tag for tag in own if scores[tag] in close]
        if unsure and len({counts[tag] for tag, score in scores.items() if score in close}) > 1:
            total = activations.exact(ALL)  # among equal shares, the divisor cannot matter
        for tag in unsure:
            scores[tag] = shares.get(tag, 0) + activations.exact(slots[tag]) / total
        return by_score(scores, query.limit)
