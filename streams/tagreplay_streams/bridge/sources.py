"""Reading the source topics and the inbox into the merge."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from msgspec import structs

from tagreplay.errors import InputError, SettingsError
from tagreplay.events import RawEvent, Request, Router
from tagreplay.times import latest_time
from tagreplay_producers.kafka.broker import Broker
from tagreplay_producers.kafka.clients import Content, OutOfRangeError, Place, Reader, Record
from tagreplay_streams.bridge import inbox
from tagreplay_streams.bridge.mapping.mapper import Mapper, PrivateRecordError
from tagreplay_streams.bridge.mapping.rows import RowChange
from tagreplay_streams.bridge.merge import Item, Mark, Merge

LOST = "lost to retention"
_MOST_BUFFERED = 20_000  # beyond it, only the partitions that hold the others up are read
_METADATA_SECONDS = 0.5  # a new partition is seen well within the least time that makes one idle
_NEW_TOPIC_SECONDS = 5
_log = logging.getLogger("tagreplay.bridge")


class Sources:
    def __init__(
        self,
        broker: Broker,
        mappers: Mapping[str, Mapper],
        site: Router | None,
        lateness: float,
        dropped: Counter[str],
        reject: Callable[[Record, str], None],
    ) -> None:
        self._broker, self._mappers, self._site = broker, mappers, site
        self._dropped, self._reject = dropped, reject
        self.inbox = broker.topic("inbox"), 0
        self.merge, self._idle = Merge(lateness), max(lateness, 1.0)
        # Known ahead if possible: the join must hear of an erasure that precedes the first row.
        self.merge.has_rows = any(mapper.has_rows for mapper in mappers.values())
        self._heard: dict[Place, float] = {}  # when each partition last gave a record
        self.lags: dict[Place, int] = {}
        self._measured = 0.0  # when the lags were
        self._was_timed = False  # the inbox's last event
        self.reader = Reader(broker, _METADATA_SECONDS)
        self.close = self.reader.close

    def reads(self, topic: str) -> bool:
        return topic in self._mappers or topic == self.inbox[0]

    def resume(self, marks: Mapping[Place, Mark]) -> None:
        """Read the pending records again. No released record is needed."""
        marks = {place: mark for place, mark in marks.items() if self.reads(place[0])}
        self._broker.await_topics({topic for topic, _ in marks}, _NEW_TOPIC_SECONDS)
        for place, start in self.reader.starts(marks).items():
            place, mark = (place[0], place[1]), marks[place]
            lane = self.merge.lanes[place] = Mark(mark.read, placed=dict(mark.placed))
            self._lose(place, sum(min(b, start) - a for a, b in mark.pending if a < start), start)
            starts, ends = np.array(mark.pending, np.int64).reshape(-1, 2).T
            for records in self.reader.between(place, mark.low, max(ends, default=0)):
                offsets = np.array([record.offset for record in records])
                runs = zip(offsets.searchsorted(starts), offsets.searchsorted(ends), strict=True)
                for first, last in runs:
                    self.take(place, records[first:last], again=True)
            lane.previous, lane.reached, lane.stamps = mark.previous, mark.reached, mark.stamps

    def follow(self, topics: Collection[str] = ()) -> None:
        """Read on in the known partitions and in all of these topics'."""
        counts, lanes = self._broker.await_topics(topics, _NEW_TOPIC_SECONDS), self.merge.lanes
        self._follow([(t, n) for t in topics for n in range(counts[t]) if (t, n) not in lanes])

    def read(self) -> None:
        lanes, wanted = self.merge.lanes, []
        if len(self.merge) > _MOST_BUFFERED and (busy := self._busy()):
            slowest = min(lanes[place].reached for place in busy)
            wanted = [p for p in lanes if p not in busy or lanes[p].reached == slowest]
        try:
            polled = self.reader.poll_contents(0.05, wanted)
        except OutOfRangeError:
            if not self.skip_lost():
                raise
            self._follow([])
            return
        for place, records in polled.items():
            self.take(place, records)
            lanes[place].read, self._heard[place] = records[-1].offset + 1, time.monotonic()
            if place == self.inbox:
                self.lags[place] = max(0, self.lags[place] - len(records))
        counts = {topic: self.reader.partition_count(topic) for topic, _ in lanes}
        if new := [(t, n) for t in counts for n in range(counts[t]) if (t, n) not in lanes]:
            self._follow(new)

    def measure(self) -> None:
        lanes, started = self.merge.lanes, time.monotonic()
        for place, end in self.reader.ends(lanes).items():
            end = max(end, self.reader.written(place))  # an open transaction is a backlog
            if end > lanes[place].read:  # the markers of transactions take offsets too
                lanes[place].read = max(lanes[place].read, self.reader.position(place))
            self.lags[place] = max(0, end - lanes[place].read)
        self._measured = started

    def skip_lost(self) -> bool:
        """Pass over unread records that the broker has deleted. Returns whether there were any."""
        lanes = self.merge.lanes
        starts = self.reader.starts(lanes)
        behind = [place for place, lane in lanes.items() if lane.read < starts[place]]
        for place in behind:
            self._lose(place, starts[place] - lanes[place].read, starts[place])
            lanes[place].read = starts[place]
        return bool(behind)

    def release(self) -> list[Item]:
        return self.merge.release(self.merge.horizon(self._busy(), time.time()))

    def take(self, place: Place, records: Sequence[Content], *, again: bool = False) -> None:
        """Records that are read `again` have been counted, and their dead letters sent."""
        if not records:
            return
        latest, lane, mapper = latest_time(), self.merge.lanes[place], self._mappers.get(place[0])
        events: Any = mapper and mapper.canonical(records, latest)
        if events and Request not in set(map(type, events)):
            offsets, stamps = (
                np.fromiter(map(attrgetter(name), records), np.int64, len(records))
                for name in ("offset", "timestamp")
            )
            self.merge.add(place, events, offsets, stamps / 1000)
            return
        taken: list[tuple[Item, int, float, bool]] = []
        previous = lane.previous
        for record in map(partial(Record.of, place), records):
            stamp, timed = record.timestamp / 1000, True
            if record.value is None:  # a tombstone has no time of its own
                placed = stamp if previous is None else previous
                previous = lane.placed.setdefault(record.offset, min(placed, latest))
            items = self.mapped(record, previous, latest, again=again)
            if items and place == self.inbox:
                stamp, timed = items[0].time, self._was_timed
            for item in items:
                taken.append((item, record.offset, stamp, timed))
                previous, timed = item.time, False
                self.merge.has_rows |= type(item) is RowChange
        if taken:
            self.merge.add(place, *zip(*taken, strict=True))

    def mapped(
        self, record: Record, previous: float | None, latest: float, *, again: bool = False
    ) -> list[Item]:
        found: Any
        try:
            if record.topic == self.inbox[0]:
                found = self._from_inbox(record, previous, latest)
            else:
                found = self._mappers[record.topic].items(record, previous, latest)
            if type(found) is list and type(found[0]) is Request:
                found = self._routed(found[0], record.topic)
        except InputError as error:
            if not again:
                self._reject(record, str(error))
            found = [error.item] if isinstance(error, PrivateRecordError) else []
        if isinstance(found, str):
            self._dropped[found] += not again
            return []
        return list(found)

    def _from_inbox(self, record: Record, previous: float | None, latest: float) -> list[RawEvent]:
        """Events without a time follow each other in the topic's order, whoever took them."""
        lane, incoming = self.merge.lanes[self.inbox], inbox.decode(record, latest)
        before = max([previous or -math.inf, *lane.stamps])
        placed, lane.stamps = incoming.placed(before, lane.stamps)
        self._was_timed = incoming.timed
        return [structs.replace(incoming.event, time=lane.placed.setdefault(record.offset, placed))]

    def _routed(self, request: Request, topic: str) -> list[RawEvent] | str:
        if self._site is None and topic == self.inbox[0]:
            return "no site profile"
        if self._site is None:
            raise SettingsError("the sources hold requests, which need --site")
        view = self._site(request)
        return view if isinstance(view, str) else [view]

    def _busy(self) -> list[Place]:
        """The inbox is in order as it is, and its callers are waiting: it has no quiet period."""
        quiet_since = self._measured - self._idle
        return [
            place
            for place in self.merge.lanes
            if self.lags[place] or (self._heard[place] > quiet_since and place != self.inbox)
        ]

    def _follow(self, new: list[Place]) -> None:
        lanes = self.merge.lanes
        for (topic, number), start in self.reader.starts(new).items():
            lanes[topic, number] = Mark(start)
        self._heard = dict.fromkeys(lanes, time.monotonic()) | self._heard
        self.skip_lost()
        self.reader.follow({place: lane.read for place, lane in lanes.items()})
        self.measure()

    def _lose(self, place: Place, records: int, start: int) -> None:
        if records > 0:
            self._dropped[LOST] += records
            _log.warning(
                "Partition %s of %s has lost up to %s records before they were sequenced. "
                "Going on from offset %s.",
                *(place[1], place[0], f"{records:,}", start),
            )
