"""The recommender agent's stage: envelopes in, batches of predictions out."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from tagreplay.desk import Desk
from tagreplay.errors import BusError
from tagreplay.events import Event
from tagreplay.partitioning import partition_of
from tagreplay.predictions import Predictions
from tagreplay.state.tables import State, Table
from tagreplay_producers.kafka.envelopes import Envelope, decode_envelope
from tagreplay_producers.kafka.results import Notice, PredictionBatch, Progress, encode_batch
from tagreplay_streams.worker.processor import Processor

DeskFactory = Callable[[State, Callable[[str], bool]], Desk]
_POSTS_PER_BATCH = 100
_CACHED_USERS = 1 << 14  # the engine asks whose each event is, several times


class RecommenderProcessor(Processor):
    """One partition of `events`."""

    def __init__(self, state: State, desk: DeskFactory, partition: int, count: int) -> None:
        self.state, self._partition = state, partition
        owns = lru_cache(_CACHED_USERS)(lambda user: partition_of(user, count) == partition)
        self.desk = desk(state, owns)
        self.engine, self._notice = self.desk.engine, b""
        self._stored: Table[str, Progress] = state.table("progress", Progress, Progress)
        self.progress = self._stored[""]
        self.offset, self._end = self.progress.offset, self.progress.end
        # Events of a timestamp that goes on in the next envelope.
        self._events: list[Event] = []
        self._numbers: list[int] = []

    @property
    def settled(self) -> int:
        return self.progress.offset

    def take(self, record: bytes) -> list[bytes]:
        envelope = decode_envelope(record)
        if envelope.start > self._end:
            raise BusError(
                f"partition {self._partition} lacks the events {self._end} to {envelope.start}"
            )
        if envelope.end < self._end:
            return self.skip()
        # A restarted sequencer may repeat what was still on its way.
        new = bisect_left(envelope.numbers, self._end)
        self._events += envelope.block.events[new:]
        self._numbers += envelope.numbers[new:]
        self._end = envelope.end
        if envelope.more:
            return []
        outputs = self.desk.take(self._events, self.engine.step)
        # An erasure through the API applies now: the next event may be a long time coming.
        if envelope.final or envelope.inbox > self.progress.inbox:
            self.engine.seal()
        records = list(self._batches(outputs, envelope))
        self._events, self._numbers = [], []
        return records

    def skip(self) -> list[bytes]:
        if self._events:
            return []
        self.progress.batches += 1
        self.progress.offset = self.offset + 1
        return [encode_batch(PredictionBatch(self._partition, self.progress))]

    def notices(self, address: str) -> list[bytes]:
        notice = Notice(address, self.desk.logbook.arms)
        record = encode_batch(PredictionBatch(self._partition, Progress(), notice=notice))
        known, self._notice = self._notice, record
        return [] if record == known else [record]

    def prepare(self) -> None:
        self.desk.logbook.commit()
        self.engine.end_preview()  # or it would take the offset back with it

    def commit(self, *, purge: bool) -> None:
        self._stored.put("", self.progress)
        (self.engine.purge if purge else self.engine.commit)()

    def _batches(self, predictions: Predictions, envelope: Envelope) -> Iterator[bytes]:
        places = np.array(self._numbers, np.int64)[predictions.places]
        pieces = replace(predictions, places=places).pieces(_POSTS_PER_BATCH)
        progress = self.progress
        for piece in pieces:
            last = piece is pieces[-1]
            progress.batches += 1
            progress.labels = list(self.engine.recommenders)
            progress.final = envelope.final and last
            if last:
                progress.offset, progress.end = self.offset + 1, envelope.end
                progress.counts, progress.input = dict(self.engine.counts), envelope.counts
                progress.time = self.engine.watermark if envelope.end else None
                progress.inbox = max(progress.inbox, envelope.inbox)
            yield encode_batch(PredictionBatch(self._partition, progress, piece, envelope.sent))
