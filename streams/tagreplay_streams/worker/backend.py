"""A worker as the HTTP API sees it. Its coroutines run on the server's event loop."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from msgspec import structs

from tagreplay.errors import BusError, UnavailableError
from tagreplay.live_time import Incoming
from tagreplay.pipeline import Pipeline
from tagreplay_producers.kafka.broker import Broker
from tagreplay_producers.kafka.clients import Writer
from tagreplay_producers.kafka.results import Metrics
from tagreplay_streams.bridge import inbox
from tagreplay_streams.subscribers.metrics import Follower
from tagreplay_streams.worker.opt_outs import OptOuts
from tagreplay_streams.worker.service import Worker

T = TypeVar("T")
_APPLY_SECONDS = 30
_MOVE_SECONDS = 5
_POLL = 0.005
_OPT_OUTS_UNREAD = "the opt-outs topic has not been read to its end"


class WorkerBackend:
    future_allowance = 5.0  # an event ahead of the clock holds up every later acknowledgement
    routes_requests = True  # the bridge does, or else counts them as dropped

    def __init__(self, broker: Broker, metrics: Callable[[], Metrics | None]) -> None:
        self._broker, self._metrics = broker, metrics
        self._worker: Worker | None = None
        self._writer: Writer | None = None
        self._writing = ThreadPoolExecutor(1)
        self._opt_outs, self._follower = OptOuts(broker), Follower()
        self.partitions = 1

    def attach(self, worker: Worker, partitions: int) -> None:
        self.partitions, self._worker = partitions, worker
        self._follower.start(self._opt_outs.follow)

    async def owner(self, partition: int) -> str | None:
        def found() -> bool:
            return self._holds(partition) or self._address(partition) is not None

        await _until(found, _MOVE_SECONDS, f"no worker serves partition {partition} just now")
        return None if self._holds(partition) else self._address(partition)

    async def run(self, partition: int, work: Callable[[Pipeline], T]) -> T:
        worker = self._attached()
        cause = f"partition {partition} is moving, or catching up"
        await _until(lambda: worker.is_current(partition), _MOVE_SECONDS, cause)
        answer = asyncio.run_coroutine_threadsafe(worker.ask(partition, work), worker.loop)
        return await asyncio.wrap_future(answer)

    async def submit(self, batch: Sequence[Incoming], key: bytes = b"") -> None:
        self._attached()
        if not batch:
            return
        # A retry may reach another worker. By their ids, every partition knows the repeats.
        for place, incoming in enumerate(batch if key else ()):
            event = incoming.event
            incoming.event = structs.replace(event, id=event.id or f"{key.hex()}-{place}")

        def send(writer: Writer) -> int:
            for incoming in batch:
                writer.send((self._broker.topic("inbox"), 0), inbox.encode(incoming))
            return writer.flush()

        deadline, last = time.monotonic() + _APPLY_SECONDS, await self._write(send)
        await _until(
            lambda: (metrics := self._metrics()) is not None and metrics.inbox > last,
            deadline - time.monotonic(),
            "the events are in Kafka, but not yet learned: are the bridge and all workers running?",
        )

    async def opted_out(self, user: str) -> bool:
        await _until(lambda: self._opt_outs.offset >= 0, _MOVE_SECONDS, _OPT_OUTS_UNREAD)
        return user in self._opt_outs

    async def opt_out(self, user: str, out: bool) -> None:
        offset = await self._write(lambda writer: self._opt_outs.write(writer, user, out))
        await _until(lambda: self._opt_outs.offset > offset, _APPLY_SECONDS, _OPT_OUTS_UNREAD)

    def close(self) -> None:
        self._follower.close()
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

    async def _write(self, send: Callable[[Writer], int]) -> int:
        def write() -> int:
            writer, self._writer = self._writer or Writer(self._broker, plain=True), None
            try:
                offset = send(writer)
            except BusError:
                writer.close()  # or its other failed records would fail the next requests
                raise
            self._writer = writer
            return offset

        try:
            async with asyncio.timeout(_APPLY_SECONDS):
                return await asyncio.wrap_future(self._writing.submit(write))
        except TimeoutError:
            raise UnavailableError("the brokers do not answer, but may yet take this") from None
        except BusError as error:
            raise UnavailableError(str(error)) from None


async def _until(condition: Callable[[], bool], seconds: float, cause: str) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise UnavailableError(cause)
        await asyncio.sleep(_POLL)
