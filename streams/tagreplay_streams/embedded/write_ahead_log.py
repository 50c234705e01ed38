"""Events that `serve` has acknowledged, on disk until a commit covers them.

A commit rewrites whole records of busy users. An append costs only the event.
"""

import asyncio
import os
import struct
import zlib
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

import msgspec
from msgspec import Struct

from tagreplay.desk import Desk
from tagreplay.errors import StateError
from tagreplay.events import Event
from tagreplay.pipeline import Pipeline
from tagreplay.predictions import Predictions
from tagreplay.state.tables import State, Table
from tagreplay_streams.store import JOURNAL

_HEADER = struct.Struct("!II")  # length and checksum


class Entry(Struct, array_like=True):
    """A batch of events, and where the engine stood after it."""

    number: int
    events: list[Event]
    counts: dict[str, int]
    watermark: float


def read_entries(directory: Path) -> list[Entry]:
    """All but a last one that a crash tore, which was never acknowledged."""
    path, entries, place = directory / JOURNAL, [], 0
    data = path.read_bytes() if path.exists() else b""
    while place + _HEADER.size <= len(data):
        length, checksum = _HEADER.unpack_from(data, place)
        start = place + _HEADER.size
        record, place = data[start : start + length], start + length
        if record and zlib.crc32(record) == checksum:
            entries.append(msgspec.msgpack.decode(record, type=Entry))
        elif data[place:].strip(b"\0"):
            raise StateError(f"the state {directory} is damaged: its journal has a bad record")
        else:
            break
    return entries


def uncommitted(entries: Iterable[Entry], state: State) -> list[Entry]:
    """The entries that the state lacks."""
    last = _last_numbers(state)[""]
    lacking = [entry for entry in entries if entry.number > last]
    if any(entry.number != number for number, entry in enumerate(lacking, last + 1)):
        raise StateError("the state is damaged: its journal does not follow its last commit")
    return lacking


def learn(pipeline: Pipeline, desk: Desk, events: list[Event]) -> Entry:
    """Take a batch into the state's next commit, together with its number."""
    numbers = _last_numbers(pipeline.state)
    number = numbers[""] + 1

    def step(events: Sequence[Event]) -> Predictions:
        predictions = pipeline.step(events)
        numbers.put("", number)  # straight after the step, when no preview can take it back
        return predictions

    desk.take(events, step)
    return Entry(number, events, dict(pipeline.engine.counts), pipeline.engine.watermark)


def commit(pipeline: Pipeline, desk: Desk, journal: "Journal | None") -> None:
    # 1. The logbook. Events that the journal gives again do not change it twice.
    desk.logbook.commit()
    # 2. The state, with the number of the last batch in it. A restart skips those up to it.
    pipeline.commit()
    # 3. Only now are the journal's events needless.
    if journal:
        journal.clear()


def recover(pipeline: Pipeline, desk: Desk, directory: Path) -> None:
    """Learn and commit what a killed server had acknowledged. It comes before any other event."""
    if (directory / JOURNAL).exists():
        for entry in uncommitted(read_entries(directory), pipeline.state):
            learn(pipeline, desk, entry.events)
        with closing(Journal(directory)) as journal:
            commit(pipeline, desk, journal)


class Journal:
    """The file, open for appending."""

    def __init__(self, directory: Path) -> None:
        self._file = os.open(directory / JOURNAL, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        folder = os.open(directory, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
        self._written = self._synced = 0
        self._syncing: asyncio.Task[None] | None = None

    def append(self, entry: Entry) -> None:
        record = msgspec.msgpack.encode(entry)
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
        try:
            os.fsync(self._file)
        finally:
            os.close(self._file)

    async def _sync(self) -> None:
        reached = self._written
        await asyncio.to_thread(os.fsync, self._file)
        self._synced = reached


def _last_numbers(state: State) -> Table[str, int]:
    """Under the key "", the number of the last batch that the state has learned."""
    return state.table("journal", int, int)
