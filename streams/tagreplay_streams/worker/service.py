"""A worker: the partitions that the group gives it, their commits, and their moves."""

import asyncio
import time
from collections.abc import AsyncIterable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import msgspec
from faust.types import TP

from tagreplay.errors import BusError, UnavailableError
from tagreplay.partitioning import Partition
from tagreplay.pipeline import Pipeline
from tagreplay.state.tables import State
from tagreplay_producers.kafka.results import Metrics
from tagreplay_streams.cadence import Cadence
from tagreplay_streams.dead_letters import dead_letter
from tagreplay_streams.store import RocksStore
from tagreplay_streams.worker.evaluating import EvaluatorProcessor
from tagreplay_streams.worker.faust_app import make_app
from tagreplay_streams.worker.outbox import Outbox
from tagreplay_streams.worker.processor import Processor
from tagreplay_streams.worker.recommending import RecommenderProcessor
from tagreplay_streams.worker.recovery.retention import Span, check_reach, spans
from tagreplay_streams.worker.recovery.snapshot_topics import SnapshotTopics
from tagreplay_streams.worker.recovery.snapshots import Snapshots, stored_offset
from tagreplay_streams.worker.recovery.trimming import Trims, trim_beside
from tagreplay_streams.worker.reporter import Reporter
from tagreplay_streams.worker.settings import Observer, WorkerSettings

T = TypeVar("T")
_TICK = 0.01
_BACKLOG = 50  # records of one partition: beyond it, a worker is catching up


@dataclass
class _Slot:
    name: str
    store: RocksStore
    processor: Processor
    trims: Trims
    committed: int
    current_at: int  # the log's end when it was opened: before it, answers would be stale


class Worker:
    def __init__(self, settings: WorkerSettings, observer: Observer) -> None:
        self._settings, self._observer, self._broker = settings, observer, settings.broker
        self._stores = Snapshots(settings.directory, settings.snapshots, settings.log)
        self._topics = SnapshotTopics(settings.broker)
        self._slots: dict[TP, _Slot] = {}
        self._outbox = Outbox(partial(self._send, "predictions"))
        self._reporter = Reporter(self._send_metrics)
        self._pace_commits()
        self._snapshots = Cadence(settings.snapshot_interval, share=0.02)
        # Far longer than a partition takes to return from a worker that failed on it.
        self._sweeps = Cadence(12 * settings.session_timeout, share=0.01)
        self._notices = Cadence(1.0, share=0.01)
        self.address = settings.address
        self._failure: BaseException | None = None
        self._lock = asyncio.Lock()  # between taking a record and handing over its output

    async def run(self, stopped: Callable[[], bool]) -> None:
        settings, self.loop = self._settings, asyncio.get_running_loop()
        settings.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._app = app = make_app(
            self._broker,
            settings.directory / "faust",
            settings.session_timeout,
            self._assigned,
            self._fail,
            self._observer.contact,
        )
        for name, agent in (("events", "recommender"), ("predictions", "evaluator")):
            topic = app.topic(self._broker.topic(name), value_serializer="raw")
            app.agent(topic, name=agent)(self._agent)
        app.on_partitions_revoked.connect(self._revoked)
        app.on_partitions_assigned.connect(self._on_assigned)
        starting = asyncio.ensure_future(app.start())
        try:
            with self._broker.explained():
                while not stopped():
                    await asyncio.sleep(_TICK)
                    failure = self._failure or app.crash_reason
                    if failure or (starting.done() and (failure := starting.exception())):
                        raise failure
                    await self._tick(ready=starting.done() and not app.rebalancing)
                await self._commit(snapshot=True)
        finally:
            self._fail(asyncio.CancelledError())
            starting.cancel()
            for slot in self._slots.values():
                slot.store.close()
            self._slots.clear()
            await asyncio.wait([asyncio.ensure_future(app.stop())], timeout=10)

    def holds(self, partition: int) -> bool:
        return self._slot(partition) is not None

    def is_current(self, partition: int) -> bool:
        slot = self._slot(partition)
        return bool(slot and self._observer.assigned and slot.processor.offset >= slot.current_at)

    async def ask(self, partition: int, work: Callable[[Pipeline], T]) -> T:
        """Nothing is awaited here, so the work falls between two records or two commits."""
        slot = self._slot(partition)
        if self._failure or slot is None or not isinstance(slot.processor, RecommenderProcessor):
            raise UnavailableError(f"partition {partition} has left this worker")
        return work(slot.processor.pipeline)

    def _fail(self, error: BaseException) -> None:
        """Nothing is taken or committed from now on, and `run` raises the first error."""
        self._failure = self._failure or error

    def _slot(self, partition: int) -> _Slot | None:
        return self._slots.get(TP(self._broker.topic("events"), partition))

    async def _agent(self, stream: Any) -> None:
        events: AsyncIterable[Any] = stream.events()
        async for event in events:
            # Faust would skip a record whose agent fails. Here a failure stops the worker.
            try:
                async with self._lock:
                    await self._take(event.message)
                slot = self._slots.get(event.message.tp)
                if slot and slot.processor.state.overflowing:
                    await self._commit(only=event.message.tp)
            except Exception as error:
                self._fail(error)
            await asyncio.sleep(0)  # lets the output leave, and the other agent run

    async def _take(self, message: Any) -> None:
        slot = self._slots.get(message.tp)
        if self._failure or slot is None or message.offset < slot.processor.offset:
            return
        processor = slot.processor
        if message.offset > processor.offset:  # records were dropped in a rebalance, or deleted
            found = await asyncio.to_thread(spans, self._broker, [message.tp])
            check_reach(message.tp, processor.offset, found[message.tp])
            await self._app.consumer.seek(message.tp, processor.offset)
            return
        before = processor.events
        try:
            outputs = processor.take(message.value or b"")
        except msgspec.DecodeError as error:
            self._observer.rejected += 1
            letter = dead_letter(message, f"not a record of tagreplay: {error}")
            await self._send("dead-letters", letter)
            outputs = processor.skip()
        processor.offset += 1
        slot.trims.note()
        self._observer.events += processor.events - before
        if outputs:
            await self._outbox.put(outputs)

    async def _tick(self, *, ready: bool) -> None:
        self._observer.assigned = ready
        ends = self._app.monitor.tp_end_offsets
        self._observer.lags = {
            (tp.topic, tp.partition): max(0, (ends.get(tp) or 0) - slot.processor.offset)
            for tp, slot in self._slots.items()
        }
        backlog = max(self._observer.lags.values(), default=0) > _BACKLOG
        self._reporter.offer(self._evaluator(), backlog=backlog)
        if ready and self.address and self._notices.due:
            with self._notices.working():
                processors = [slot.processor for slot in self._slots.values()]
                notices = [
                    record for processor in processors for record in processor.notices(self.address)
                ]
            async with self._lock:
                await self._outbox.put(notices)
        if ready and self._sweeps.due:
            with self._sweeps.working():
                self._stores.sweep({slot.name for slot in self._slots.values()})
        commits = self._commits_in_backlog if backlog else self._commits
        if self._snapshots.due:
            with self._snapshots.working():
                await self._commit(snapshot=True)
        elif commits.due and self._slots:
            # Partitions take turns, so that no record waits for all of their commits.
            turn = next(iter(self._slots))
            self._slots[turn] = self._slots.pop(turn)
            with commits.working():
                await self._commit(only=turn)

    async def _commit(self, *, snapshot: bool = False, only: TP | None = None) -> None:
        async with self._lock:
            if self._failure:
                return
            # The checkpoint cannot await, so the output that it covers reaches the broker first.
            await self._outbox.flush()
            for tp, slot in [pair for pair in self._slots.items() if only in (None, pair[0])]:
                if snapshot or slot.processor.has_changed(slot.committed):
                    slot.processor.commit(purge=snapshot)
                    slot.committed = slot.processor.settled
                if snapshot:
                    self._stores.publish(slot.name, slot.store, slot.committed)
                    if offset := slot.trims.due():
                        await self._trim(tp, slot, offset)

    async def _trim(self, tp: TP, slot: _Slot, offset: int) -> None:
        """The store has just been purged and committed."""
        inbox, in_folder = slot.processor.inbox, self._settings.snapshots is not None

        def trim() -> None:
            if in_folder:
                self._topics.remove(slot.name)
            else:
                self._topics.publish(slot.name, slot.store, slot.committed)
            self._broker.trim(tp, offset)
            trim_beside(self._broker, tp, inbox)
            slot.trims.done(offset)

        try:
            await asyncio.to_thread(trim)
        except BusError as error:
            self._observer.note(f"Erased users are still in the topics: {error}")

    async def _send_metrics(self, metrics: Metrics) -> None:
        self._observer.metrics(metrics)
        await self._send("metrics", msgspec.json.encode(metrics), b"metrics")

    async def _send(self, topic: str, value: bytes, key: bytes | None = None) -> None:
        name, producer = self._broker.topic(topic), self._app.producer
        await (await producer.send(name, key, value, 0, time.time(), None))

    async def _revoked(self, app: Any, revoked: set[TP], **_: Any) -> None:
        await self._commit(snapshot=self._settings.snapshots is not None)

    async def _on_assigned(self, app: Any, assigned: set[TP], **_: Any) -> None:
        self._assigned(assigned)

    def _assigned(self, assignment: set[TP]) -> dict[TP, int]:
        """Hold exactly these partitions, and say where each is to be read from."""
        if self._failure:
            return {}
        try:
            for tp in self._slots.keys() - assignment:
                slot = self._slots.pop(tp)
                slot.store.close()
                self._stores.give_up(slot.name, slot.committed)
                self._observer.note(f"{slot.name} has moved to another worker")
            if new := sorted(assignment - self._slots.keys()):
                found = _off_the_loop(partial(spans, self._broker, new))
                for tp in new:
                    self._slots[tp] = slot = self._open(tp, found[tp])
                    check_reach(tp, slot.processor.offset, found[tp])
        except Exception as error:
            self._fail(error)
        self._pace_commits()
        if self._evaluator() is None:
            self._observer.metrics(None)
        return {tp: slot.processor.offset for tp, slot in self._slots.items()}

    def _pace_commits(self) -> None:
        turn = self._settings.commit_interval / max(1, len(self._slots))
        # A commit that is put off grows, and so does the wait for it. That pays only in a backlog.
        self._commits, self._commits_in_backlog = Cadence(turn, 0.2), Cadence(turn, 0.04)

    def _open(self, tp: TP, span: Span) -> _Slot:
        settings = self._settings
        name = f"{tp.topic.removeprefix(self._broker.prefix)}-{tp.partition}"
        store = self._stores.open(name)
        if stored_offset(store) < span[0]:
            store.close()
            restore = partial(self._topics.restore, name, span[0])
            _off_the_loop(partial(self._stores.fill, name, restore))
            store = self._stores.open(name)
        processor: Processor
        if tp.topic == self._broker.topic("events"):
            partition = Partition(tp.partition, settings.partitions, settings.log)
            processor = RecommenderProcessor(settings.pipeline(store, partition), partition)
        else:
            state = State(store, settings.cache_mb / settings.partitions)
            processor = EvaluatorProcessor(
                state, settings.window, settings.partitions, settings.baseline
            )
            if processor.offset:
                processor.unreported = 0  # the last metrics may never have been sent
        processor.before_commit.append(
            lambda: self._stores.mark(processor.state, processor.settled)
        )
        self._observer.note(f"{name} starts at offset {processor.offset}")
        trims = Trims(processor, settings.trim_after)
        return _Slot(name, store, processor, trims, processor.settled, span[1])

    def _evaluator(self) -> EvaluatorProcessor | None:
        slot = self._slots.get(TP(self._broker.topic("predictions"), 0))
        return slot.processor if slot and isinstance(slot.processor, EvaluatorProcessor) else None


def _off_the_loop(work: Callable[[], T]) -> T:
    """A `Reader` runs an event loop of its own."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()
