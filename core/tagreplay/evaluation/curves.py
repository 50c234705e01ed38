"""What the dashboard adds to the totals, all at k = 5: curves, lifts, cohorts and recent posts."""

from collections import deque
from collections.abc import Callable, Iterable
from functools import lru_cache

import numpy as np
from msgspec import Struct

from tagreplay.evaluation.confidence import Estimate, Mean, Share
from tagreplay.predictions import MAX_K, Prediction, Predictions
from tagreplay.state.tables import State, Table
from tagreplay.times import HOUR

K = 5
BASELINE = "bll"
MAX_POINTS = 256
RECENT = 20
MEASURES = "f", "precision", "recall"
Series = list[float | None]


@lru_cache(1 << 16)
def measures(outcome: int) -> tuple[float, float, float]:
    """One post's F, precision and recall at K, from its `metrics.outcome`."""
    hits = (outcome & (1 << K) - 1).bit_count()
    shown, true = min(outcome >> MAX_K & 15, K), outcome >> MAX_K + 4
    return 2 * hits / (shown + true), hits / max(shown, 1), hits / true


class Sums(Struct, array_like=True, gc=False):
    posts: int = 0
    f: float = 0.0
    precision: float = 0.0
    recall: float = 0.0

    def row(self) -> tuple[float, ...]:
        return self.posts, self.f, self.precision, self.recall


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
    recent: list[Prediction] = []  # public posts, the newest first


class _Record(Struct):
    shift: int = 0  # a point covers 2**shift hours
    points: dict[int, dict[str, Sums]] = {}
    lifts: dict[str, Mean] = {}
    first_posts: dict[str, Sums] = {}


class Trends:
    def __init__(self, state: State) -> None:
        self._records: Table[str, _Record] = state.table("trends", _Record, _Record)
        self._shares: Table[str, dict[str, Share]] = state.table(
            "trends-by-user", dict[str, Share], dict
        )
        self._recent: deque[Prediction] = deque(maxlen=RECENT)

    def add(self, user: str, hour: int, outcomes: dict[str, int], known: bool, sign: int) -> None:
        """Count one post, or with a sign of -1 take it back."""
        record = self._records.edit("")
        point = record.points.get(hour >> record.shift)
        if point is None:
            point = _new_point(record, hour)
        for sums in (point,) if known else (point, record.first_posts):
            for label, outcome in outcomes.items():
                f, precision, recall = measures(outcome)
                own = sums.get(label) or sums.setdefault(label, Sums())
                own.posts += sign
                if f:
                    own.f += sign * f
                    own.precision += sign * precision
                    own.recall += sign * recall
        if BASELINE in outcomes:
            base, shares, lifts = (
                measures(outcomes[BASELINE])[0],
                self._shares.edit(user),
                record.lifts,
            )
            for label, outcome in outcomes.items():
                if label != BASELINE:
                    share = shares.get(label) or shares.setdefault(label, Share())
                    lift = lifts.get(label) or lifts.setdefault(label, Mean())
                    lift.add(share, sign * (measures(outcome)[0] - base), sign)

    def forget(self, user: str) -> None:
        self._shares.remove(user)

    def remember(self, predictions: Predictions) -> None:
        if predictions.feed_cleared:
            self._recent.clear()
        self._recent.extendleft(predictions.feed)

    def hide(self, hidden: Callable[[str, str], bool]) -> None:
        """Drop the recent posts, by user and resource, that are no longer public."""
        kept = [post for post in self._recent if not hidden(post.user, post.resource)]
        self._recent = deque(kept, RECENT)

    def overview(self, labels: Iterable[str], window_hours: int) -> Overview:
        record = self._records[""]
        if not record.points:
            return Overview()
        keys, width = np.array(sorted(record.points)), 1 << record.shift
        points = [record.points[key] for key in keys.tolist()]
        reach = max(1, round(window_hours / width))
        starts = keys.searchsorted(keys - reach, "right")
        trends, none = {}, Sums()
        for label in labels:
            rows = [none.row(), *(point.get(label, none).row() for point in points)]
            running = np.array(rows).cumsum(axis=0)
            first, lift = record.first_posts.get(label, none), record.lifts.get(label)
            trends[label] = Trend(
                _means(running[1:]),
                _means(running[1:] - running[starts]),
                lift.estimate() if lift else None,
                _cohort(first.posts, first.f),
                _cohort(int(running[-1, 0]) - first.posts, float(running[-1, 1]) - first.f),
            )
        times = ((keys + 1) * width * HOUR).tolist()
        return Overview(times, reach * width * HOUR, trends, list(self._recent))


def _new_point(record: _Record, hour: int) -> dict[str, Sums]:
    """Neighbours are merged for as long as there are too many points."""
    record.points[hour >> record.shift] = {}
    while len(record.points) > MAX_POINTS:
        halved: dict[int, dict[str, Sums]] = {}
        for key, point in record.points.items():
            merged = halved.setdefault(key >> 1, {})
            for label, sums in point.items():
                other = merged.get(label, Sums())
                merged[label] = Sums(
                    sums.posts + other.posts,
                    sums.f + other.f,
                    sums.precision + other.precision,
                    sums.recall + other.recall,
                )
        record.shift, record.points = record.shift + 1, halved
    return record.points[hour >> record.shift]


def _means(sums: np.ndarray) -> dict[str, Series]:
    posts = sums[:, 0].tolist()
    means = np.abs(sums[:, 1:] / np.maximum(sums[:, :1], 1)).round(5).T.tolist()
    return {
        name: [mean if count else None for mean, count in zip(series, posts, strict=True)]
        for name, series in zip(MEASURES, means, strict=True)
    }


def _cohort(posts: int, f: float) -> Cohort:
    return Cohort(posts, abs(f) / posts if posts else None)
