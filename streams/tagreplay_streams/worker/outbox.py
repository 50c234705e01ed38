"""A worker's output on its way to the broker."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable

from tagreplay_producers.kafka.envelopes import packed_array

_RECORD_BYTES = 1 << 19
_WAITING_BYTES = 1 << 23
_LINGER = 0.004  # seconds: the partitions' envelopes come together, and a record is costly


class Outbox:
    """Sends one record at a time: one that passed a failed one would leave a gap in the log.

    Whatever gathers meanwhile goes out together in the next, as a MessagePack array.
    """

    def __init__(self, send: Callable[[bytes], Awaitable[object]]) -> None:
        self._send = send
        self._waiting: deque[bytes] = deque()
        self._bytes = 0
        self._sending: asyncio.Task[None] | None = None

    async def put(self, items: list[bytes]) -> None:
        self._waiting += items
        self._bytes += sum(map(len, items))
        if self._sending is None or self._sending.done():
            await self.flush()  # raises if the last send failed
            self._sending = asyncio.create_task(self._drain())
        if self._bytes > _WAITING_BYTES:
            await self.flush()

    async def flush(self) -> None:
        if self._sending:
            await self._sending

    async def _drain(self) -> None:
        await asyncio.sleep(_LINGER)
        while self._waiting:
            items, size = [], 0
            while self._waiting and size < _RECORD_BYTES:
                items.append(self._waiting.popleft())
                size += len(items[-1])
            self._bytes -= size
            await self._send(packed_array(items))
