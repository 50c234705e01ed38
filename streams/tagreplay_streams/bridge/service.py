"""The bridge: a sequencer whose input is other topics, exact through crashes."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from operator import attrgetter

import msgspec

from tagreplay.errors import BusError
from tagreplay.events import Router
from tagreplay.live_time import SiteClock
from tagreplay.times import HOUR, latest_time
from tagreplay_producers.kafka.broker import Broker, BrokerAwayError
from tagreplay_producers.kafka.clients import Place, Reader, Record
from tagreplay_producers.kafka.envelopes import InputCounts
from tagreplay_producers.kafka.lease import latest_note
from tagreplay_producers.kafka.publish import unpack_cursor
from tagreplay_producers.kafka.sequencer import Sequencer
from tagreplay_streams.bridge.mapping.join import Join
from tagreplay_streams.bridge.mapping.mapper import Mapper
from tagreplay_streams.bridge.mapping.rows import RowChange, Rows
from tagreplay_streams.bridge.merge import Item, Position
from tagreplay_streams.bridge.releases import CURSOR, Releases
from tagreplay_streams.bridge.sources import Sources
from tagreplay_streams.bridge.upgrade import OldCursor
from tagreplay_streams.cadence import Cadence
from tagreplay_streams.contact import Contact
from tagreplay_streams.dead_letters import dead_letter, refused_record

_log = logging.getLogger("tagreplay.bridge")


@dataclass(frozen=True)
class BridgeSettings:
    broker: Broker
    mappers: Mapping[str, Mapper]
    partitions: int | None = None
    site: Router | None = None
    lateness: float = 5.0
    awaits: bool = False  # the sources need not exist yet, and are read once they all do
    until_end: bool = False
    retry: bool = False  # feed the dead letters in again


@dataclass
class Status:
    """What a bridge tells of itself."""

    events: int = 0
    rejected: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    refusing: set[str] = field(default_factory=set)  # topics whose first dead letter was logged
    lags: dict[Place, int] = field(default_factory=dict)
    contact: Contact | None = None  # none until it runs, and after the brokers have failed it

    @property
    def ready(self) -> bool:
        return bool(self.contact and self.contact.is_recent)


def run_through_outages(
    settings: BridgeSettings, status: Status, stopped: Callable[[], bool]
) -> None:
    """While the brokers are away it waits, and then starts as it would after a crash."""
    while True:
        try:
            with closing(Bridge(settings, status)) as bridge:
                return bridge.run(stopped)
        except BrokerAwayError as error:
            if status.contact:
                _log.warning("Waiting for the brokers: %s", error)
            status.contact = None
            time.sleep(0.5)
            if stopped():
                return None


class Bridge:
    def __init__(self, settings: BridgeSettings, status: Status) -> None:
        self._settings, self._status, self._broker = settings, status, settings.broker
        broker, self._letters = settings.broker, (settings.broker.topic("dead-letters"), 0)
        with ExitStack() as stack:
            self._sequencer = stack.enter_context(closing(Sequencer(broker, settings.partitions)))
            counts = self._sequencer.newest.counts if self._sequencer.newest else InputCounts()
            status.rejected, status.dropped = counts.rejected, Counter(counts.dropped)
            outcomes = status.dropped, self._reject
            sources = Sources(broker, settings.mappers, settings.site, settings.lateness, *outcomes)
            self._sources, status.lags = stack.enter_context(closing(sources)), sources.lags
            self._rows = stack.enter_context(closing(Rows()))
            self._join = Join(self._rows, *outcomes)
            releases = Releases(broker, self._sequencer, self._rows, sources.reader)
            self._releases = stack.enter_context(closing(releases))
            self.close = stack.pop_all().close
        self._position, self._retried, self._counts = Position(), 0, counts

    def run(self, stopped: Callable[[], bool]) -> None:
        settings, sources = self._settings, self._sources
        self._resume()
        if settings.retry:
            self._retry_dead_letters()
        awaiting = settings.awaits and not self._sources_exist()
        if awaiting and settings.until_end:
            _log.warning("Waiting for %s.", " and ".join(settings.mappers))
        sources.follow([sources.inbox[0], *([] if awaiting else settings.mappers)])
        if self._sequencer.newest is None and not settings.until_end:
            self._write([], always=True)  # the workers start, and serve, once there is a record
        checks, arrivals = Cadence(0.2, share=0.05), Cadence(0.5, share=0.05)
        pauses, reports, hours = Cadence(1, 0.05), Cadence(30, 0.01), Cadence(HOUR, 1)
        contact = self._status.contact = Contact()
        while not stopped():
            end = self._releases.end
            self._write(sources.release())
            sources.read()
            contact.renew()  # without brokers, `measure` waits
            if checks.due:
                with checks.working():
                    ended = settings.until_end and not awaiting and self._input_finished()
                    sources.measure()
                if ended and not any(sources.lags.values()):
                    self._write(sources.merge.release(math.inf), final=True)
                    break
            if awaiting and arrivals.due:
                with arrivals.working():
                    awaiting = not self._sources_exist()
                    if not awaiting:
                        sources.follow(settings.mappers)
            if pauses.due and end == self._releases.end:
                with pauses.working():
                    self._settle()
            if reports.due:
                with reports.working():
                    self._show_offsets()
            if hours.due:
                with hours.working():
                    self._releases.let_compact()
        self._settle()
        self._show_offsets()

    def _resume(self) -> None:
        newest, merge = self._sequencer.newest, self._sources.merge
        self._status.events = self._releases.end
        if newest is None:
            return
        if newest.cursor == CURSOR:
            raise BusError("the `checkpoint` topic has lost its last records: start new topics")
        if newest.cursor.startswith(CURSOR):
            position = msgspec.msgpack.decode(newest.cursor[len(CURSOR) :], type=Position)
            self._position, self._retried = position, position.retried
            merge.time, merge.clock = position.time, position.clock
            self._sources.resume(position.marks)
        elif old := OldCursor.decode(newest.cursor):
            level = self._sequencer.is_level
            items = old.resume(self._sources, level=level)
            self._position = Position(clock=SiteClock(old.before.time))
            events = self._join.events(items, old.before.time)
            if not level and len(events) < newest.end - old.start:
                _log.warning("Some partitions lack events whose source records are gone.")
            if not level:
                self._releases.end = max(old.start, newest.end - len(events))
            self._write([*events], always=True)
        elif self._sequencer.lease.finished:  # `produce` has loaded the history
            self._position.clock = merge.clock = SiteClock(unpack_cursor(newest.cursor).time)
        else:
            raise BusError("the topics hold an unfinished run of `produce`")

    def _write(self, items: list[Item], *, final: bool = False, always: bool = False) -> None:
        status, before = self._status, self._position
        uses_rows = self._rows.used or self._sources.merge.has_rows
        events = self._join.events(items, before.time) if uses_rows else items
        counts = InputCounts(status.rejected, dict(+status.dropped))
        if items or final or always or counts != self._counts:
            self._position, self._counts = self._current_position(), counts
            inbox = self._position.marks.get(self._sources.inbox)
            self._releases.write(
                events,  # type: ignore[arg-type]
                self._position,
                counts,
                final=final,
                inbox=inbox.low if inbox else 0,
                scored_from=before.clock.scored_from,
            )
            status.events = self._releases.end

    def _settle(self) -> None:
        self._write([])  # if there are new counts
        position = self._current_position()
        if self._releases.unsettled or (position != self._position and self._releases.begun):
            self._position = position
            self._releases.settle(position, self._counts)

    def _current_position(self) -> Position:
        merge = self._sources.merge
        return Position(merge.time, merge.marks(), merge.clock, self._retried)

    def _reject(self, record: Record, cause: str) -> None:
        if record.topic not in self._status.refusing:
            self._status.refusing.add(record.topic)
            _log.warning("%s has a dead letter at %s: %r", record.topic, record.offset, cause)
        self._status.rejected += 1
        self._sequencer.writer.send(self._letters, dead_letter(record, cause))

    def _retry_dead_letters(self) -> None:
        """Those that fail again get a new letter, behind the ones that are being read."""
        sources, status, seen = self._sources, self._status, set[tuple[str, int, int]]()
        failed = 0
        for letters in sources.reader.between(self._letters, self._retried):
            items, rejected = list[Item](), status.rejected
            for record in filter(None, map(refused_record, letters)):
                lane = sources.merge.lanes.get((record.topic, record.partition))
                name = record.topic, record.partition, record.offset
                # A crash may leave a letter twice, or for a record that is still to be read.
                is_new = lane and record.offset < lane.read and name not in seen
                if is_new and record.topic in self._settings.mappers:
                    seen.add(name)
                    items += sources.mapped(record, None, latest_time())
            for item in items:
                if isinstance(item, RowChange):
                    item.retried = True
            events = self._join.events(sorted(items, key=attrgetter("time")), self._position.time)
            failed, status.rejected = failed + status.rejected - rejected, rejected
            self._retried = letters[-1].offset + 1
            self._write([*events], always=True)
        _log.warning("%s dead letters were fed in again, and %s failed again.", len(seen), failed)

    def _sources_exist(self) -> bool:
        wanted = self._settings.mappers.keys()
        return wanted <= self._broker.partition_counts(wanted).keys()

    def _input_finished(self) -> bool:
        """Whether `produce --plain` has ended. Other writers have no end but the present one."""
        topic = self._broker.topic("plain-writer")
        if self._broker.topic("posts") not in self._settings.mappers:
            return True
        if any(self._sources.lags.values()):
            return False
        if topic not in self._broker.partition_counts():
            return True
        with closing(Reader(self._broker)) as reader:
            offset, note = latest_note(reader, topic)
        return offset >= 0 and note.finished and not note.held

    def _show_offsets(self) -> None:
        """The group's offsets serve lag monitors. The bridge itself resumes from its checkpoint."""
        if offsets := {place: mark.low for place, mark in self._position.marks.items()}:
            with suppress(BrokerAwayError):  # such as while the group's coordinator moves
                self._broker.show_offsets("bridge", offsets)
