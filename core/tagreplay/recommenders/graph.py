"""Collaborative filtering and FolkRank (Jäschke et al., 2008), on sparse matrices.

They see the public assignments made before the last multiple of `refresh` seconds. Deletions,
erasures and posts turned private apply at once.
"""

import math
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from tagreplay.recommenders.base import Query, Recommender
from tagreplay.recommenders.hypergraph import RESOURCE, TAG, USER, Matrices
from tagreplay.recommenders.popularity import best_of
from tagreplay.times import DAY

_DIGITS = 12  # beyond them, scores depend on the order in which nodes were numbered
_LEAST = 1e-9  # a neighbour with nothing in common still fills the end of a list


class _OnGraph(Recommender, frozen=True):
    refresh: Annotated[float, Meta(gt=0)] = DAY

    def suggest(self, query: Query) -> list[str]:
        time = math.inf if query.frozen else query.time // self.refresh * self.refresh
        folksonomy = query.folksonomy
        kept = folksonomy.derived_before(time)
        if Matrices not in kept:
            edges = folksonomy.public_assignments()
            edges = edges[edges["time"] < time]
            kept[Matrices] = Matrices(edges) if len(edges) else None
        if (graph := kept[Matrices]) is None:
            return []
        user = graph.node(USER, folksonomy.users.id(query.user))
        resource = graph.node(RESOURCE, folksonomy.resources.id(query.resource))
        scores = self._scores(graph, user, resource).round(_DIGITS)
        return best_of(query, graph.ids[TAG][scores > 0], scores[scores > 0])

    def _scores(self, graph: Matrices, user: int | None, resource: int | None) -> NDArray[Any]:
        raise NotImplementedError


class CfUt(_OnGraph, frozen=True):
    """The summed cosines of the `neighbours` users, by tag counts, who gave the resource the tag.

    If nobody else has tagged the resource, the nearest of all users offer their latest tags.
    """

    name: ClassVar[str] = "cf-ut"
    because: ClassVar[str] = "users like you chose it"
    projection: ClassVar[int] = TAG

    neighbours: Annotated[int, Meta(ge=1)] = 20

    def _scores(self, graph: Matrices, user: int | None, resource: int | None) -> NDArray[Any]:
        scores = np.zeros(graph.sizes[TAG])
        if user is None:
            return scores
        cosines = graph.cosines(user, self.projection).round(_DIGITS)
        cosines[user] = 0
        edges = np.flatnonzero(graph.nodes[RESOURCE] == (-1 if resource is None else resource))
        edges = edges[graph.nodes[USER][edges] != user]
        if not len(edges):
            edges = graph.latest_edges
        owners = graph.nodes[USER][edges]
        # Users who tie with the last neighbour count too, so that no order decides among them.
        floor = np.sort(cosines[np.bincount(owners).nonzero()])[-self.neighbours :][0]
        weights = np.where(cosines[owners] >= floor, cosines[owners] + _LEAST, 0)
        return np.bincount(graph.nodes[TAG][edges], weights, len(scores))


class CfUr(CfUt, frozen=True):
    """`cf-ut`, with users compared by the resources that they have tagged."""

    name: ClassVar[str] = "cf-ur"
    projection: ClassVar[int] = RESOURCE


class FolkRank(_OnGraph, frozen=True):
    """Weight spread with a preference for the user and the resource, minus that without.

    Spreading is linear, so only the difference of the two preferences is spread, once.
    """

    name: ClassVar[str] = "folkrank"
    because: ClassVar[str] = "it is closely linked to you and this resource"

    damping: Annotated[float, Meta(gt=0, lt=1)] = 0.7
    iterations: Annotated[int, Meta(ge=2, le=100)] = 10

    def _scores(self, graph: Matrices, user: int | None, resource: int | None) -> NDArray[Any]:
        differences = []
        for degrees, node in zip(graph.degrees, (user, resource, None), strict=True):
            difference = np.zeros(len(degrees))
            if node is not None:
                # The preferred node gets as much as all nodes of its kind together.
                difference[degrees > 0] = -0.5 / np.count_nonzero(degrees)
                difference[node] += 0.5
            differences.append(difference)
        preference = (1 - self.damping) * np.concatenate(differences)
        return graph.spread(preference, self.damping, self.iterations - 1)
