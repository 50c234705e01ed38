"""A worker as the HTTP API sees it. Its coroutines run on the server's event loop."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tagreplay.desk import Desk, Incoming, UnavailableError
from tagreplay.envelopes import Metrics
from tagreplay.errors import BusError
from tagreplay_producers.bus.broker import Broker
from tagreplay_producers.bus.clients import Writer
from tagreplay_streams.bridge import inbox
from tagreplay_streams.worker.service import Worker

T = TypeVar("T")
_APPLY_SECONDS = 30
_MOVE_SECONDS = 5
_POLL = 0.005


class Front:
    future_allowance = 5.0  # an event ahead of the clock holds up every later acknowledgement
    routes_requests = True  # the bridge does, or else counts them as dropped

    def __init__(self, broker: Broker, metrics: Callable[[], Metrics | None]) -> None:
        self._broker, self._metrics = broker, metrics
        self._worker: Worker | None = None
        self._writer: Writer | None = None
        self._writing = ThreadPoolExecutor(1)
        self.partitions = 1

    def attach(self, worker: Worker, partitions: int) -> None:
        self.partitions, self._worker = partitions, worker

    async def owner(self, partition: int) -> str | None:
        def found() -> bool:
            return self._holds(partition) or self._address(partition) is not None

        await _until(found, _MOVE_SECONDS, f"no worker serves partition {partition} just now")
        return None if self._holds(partition) else self._address(partition)

    async def run(self, partition: int, work: Callable[[Desk], T]) -> T:
        worker = self._attached()
        cause = f"partition {partition} is moving, or catching up"
        await _until(lambda: worker.is_current(partition), _MOVE_SECONDS, cause)
        answer = asyncio.run_coroutine_threadsafe(worker.ask(partition, work), worker.loop)
        return await asyncio.wrap_future(answer)

    async def submit(self, batch: Sequence[Incoming]) -> None:
        self._attached()
        if not batch:
            return
        try:
            last = await asyncio.wrap_future(self._writing.submit(self._write, batch))
        except BusError as error:
            raise UnavailableError(str(error)) from None
        await _until(
            lambda: (metrics := self._metrics()) is not None and metrics.inbox > last,
            _APPLY_SECONDS,
            "the events are in Kafka, but not yet learned: are the bridge and all workers running?",
        )

    def close(self) -> None:
        self._writing.shutdown(wait=False, cancel_futures=True)
        if self._writer:
            self._writer.close()

    def _attached(self) -> Worker:
        if self._worker is None:
            raise UnavailableError("the worker is waiting for the events topic")
        return self._worker

    def _holds(self, partition: int) -> bool:
        return self._attached().holds(partition)

    def _address(self, partition: int) -> str | None:
        metrics = self._metrics()
        notice = metrics.notices.get(partition) if metrics else None
        return notice.address if notice and notice.address != self._attached().address else None

    def _write(self, batch: Sequence[Incoming]) -> int:
        self._writer = self._writer or Writer(self._broker, plain=True)
        for incoming in batch:
            self._writer.send((self._broker.topic("inbox"), 0), inbox.encode(incoming))
        return self._writer.flush()


async def _until(condition: Callable[[], bool], seconds: float, cause: str) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise UnavailableError(cause)
        await asyncio.sleep(_POLL)
