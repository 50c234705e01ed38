"""What the two agents do with a record. Each stage is a pure function of its partition's log."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator

import msgspec

from tagreplay.desk import Desk, hidden_posts
from tagreplay.engine import Output, Prediction, Withdrawal
from tagreplay.envelopes import Batch, Envelope, Metrics, Notice, Progress
from tagreplay.errors import BusError
from tagreplay.evaluator import Evaluator
from tagreplay.events import Event, Post
from tagreplay.partitioning import partition_of
from tagreplay.state import State, Table
from tagreplay_streams.cadence import Cadence

DeskFactory = Callable[[State, Callable[[str], bool]], Desk]
_OUTPUTS_PER_BATCH = 100
_encode = msgspec.msgpack.Encoder().encode
_decode_envelope = msgspec.msgpack.Decoder(Envelope).decode
decode_batches = msgspec.msgpack.Decoder(list[Batch]).decode


class Stage(ABC):
    state: State
    offset: int  # the next record to read

    @property
    @abstractmethod
    def settled(self) -> int:
        """The offset from which a restart would read after a commit now."""

    @abstractmethod
    def take(self, record: bytes) -> list[bytes]:
        """Process the record at `offset`, and return the records to send on."""

    def skip(self) -> list[bytes]:
        """Pass over the record at `offset`, and return the records that say so."""
        return []

    def notices(self, address: str) -> list[bytes]:
        """Records that tell the other workers what is new about this one's HTTP API."""
        return []

    def prepare(self) -> None:
        """Called before anything is put into the state for a commit."""
        return

    @abstractmethod
    def commit(self, *, purge: bool) -> None: ...


class RecommenderStage(Stage):
    """One partition of `events`."""

    def __init__(self, state: State, desk: DeskFactory, partition: int, count: int) -> None:
        self.state, self._partition = state, partition
        self.desk = desk(state, lambda user: partition_of(user, count) == partition)
        self.engine, self._notice = self.desk.engine, b""
        self._stored: Table[str, Progress] = state.table("progress", Progress, Progress)
        self.progress = self._stored[""]
        self.offset, self._end = self.progress.offset, self.progress.end
        # Events of a timestamp that goes on in the next envelope.
        self._events: list[Event] = []
        self._numbers: list[int] = []

    @property
    def settled(self) -> int:
        return self.progress.offset

    def take(self, record: bytes) -> list[bytes]:
        envelope = _decode_envelope(record)
        if envelope.start > self._end:
            raise BusError(
                f"partition {self._partition} lacks the events {self._end} to {envelope.start}"
            )
        if envelope.end < self._end:
            return self.skip()
        # A restarted sequencer may repeat what was still on its way.
        new = bisect_left(envelope.numbers, self._end)
        self._events += envelope.events[new:]
        self._numbers += envelope.numbers[new:]
        self._end = envelope.end
        if envelope.more:
            return []
        outputs = self.desk.take(self._events, self.engine.step)
        # An erasure through the API applies now: the next event may be a long time coming.
        if envelope.final or envelope.inbox > self.progress.inbox:
            self.engine.seal()
        records = list(self._batches(outputs, envelope))
        self._events, self._numbers = [], []
        return records

    def skip(self) -> list[bytes]:
        if self._events:
            return []
        self.progress.batches += 1
        self.progress.offset = self.offset + 1
        return [_encode(Batch(self._partition, self.progress, [], [], 0))]

    def notices(self, address: str) -> list[bytes]:
        notice = Notice(address, self.desk.logbook.arms)
        record = _encode(Batch(self._partition, Progress(), [], [], 0, notice=notice))
        known, self._notice = self._notice, record
        return [] if record == known else [record]

    def prepare(self) -> None:
        self.desk.logbook.commit()
        if self.desk.asked:  # the engine's preview would take the offset back with it
            self.engine.seal()
            self.desk.asked = False

    def commit(self, *, purge: bool) -> None:
        self._stored.put("", self.progress)
        (self.engine.purge if purge else self.engine.commit)()

    def _batches(self, outputs: list[Output], envelope: Envelope) -> Iterator[bytes]:
        numbers = self._post_numbers(outputs)
        progress = self.progress
        for start in range(0, len(outputs) or 1, _OUTPUTS_PER_BATCH):
            end = start + _OUTPUTS_PER_BATCH
            progress.batches += 1
            progress.labels = list(self.engine.recommenders)
            progress.final = envelope.final and end >= len(outputs)
            if end >= len(outputs):
                progress.offset, progress.end = self.offset + 1, envelope.end
                progress.counts, progress.input = dict(self.engine.counts), envelope.counts
                progress.time = self.engine.watermark if envelope.end else None
                progress.inbox = max(progress.inbox, envelope.inbox)
            batch = Batch(
                self._partition, progress, outputs[start:end], numbers[start:end], envelope.sent
            )
            if end >= len(outputs):
                batch.hidden = [key for key in hidden_posts(self._events) if self.desk.owns(key[0])]
            yield _encode(batch)

    def _post_numbers(self, outputs: list[Output]) -> list[int]:
        """Each prediction's event number, by which a reader restores the input's order."""
        pairs = zip(self._numbers, self._events, strict=True)
        posts = ((n, (e.time, e.user, e.resource)) for n, e in pairs if type(e) is Post)
        return [
            next(n for n, key in posts if key == (output.time, output.user, output.resource))
            if isinstance(output, Prediction)
            else -1
            for output in outputs
        ]


def is_next(batch: Batch, progress: Progress) -> bool:
    """Whether a batch follows its partition's progress. A restarted worker sends some again."""
    if batch.progress.batches > progress.batches + 1:
        raise BusError(f"the predictions topic lacks batches of partition {batch.partition}")
    return batch.progress.batches > progress.batches


class _Tally(msgspec.Struct):
    offset: int = 0
    partitions: dict[int, Progress] = {}
    unpurged: bool = False
    notices: dict[int, Notice] = {}


class EvaluatorStage(Stage):
    """The one partition of `predictions`."""

    def __init__(self, state: State, window: float, count: int) -> None:
        self.state, self.evaluator = state, Evaluator(state, window)
        self._stored: Table[str, _Tally] = state.table("tally", _Tally, _Tally)
        self._tally = self._stored[""]
        for partition in range(count):
            self._tally.partitions.setdefault(partition, Progress())
        self.offset = self._tally.offset
        # When the sequencer sent the oldest events that no metrics record covers yet.
        self.unreported: float | None = None
        self._overviews = Cadence(0.5, share=0.02)
        self._overview_stale = False

    @property
    def settled(self) -> int:
        return self.offset

    @property
    def overview_due(self) -> bool:
        return self._overview_stale and self._overviews.due

    @property
    def final(self) -> bool:
        return all(progress.final for progress in self._tally.partitions.values())

    def take(self, record: bytes) -> list[bytes]:
        for batch in decode_batches(record):
            if batch.notice:
                self._tally.notices[batch.partition] = batch.notice
                self.unreported = self.unreported or 0
            if not is_next(batch, self._tally.partitions[batch.partition]):
                continue
            self.evaluator.add(batch.outputs)
            if batch.hidden:
                self._hide(set(batch.hidden))
            self._tally.partitions[batch.partition] = batch.progress
            self._tally.unpurged |= Withdrawal in map(type, batch.outputs)
            self.unreported = min(filter(None, (batch.sent, self.unreported)), default=0)
        return []

    def metrics(self) -> Metrics:
        partitions = [progress for _, progress in sorted(self._tally.partitions.items())]
        newest = max(partitions, key=lambda progress: progress.end)
        counts = sum((Counter(progress.counts) for progress in partitions), Counter[str]())
        times = [progress.time for progress in partitions if progress.time is not None]
        report = msgspec.structs.replace(
            self.evaluator.report(newest.labels),
            counts=dict(sorted(counts.items())),
            time=max((time for time in times if time > -float("inf")), default=None),
        )
        offsets = [progress.offset for progress in partitions]
        sent, self.unreported = self.unreported or 0, None
        metrics = Metrics(report, newest.input, self.offset, offsets, self.final, sent)
        metrics.inbox = min(progress.inbox for progress in partitions)
        metrics.notices = dict(self._tally.notices)
        self._overview_stale = not self._overviews.due
        if not self._overview_stale:
            with self._overviews.working():
                metrics.overview = self.evaluator.overview(newest.labels)
        return metrics

    def _hide(self, posts: set[tuple[str, str]]) -> None:
        self.evaluator.trends.hide(lambda *post: post in posts)

    def commit(self, *, purge: bool) -> None:
        self._tally.offset = self.offset
        self._stored.put("", self._tally)
        self.state.commit()
        if purge and self._tally.unpurged:
            self.state.store.purge()
            self._tally.unpurged = False
