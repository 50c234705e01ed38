"""One pass over a corpus, which leaves each post's F@5 under every setting of the study."""

import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, repeat
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from tagreplay.windows import Reach

from tagreplay import candidates
from tagreplay.errors import InputError
from tagreplay.evaluation.metrics import f_score
from tagreplay.events import Interaction
from tagreplay.folksonomy.indexes import Index
from tagreplay.predictions import Prediction
from tagreplay.recommenders import Query, Recommender
from tagreplay.recommenders.bll import Bll
from tagreplay.times import DAY, HOUR
from tagreplay_consumers.studies.corpus import Corpus, standing_posts
from tagreplay_consumers.studies.grid import SHOWN, Grid, Numbers
from tagreplay_consumers.studies.pages import Pages

COUNTS = range(1, 11)
MINUTES = 60, 120, 180, 240, 300
WINDOWS = (*MINUTES, 600, 1800, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY)
Mask = NDArray[np.bool_]


class _Observer(Recommender, frozen=True):
    """No recommender: it is how to see the state from which each post is scored."""

    name: ClassVar[str] = "observer"
    indexes: ClassVar[tuple[type[Index], ...]] = (*candidates.INDEXES, Pages)

    observe: Callable[[Query], None]

    @property
    def reach(self) -> Reach:
        return Reach(max(WINDOWS), max(COUNTS))

    def suggest(self, query: Query) -> list[str]:
        self.observe(query)
        return []


class Scores:
    """Arrays with an entry for each post in the totals, and the n and t that the first half chose.

    `f` and `strict` go by a recommender's label, or by a name and a setting, as in `lr-n 6`.
    """

    def __init__(
        self, corpus: Corpus, others: Mapping[str, Recommender], watch: Callable[[int], None]
    ) -> None:
        self._grid = Grid(max(COUNTS), max(WINDOWS))
        self._observed: list[tuple[bool, float, str]] = []
        predictions = self._run(corpus, {"bll": Bll(), **others}, watch)
        if len(predictions) < 2:
            raise InputError("a study needs at least two posts with tags")
        self._posts = np.array(list(predictions))
        kept = list(predictions.values())
        self.first = np.arange(len(kept)) < len(kept) // 2
        self.users = np.unique(np.array([p.user for p in kept], object), return_inverse=True)[1]
        self.known_user = np.array([p.known for p in kept])
        observed = zip(*(self._observed[number] for number in predictions), strict=True)
        self.known_resource, self._ages, self.pages = map(np.array, observed)

        # Tags that no interaction yields get the numbers after those of the grid.
        self._numbers = dict(self._grid.numbers)
        self._sizes = np.array([len(p.tags) for p in kept])
        true = self._numbered(chain.from_iterable(p.tags for p in kept))
        self._true = np.sort(np.arange(len(kept)).repeat(self._sizes) << 32 | true)
        self.f: dict[str, NDArray[np.float64]] = {}
        self.strict: dict[str, NDArray[np.float64]] = {}
        self._bll = self._padded(p.suggested["bll"] for p in kept)
        everything = np.arange(len(kept))
        self._score("bll", everything, self._bll)
        for label in others:
            self._score(label, everything, self._padded(p.suggested[label] for p in kept))

        self._last_requests(self.first, COUNTS, WINDOWS)
        self.n = max(COUNTS, key=lambda n: self._tuning(f"lr-n {n}", math.inf))
        self.t = max(WINDOWS, key=lambda t: self._tuning(f"lr-t {t}", t))
        self._last_requests(~self.first, [self.n], [self.t, *MINUTES])

    def applies(self, window: float) -> Mask:
        """The posts with an interaction within the window."""
        return self._ages <= min(window, sys.float_info.max)

    def _run(
        self, corpus: Corpus, recommenders: Mapping[str, Recommender], watch: Callable[[int], None]
    ) -> dict[int, Prediction]:
        """The predictions that stay in the totals, by their number among all."""
        engine = corpus.engine({**recommenders, "": _Observer(self._observe)})
        self._engine = engine  # freeing it would take seconds
        scored: list[Prediction] = []
        withdrawn: dict[str, int] = {}
        events = views = 0
        for block in corpus.blocks():
            changes = [event for event in block.events if type(event) is not Interaction]
            events, views = events + len(block), views + len(block) - len(changes)
            self._grid.expect(changes)
            predictions = engine.step(block.events, explained_from=math.inf)
            withdrawn |= {user: len(scored) + place for place, user in predictions.withdrawals}
            scored += predictions.rows()
            watch(events)
        posts = list(standing_posts(engine))
        self.statistics = {
            "users": len({post.user for post in posts}),
            "posts": len(posts),
            "resources": len({post.resource for post in posts}),
            "tags": len({tag for post in posts for tag in post.tags}),
            "assignments": sum(len(post.tags) for post in posts),
            "interactions": views,
        }
        return {n: each for n, each in enumerate(scored) if n >= withdrawn.get(each.user, 0)}

    def _observe(self, query: Query) -> None:
        self._grid.add_post(query)
        posts = query.folksonomy.resources[query.resource or ""].posts.values()
        age, page = math.inf, ""
        if views := query.folksonomy.windows.last(query.user, query.time, 1):
            age, page = query.time - views[-1].time, max(view.page for view in views)
        self._observed.append((any(post.exists for post in posts), age, page))

    def _last_requests(self, half: Mask, counts: Sequence[int], windows: Sequence[int]) -> None:
        places = np.flatnonzero(half)
        rankings = self._grid.rankings(self._posts[places], counts, windows)
        settings = [*zip(repeat("lr-n"), counts), *zip(repeat("lr-t"), windows)]
        for (name, value), tags in zip(settings, rankings.swapaxes(0, 1), strict=True):
            self._score(f"{name} {value}", places, tags)
            self._score(f"{name}+bll {value}", places, _chained(tags, self._bll[places]))

    def _score(self, label: str, places: NDArray[np.int64], tags: Numbers) -> None:
        keys = places[:, None] << 32 | tags
        hits = (self._true[self._true.searchsorted(keys) % len(self._true)] == keys).sum(axis=1)
        for scores, shown in (self.f, (tags >= 0).sum(axis=1)), (self.strict, SHOWN):
            own = scores.setdefault(label, np.zeros(len(self.first)))
            own[places] = f_score(hits, shown, self._sizes[places])

    def _tuning(self, label: str, window: float) -> float:
        values = self.f[label][self.first & self.applies(window)]
        return float(values.mean()) if len(values) else 0

    def _numbered(self, tags: Iterable[str]) -> Numbers:
        numbers = self._numbers
        return np.array([numbers.setdefault(tag, len(numbers)) for tag in tags], np.int32)

    def _padded(self, rankings: Iterable[list[str]]) -> Numbers:
        lists = [ranking[:SHOWN] for ranking in rankings]
        padded = np.full((len(lists), SHOWN), -1, np.int32)
        filled = np.arange(SHOWN) < np.array(list(map(len, lists)))[:, None]
        padded[filled] = self._numbered(chain.from_iterable(lists))
        return padded


def _chained(first: Numbers, second: Numbers) -> Numbers:
    """Each row of `first`, then that of `second` without repeats."""
    repeated = (second[:, :, None] == first[:, None, :]).any(axis=2)
    both = np.hstack([first, np.where(repeated, -1, second)])
    return np.take_along_axis(both, (both < 0).argsort(axis=1, kind="stable")[:, :SHOWN], axis=1)
