"""The records of the `events` topic."""

import msgspec
from msgspec import Struct

from tagreplay.events import Event


def packed_array(items: list[bytes]) -> bytes:
    """A MessagePack array of items that are already encoded."""
    return b"".join([b"\xdd", len(items).to_bytes(4), *items])


class InputCounts(Struct, frozen=True):
    """What became of the records that the sequencer read and that are no events."""

    rejected: int = 0
    dropped: dict[str, int] = {}


class Envelope(Struct):
    """One partition's share of the events numbered from `start` to before `end`."""

    log: str  # tells this topic from an earlier one of the same name
    start: int
    end: int
    numbers: list[int]
    events: list[Event]
    cursor: bytes  # what the sequencer needs to resume
    counts: InputCounts
    sent: float
    more: bool = False  # the next envelope continues this one's last timestamp
    final: bool = False  # the end marker
    inbox: int = 0  # every record of the `inbox` topic before this offset has been sequenced


decode_envelope = msgspec.msgpack.Decoder(Envelope).decode
