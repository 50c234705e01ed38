"""The embedded replay: blocks in, predictions out, exact through a crash at any moment."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from tagreplay.blocks import Block
from tagreplay.evaluation.totals import Report
from tagreplay.pipeline import Pipeline
from tagreplay.predictions import Predictions
from tagreplay_streams.cadence import Cadence
from tagreplay_streams.embedded.repeats import Repeats

DEFAULT_COMMIT_INTERVAL = 2.0


class Sink(Protocol):
    """A place for predictions that keeps its position in the pipeline's state."""

    def write(self, predictions: Predictions) -> None: ...

    def sync(self) -> None:
        """Make everything written durable, and put its extent into the state's next commit."""


class Replay:
    def __init__(
        self,
        pipeline: Pipeline,
        sinks: Sequence[Sink] = (),
        commit_interval: float = DEFAULT_COMMIT_INTERVAL,
    ) -> None:
        self._pipeline, self._sinks = pipeline, sinks
        self.repeats = Repeats(pipeline)
        self.taken = 0
        self._uncommitted = True  # a sink that is new to the state has an extent to record
        self._commits = Cadence(commit_interval, share=0.04)
        self._reports = Cadence(0.25, share=0.01)
        pipeline.before_commit.append(self._sync_sinks)

    def run(
        self,
        blocks: Iterable[Block],
        pace: Callable[[Iterable[Block]], Iterable[Block]] = iter,
        watch: Callable[[Report], None] | None = None,
        stopped: Callable[[], bool] = bool,
    ) -> Report:
        """Replay what the state has not seen, until the input ends or `stopped()`."""
        pipeline = self._pipeline
        try:
            pipeline.commit()
            for block in pace(map(self.repeats.unseen, blocks)):
                if len(block):
                    self._take(block)
                if pipeline.state.overflowing or (self._commits.due and self._uncommitted):
                    with self._commits.working():
                        pipeline.commit()
                if watch and self._reports.due:
                    with self._reports.working():
                        watch(pipeline.report())
                if stopped():
                    break
            pipeline.commit()
        except BaseException:
            # The state may be ahead of the output or the position, and must not be stored alone.
            pipeline.abandon()
            raise
        return pipeline.report()

    def _take(self, block: Block) -> None:
        predictions = self._pipeline.take(block)
        self.repeats.record(block.times, block.fingerprints)
        self.taken += len(block)
        self._uncommitted = True
        for sink in self._sinks:
            sink.write(predictions)

    def _sync_sinks(self) -> None:
        for sink in self._sinks if self._uncommitted else ():
            sink.sync()
        self._uncommitted = False
