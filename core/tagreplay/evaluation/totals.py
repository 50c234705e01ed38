"""Running totals of the engine's predictions, overall and by hour of event time."""

import struct
from collections import Counter
from collections.abc import Iterable, Mapping

from msgspec import Struct

from tagreplay.evaluation.curves import Overview, Trends
from tagreplay.evaluation.metrics import OUTCOME_BITS, Result, outcome, result
from tagreplay.predictions import Prediction, Predictions
from tagreplay.state.tables import State, Table
from tagreplay.times import DAY, HOUR

DEFAULT_WINDOW = 30 * DAY
# A code is a recommender's number, from 1, above an outcome. The codes 0 and 1 count the posts.
_POST, _FIRST_POST = 0, 1
Counts = dict[int, int]
_ENTRY = struct.Struct("<iq")


class Report(Struct, frozen=True):
    """The state of an evaluation. `window` covers the last `window_seconds` of scored posts."""

    posts: int
    recommenders: dict[str, Result]
    window: dict[str, Result]
    window_seconds: float
    counts: dict[str, int] = {}  # the engine's counts of events
    time: float | None = None  # the event time reached


class _Totals(Struct):
    labels: list[str] = []
    counts: Counts = {}
    first_hour: int | None = None
    last_hour: int | None = None


class Evaluator:
    def __init__(self, state: State, window: float = DEFAULT_WINDOW) -> None:
        self._hours_in_window = max(1, -int(-window // HOUR))
        self._totals: Table[str, _Totals] = state.table("totals", _Totals, _Totals)
        self._hours: Table[int, Counts] = state.table("totals-by-hour", Counts, dict, fleeting=True)
        # Each user's packed (hour, code) pairs, so that a withdrawal can take them back.
        self._users: Table[str, bytearray] = state.table(
            "totals-by-user", bytearray, bytearray, 1.5
        )
        self._bases = {label: _base(n) for n, label in enumerate(self._totals[""].labels)}
        self.trends = Trends(state)
        # The window as of the last report, and its totals.
        self._span, self._recent = range(0), Counter[int]()

    def add(self, predictions: Predictions) -> None:
        totals, posts, start = self._totals.edit(""), predictions.rows(), 0
        for end, user in predictions.withdrawals:
            for post in posts[start:end]:
                self._score(totals, post)
            self._withdraw(totals, user)
            start = end
        for post in posts[start:]:
            self._score(totals, post)
        self.trends.remember(predictions)

    def overview(self, labels: Iterable[str]) -> Overview:
        return self.trends.overview(labels, self._hours_in_window)

    def report(self, labels: Iterable[str]) -> Report:
        totals, labels = self._totals[""], list(labels)
        if totals.first_hour is not None and totals.last_hour is not None:
            start = max(totals.first_hour, totals.last_hour + 1 - self._hours_in_window)
            self._slide(range(start, totals.last_hour + 1))
        return Report(
            totals.counts.get(_POST, 0) + totals.counts.get(_FIRST_POST, 0),
            self._results(totals.counts, labels),
            self._results(self._recent, labels),
            float(self._hours_in_window * HOUR),
        )

    def _slide(self, span: range) -> None:
        if span.start not in self._span:
            self._span, self._recent = range(span.start, span.start), Counter()
        for hour in range(self._span.start, span.start):
            self._recent.subtract(self._hours[hour])
        for hour in range(self._span.stop, span.stop):
            self._recent.update(self._hours[hour])
        self._span, self._recent = span, +self._recent

    def _score(self, totals: _Totals, prediction: Prediction) -> None:
        hour = int(prediction.time // HOUR)
        if totals.last_hour is None or hour > totals.last_hour:
            totals.last_hour = hour
        if totals.first_hour is None or hour < totals.first_hour:
            totals.first_hour = hour
        codes, outcomes = [_POST if prediction.known else _FIRST_POST], {}
        for label, ranking in prediction.suggested.items():
            if label not in self._bases:
                self._bases[label] = _base(len(totals.labels))
                totals.labels.append(label)
            outcomes[label] = code = outcome(ranking, prediction.tags)
            codes.append(self._bases[label] | code)
        self.trends.add(prediction.user, hour, outcomes, prediction.known, 1)
        overall, hourly = totals.counts, self._hours.edit(hour)
        if hour in self._span:
            self._recent.update(codes)
        log = self._users.edit(prediction.user)
        for code in codes:
            overall[code] = overall.get(code, 0) + 1
            hourly[code] = hourly.get(code, 0) + 1
            log += _ENTRY.pack(hour, code)

    def _withdraw(self, totals: _Totals, user: str) -> None:
        log, outcomes = self._users[user], {}
        # Backwards, so that a post's outcomes come before the code that counts it.
        for hour, code in reversed(list(_ENTRY.iter_unpack(log))):
            _take_back(totals.counts, code)
            _take_back(self._hours.edit(hour), code)
            number, result_code = divmod(code, 1 << OUTCOME_BITS)
            if number:
                outcomes[totals.labels[number - 1]] = result_code
            else:
                self.trends.add(user, hour, outcomes, code == _POST, -1)
                outcomes = {}
        self._users.remove(user)
        self._span = range(0)
        self.trends.forget(user)

    def _results(self, counts: Mapping[int, int], labels: list[str]) -> dict[str, Result]:
        split: dict[int | None, Counts] = {}
        for code, count in counts.items():
            base = code >> OUTCOME_BITS << OUTCOME_BITS
            split.setdefault(base, {})[code - base] = count
        return {label: result(split.get(self._bases.get(label), {})) for label in labels}


def _base(place: int) -> int:
    return place + 1 << OUTCOME_BITS


def _take_back(counts: Counts, code: int) -> None:
    counts[code] -= 1
    if not counts[code]:
        del counts[code]
