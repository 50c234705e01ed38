"""The evaluator: it logs scored posts, and keeps the sums that the reports need."""

from collections import defaultdict, deque
from collections.abc import Iterable
from functools import partial

from msgspec import Struct

from tagreplay.evaluation.curves import Overview, Trends
from tagreplay.evaluation.log import LOG, SEGMENT, ScoreLog
from tagreplay.evaluation.metrics import Result, Tally
from tagreplay.evaluation.scored import Scored
from tagreplay.evaluation.users import Users
from tagreplay.predictions import FEED_LENGTH, Prediction, Predictions
from tagreplay.state.tables import State
from tagreplay.times import DAY, HOUR

DEFAULT_WINDOW = 30 * DAY
_WAITING_STEPS = 512
_NO_HOUR = -(2**31)


class Report(Struct, frozen=True):
    """The state of an evaluation. `window` covers the last `window_seconds` of scored posts."""

    posts: int
    recommenders: dict[str, Result]
    window: dict[str, Result]
    window_seconds: float
    counts: dict[str, int] = {}  # the engine's counts of events
    time: float | None = None  # the event time reached


class Totals:
    """Every recommender's tally over one set of posts."""

    def __init__(self) -> None:
        self.posts = 0
        self._tallies: defaultdict[str, Tally] = defaultdict(Tally)

    def add(self, posts: Scored, sign: int) -> None:
        self.posts += sign * len(posts)
        for label, outcomes in posts.outcomes.items() if len(posts) else ():
            self._tallies[label].add(outcomes, posts.sizes, sign)

    def results(self, labels: Iterable[str]) -> dict[str, Result]:
        return {label: self._tallies[label].result() for label in labels}


class Evaluator:
    """Only the log and the users are stored. The sums are made again from them on opening.

    Work is put off until it can be done for many posts at once: scoring until enough are waiting or
    the state is committed, withdrawals and the sliding of the window until a figure is asked for.
    """

    def __init__(self, state: State, window: float = DEFAULT_WINDOW) -> None:
        self._window_hours = max(1, -int(-window // HOUR))
        self._log = state.attach(LOG, partial(ScoreLog, before_commit=self._score))
        self._users = Users(state)
        self._totals, self._trends = Totals(), Trends()
        self._window = Totals()  # of the posts from the hour `_window_start` on
        self._window_start: int | None = None
        self._last_hour = _NO_HOUR
        self._feed: deque[Prediction] = deque(maxlen=FEED_LENGTH)
        self._waiting: list[Predictions] = []
        self._waiting_users: list[int] = []  # of each waiting post
        self._withdrawn: list[int] = []  # users whose posts are still in the sums
        for posts in self._log.load():
            self._cover(posts)
            self._count(self._standing(posts), 1)

    def add(self, predictions: Predictions) -> None:
        """Take a step's posts, in any order of time. Their arrays must not change afterwards."""
        start, names = 0, predictions.users
        for end, name in predictions.withdrawals:
            self._waiting_users += self._users.numbers(names[start:end])
            if user := self._users.withdraw(name):
                self._withdrawn.append(user)
            start = end
        if names:
            self._waiting_users += self._users.numbers(names[start:])
            self._waiting.append(predictions)
            if len(self._waiting_users) >= SEGMENT or len(self._waiting) >= _WAITING_STEPS:
                self._score()
        if predictions.feed_cleared:
            self._feed.clear()
        self._feed.extendleft(predictions.feed)

    def report(self, labels: Iterable[str]) -> Report:
        self._settle()
        self._slide()
        labels = list(labels)
        return Report(
            self._totals.posts,
            self._totals.results(labels),
            self._window.results(labels),
            float(self._window_hours * HOUR),
        )

    def overview(self, labels: Iterable[str]) -> Overview:
        self._settle()
        return self._trends.overview(labels, self._window_hours, list(self._feed))

    def _score(self) -> None:
        if self._waiting:
            posts = Scored.of(self._waiting, self._waiting_users)
            self._waiting, self._waiting_users = [], []
            self._log.append(posts)
            self._cover(posts)
            self._count(posts, 1)

    def _settle(self) -> None:
        self._score()
        if self._withdrawn:
            for posts in self._log.by(self._withdrawn):
                self._count(posts, -1)
            self._withdrawn = []

    def _slide(self) -> None:
        """Take back the posts that left the window, or count the others afresh if that is less."""
        log, old, end = self._log, self._window_start, self._last_hour + 1
        start = self._window_start = end - self._window_hours
        if start == old:
            return
        staying = len(log.segments_within(start, end))
        if old is None or len(log.segments_within(old, start)) > staying:
            self._window, changes, sign = Totals(), log.within(start, end), 1
        else:
            changes, sign = log.within(old, start), -1
        for posts in changes:
            self._window.add(self._standing(posts), sign)

    def _cover(self, posts: Scored) -> None:
        """A post moves time on even if it is withdrawn later."""
        self._last_hour = max(self._last_hour, int(posts.hours.max()))
        self._trends.cover(posts.hours)

    def _count(self, posts: Scored, sign: int) -> None:
        self._totals.add(posts, sign)
        self._trends.add(posts, sign)
        if self._window_start is not None:
            self._window.add(posts.only(posts.hours >= self._window_start), sign)

    def _standing(self, posts: Scored) -> Scored:
        return posts.only(self._users.standing(posts.users))
