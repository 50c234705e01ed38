"""Base-level learning, alone and mixed with the resource's tags (Trattner et al., 2016)."""

from functools import cache
from typing import Annotated, ClassVar

from msgspec import Meta

from tagreplay.indexes import Histories, Index, ResourceClouds
from tagreplay.ranking import by_estimate, by_score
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
    indexes: ClassVar[tuple[type[Index], ...]] = (Histories, ResourceClouds)

    d: Decay = 0.5

    def suggest(self, query: Query) -> list[str]:
        active = query.ask(Bll(self.d))
        counts = resource_counts(query)
        if not active or not counts:
            return active or by_score(counts, query.limit)
        history = query.folksonomy.index(Histories).histories[query.user]
        activations = history.activations(self.d)
        assignments, total = sum(counts.values()), activations.total()
        exact_total = cache(activations.exact_total)
        scores = {tag: count / assignments for tag, count in counts.items()}
        for tag in (counts.keys() & history.uses.keys()).union(active):
            scores[tag] = scores.get(tag, 0) + activations.estimate(tag) / total
        return by_estimate(
            sorted(scores.items(), key=lambda item: -item[1]),
            query.limit,
            2 * activations.error,
            lambda tag: (counts.get(tag), history.uses.get(tag)),
            lambda tag: counts.get(tag, 0) / assignments + activations.exact(tag) / exact_total(),
        )


def resource_counts(query: Query) -> dict[str, int]:
    """How often each tag is assigned to the resource, in posts that the user may see."""
    if query.resource is None:
        return {}
    cloud = query.folksonomy.index(ResourceClouds).clouds[query.resource]
    counts = {tag: len(times) for tag, times in cloud.current.items()}
    own = query.folksonomy.posts[query.user, query.resource]
    if own and not own.public:
        counts.update((tag, counts.get(tag, 0) + 1) for tag in own.tags)
    return counts
