"""The evaluator agent's processor: batches of predictions in, running totals out."""

from collections import Counter, deque

import msgspec

from tagreplay.evaluation.totals import Evaluator
from tagreplay.state.migrations.migrate import migrate
from tagreplay.state.schema import check_format
from tagreplay.state.tables import State, Table
from tagreplay_producers.kafka.results import Metrics, Notice, Progress, decode_batches, is_next
from tagreplay_streams.cadence import Cadence
from tagreplay_streams.worker.merging import Merge
from tagreplay_streams.worker.processor import Processor


class _Tally(msgspec.Struct):
    offset: int = 0
    partitions: dict[int, Progress] = {}
    unpurged: bool = False
    notices: dict[int, Notice] = {}


class EvaluatorProcessor(Processor):
    """The one partition of `predictions`."""

    def __init__(
        self, state: State, window: float, count: int, baseline: str | None = None
    ) -> None:
        migrate(state.store, state.budget / 2**20)
        check_format(state)
        self.state, self.evaluator = state, Evaluator(state, window, baseline)
        self._merge = Merge(state, count)
        self._stored: Table[str, _Tally] = state.table("tally", _Tally, _Tally)
        self._tally = self._stored[""]
        for partition in range(count):
            self._tally.partitions.setdefault(partition, Progress())
        self.offset, self.before_commit = self._tally.offset, []
        # When the sequencer sent the oldest events that no metrics record covers yet.
        self.unreported: float | None = None
        self._unreleased: deque[tuple[int, float]] = deque(maxlen=4096)  # an end, and its `sent`
        self._overviews, self._details = Cadence(0.5, share=0.02), Cadence(3, share=0.02)
        self._overview_stale = self._details_stale = False

    @property
    def settled(self) -> int:
        return self.offset

    @property
    def overview_due(self) -> bool:
        stale = self._overview_stale or (self._details_stale and self._details.due)
        return stale and self._overviews.due

    @property
    def final(self) -> bool:
        return all(progress.final for progress in self._tally.partitions.values())

    @property
    def _newest(self) -> Progress:
        partitions = (progress for _, progress in sorted(self._tally.partitions.items()))
        return max(partitions, key=lambda progress: progress.end)

    def take(self, record: bytes) -> list[bytes]:
        for batch in decode_batches(record, len(self._tally.partitions)):
            if batch.notice:
                self._tally.notices[batch.partition] = batch.notice
                self.unreported = self.unreported or 0
            if not is_next(batch, self._tally.partitions[batch.partition]):
                continue
            self._merge.add(batch.partition, batch.predictions)
            self._tally.partitions[batch.partition] = batch.progress
            self.unreported = self.unreported or 0
            if not self._unreleased or batch.progress.end > self._unreleased[-1][0]:
                self._unreleased.append((batch.progress.end, batch.sent))
        self._release()
        return []

    def metrics(self) -> Metrics:
        partitions = [progress for _, progress in sorted(self._tally.partitions.items())]
        newest = self._newest
        counts = sum((Counter(progress.counts) for progress in partitions), Counter[str]())
        times = [progress.time for progress in partitions if progress.time is not None]
        report = msgspec.structs.replace(
            self.evaluator.report(newest.labels),
            counts=dict(sorted(counts.items())),
            time=max((time for time in times if time > -float("inf")), default=None),
            spam=newest.spam,
        )
        offsets = [progress.offset for progress in partitions]
        sent, self.unreported = self.unreported or 0, None
        metrics = Metrics(report, newest.input, self.offset, offsets, self.final, sent)
        metrics.inbox = min(progress.inbox for progress in partitions)
        metrics.notices = dict(self._tally.notices)
        return metrics

    def add_views(self, metrics: Metrics, *, behind: bool) -> None:
        """Add the overview and the details, if they are due. The details wait while `behind`."""
        self._overview_stale = not (self._overviews.due or self.final)
        detailed = self.final or (self._details.due and not behind)
        self._details_stale = self._overview_stale or not detailed
        if not self._overview_stale:
            with self._overviews.working():
                metrics.overview = self.evaluator.overview(self._newest.labels)
        if not self._details_stale:
            with self._details.working():
                metrics.details = self.evaluator.details(self._newest.labels)

    def commit(self, *, purge: bool) -> None:
        self._tally.offset = self.offset
        self._stored.put("", self._tally)
        for prepare in self.before_commit:
            prepare()
        self.state.commit()
        if purge and self._tally.unpurged:
            self.state.store.purge()
            self._tally.unpurged = False

    def _release(self) -> None:
        """Score what every partition has passed, so that the order is that of a replay."""
        end = min(progress.end for progress in self._tally.partitions.values())
        if (predictions := self._merge.release(end)) is not None:
            self.evaluator.add(predictions)
            if predictions.withdrawals:
                self._tally.unpurged, self.erased_at = True, 0
        while self._unreleased and self._unreleased[0][0] <= end:
            self.unreported = self.unreported or self._unreleased[0][1]
            self._unreleased.popleft()
