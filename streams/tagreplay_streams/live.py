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
from tagreplay.engine import Prediction
from tagreplay.events import Erase, Event, Request, Router
from tagreplay.pipeline import Pipeline
from tagreplay.state import Table
from tagreplay.times import FUTURE_ALLOWANCE, INSTANT
from tagreplay_streams.cadence import Cadence
from tagreplay_streams.journal import Journal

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
        self._applied: Table[str, int] = pipeline.state.table("journal", int, int)
        self._commits = Cadence(_COMMIT_SECONDS, share=0.002)
        self._log_commits = Cadence(commit_interval, share=0.005)
        self._journal = Journal(directory / "journal") if directory else None
        self._uncommitted = False
        for number, events in self._journal.entries() if self._journal else ():
            if number > self._applied[""]:
                self._apply(number, events)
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
            number = self._applied[""] + 1
            if self._apply(number, events):
                self._commit(purge=True)
            elif self._journal:
                self._journal.append(number, events)
                await self._journal.sync()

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

    def _apply(self, number: int, events: list[Event]) -> bool:
        """Learn a batch, and say whether it erased anyone."""
        self._desk.take(events, lambda events: self._step(number, events))
        self._uncommitted = True
        if erasing := Erase in map(type, events):
            self._pipeline.engine.seal()
        return erasing

    def _step(self, number: int, events: Sequence[Event]) -> list[Prediction]:
        predictions = self._pipeline.step(events)
        self._applied.put("", number)  # straight after the step, when no preview can take it back
        return predictions

    def _commit(self, *, purge: bool = False) -> None:
        # 1. The logbook. Events that the journal gives again do not change it twice.
        self._desk.logbook.commit()
        # 2. The state, with the number of the last batch in it. A restart skips those up to it.
        self._pipeline.commit()
        # 3. Only now are the journal's events needless.
        if self._journal:
            self._journal.clear()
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
