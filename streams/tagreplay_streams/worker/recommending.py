"""The recommender agent's processor: envelopes in, batches of predictions out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tagreplay.blocks import KIND_OF, Block
from tagreplay.errors import BusError
from tagreplay.events import Erase
from tagreplay.partitioning import Partition
from tagreplay.pipeline import Pipeline
from tagreplay.predictions import Predictions
from tagreplay.state.tables import State, Table
from tagreplay_producers.kafka.envelopes import Envelope, decode_envelope
from tagreplay_producers.kafka.results import Notice, PredictionBatch, Progress, encode_batch
from tagreplay_streams.worker.processor import Processor

_POSTS_PER_BATCH = 100  # it must never change: a restarted worker sends the same batches again


def stored_progress(state: State) -> Table[str, Progress]:
    return state.table("progress", Progress, Progress)


class RecommenderProcessor(Processor):
    """One partition of `events`."""

    def __init__(self, pipeline: Pipeline, partition: Partition) -> None:
        self.pipeline, self.state, self._partition = pipeline, pipeline.state, partition.number
        self._notice = b""
        self._count, self._stored = partition.count, stored_progress(self.state)
        self.before_commit = pipeline.before_commit
        self.before_commit.append(lambda: self._stored.put("", self.progress))
        self.progress = self._stored[""]
        self.offset, self._end = self.progress.offset, self.progress.end
        # Events of a timestamp that goes on in the next envelope.
        self._blocks: list[Block] = []
        self._numbers: list[NDArray[np.int64]] = []

    @property
    def settled(self) -> int:
        return self.progress.offset

    @property
    def events(self) -> int:
        return self.pipeline.engine.counts["events"]

    @property
    def reached(self) -> float:
        return self.pipeline.engine.watermark

    @property
    def inbox(self) -> int:
        return self.progress.inbox

    def take(self, record: bytes) -> list[bytes]:
        envelope = decode_envelope(record)
        if envelope.start > self._end:
            raise BusError(
                f"partition {self._partition} lacks the events {self._end} to {envelope.start}. "
                "If `repartition` added it, give the workers the --snapshots that it was given"
            )
        if envelope.partitions not in (0, self._count):
            raise BusError(
                f"the events were dealt to {envelope.partitions} partitions, not {self._count}: "
                "start the workers again, with the --snapshots that `repartition` was given"
            )
        if envelope.end < self._end:
            return self.skip()
        # A restarted sequencer may repeat what was still on its way.
        new = int(envelope.places.searchsorted(self._end))
        self._blocks.append(envelope.block.part(new, len(envelope.block)))
        self._numbers.append(envelope.places[new:])
        self._end = envelope.end
        if envelope.more:
            return []
        block = Block.joined(self._blocks)
        predictions = self.pipeline.take(block, scored_from=envelope.scored_from)
        if KIND_OF[Erase] in block.kinds:
            self.erased_at = self.reached
        # An erasure through the API applies now: the next event may be a long time coming.
        if envelope.final or envelope.inbox > self.progress.inbox:
            self.pipeline.engine.seal()
        records = list(self._batches(predictions, envelope))
        self._blocks, self._numbers = [], []
        return records

    def skip(self) -> list[bytes]:
        if any(map(len, self._numbers)):
            return []
        self.progress.batches += 1
        self.progress.offset = self.offset + 1
        return [encode_batch(PredictionBatch(self._partition, self.progress))]

    def notices(self, address: str) -> list[bytes]:
        notice = Notice(address, self.pipeline.log.arms)
        record = encode_batch(PredictionBatch(self._partition, Progress(), notice=notice))
        known, self._notice = self._notice, record
        return [] if record == known else [record]

    def has_changed(self, committed: int) -> bool:
        return super().has_changed(committed) or self.pipeline.log.changed

    def commit(self, *, purge: bool) -> None:
        self.pipeline.commit(purge=purge)

    def _batches(self, predictions: Predictions, envelope: Envelope) -> Iterator[bytes]:
        places = np.concatenate(self._numbers)[predictions.places]
        pieces = replace(predictions, places=places).pieces(_POSTS_PER_BATCH)
        progress, engine = self.progress, self.pipeline.engine
        for piece in pieces:
            last = piece is pieces[-1]
            progress.batches += 1
            progress.labels = engine.labels
            progress.final = envelope.final and last
            if last:
                progress.offset, progress.end = self.offset + 1, envelope.end
                progress.counts, progress.input = dict(engine.counts), envelope.counts
                progress.time = engine.watermark if envelope.end else None
                progress.inbox = max(progress.inbox, envelope.inbox)
                progress.spam = engine.spam_report()
            yield encode_batch(PredictionBatch(self._partition, progress, piece, envelope.sent))
