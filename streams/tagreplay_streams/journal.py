"""Accepted events, on disk until a commit covers them."""

import asyncio
import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec

from tagreplay.events import Event

_HEADER = struct.Struct("!II")  # length and checksum
_decode = msgspec.msgpack.Decoder(tuple[int, list[Event]]).decode


class Journal:
    """A commit rewrites whole records of busy users. An append costs only the event."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
        self._written = self._synced = 0
        self._syncing: asyncio.Task[None] | None = None

    def entries(self) -> Iterator[tuple[int, list[Event]]]:
        """The numbered batches, up to one that a crash tore and that was never acknowledged."""
        data, place = self._path.read_bytes(), 0
        while place + _HEADER.size <= len(data):
            length, checksum = _HEADER.unpack_from(data, place)
            place += _HEADER.size + length
            record = data[place - length : place]
            if not record or zlib.crc32(record) != checksum:
                return
            yield _decode(record)

    def append(self, number: int, events: Sequence[Event]) -> None:
        record = msgspec.msgpack.encode((number, events))
        data = _HEADER.pack(len(record), zlib.crc32(record)) + record
        while data:
            data = data[os.write(self._file, data) :]
        self._written += 1

    async def sync(self) -> None:
        """Wait until all appends so far are durable. Callers that wait together share one sync."""
        wanted = self._written
        while self._synced < wanted:
            if self._syncing is None or self._syncing.done():
                self._syncing = asyncio.create_task(self._sync())
            await asyncio.shield(self._syncing)

    def clear(self) -> None:
        os.ftruncate(self._file, 0)
        os.fsync(self._file)

    def close(self) -> None:
        os.close(self._file)

    async def _sync(self) -> None:
        reached = self._written
        await asyncio.to_thread(os.fsync, self._file)
        self._synced = reached
