"""The records of the `predictions` and `metrics` topics."""

import msgspec
from msgspec import Struct

from tagreplay.engine import Output
from tagreplay.errors import BusError
from tagreplay.evaluation.curves import Overview
from tagreplay.evaluation.totals import Report
from tagreplay.experiments.arms import Arm
from tagreplay_producers.kafka.envelopes import InputCounts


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


class PredictionBatch(Struct):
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


decode_batches = msgspec.msgpack.Decoder(list[PredictionBatch]).decode


def is_next(batch: PredictionBatch, progress: Progress) -> bool:
    """Whether a batch follows its partition's progress. A restarted worker sends some again."""
    if batch.progress.batches > progress.batches + 1:
        raise BusError(f"the predictions topic lacks batches of partition {batch.partition}")
    return batch.progress.batches > progress.batches
