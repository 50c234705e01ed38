"""Reading the `predictions` topic back into the order of the input."""

import heapq
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from tagreplay.predictions import Prediction
from tagreplay_producers.kafka.broker import Broker
from tagreplay_producers.kafka.clients import Reader
from tagreplay_producers.kafka.results import PredictionBatch, Progress, decode_batches, is_next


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
                    os.pread(self._file.fileno(), size, place), type=PredictionBatch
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

    def _take(self, batch: PredictionBatch) -> None:
        if is_next(batch, self._progress[batch.partition]):
            self._progress[batch.partition] = batch.progress
            if numbers := [number for number in batch.numbers if number >= 0]:
                record = msgspec.msgpack.encode(batch)
                heapq.heappush(self._waiting, (numbers[0], self._file.tell(), len(record)))
                self._file.write(record)
