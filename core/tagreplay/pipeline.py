"""The one owner of the step, erasure and the checkpoint, in every mode. It is the Python API."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from functools import partial
from operator import attrgetter
from types import TracebackType
from typing import Any, Self, overload

import msgspec

from tagreplay.blocks import Block
from tagreplay.engine import Engine
from tagreplay.engine.rebuilding import Rebuild
from tagreplay.errors import InputError, SettingsError, StateError
from tagreplay.evaluation.totals import DEFAULT_WINDOW, Evaluator, Report
from tagreplay.events import Erase, Event, Interaction, RawEvent, Request, Router, parse_event
from tagreplay.experiments.feedback import feedback_on, public_posts_hidden_by
from tagreplay.experiments.impressions import DEFAULT_ENTRIES, ImpressionLog
from tagreplay.experiments.mentions import Mentions
from tagreplay.experiments.outbox import Courier, Outbox
from tagreplay.experiments.pseudonyms import pseudonyms
from tagreplay.frames import AnyFrame, events_in, frame_like
from tagreplay.partitioning import Partition
from tagreplay.predictions import Prediction, Predictions
from tagreplay.recommenders import DEFAULT_LINE_UP, Recommender, Suggestion, label_in, line_up
from tagreplay.recommenders.limits import Limits
from tagreplay.spam.suspects import Suspect, suspects
from tagreplay.state.migrations.migrate import migrate
from tagreplay.state.schema import stored_primaries
from tagreplay.state.tables import DEFAULT_CACHE_MB, MemoryStore, State, Store
from tagreplay.supervision import Supervisor
from tagreplay.text.cleaning import Cleaning
from tagreplay.times import latest_time, parse_duration, parse_time

_MOST_WAITING = 1024  # page views
_WEIGH_EVERY = 128  # events, as weighing the cache costs more than a page view
_time = attrgetter("time")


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
        recommenders: str | Iterable[str | Recommender] = DEFAULT_LINE_UP,
        *,
        store: Store | None = None,
        cleaning: Cleaning | None = None,
        limits: Limits | None = None,
        embeddings: str | None = None,
        detect_spam: bool = False,
        site: Router | None = None,
        exclude_users: str | Collection[str] = (),
        window: float | str = DEFAULT_WINDOW,
        score_from: float | str | None = None,
        baseline: str | None = None,
        cache_mb: float = DEFAULT_CACHE_MB,
        partitions: int = 1,
        partition: Partition | None = None,
        log_entries: int = DEFAULT_ENTRIES,
        remotes: Courier | None = None,
        supervisor: Supervisor | None = None,
        new_run: bool = True,
    ) -> None:
        """A `partition` scores only its own users' posts, and leaves the totals to its reader.

        `remotes` hear of posts and their removal, and a `supervisor` contains plug-ins' failures.
        Without `new_run`, the events that follow belong to the state's last run.
        """
        self.state = State(MemoryStore() if store is None else store, cache_mb)
        self.site, self._partition = site, partition
        # A mode's own records go into the checkpoint through these: see `commit`.
        self.before_commit: list[Callable[[], None]] = []
        self.after_commit: list[Callable[[], None]] = []
        self._waiting: list[Event] = []
        self._unweighed = 0
        self._torn = self._abandoned = False
        self.rebuild: Rebuild | None = None  # while the line-up is changing
        try:
            chosen = line_up([recommenders] if isinstance(recommenders, str) else recommenders)
            migrate(self.state.store, cache_mb, cleaning := cleaning or Cleaning())
            excluded = [exclude_users] if isinstance(exclude_users, str) else exclude_users
            self._score_from = -math.inf if score_from is None else parse_time(score_from)
            self._open_engine = partial(
                Engine,
                cleaning=cleaning,
                exclude_users=[*map(str, excluded)],
                owned=partition.number if partition else None,
                partitions=partition.count if partition else partitions,
                supervisor=supervisor,
                embeddings=embeddings,
                spam_from=self._score_from if detect_spam else None,
            )
            self._engine = self._open_engine(self.state, chosen)
            self._engine_tables = self.state.open_parts
            self._engine.limit(limits or Limits())
            seconds = parse_duration(window) if isinstance(window, str) else window
            self.evaluator = Evaluator(self.state, seconds, baseline)
            self.log = ImpressionLog(self.state.store, log_entries)
            self._primaries, self.outbox = stored_primaries(self.state), Outbox(self.state.store)
            if remotes:
                self.outbox.connect(remotes)
        except BaseException:
            self.state.store.close()
            raise
        self.pseudonym = pseudonyms(self._engine.digest, partition.secret if partition else None)
        if new_run:
            self._engine.start_run()

    @property
    def engine(self) -> Engine:
        """The engine, with every event so far in it."""
        if self._torn:
            raise StateError("an earlier call failed half-way: reopen the state to go on")
        if self._waiting:
            self._take_waiting()
        return self._engine

    @property
    def watermark(self) -> float:
        """The engine's. Unlike `engine`, it may be read within a commit."""
        return self._engine.watermark

    @property
    def primary(self) -> str:
        """The recommender that answers by default: the one last promoted, or the line-up's last."""
        return next(self.promoted(), None) or [*self._engine.recommenders][-1]

    def promoted(self) -> Iterator[str]:
        """Those of the line-up that were ever the primary, the latest first."""
        return filter(self._engine.recommenders.__contains__, self._primaries[""])

    def promote(self, label: str) -> None:
        """Make a recommender of the line-up the primary. The state remembers it."""
        label = label_in(self._engine.recommenders, label)
        self._primaries.put("", [*dict.fromkeys([label, *self._primaries[""]])])

    @contextmanager
    def changing_line_up(
        self, recommenders: Iterable[str | Recommender], scratch: Store
    ) -> Iterator[Rebuild]:
        """Commit, and after the `with` block go on as a restart with these recommenders would.

        Run the rebuild's `build` in it. Meanwhile the pipeline may take events and answer, but not
        commit. After an error, nothing has changed. It takes over the `scratch` store.
        """
        open_engine = partial(self._open_engine, recommenders=line_up(recommenders))
        with closing(Rebuild(open_engine, self.state, scratch)) as rebuild:
            self.commit()
            self.rebuild = rebuild
            try:
                yield rebuild
                if self.rebuild is not rebuild:
                    raise StateError("a commit has overtaken the change of the line-up")
                self.report()  # which scores the waiting posts, whose tags the old engine names
                self._torn = True
                self._engine = rebuild.finish(self._engine, self._engine_tables)
                self._torn = False
            finally:
                self.rebuild = None

    @overload
    def feed(self, events: AnyFrame) -> AnyFrame: ...
    @overload
    def feed(self, events: Iterable[RawEvent | Mapping[str, object]]) -> list[Prediction]: ...
    def feed(self, events: Any) -> Any:
        """Score and learn events, sorted by time. If one is invalid, none is taken.

        For a Polars or pandas frame, the predictions are one too.
        """
        if type(events) is not list and hasattr(type(events), "columns"):
            return frame_like(events, self.feed(events_in(events)), self._engine.labels)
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
        predictions = self.step(checked)
        if dropped:
            self._engine.counts.update(dropped)
        self._unweighed += len(checked)
        if self._unweighed >= _WEIGH_EVERY:
            self._unweighed = 0
            if self.state.overflowing:
                self.commit()
        return predictions

    def step(self, events: Sequence[Event]) -> list[Prediction]:
        """`feed` for events that are already checked. It never commits."""
        events, waiting = sorted(events, key=_time), self._waiting
        if self._torn or (events and waiting and events[0].time < waiting[-1].time):
            self._take_waiting()  # a block is in time order
        self._waiting += events
        # A block costs as much as dozens of page views, which give no output and so can wait.
        if len(self._waiting) < _MOST_WAITING and {*map(type, events)} <= {Interaction}:
            return []
        return self._take_waiting().rows()

    def take(self, block: Block, scored_from: float = math.inf) -> Predictions:
        """The step of every mode. See `Engine.step` for `scored_from`."""
        engine, log = self.engine, self.log
        self._torn = True
        # What the block removes can be looked up only before the engine has taken it.
        if log.used and (erased := {event.user for event in block.events_of(Erase)}):
            log.erase(Mentions(erased, engine.sole_tags(erased), engine.cleaner, self.site))
        remotes = self.outbox.labels
        hidden = public_posts_hidden_by(block, engine, self._partition) if remotes else []

        predictions = engine.step(block, scored_from)

        if self.rebuild:
            self.rebuild.note(block, scored_from)
        if log.used:
            log.join(predictions)
        if remotes:
            for feedback in feedback_on(predictions, hidden, engine, self.pseudonym):
                self.outbox.add(feedback)
        if predictions.users and predictions.times[0] < self._score_from:
            made, predictions = len(predictions), predictions.since(self._score_from)
            engine.counts["warm_up"] += made - len(predictions)
        if self._partition is None:
            self.evaluator.add(predictions)
        self._torn = False
        return predictions

    def suggest(
        self,
        user: str,
        resource: str | None = None,
        title: str | None = None,
        *,
        body: str | None = None,
        categories: str | Iterable[str] = (),
        recommender: str | None = None,
        k: int = 5,
        time: float | str | None = None,
    ) -> list[str]:
        """Up to k tags, as of `time` or just after the latest event.

        `recommender` is a label of the line-up; the primary answers by default.
        """
        resource = None if resource is None else str(resource)
        time = None if time is None else parse_time(time)
        label = recommender or self.primary
        return self.engine.suggest(
            str(user), resource, title, label, k, time, body, _listed(categories)
        )

    def advise(
        self,
        user: str,
        resource: str | None = None,
        title: str | None = None,
        *,
        body: str | None = None,
        categories: str | Iterable[str] = (),
        recommender: str | None = None,
        k: int = 5,
        time: float | str | None = None,
        prefix: str = "",
        chosen: str | Iterable[str] = (),
    ) -> list[Suggestion]:
        """`suggest` with scores and reasons, for a typed prefix and the tags already chosen."""
        resource = None if resource is None else str(resource)
        time = None if time is None else parse_time(time)
        about = str(user), resource, title, recommender or self.primary, k, time
        return self.engine.advise(*about, prefix, _listed(chosen), body, _listed(categories))

    def suspects(self, limit: int = 20) -> list[Suspect]:
        """The unflagged users whose public posts look most like spam, for a moderator to judge."""
        if not self.engine.detects_spam:
            raise SettingsError("spam detection is off: see --detect-spam, or `detect_spam`")
        if limit < 1:
            raise SettingsError("the limit is at least 1")
        query = self.engine.query("")
        return suspects(query.folksonomy, query.time, limit)

    def report(self) -> Report:
        engine = self.engine
        counts = dict(sorted((+engine.counts).items()))
        time = engine.watermark if counts.get("events") else None
        report = self.evaluator.report(engine.labels)
        return msgspec.structs.replace(report, counts=counts, time=time, spam=engine.spam_report())

    def commit(self, *, purge: bool = False) -> None:
        """The checkpoint: make everything so far durable. `purge` also destroys erased data.

        A restart goes on from the position that step 3 last stored, and takes the events after it
        again. So a crash between any two steps neither loses an event nor counts one twice.
        """
        engine, self.rebuild = self.engine, None
        self._torn = True
        if purge and self._partition is None:  # partitions seal together, where the log says so
            engine.seal()
        # 1. The impression log. Events that come again find its trials closed and its entries gone.
        #    And the removals that remotes are owed, which they may then hear of twice.
        self.log.commit()
        self.outbox.commit()
        # 2. The mode makes its output durable, and puts its position into the state's next write.
        #    Output beyond the stored position is cut off or dropped by number, and made again.
        for prepare in self.before_commit:
            prepare()
        # 3. One atomic write moves the folksonomy, the totals and the position together.
        engine.commit()
        # 4. The mode clears the input that it kept. If that stays, the position says to skip it.
        for clear in self.after_commit:
            clear()
        # 5. Old copies of erased data go. The state says that this is owed until it is done.
        if purge:
            engine.purge()
        self._torn = False

    def abandon(self) -> None:
        """Let nothing since the last commit be written, not even by `close`."""
        self._torn = self._abandoned = True

    def close(self) -> None:
        """Commit, destroy what is left of erased users, and release the store."""
        try:
            if not self._torn:
                self.engine.seal()
                self.commit(purge=True)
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
        lost = self._torn and not (error or self._abandoned)
        self.close()
        if lost:
            raise StateError(
                "an earlier call failed half-way: what followed the last commit is lost"
            )

    def _take_waiting(self) -> Predictions:
        events, self._waiting = self._waiting, []
        return self.take(Block.of(events))

    def _routed(self, event: RawEvent) -> Event | str:
        if not isinstance(event, Request):
            return event
        if self.site is None:
            raise InputError("a request needs a site profile")
        return self.site(event)


def _listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names))
