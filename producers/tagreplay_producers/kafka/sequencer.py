"""The one writer of the `events` topic: it numbers events and deals them to the partitions."""

import math
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing

import msgspec
import numpy as np

from tagreplay.blocks import Block
from tagreplay.errors import BusError
from tagreplay.partitioning import partitions_of
from tagreplay_producers.kafka.broker import Broker
from tagreplay_producers.kafka.checkpoints import Checkpoint, Checkpoints
from tagreplay_producers.kafka.clients import Reader, Writer
from tagreplay_producers.kafka.envelopes import Envelope, InputCounts, decode_envelope
from tagreplay_producers.kafka.lease import Lease
from tagreplay_producers.packed_blocks import PackedBlock

EVENTS_PER_PARTITION = 8000  # what a caller should aim for in each `write`
_SINGLE_TOPICS = (
    *("sequencer", "checkpoint", "rows", "inbox"),
    *("predictions", "metrics", "dead-letters", "opt-outs"),
)
_ENVELOPE_BYTES = 1 << 19
_encode = msgspec.msgpack.Encoder().encode


def last_envelopes(reader: Reader, topic: str, partitions: int) -> dict[int, Envelope | None]:
    """Of the partitions that ever had one. It is None if retention or an erasure has removed it."""
    records = reader.last([(topic, partition) for partition in range(partitions)])
    try:
        return {
            place[1]: decode_envelope(record.value or b"") if record else None
            for place, record in records.items()
        }
    except msgspec.DecodeError:
        raise BusError(f"topic {topic} ends in a record that tagreplay did not write") from None


def newest_of(
    tails: dict[int, Envelope | None], saved: Checkpoint | None, topic: str
) -> Checkpoint | None:
    """How far the topic was written, by its last envelopes or the checkpoint. None if it is new."""
    found = [
        Checkpoint(tail.log, 0, tail.end, tail.cursor, tail.counts)
        for tail in sorted(filter(None, tails.values()), key=lambda tail: -tail.sent)
    ]
    if tails and not (found or saved):
        raise BusError(f"retention has emptied {topic}, and there is no checkpoint to go on from")
    if saved and ((saved.start and not tails) or any(each.log != saved.log for each in found)):
        raise BusError(f"{topic} was deleted alone: delete all topics under its prefix, or none")
    return max(filter(None, [saved, *found]), key=lambda each: each.end, default=None)


class Sequencer:
    """Give it the same numbered events again, and each partition gets only what it lacks."""

    def __init__(self, broker: Broker, partitions: int | None) -> None:
        single = dict.fromkeys(_SINGLE_TOPICS, 1)
        self.partitions = broker.create({**single, "events": partitions})["events"]
        self._topic = broker.topic("events")
        with ExitStack() as stack:
            self.lease = stack.enter_context(closing(Lease(broker, "sequencer")))
            with closing(Reader(broker)) as reader:
                tails = last_envelopes(reader, self._topic, self.partitions)
                self._checkpoints = Checkpoints(broker, reader)
            self.newest = newest = newest_of(tails, self._checkpoints.found, self._topic)
            self.writer = stack.enter_context(closing(Writer(broker)))
            self.close = stack.pop_all().close
        self.log = newest.log if newest else secrets.token_hex(16)
        # Workers drop what they have, so a partition without a tail may be sent too much.
        known = self._checkpoints.found.start if self._checkpoints.found else 0
        self._ends = [tail.end if (tail := tails.get(p)) else known for p in range(self.partitions)]

    @property
    def is_level(self) -> bool:
        """Whether every partition has every event so far."""
        return min(self._ends) >= (self.newest.end if self.newest else 0)

    def save(
        self, start: int, end: int, cursor: bytes, counts: InputCounts, redo: bytes = b""
    ) -> None:
        """Write a `Checkpoint`, which outlasts the envelopes. All before `start` were written."""
        self.writer.flush()
        self.lease.check()
        self._checkpoints.save(self.writer, Checkpoint(self.log, start, end, cursor, counts, redo))

    def write(
        self,
        start: int,
        block: Block,
        cursor: bytes,
        counts: InputCounts,
        *,
        final: bool = False,
        inbox: int = 0,
        scored_from: float = math.inf,
    ) -> None:
        """Send whole timestamps, numbered from `start`.

        Interactions go to their user's partition, and all other events to every partition. Each
        partition gets an envelope even if it is empty, so that its readers see time move on.
        """
        # An envelope that passed a failed one would leave a gap, so the last ones must be in.
        self.writer.flush()
        self.lease.check()
        end, partitions = start + len(block), self.partitions
        if end < min(self._ends):
            return
        homes, everywhere = partitions_of(block.texts["user"], partitions), ~block.is_view
        for partition, done in enumerate(self._ends):
            if done > end or (done == end and len(block) and not final):
                continue
            places = np.flatnonzero(everywhere | (homes == partition))
            places = places[places >= done - start]
            numbers = (start + places).astype("<i8").tobytes()
            own = PackedBlock.of(block if len(places) == len(block) else block.take(places))
            whole = Envelope(self.log, done, end, numbers, own, cursor, counts, time.time())
            whole.final, whole.inbox, whole.scored_from = final, inbox, scored_from
            whole.partitions = partitions
            for part, record in enumerate(_records(whole)):
                if part:
                    self.writer.flush()
                self.writer.send((self._topic, partition), record)
            self._ends[partition] = end


def _records(envelope: Envelope) -> Iterator[bytes]:
    """The envelope, in halves for as long as it is too large."""
    record = _encode(envelope)
    half = len(envelope.places) // 2
    if len(record) <= _ENVELOPE_BYTES or not half:
        yield record
        return
    replace, numbers, block = msgspec.structs.replace, envelope.places, envelope.block
    head, rest = (PackedBlock.of(block.part(*span)) for span in ((0, half), (half, len(block))))
    cut = int(numbers[half])
    first = replace(envelope, numbers=numbers[:half].tobytes(), events=head, end=cut)
    first.more, first.final = True, False
    yield from _records(first)
    yield from _records(replace(envelope, numbers=numbers[half:].tobytes(), events=rest, start=cut))
