"""Whether the log still holds what a worker's stores need next."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from faust.types import TP

from tagreplay.errors import BusError
from tagreplay_producers.kafka.broker import Broker
from tagreplay_producers.kafka.clients import Place, Reader


def check_reach(broker: Broker, offsets: dict[TP, int]) -> dict[Place, int]:
    """Raise `BusError` unless each partition can be read from its offset. Returns their ends."""
    with ThreadPoolExecutor(1) as thread:  # the reader runs an event loop of its own
        return thread.submit(_check, broker, offsets).result()


def _check(broker: Broker, offsets: dict[TP, int]) -> dict[Place, int]:
    with closing(Reader(broker)) as reader:
        starts, ends = reader.starts(offsets), reader.ends(offsets)
    for tp, offset in offsets.items():
        needed = f"partition {tp.partition} of {tp.topic} is needed from offset {offset}"
        if starts[tp] > offset:
            raise BusError(
                f"{needed}, but the log no longer reaches back that far: it starts at "
                f"{starts[tp]}. Give --snapshots with a later snapshot, or start new topics"
            )
        if ends[tp] < offset:
            raise BusError(f"{needed}, but the log ends at {ends[tp]}: the broker has lost records")
    return ends
