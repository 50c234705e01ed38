"""The `learned` recommenders."""

from collections.abc import Collection, Mapping
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from tagreplay.folksonomy import Folksonomy
from tagreplay.indexes import Histories, Index, UserPages
from tagreplay.indexes.counts import Cooccurrence, SiteCounts, Spellings, UserCounts, WordCounts
from tagreplay.indexes.timelines import Timelines, Trends
from tagreplay.partitioning import partition_of
from tagreplay.ranking import by_score
from tagreplay.recommenders.base import Learner, Query, Suggestion
from tagreplay.recommenders.last_requests import ago, viewing_reason
from tagreplay.recommenders.learned import features, personal, social, textual
from tagreplay.recommenders.learned.evidence import Evidence
from tagreplay.recommenders.learned.network import Floats, Network
from tagreplay.state import Table

_LONGEST = 5
_INDEXES = (
    *(Histories, UserPages, Timelines, Trends),
    *(UserCounts, SiteCounts, Cooccurrence, WordCounts, Spellings),
)
# In this order, as later sources build on earlier ones.
_SOURCES = (
    social.resource,
    personal.history,
    personal.interactions,
    textual.titles,
    social.cooccurrence,
    social.site,
)
# For each column: how strongly a value of 1 speaks for a tag, and the words for it.
_REASONS = {
    "title_phrase": (0.9, "it is in the title"),
    "title_word": (0.7, "it is in the title"),
    "in_title": (0.5, "it is in the title"),
    "resource_share": (1.0, "others gave it to this resource"),
    "lr_t": (0.8, ""),
    "lr_n": (0.2, ""),
    "previous": (0.45, ""),
    "own_share": (1.0, "you often use it"),
    "freshness": (0.5, "you used it lately"),
    "own_count": (0.2, "you have used it before"),
    "similar": (0.6, "you gave it to similar resources"),
    "agreeing": (1.0, "someone who tags like you chose it"),
    "word_best": (0.8, "posts with similar titles have it"),
    "with_resource": (0.5, "it goes with this resource's tags"),
    "with_title": (0.5, "it goes with the title's tags"),
    "trend": (0.5, "it is popular now"),
    "site": (0.01, "others use it"),
}


class _Ranking(NamedTuple):
    # Not the evidence itself: it refers to the query, whose memo holds this.
    tags: list[str]
    columns: Mapping[str, Mapping[str, float]]
    inputs: Floats
    chances: dict[str, float]  # best first
    unoffered: float


class Learned(Learner, frozen=True):
    """The one to five tags with the highest expected F, by a network that is trained online.

    `without` leaves out one source of evidence.

    >>> from tagreplay import Pipeline, Post
    >>> pipeline = Pipeline(["learned"])
    >>> _ = pipeline.feed([Post(n, "u", f"r{n}", ("web", f"once{n}")) for n in range(50)])
    >>> [(s.tag, s.reason) for s in pipeline.advise("u")]
    [('web', 'you often use it')]
    """

    name: ClassVar[str] = "learned"
    indexes: ClassVar[tuple[type[Index], ...]] = _INDEXES

    without: Literal[
        "", "history", "resource", "interactions", "cooccurrence", "site", "titles"
    ] = ""

    def suggest(self, query: Query) -> list[str]:
        ranking = self._ranking(query)
        return self._shown(ranking.chances, ranking.unoffered)[: query.limit]

    def advise(self, query: Query, prefix: str, chosen: Collection[str]) -> list[Suggestion]:
        if prefix or chosen:
            query.memo[Learned, self.without] = self._rank(query, _hinted(query, prefix, chosen))
        ranking = self._ranking(query)
        fitting = {
            t: p for t, p in ranking.chances.items() if t.startswith(prefix) and t not in chosen
        }
        tags = list(fitting) if prefix else self._shown(fitting, ranking.unoffered)
        return [Suggestion(t, fitting[t], self.reason(query, t)) for t in tags[: query.limit]]

    def reason(self, query: Query, tag: str) -> str:
        strongest, name = 0.0, "site"
        for column, values in self._ranking(query).columns.items():
            if tag in values and column in _REASONS:
                strength = values[tag] * _REASONS[column][0]
                if strength > strongest:
                    strongest, name = strength, column
        if name == "previous":
            posts = query.folksonomy.index(Timelines).timelines[query.user].posts
            return f"you used it {ago(query.time - posts[-1][0])}"
        if name.startswith("lr_"):
            windows, user = query.folksonomy.windows, query.user
            views = windows.last(user, query.time, 6) + windows.within(user, query.time, 60)
            return viewing_reason(query, views, tag) or "you came across it"
        return _REASONS[name][1]

    def lesson(self, query: Query, tags: tuple[str, ...]) -> tuple[str, bytes]:
        ranking = self._ranking(query)
        hits = np.array([len(tags), *map(tags.__contains__, ranking.tags)], np.float32)
        return self._model(query), hits.tobytes() + ranking.inputs.tobytes()

    def train(self, folksonomy: Folksonomy, model: str, user: str, lesson: bytes) -> None:
        values = np.frombuffer(lesson, np.float32)
        size = len(values) // (features.WIDTH + 1)
        hits, inputs = values[1 : size + 1], values[size + 1 :].reshape(size, features.WIDTH)
        if size:
            _network(folksonomy, model, editing=True).train(inputs, hits)
        habits = folksonomy.index(Timelines).timelines.edit(user).habits
        old = habits.get(self.without, [])
        habits[self.without] = features.updated_habits(old, inputs, hits, int(values[0]))

    def _shown(self, chances: dict[str, float], unoffered: float) -> list[str]:
        """The length s that maximises Σ 2p / (s + n), where a hit is one of the n true tags."""
        best = list(chances.values())[:_LONGEST]
        expected = sum(chances.values()) + unoffered
        gains = [
            sum([p / (size + 1 + expected - p) for p in best[:size]])
            for size in range(1, len(best) + 1)
        ]
        return list(chances)[: gains.index(max(gains)) + 1] if gains else []

    def _model(self, query: Query) -> str:
        return f"{self.without}/{partition_of(query.user, query.folksonomy.partitions)}"

    def _ranking(self, query: Query) -> _Ranking:
        if (Learned, self.without) not in query.memo:
            query.memo[Learned, self.without] = self._rank(query, ())
        return query.memo[Learned, self.without]  # type: ignore[no-any-return]

    def _rank(self, query: Query, extra: tuple[str, ...]) -> _Ranking:
        # The evidence is the same however many tags are asked for.
        evidence = Evidence(query.deeper(10 - query.limit), personal=self.without != "history")
        for source in _SOURCES:
            if source.__name__ != self.without:
                source(evidence)
        evidence.found.update(extra)
        evidence.finish()
        habits = (
            query.folksonomy.index(Timelines).timelines[query.user].habits.get(self.without, [])
        )
        if not evidence.tags:
            return _Ranking([], {}, np.zeros((0, features.WIDTH), np.float32), {}, 0)
        inputs = features.inputs(evidence, habits)
        chances = _network(query.folksonomy, self._model(query)).predict(inputs)
        order = (-chances).argsort(kind="stable")
        ranked = zip(
            map(evidence.tags.__getitem__, order.tolist()), chances[order].tolist(), strict=True
        )
        unoffered = features.unoffered(habits)
        return _Ranking(evidence.tags, evidence.columns, inputs, dict(ranked), unoffered)


class LearnedFull(Learned, frozen=True):
    """The ranking of `learned`, five long wherever there are five candidates."""

    name: ClassVar[str] = "learned-full"

    def _shown(self, chances: dict[str, float], unoffered: float) -> list[str]:
        return list(chances)[:_LONGEST]


def _network(folksonomy: Folksonomy, model: str, *, editing: bool = False) -> Network:
    # Not an index: weights cannot be rebuilt, so they stay when the line-up changes.
    networks: Table[str, Network] = folksonomy.state.table("weights", Network, Network)
    network = networks.edit(model) if editing else networks[model]
    if not network.values:
        network.start(features.PRIOR)
    return network


def _hinted(query: Query, prefix: str, chosen: Collection[str]) -> tuple[str, ...]:
    """Further candidates: tags that go with the chosen ones, and tags with the prefix."""
    index = query.folksonomy.index
    tags = [tag for seed in list(chosen)[:8] for tag in index(Cooccurrence).tallies[seed].top(4)]
    if prefix:
        own, site = index(UserCounts).tallies[query.user], index(SiteCounts).tallies[""]
        tags += by_score({t: n for t, n in own.counts.items() if t.startswith(prefix)}, 10)
        tags += [tag for tag in site.top(2000) if tag.startswith(prefix)][:10]
    return tuple(tags)
