"""The bridge: a sequencer whose input is other topics, exact through crashes."""

import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, closing

import msgspec
from msgspec import Struct, structs

from tagreplay.blocks import Block
from tagreplay.errors import BusError, InputError, SettingsError
from tagreplay.events import Event, RawEvent, Request, Router
from tagreplay.live_time import SiteClock
from tagreplay.times import latest_time
from tagreplay_producers.kafka.broker import Broker
from tagreplay_producers.kafka.clients import Place, Reader, Record
from tagreplay_producers.kafka.envelopes import InputCounts
from tagreplay_producers.kafka.lease import latest_note
from tagreplay_producers.kafka.publish import unpack_cursor
from tagreplay_producers.kafka.sequencer import Sequencer
from tagreplay_streams.bridge import inbox
from tagreplay_streams.bridge.mapping import Mapper
from tagreplay_streams.bridge.merge import Lane, Merge, Position
from tagreplay_streams.cadence import Cadence
from tagreplay_streams.dead_letters import dead_letter

_MOST_BUFFERED = 20_000  # beyond it, only the partitions that hold the others up are read
_RECORDS_PER_POLL = 4000


class _Cursor(Struct):
    """The events from number `start` are those released between two positions."""

    start: int = 0
    before: Position = msgspec.field(default_factory=Position)
    after: Position = msgspec.field(default_factory=Position)


class Bridge:
    def __init__(
        self,
        broker: Broker,
        partitions: int | None,
        mappers: Mapping[str, Mapper],
        site: Router | None,
        lateness: float,
        awaited: Collection[str] = (),
    ) -> None:
        """The `awaited` topics need not exist yet, and are read once they all do."""
        self._broker, self._site, self._awaited = broker, site, set(awaited)
        self._inbox = broker.topic("inbox"), 0
        self._mappers, self._topics = mappers, [*mappers, self._inbox[0]]
        self._idle = max(lateness, 1.0)
        self._merge = Merge(lateness)
        with ExitStack() as stack:
            self._sequencer = stack.enter_context(closing(Sequencer(broker, partitions)))
            self._reader = stack.enter_context(closing(Reader(broker)))
            self.close = stack.pop_all().close
        self.events = self.rejected = 0
        self.dropped: Counter[str] = Counter()
        self.lags: dict[Place, int] = {}
        self._position = self._counted = Position()
        self._written_counts = InputCounts()
        self._measured = 0.0  # when the lags were
        self._has_plain_writer = False

    def run(self, stopped: Callable[[], bool], *, until_end: bool = False) -> None:
        self._resume()
        checks, discoveries = Cadence(0.2, share=0.05), Cadence(30, share=0.01)
        arrivals = Cadence(0.5, share=0.05)
        self._measure()
        if self._sequencer.newest is None and not until_end:
            self._write([], always=True)  # the workers start, and serve, once there is a record
        while not stopped():
            lanes, quiet_since = self._merge.lanes, self._measured - self._idle
            # The inbox is in order as it is, and its callers are waiting.
            heard = [
                p for p, lane in lanes.items() if lane.heard > quiet_since and p != self._inbox
            ]
            busy = [place for place in lanes if self.lags[place] or place in heard]
            if len(self._merge) > _MOST_BUFFERED and busy:
                slowest = min(lanes[place].reached for place in busy)
                wanted = [p for p in lanes if p not in busy or lanes[p].reached == slowest]
            else:
                wanted = []
            self._write(self._merge.release(self._merge.horizon(busy, time.time())))
            self._read(wanted)
            if checks.due:
                with checks.working():
                    ended = until_end and self._input_finished()
                    self._measure()
                if ended and not any(self.lags.values()):
                    self._write(self._merge.release(math.inf), final=True)
                    break
            if self._awaited and arrivals.due:
                with arrivals.working():
                    if self._awaited <= self._broker.partition_counts().keys():
                        self._discover()
            if discoveries.due:
                with discoveries.working():
                    self._discover()
                    self._show_offsets()
        self._show_offsets()

    def _resume(self) -> None:
        """Make the last release again, as a crash may have kept it from some partitions."""
        cursor, newest = _Cursor(), self._sequencer.newest
        if newest:
            try:
                cursor = msgspec.msgpack.decode(newest.cursor, type=_Cursor)
            except msgspec.DecodeError:
                # After `produce`, which loaded the history, the bridge goes on from its end.
                if not self._sequencer.lease.finished:
                    raise BusError("the topics hold an unfinished run of `produce`") from None
                cursor.start = newest.end
                cursor.before.clock = SiteClock(unpack_cursor(newest.cursor).time)
            self.rejected, self.dropped = newest.counts.rejected, Counter(newest.counts.dropped)
            self._written_counts = newest.counts
        self.events, self._position, self._counted = cursor.start, cursor.before, cursor.after
        for place, mark in cursor.before.marks.items():
            if place[0] in self._topics:
                lane = Lane(mark.low, mark.previous, time.monotonic(), stamps=mark.stamps)
                self._merge.lanes[place] = lane
        self._discover()
        lanes = self._merge.lanes
        limits = {place: mark.read for place, mark in cursor.after.marks.items() if place in lanes}
        while behind := [place for place, limit in limits.items() if lanes[place].read < limit]:
            self._read(behind, limits)
        self._reader.follow({place: lane.read for place, lane in lanes.items()})
        self._merge.time, self._merge.clock = cursor.after.time, cursor.before.clock
        events = self._merge.release(-math.inf)
        if newest and cursor.start + len(events) < newest.end:
            raise BusError(
                "the source records of the last release have changed: restore the sources' settings"
            )
        self._write(events)

    def _discover(self) -> None:
        counts, lanes = self._broker.partition_counts(), self._merge.lanes
        self._has_plain_writer = self._broker.topic("plain-writer") in counts
        if self._awaited <= counts.keys():
            self._awaited = set()
        topics = [topic for topic in self._topics if topic not in self._awaited]
        for topic in topics:
            if topic not in counts:
                raise BusError(f"there is no topic {topic}")
        places = [(topic, number) for topic in topics for number in range(counts[topic])]
        new = [place for place in places if place not in lanes]
        for place, start in self._reader.starts(new).items() if new else ():
            lanes[place[0], place[1]] = Lane(start, None, time.monotonic())
        self._reader.follow({place: lane.read for place, lane in lanes.items()})
        self._measure()

    def _measure(self) -> None:
        lanes, self._measured = self._merge.lanes, time.monotonic()
        for place, end in self._reader.ends(lanes).items():
            if end > lanes[place].read:  # the markers of transactions take offsets too
                lanes[place].read = max(lanes[place].read, self._reader.position(place))
            self.lags[place] = max(0, end - lanes[place].read)

    def _read(self, places: list[Place], limits: Mapping[Place, int] | None = None) -> None:
        polled, latest = self._reader.poll(0.05, places, _RECORDS_PER_POLL), latest_time()
        for (topic, number), records in polled.items():
            place = topic, number
            lane, limit = self._merge.lanes[place], limits[place] if limits else math.inf
            for record in records:
                if record.offset < limit:
                    self._take(place, lane, record, latest)
            lane.read, lane.heard = int(min(records[-1].offset + 1, limit)), time.monotonic()
            if place == self._inbox:
                self.lags[place] = max(0, self.lags[place] - len(records))
        for place in places if limits else ():
            self._merge.lanes[place].read = min(self._reader.position(place), (limits or {})[place])

    def _take(self, place: Place, lane: Lane, record: Record, latest: float) -> None:
        mark = self._counted.marks.get(place)
        again = mark is not None and record.offset < mark.read
        found: list[RawEvent] | str
        try:
            if place == self._inbox:
                # Events without a time follow each other in the topic's order, whoever took them.
                incoming = inbox.decode(record, latest)
                before = max([lane.previous or -math.inf, *lane.stamps])
                stamped, stamps = incoming.placed(before, lane.stamps)
                found, timed = [structs.replace(incoming.event, time=stamped)], incoming.timed
            else:
                found = self._mappers[place[0]].events(record, lane.previous, latest)
                stamped, stamps, timed = record.timestamp / 1000, (), True
            if type(found) is list and type(found[0]) is Request:
                found = self._routed(found[0], place)
        except InputError as error:
            if not again:
                self.rejected += 1
                letters = self._broker.topic("dead-letters"), 0
                self._sequencer.writer.send(letters, dead_letter(record, str(error)))
            return
        if isinstance(found, str):
            self.dropped[found] += not again
            return
        if again and self._position.covers(place, record.offset, found[0].time):
            lane.previous = found[0].time
        else:
            self._merge.add(place, record.offset, found, stamped, timed=timed)  # type: ignore[arg-type]
        lane.stamps = stamps

    def _routed(self, request: Request, place: Place) -> list[RawEvent] | str:
        if self._site is None and place == self._inbox:
            return "no site profile"
        if self._site is None:
            raise SettingsError("the sources hold requests, which need --site")
        view = self._site(request)
        return view if isinstance(view, str) else [view]

    def _write(self, events: list[Event], *, final: bool = False, always: bool = False) -> None:
        counts = InputCounts(self.rejected, dict(+self.dropped))
        if not (events or final or always) and counts == self._written_counts:
            return
        cursor = _Cursor(self.events, self._position, self._merge.position())
        # The sequencer first awaits the dead letters and the previous release. So after a crash
        # the partitions are at most one release apart, and the newest cursor describes it.
        encoded = msgspec.msgpack.encode(cursor)
        self._sequencer.write(
            self.events,
            Block.of(events),
            encoded,
            counts,
            final=final,
            inbox=cursor.after.marks[self._inbox].low,
            scored_from=cursor.before.clock.scored_from,
        )
        self.events += len(events)
        self._position, self._written_counts = cursor.after, counts

    def _input_finished(self) -> bool:
        """Whether `produce --plain` has ended. Other writers have no end but the present one."""
        topic = self._broker.topic("plain-writer")
        if self._broker.topic("posts") not in self._mappers or not self._has_plain_writer:
            return True
        with closing(Reader(self._broker)) as reader:
            offset, note = latest_note(reader, topic)
        return offset >= 0 and note.finished and not note.held

    def _show_offsets(self) -> None:
        """The group's offsets serve lag monitors. The bridge itself resumes from its cursor."""
        self._sequencer.writer.flush()
        marks = self._position.marks
        if offsets := {place: marks[place].low for place in self._merge.lanes if place in marks}:
            self._broker.show_offsets("bridge", offsets)
