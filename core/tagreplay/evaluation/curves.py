"""What the dashboard adds to the totals, all at k = 5: curves, cohorts, lifts and the feed."""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import cache

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from tagreplay.evaluation import metrics
from tagreplay.evaluation.confidence import Estimate, UserSums
from tagreplay.evaluation.scored import Scored
from tagreplay.predictions import MAX_K, Prediction
from tagreplay.times import HOUR

K = 5
BASELINE = "bll"
MAX_POINTS = 256
MEASURES = "f", "precision", "recall"
Series = list[float | None]
Integers = NDArray[np.int64]

# Scores are summed as whole multiples of 1/_UNIT, so that the order of the posts does not matter
# and taking one back leaves no trace. That is exact up to 18 tags, and within 1e-10 beyond.
_UNIT = math.lcm(*range(1, 24))
# By outcome: the outcome of the list's first K tags.
_CUT = np.array([each if each < 2 << K else each % (1 << K) | 1 << K for each in range(2 << MAX_K)])


class Cohort(Struct, frozen=True):
    posts: int
    f: float | None


class Trend(Struct, frozen=True):
    """One recommender's curves by measure, and how it does beside the baseline and by cohort."""

    cumulative: dict[str, Series]
    windowed: dict[str, Series]
    lift: Estimate | None
    new: Cohort
    known: Cohort


class Overview(Struct, frozen=True):
    times: list[int] = []  # the end of each point's stretch of event time
    window_seconds: int = 0
    trends: dict[str, Trend] = {}
    # The newest first. What older `metrics` records hold as "recent" is not fit to be shown.
    recent: list[Prediction] = field(default_factory=list, name="feed")


class Trends:
    def __init__(self) -> None:
        self._shift = 0  # a point covers 2**shift hours
        self._points = np.zeros(0, np.int32)  # hour >> shift, in order
        # By label: the posts and the sums of MEASURES, by point and by whether the user was known.
        self._sums: defaultdict[str, Integers] = defaultdict(self._no_sums)
        self._lifts: defaultdict[str, UserSums] = defaultdict(UserSums)

    def cover(self, hours: NDArray[np.int32]) -> None:
        """Give these hours a point. Neighbours merge for as long as there are too many."""
        points, halvings = np.union1d(self._points, hours >> self._shift), 0
        if len(points) == len(self._points):
            return
        while len(points) > MAX_POINTS:
            points, halvings = np.unique(points >> 1), halvings + 1
        places = points.searchsorted(self._points >> halvings)
        self._points, self._shift = points, self._shift + halvings
        for label, sums in self._sums.items():
            self._sums[label] = self._no_sums()
            np.add.at(self._sums[label].swapaxes(0, 1), places, sums.swapaxes(0, 1))

    def add(self, posts: Scored, sign: int) -> None:
        """Count posts whose hours are covered, or with a sign of -1 take them back."""
        cells = self._points.searchsorted(posts.hours >> self._shift) * 2 + posts.known
        table = _scores(1 << int(posts.sizes.max(initial=0)).bit_length(), sign)
        rows, users = posts.sizes.astype(np.intp) << K + 1, posts.users.astype(np.intp)
        f = {}
        for label, outcomes in posts.outcomes.items():
            scores = table.take(rows + _CUT.take(outcomes), axis=1)
            for sums, column in zip(self._sums[label], scores, strict=True):
                np.add.at(sums.reshape(-1), cells, column)
            f[label] = scores[1]
        if BASELINE in f:
            for label in f.keys() - {BASELINE}:
                both = (posts.outcomes[label] > 0) & (posts.outcomes[BASELINE] > 0)
                self._lifts[label].add(users, (f[label] - f[BASELINE]) * both, sign * both)

    def overview(
        self, labels: Iterable[str], window_hours: int, feed: list[Prediction]
    ) -> Overview:
        if not len(self._points):
            return Overview()
        points, width = self._points.astype(np.int64), 1 << self._shift
        reach = max(1, round(window_hours / width))
        starts = points.searchsorted(points - reach, "right")
        trends = {}
        for label in labels:
            sums = self._sums[label]
            by_point = sums[..., 0] + sums[..., 1]
            running = by_point.cumsum(axis=1)
            trends[label] = Trend(
                _means(running),
                _means(running - (running - by_point)[:, starts]),
                self._lifts[label].estimate(1 / _UNIT),
                _cohort(sums[..., 0]),
                _cohort(sums[..., 1]),
            )
        return Overview(((points + 1) * width * HOUR).tolist(), reach * width * HOUR, trends, feed)

    def _no_sums(self) -> Integers:
        return np.zeros((1 + len(MEASURES), len(self._points), 2), np.int64)


@cache
def _scores(sizes: int, sign: int) -> Integers:
    """What a post adds to the count and to MEASURES, by its size and its outcome cut to K."""
    true, outcome = np.divmod(np.arange(sizes << K + 1), 2 << K)
    hits, shown, true = metrics.HITS[outcome, K - 1], metrics.SHOWN[outcome], np.maximum(true, 1)
    scores = [
        metrics.f_score(hits, shown, true),
        metrics.precision(hits, shown),
        metrics.recall(hits, true),
    ]
    table: Integers = np.vstack([outcome > 0, np.rint(np.multiply(scores, _UNIT))]).astype(np.int64)
    return sign * table


def _means(sums: Integers) -> dict[str, Series]:
    means: list[Series] = (sums[1:] / _UNIT / np.maximum(sums[0], 1)).round(5).tolist()
    for point in np.flatnonzero(sums[0] == 0).tolist():
        for series in means:
            series[point] = None
    return dict(zip(MEASURES, means, strict=True))


def _cohort(sums: Integers) -> Cohort:
    posts, f = sums[:2].sum(axis=1).tolist()
    return Cohort(posts, f / (_UNIT * posts) if posts else None)
