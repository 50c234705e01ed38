"""The embedded replay: blocks in, predictions out, exact through a crash at any moment."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Protocol

from tagreplay.blocks import Block
from tagreplay.evaluation.totals import Report
from tagreplay.events import Post
from tagreplay.pipeline import Pipeline
from tagreplay.predictions import FEED_LENGTH, Predictions
from tagreplay_streams.cadence import Cadence
from tagreplay_streams.embedded.repeats import Ledger

DEFAULT_COMMIT_INTERVAL = 2.0


class Sink(Protocol):
    """A place for predictions that keeps its position in the pipeline's state."""

    def write(self, predictions: Predictions) -> None: ...

    def stage(self) -> None:
        """Make everything written durable, and put its extent into the state's next commit."""


class Replay:
    def __init__(
        self,
        pipeline: Pipeline,
        sinks: Sequence[Sink] = (),
        commit_interval: float = DEFAULT_COMMIT_INTERVAL,
    ) -> None:
        self.pipeline = pipeline
        self.ledger = Ledger(pipeline.state)
        self.taken = 0
        self._uncommitted = False
        self._sinks = sinks
        self._commits = Cadence(commit_interval, share=0.04)
        self._reports = Cadence(0.25, share=0.01)

    def run(
        self,
        blocks: Iterable[Block],
        pace: Callable[[Iterable[Block]], Iterable[Block]] = iter,
        watch: Callable[[Report], None] | None = None,
        stopped: Callable[[], bool] = bool,
    ) -> Report:
        """Replay what the state has not seen, until the input ends or `stopped()`."""
        try:
            self.commit()
            self._take(pace(map(self.ledger.unseen, blocks)), watch, stopped)
            self.commit()
        except BaseException:
            # The state may be ahead of the output or the ledger, and must not be stored alone.
            self.pipeline.abandon()
            raise
        return self.pipeline.report()

    def _take(
        self,
        blocks: Iterable[Block],
        watch: Callable[[Report], None] | None,
        stopped: Callable[[], bool],
    ) -> None:
        for block in blocks:
            predictions = self.pipeline.step(block.events, _feed_start(block))
            self.ledger.record(block)
            self.taken += len(block)
            self._uncommitted |= len(block) > 0
            for sink in self._sinks:
                sink.write(predictions)
            if self.pipeline.state.overflowing or (self._commits.due and self._uncommitted):
                self.commit()
            if watch and self._reports.due:
                with self._reports.working():
                    watch(self.pipeline.report())
            if stopped():
                break

    def commit(self) -> None:
        with self._commits.working():
            # 1. Output becomes durable. After a crash here, the state knows only its old extent,
            #    so the next run cuts the output back and makes the same predictions again.
            for sink in self._sinks:
                sink.stage()
            # 2. The events taken join the batch. Nothing is written yet.
            self.ledger.stage()
            # 3. One atomic write: state, totals, events taken and output extent move together.
            self.pipeline.commit()
        self._uncommitted = False


def _feed_start(block: Block) -> float:
    """Only the posts from this time on can reach the dashboard's feed, which shows reasons."""
    times = (event.time for event in reversed(block.events) if type(event) is Post)
    return next(islice(times, 2 * FEED_LENGTH, None), -math.inf)
