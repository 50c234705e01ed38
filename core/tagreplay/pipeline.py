"""The engine and its evaluator over one state: the Python API."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from types import TracebackType
from typing import Self

import msgspec

from tagreplay.engine import Engine
from tagreplay.errors import InputError, StateError
from tagreplay.evaluation.totals import DEFAULT_WINDOW, Evaluator, Report
from tagreplay.events import Event, RawEvent, Request, Router, parse_event
from tagreplay.indexes import Index
from tagreplay.predictions import Prediction, Predictions
from tagreplay.recommenders import DEFAULT_LINE_UP, Recommender, Suggestion, line_up
from tagreplay.state.tables import DEFAULT_CACHE_MB, MemoryStore, State, Store
from tagreplay.text.cleaning import Cleaning
from tagreplay.times import latest_time


class Pipeline:
    """Feed it events; ask it for suggestions and for the running metrics.

    >>> pipeline = Pipeline(["bll"])
    >>> posts = [{"type": "post", "time": t, "user": "u", "resource": t, "tags": ["Web"]}
    ...          for t in (1, 2)]
    >>> [prediction.suggested for prediction in pipeline.feed(posts)]
    [{'bll': []}, {'bll': ['web']}]
    >>> pipeline.report().recommenders["bll"].by_k[5].f
    0.5

    It takes over the store, which is in memory by default. It is not thread-safe.
    """

    def __init__(
        self,
        recommenders: Iterable[str | Recommender] = DEFAULT_LINE_UP,
        *,
        store: Store | None = None,
        cleaning: Cleaning | None = None,
        site: Router | None = None,
        exclude_users: Collection[str] = (),
        window: float = DEFAULT_WINDOW,
        cache_mb: float = DEFAULT_CACHE_MB,
        indexes: Collection[type[Index]] = (),
        partitions: int = 1,
    ) -> None:
        self.state = State(MemoryStore() if store is None else store, cache_mb)
        try:
            chosen = line_up(recommenders)
            self.engine = Engine(
                self.state, chosen, cleaning or Cleaning(), exclude_users, None, indexes, partitions
            )
            self.evaluator = Evaluator(self.state, window)
        except BaseException:
            self.state.store.close()
            raise
        self._site = site
        self._torn = False

    def feed(self, events: Iterable[RawEvent | Mapping[str, object]]) -> list[Prediction]:
        """Score and learn events given in time order. If one is invalid, none is taken."""
        checked: list[Event] = []
        dropped: list[str] = []
        for place, given in enumerate(events):
            fields = msgspec.to_builtins(given) if isinstance(given, msgspec.Struct) else given
            try:
                event = self._routed(parse_event(fields, latest_time()))
            except InputError as error:
                raise InputError(f"event {place}: {error}") from None
            if isinstance(event, str):
                dropped.append(f"dropped: {event}")
            else:
                checked.append(event)
        predictions = self.step(checked).rows()
        self.engine.counts.update(dropped)
        if self.state.overflowing:
            self.commit()
        return predictions

    def step(self, events: Sequence[Event], explained_from: float = -math.inf) -> Predictions:
        """`feed` for events that are already checked. It never commits."""
        self._check_whole()
        self._torn = True
        predictions = self.engine.step(events, explained_from)
        self.evaluator.add(predictions)
        self._torn = False
        return predictions

    def suggest(
        self,
        user: str,
        resource: str | None = None,
        title: str | None = None,
        *,
        recommender: str | None = None,
        k: int = 5,
        time: float | None = None,
    ) -> list[str]:
        """Up to k tags, as of `time` or just after the latest event.

        `recommender` is a label of the line-up; the last one answers by default.
        """
        found = self.advise(user, resource, title, recommender=recommender, k=k, time=time)
        return [suggestion.tag for suggestion in found]

    def advise(
        self,
        user: str,
        resource: str | None = None,
        title: str | None = None,
        *,
        recommender: str | None = None,
        k: int = 5,
        time: float | None = None,
        prefix: str = "",
        chosen: Iterable[str] = (),
    ) -> list[Suggestion]:
        """`suggest` with scores and reasons, for a typed prefix and the tags already chosen."""
        self._check_whole()
        resource = None if resource is None else str(resource)
        return self.engine.advise(str(user), resource, title, recommender, k, time, prefix, chosen)

    def report(self) -> Report:
        report = self.evaluator.report(self.engine.recommenders)
        counts = dict(sorted((+self.engine.counts).items()))
        time = self.engine.watermark if counts.get("events") else None
        return msgspec.structs.replace(report, counts=counts, time=time)

    def commit(self) -> None:
        """Make everything so far durable."""
        self._check_whole()
        self._torn = True
        self.engine.commit()
        self._torn = False

    def abandon(self) -> None:
        """Let nothing since the last commit be written, not even by `close`."""
        self._torn = True

    def close(self) -> None:
        """Commit, destroy what is left of erased users, and release the store."""
        try:
            if not self._torn:
                self.engine.seal()
                self.engine.purge()
        finally:
            self.state.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def _routed(self, event: RawEvent) -> Event | str:
        if not isinstance(event, Request):
            return event
        if self._site is None:
            raise InputError("a request needs a site profile")
        return self._site(event)

    def _check_whole(self) -> None:
        if self._torn:
            raise StateError("an earlier call failed half-way: reopen the state to go on")
