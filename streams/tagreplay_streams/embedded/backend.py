"""The embedded engine behind the HTTP API. Everything here runs on the server's event loop."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

from msgspec import structs

from tagreplay.desk import Desk, Incoming, UnavailableError
from tagreplay.events import Erase, Event, Request, Router
from tagreplay.pipeline import Pipeline
from tagreplay.times import FUTURE_ALLOWANCE, INSTANT
from tagreplay_streams.cadence import Cadence
from tagreplay_streams.embedded import write_ahead_log

T = TypeVar("T")
_FAILED = "the state has failed, and the server is stopping"
_COMMIT_SECONDS = 30.0  # the journal has the events meanwhile, and a commit stalls every request


class Live:
    partitions = 1
    future_allowance: float = FUTURE_ALLOWANCE

    def __init__(
        self,
        pipeline: Pipeline,
        desk: Desk,
        directory: Path | None,
        site: Router | None,
        commit_interval: float,
    ) -> None:
        self._pipeline, self._desk, self._site = pipeline, desk, site
        self.routes_requests = site is not None
        self.dropped: Counter[str] = Counter()
        self.failure: Exception | None = None
        self._commits = Cadence(_COMMIT_SECONDS, share=0.002)
        self._log_commits = Cadence(commit_interval, share=0.005)
        if directory:
            write_ahead_log.recover(pipeline, desk, directory)
        self._journal = write_ahead_log.Journal(directory) if directory else None
        self._commit(purge=True)

    async def owner(self, partition: int) -> str | None:
        return None

    async def run(self, partition: int, work: Callable[[Desk], T]) -> T:
        if self.failure:
            raise UnavailableError(_FAILED)
        return work(self._desk)

    async def submit(self, batch: Sequence[Incoming]) -> None:
        if not (events := self._ordered(batch)):
            return
        with self._stopping_on_failure():
            entry, self._uncommitted = (
                write_ahead_log.learn(self._pipeline, self._desk, events),
                True,
            )
            if Erase in map(type, events):
                self._pipeline.engine.seal()
                self._commit(purge=True)
            elif self._journal:
                self._journal.append(entry)
                await self._journal.sync()

    async def opted_out(self, user: str) -> bool:
        return self._desk.opted_out(user)

    async def opt_out(self, user: str, out: bool) -> None:
        with self._stopping_on_failure():
            self._desk.opt_out(user, out)

    async def keep(self, stopped: Callable[[], bool]) -> None:
        """Commit now and then, until stopped."""
        while not stopped() and not self.failure:
            await asyncio.sleep(0.1)
            with self._stopping_on_failure():
                if self._pipeline.state.overflowing or (self._uncommitted and self._commits.due):
                    with self._commits.working():
                        self._commit()
                elif self._log_commits.due:
                    with self._log_commits.working():
                        self._desk.logbook.commit()

    def close(self) -> None:
        if not self.failure:
            self._commit(purge=True)
        if self._journal:
            self._journal.close()

    def _ordered(self, batch: Sequence[Incoming]) -> list[Event]:
        events, latest = [], self._pipeline.engine.watermark
        for incoming in batch:
            event = incoming.event
            if not incoming.timed and event.time <= latest:
                event = structs.replace(event, time=latest + 2 * INSTANT)
            if isinstance(event, Request):
                view = self._site(event) if self._site else "no site profile"
                if isinstance(view, str):
                    self.dropped[view] += 1
                    continue
                event = view
            latest = max(latest, event.time)
            events.append(event)
        return sorted(events, key=attrgetter("time"))

    def _commit(self, *, purge: bool = False) -> None:
        write_ahead_log.commit(self._pipeline, self._desk, self._journal)
        if purge:
            self._pipeline.engine.purge()
        self._uncommitted = False

    @contextmanager
    def _stopping_on_failure(self) -> Iterator[None]:
        """After a failed step or write, memory and disk may differ: only a restart is safe."""
        if self.failure is None:
            try:
                yield
            except Exception as error:
                self.failure = error
            else:
                return
        raise UnavailableError(_FAILED)
