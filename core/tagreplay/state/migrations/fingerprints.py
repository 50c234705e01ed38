"""The fingerprints of the events that format 1 took from files."""

import math
import time
from collections.abc import Iterator

import numpy as np

from tagreplay.state.migrations.format_1 import open_timestamp, records
from tagreplay.state.schema import stored_counts
from tagreplay.state.tables import State, Table

Span = tuple[float, float]
_MERGED_BYTES = 8 << 20
_BYTES_PER_SEGMENT = 1000  # of memory, until it is written


def migrated_segments(state: State) -> Table[str, tuple[int, float]]:
    """Under the key "": how many are from format 1, and a time after all the files behind them."""
    return state.table("migrated-segments", tuple[int, float], lambda: (0, -math.inf))


def migrate_fingerprints(state: State) -> None:
    now, size = time.time(), 0
    spans: Table[int, Span | None] = state.table("fingerprint-spans", Span | None, lambda: None)
    segments = state.table("fingerprints", bytes, bytes, 1, fleeting=True)
    for number, (span, segment) in enumerate(_segments(state)):
        spans.put(number, span)
        segments.put(number, segment)
        migrated_segments(state).put("", (number + 1, now))
        size += len(segment) + _BYTES_PER_SEGMENT
        if size >= _MERGED_BYTES:
            state.commit()
            size = 0


def _segments(state: State) -> Iterator[tuple[Span, bytes]]:
    """A span was the time of a segment's first and last event: too narrow if some were late.

    Such a state gets its fingerprints once more, with a span that covers all. They come last, so
    that only events which the narrow spans miss need them.
    """
    ledger = state.table("ledger", bytes, bytes)
    for number, span in records(state, "ledger-spans", Span):
        yield span, ledger.read(number)
    if any(stored_counts(state)[""].get(name) for name in ("late", "erased", "repeated")):
        for merged in _merged(segment for _, segment in ledger.stored()):
            whole = -math.inf, open_timestamp(state).time
            yield whole, np.sort(np.frombuffer(merged, np.uint64)).tobytes()


def _merged(segments: Iterator[bytes]) -> Iterator[bytearray]:
    merged = bytearray()
    for segment in segments:
        merged += segment
        if len(merged) >= _MERGED_BYTES:
            yield merged
            merged = bytearray()
    if merged:
        yield merged
