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
from tagreplay.partitioning import partition_of
from tagreplay_producers.kafka.broker import Broker
from tagreplay_producers.kafka.clients import Reader, Writer
from tagreplay_producers.kafka.envelopes import Envelope, InputCounts, decode_envelope
from tagreplay_producers.kafka.lease import Lease
from tagreplay_producers.packed_blocks import PackedBlock

EVENTS_PER_PARTITION = 2000  # what a caller should aim for in each `write`
_SINGLE_TOPICS = "sequencer", "predictions", "metrics", "dead-letters", "inbox", "opt-outs"
_ENVELOPE_BYTES = 1 << 19
_encode = msgspec.msgpack.Encoder().encode


def last_envelopes(reader: Reader, topic: str, partitions: int) -> dict[int, Envelope]:
    records = reader.last([(topic, partition) for partition in range(partitions)])
    try:
        return {place[1]: decode_envelope(record.value or b"") for place, record in records.items()}
    except msgspec.DecodeError:
        raise BusError(f"topic {topic} ends in a record that tagreplay did not write") from None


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
            self.writer = stack.enter_context(closing(Writer(broker)))
            self.close = stack.pop_all().close
        self.newest = max(tails.values(), key=lambda t: (t.end, t.sent), default=None)
        self._log = self.newest.log if self.newest else secrets.token_hex(16)
        self._ends = [tails[p].end if p in tails else 0 for p in range(self.partitions)]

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
        users, everywhere = block.texts["user"], ~block.is_view
        homes = np.array([partition_of(user, partitions) for user in users.names])[users.codes]
        for partition, done in enumerate(self._ends):
            if done > end or (done == end and len(block) and not final):
                continue
            places = np.flatnonzero(everywhere | (homes == partition))
            places = places[places >= done - start]
            numbers, own = (start + places).tolist(), PackedBlock.of(block.take(places))
            whole = Envelope(self._log, done, end, numbers, own, cursor, counts, time.time())
            whole.final, whole.inbox, whole.scored_from = final, inbox, scored_from
            for part, record in enumerate(_records(whole)):
                if part:
                    self.writer.flush()
                self.writer.send((self._topic, partition), record)
            self._ends[partition] = end


def _records(envelope: Envelope) -> Iterator[bytes]:
    """The envelope, in halves for as long as it is too large."""
    record = _encode(envelope)
    half = len(envelope.numbers) // 2
    if len(record) <= _ENVELOPE_BYTES or not half:
        yield record
        return
    replace, numbers, block = msgspec.structs.replace, envelope.numbers, envelope.block
    head, rest = (PackedBlock.of(block.part(*span)) for span in ((0, half), (half, len(block))))
    first = replace(envelope, numbers=numbers[:half], events=head, end=numbers[half])
    first.more, first.final = True, False
    yield from _records(first)
    yield from _records(replace(envelope, numbers=numbers[half:], events=rest, start=numbers[half]))
