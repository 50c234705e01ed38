"""The records of the `events`, `predictions` and `metrics` topics."""

import msgspec
from msgspec import Struct

from tagreplay.engine import Output
from tagreplay.errors import BusError
from tagreplay.evaluation.curves import Overview
from tagreplay.evaluation.totals import Report
from tagreplay.events import Event
from tagreplay.experiments.arms import Arm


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


class Progress(Struct):
    """How far the engine of one partition has come."""

    offset: int = 0  # of the next envelope
    end: int = 0  # the number of the next event
    batches: int = 0
    final: bool = False
    time: float | None = None
    counts: dict[str, int] = {}
    input: InputCounts = InputCounts()
    labels: list[str] = []
    inbox: int = 0


class Notice(Struct):
    """What a partition's worker tells the others, outside the numbered batches."""

    address: str  # of its HTTP API
    arms: dict[str, Arm]


class Batch(Struct):
    """Outputs of one partition. `progress.batches` numbers it, so that readers drop repeats."""

    partition: int
    progress: Progress
    outputs: list[Output]
    numbers: list[int]  # of the predictions' posts
    sent: float  # when the sequencer sent the events
    hidden: list[tuple[str, str]] = []  # the user and resource of posts made private or deleted
    notice: Notice | None = None


class Metrics(Struct):
    """The running totals, up to but not including `offset` of the predictions topic."""

    report: Report
    input: InputCounts
    offset: int
    event_offsets: list[int]
    final: bool
    sent: float  # when the sequencer sent the oldest events that the previous record lacked
    inbox: int = 0  # every partition has learned the `inbox` records before this offset
    notices: dict[int, Notice] = {}
    overview: Overview | None = None  # only now and then, and in the last record of a burst


decode_envelope = msgspec.msgpack.Decoder(Envelope).decode
decode_batches = msgspec.msgpack.Decoder(list[Batch]).decode


def is_next(batch: Batch, progress: Progress) -> bool:
    """Whether a batch follows its partition's progress. A restarted worker sends some again."""
    if batch.progress.batches > progress.batches + 1:
        raise BusError(f"the predictions topic lacks batches of partition {batch.partition}")
    return batch.progress.batches > progress.batches
