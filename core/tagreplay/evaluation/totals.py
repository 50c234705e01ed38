"""The evaluator: it logs scored posts, and keeps the sums that the reports need."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator

from msgspec import Struct

from tagreplay.evaluation.alerts.detector import Alert, Detector
from tagreplay.evaluation.curves import Overview, Trends, baseline_among
from tagreplay.evaluation.details import Details, examples, tag_errors
from tagreplay.evaluation.log import LOG, SEGMENT, ScoreLog
from tagreplay.evaluation.metrics import Result, Tally
from tagreplay.evaluation.public_posts import PublicPosts
from tagreplay.evaluation.scored import Scored
from tagreplay.evaluation.slices import Slice, Slices
from tagreplay.evaluation.users import Users
from tagreplay.predictions import FEED_LENGTH, Prediction, Predictions
from tagreplay.spam.detector import SpamReport
from tagreplay.state.tables import State
from tagreplay.times import DAY, HOUR

DEFAULT_WINDOW = 30 * DAY
_WAITING_POSTS, _WAITING_STEPS = 2 * SEGMENT, 512
_NO_HOUR = -(2**31)


class Report(Struct, frozen=True):
    """The state of an evaluation. `window` covers the last `window_seconds` of scored posts."""

    posts: int
    recommenders: dict[str, Result]
    window: dict[str, Result]
    window_seconds: float
    counts: dict[str, int] = {}  # the engine's counts of events
    time: float | None = None  # the event time reached
    slices: dict[str, Slice] = {}
    alerts: list[Alert] = []  # the oldest first
    spam: SpamReport | None = None  # only if spam is detected


class Totals:
    """Every recommender's tally over one set of posts."""

    def __init__(self) -> None:
        self.posts = 0
        self._tallies: defaultdict[str, Tally] = defaultdict(Tally)

    def add(self, posts: Scored, sign: int) -> None:
        self.posts += sign * len(posts)
        for label, outcomes in posts.outcomes.items() if len(posts) else ():
            self._tallies[label].add(outcomes, posts.sizes, sign)

    def labels(self) -> list[str]:
        """Those that have posts."""
        return sorted(label for label, tally in self._tallies.items() if tally)

    def results(self, labels: Iterable[str]) -> dict[str, Result]:
        return {label: self._tallies[label].result() for label in labels}


class Evaluator:
    """It takes posts in the order of their events. The sums are made from the log on opening.

    Work is put off until it can be done for many posts at once: scoring until enough are waiting or
    the state is committed, withdrawals and the sliding of the window until a figure is asked for,
    and the curves until they first are.
    """

    def __init__(
        self, state: State, window: float = DEFAULT_WINDOW, baseline: str | None = None
    ) -> None:
        self._window_hours, self._baseline = max(1, -int(-window // HOUR)), baseline
        self._log = state.attach(LOG, ScoreLog)
        self._users = Users(state)
        self._totals, self._slices = Totals(), Slices(state, f"{LOG}-segments")
        self._trends: Trends | None = None
        self._window = Totals()  # of the posts from the hour `_window_start` on
        self._window_start: int | None = None
        self._last_hour = _NO_HOUR
        self._feed: deque[Prediction] = deque(maxlen=FEED_LENGTH)
        self._waiting: list[Predictions] = []
        self._waiting_posts = 0
        self._withdrawn: list[int] = []  # users whose posts are still in the sums
        self._details: tuple[list[str], Details] | None = None  # until anything changes
        for posts in self._log.load():
            self._cover(posts)
            self._count(self._standing(posts), 1)
        self._detector = Detector(state, f"{LOG}-alerts", self._log)
        self._public = PublicPosts(state, f"{LOG}-public", len(self._log))
        state.before_commit.append(self._finish)

    def add(self, predictions: Predictions) -> None:
        """Take a step's posts, in any order of time. Their arrays must not change afterwards."""
        self.catch_up()
        if predictions.users or predictions.withdrawals or predictions.retractions:
            self._waiting.append(predictions)
            self._waiting_posts += len(predictions.users)
        if predictions.feed_cleared:
            self._feed.clear()
        self._feed.extendleft(predictions.feed)

    def catch_up(self) -> None:
        """Score the waiting posts if they are enough. It reads nothing that a step changes."""
        if self._waiting_posts >= _WAITING_POSTS or len(self._waiting) >= _WAITING_STEPS:
            self._score()

    def labels(self) -> list[str]:
        """All that have posts in the totals, whether they still run or not."""
        self._settle()
        return self._totals.labels()

    def report(self, labels: Collection[str]) -> Report:
        self._settle()
        self._slide()
        return Report(
            self._totals.posts,
            self._totals.results(labels),
            self._window.results(labels),
            float(self._window_hours * HOUR),
            slices=self._slices.totals(labels),
            alerts=[alert for alert in self.alerts() if alert.recommender in labels],
        )

    def alerts(self) -> list[Alert]:
        self._settle()
        return self._detector.alerts(self._slices.names())

    def overview(self, labels: Collection[str]) -> Overview:
        self._settle()
        return self._curves(labels).overview(labels, self._window_hours, list(self._feed))

    def details(self, labels: Collection[str]) -> Details:
        self._settle()
        if self._details is None or self._details[0] != list(labels):
            trends, public = self._curves(labels), self._public
            slices = trends.histories(labels, self._slices.names(), self._detector.slices)
            tags = tag_errors(public.latest(), labels)
            found = Details(trends.times, slices, tags, examples(public.sample()))
            self._details = list(labels), found
        return self._details[1]

    def posts(self) -> Iterator[Scored]:
        """Those in the totals, in their order."""
        self._settle()
        return map(self._standing, self._log.all())

    def slice_names(self) -> dict[int, str]:
        self._settle()
        return self._slices.names()

    def _curves(self, labels: Collection[str]) -> Trends:
        baseline = baseline_among(labels, self._baseline)
        if self._trends is None or self._trends.baseline != baseline:
            self._trends = Trends(baseline)
            for posts in self._log.all():
                self._trends.cover(posts.hours)
                self._trends.add(self._standing(posts), 1)
        return self._trends

    def _score(self) -> None:
        if not self._waiting:
            return
        step = Predictions.joined(self._waiting)
        self._waiting, self._waiting_posts, self._details = [], 0, None
        start, users = 0, []
        for end, name in step.withdrawals:
            users += self._users.numbers(step.users[start:end])
            if user := self._users.withdraw(name):
                self._withdrawn.append(user)
            start = end
        users += self._users.numbers(step.users[start:])
        self._public.add(step)
        if users:
            posts = Scored.of(step, users, self._slices.numbers(step))
            self._log.append(posts)
            self._cover(posts)
            self._count(posts, 1)
            self._detector.add(posts)

    def _settle(self) -> None:
        self._score()
        if self._withdrawn:
            for posts in self._log.by(self._withdrawn):
                self._count(posts, -1)
            self._withdrawn = []
            self._slices.forget_empty()

    def _finish(self) -> None:
        """Before a commit. A withdrawal is settled only if it may take a segment's name along."""
        self._score()
        if self._slices.has_segments:
            self._settle()
        self._public.store()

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
        hours = posts.hours
        self._last_hour = max(self._last_hour, int(hours.max()))
        if self._trends:
            self._trends.cover(hours)

    def _count(self, posts: Scored, sign: int) -> None:
        self._totals.add(posts, sign)
        self._slices.add(posts, sign)
        if self._trends:
            self._trends.add(posts, sign)
        if self._window_start is not None:
            self._window.add(posts.only(posts.hours >= self._window_start), sign)

    def _standing(self, posts: Scored) -> Scored:
        return posts.only(self._users.standing(posts.users))
