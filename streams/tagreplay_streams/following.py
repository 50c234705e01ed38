"""Following the Kafka pipeline from outside: its metrics, its end, and its predictions."""

import heapq
import os
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

import msgspec

from tagreplay.engine import Prediction
from tagreplay.envelopes import Batch, Metrics, Progress
from tagreplay.errors import BusError
from tagreplay.trends import Overview
from tagreplay_producers.bus.broker import Broker
from tagreplay_producers.bus.clients import Reader
from tagreplay_producers.bus.sequencer import last_envelopes
from tagreplay_streams.cadence import Cadence
from tagreplay_streams.worker.stages import decode_batches, is_next

_NEWEST = 16  # of the metrics records that arrive together: one of these has an overview


def await_log(
    broker: Broker, note: Callable[[str], None], stopped: Callable[[], bool]
) -> tuple[int, str] | None:
    """The partition count and id of the `events` topic, once it has a record."""
    topic, waiting = broker.topic("events"), False
    while not stopped():
        if count := broker.partition_counts().get(topic):
            with closing(Reader(broker)) as reader:
                for envelope in last_envelopes(reader, topic, count).values():
                    return count, envelope.log
        if not waiting:
            note(f"Waiting for `produce` or `bridge` to write {topic}.")
        waiting = True
        time.sleep(0.3)
    return None


class MetricsFeed:
    def __init__(self, broker: Broker, partitions: int) -> None:
        self._reader = Reader(broker)
        self._events = [(broker.topic("events"), partition) for partition in range(partitions)]
        place = broker.topic("metrics"), 0
        self._reader.follow({place: max(0, self._reader.ends([place])[place] - 1)})
        self.latest: Metrics | None = None
        self.overview = Overview()
        self.behind = 0  # envelopes that the totals lacked at the last `measure`

    def poll(self, seconds: float) -> None:
        for records in self._reader.poll(seconds).values():
            for record in records[-_NEWEST:]:
                metrics = msgspec.json.decode(record.value or b"", type=Metrics)
                # A restarted evaluator passes through earlier totals again.
                if self.latest is None or metrics.offset >= self.latest.offset:
                    self.latest, self.overview = metrics, metrics.overview or self.overview

    def measure(self) -> None:
        offsets = self.latest.event_offsets if self.latest else [0] * len(self._events)
        ends = self._reader.ends(self._events)
        self.behind = sum(max(0, end - offsets[place[1]]) for place, end in ends.items())

    def finished(self) -> bool:
        """Whether the totals cover an end marker that no event follows."""
        if self.latest is None or not self.latest.final:
            return False
        ends = self._reader.ends(self._events)
        return all(self.latest.event_offsets[place[1]] >= end for place, end in ends.items())

    def close(self) -> None:
        self._reader.close()


class Follower:
    """Reads a topic on a thread of its own, and starts again whenever the broker fails."""

    def __init__(self) -> None:
        self._stop = threading.Event()

    def start(self, follow: Callable[[threading.Event], None]) -> None:
        """`follow` returns when its work is done, or the event is set."""

        def persist() -> None:
            while not self._stop.is_set():
                with suppress(BusError):
                    follow(self._stop)
                    break
                self._stop.wait(1)

        threading.Thread(target=persist, daemon=True).start()

    def close(self) -> None:
        self._stop.set()


class MetricsFollower(Follower):
    """Keeps a `MetricsFeed` current."""

    feed: MetricsFeed | None = None

    def attach(self, broker: Broker, partitions: int) -> None:
        def follow(stop: threading.Event) -> None:
            measures = Cadence(1, share=0.05)
            with closing(MetricsFeed(broker, partitions)) as self.feed:
                while not stop.is_set():
                    self.feed.poll(0.2)
                    if measures.due:
                        with measures.working():
                            self.feed.measure()

        self.start(follow)


class PredictionsFeed:
    """Every prediction once, in the order of the input."""

    def __init__(self, broker: Broker, partitions: int) -> None:
        self._reader = Reader(broker)
        self._reader.follow({(broker.topic("predictions"), 0): 0})
        self._progress = [Progress() for _ in range(partitions)]
        # Batches wait on disk, as one partition may be far ahead: (first number, place, size).
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._waiting: list[tuple[int, int, int]] = []
        self._due: list[tuple[int, Prediction]] = []
        self.offset = 0

    def poll(self, seconds: float) -> Iterator[Prediction]:
        for records in self._reader.poll(seconds).values():
            for record in records:
                with suppress(msgspec.DecodeError):  # the evaluator makes a dead letter of it
                    for batch in decode_batches(record.value or b""):
                        self._take(batch)
                self.offset = record.offset + 1
        passed = min(progress.end for progress in self._progress)
        while True:
            soonest = min(passed, self._due[0][0]) if self._due else passed
            if self._waiting and self._waiting[0][0] < soonest:
                _, place, size = heapq.heappop(self._waiting)
                batch = msgspec.msgpack.decode(
                    os.pread(self._file.fileno(), size, place), type=Batch
                )
                for number, output in zip(batch.numbers, batch.outputs, strict=True):
                    if isinstance(output, Prediction):
                        heapq.heappush(self._due, (number, output))
            elif soonest < passed:
                yield heapq.heappop(self._due)[1]
            else:
                break
        if not self._waiting:
            self._file.truncate(self._file.seek(0))

    def close(self) -> None:
        self._reader.close()
        self._file.close()

    def _take(self, batch: Batch) -> None:
        if is_next(batch, self._progress[batch.partition]):
            self._progress[batch.partition] = batch.progress
            if numbers := [number for number in batch.numbers if number >= 0]:
                record = msgspec.msgpack.encode(batch)
                heapq.heappush(self._waiting, (numbers[0], self._file.tell(), len(record)))
                self._file.write(record)
