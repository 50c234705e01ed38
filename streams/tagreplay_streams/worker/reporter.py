"""When the evaluator's totals go to the `metrics` topic."""

import asyncio
import time
from collections.abc import Callable, Coroutine

from tagreplay_producers.kafka.results import Metrics
from tagreplay_streams.cadence import Cadence
from tagreplay_streams.worker.evaluating import EvaluatorProcessor

_BEHIND = 5.0  # seconds: totals this old are worth less than catching up


class Reporter:
    """Sends one record at a time, as soon and as often as it can afford."""

    def __init__(self, send: Callable[[Metrics], Coroutine[None, None, None]]) -> None:
        self._send = send
        self._sending: asyncio.Task[None] | None = None
        self._when_current = Cadence(0.03, share=0.15)
        self._when_behind = Cadence(0.5, share=0.02)

    def offer(self, processor: EvaluatorProcessor | None, *, backlog: bool) -> None:
        if self._sending:
            if not self._sending.done():
                return
            self._sending.result()  # raises if it failed
        if processor is None or (processor.unreported is None and not processor.overview_due):
            return
        behind = backlog or time.time() - (processor.unreported or 0) > _BEHIND
        cadence = self._when_behind if behind else self._when_current
        if cadence.due or processor.final:
            with cadence.working():
                metrics = processor.metrics()
            # These keep their own pace, and must not put the next totals off.
            processor.add_views(metrics, behind=backlog)
            self._sending = asyncio.create_task(self._send(metrics))
