"""A change to a row, as Debezium writes it: in its envelope, or flattened."""

import base64
from collections.abc import Mapping
from typing import Any, NamedTuple

from tagreplay.errors import InputError
from tagreplay_producers.kafka.clients import Record
from tagreplay_streams.bridge.mapping.expressions import as_flag

Columns = Mapping[str, Any]
_PLACEHOLDER = "__debezium_unavailable_value"
_BYTES = _PLACEHOLDER.encode()
# How it stands in a column of text, bytes, an array or a map.
_PLACEHOLDERS = (
    *(_PLACEHOLDER, _BYTES, base64.b64encode(_BYTES).decode()),
    *([_PLACEHOLDER], list(_BYTES), {_PLACEHOLDER: _PLACEHOLDER}),
    f'{{"{_PLACEHOLDER}":"{_PLACEHOLDER}"}}',
)


class Change(NamedTuple):
    op: str  # c, u or d; r for a row of a snapshot; empty if the record does not say
    before: Columns | None
    after: Columns | None
    time: float  # the database's
    initial: bool = False  # part of a snapshot during which no changes are streamed
    unavailable: frozenset[str] = frozenset()  # large columns that were left out as unchanged


def unwrapped(document: Any) -> Any:
    """Kafka Connect's JSON converter may wrap a value together with its schema."""
    wrapped = isinstance(document, dict) and document.keys() == {"schema", "payload"}
    return document["payload"] if wrapped else document


def is_flattened(row: Columns) -> bool:
    return "__deleted" in row or "__op" in row


def enveloped(change: Columns, record: Record) -> Change:
    if "op" not in change:
        raise InputError("not a Debezium change: it has no `op`")
    before, after, source = map(change.get, ("before", "after", "source"))
    if not all(isinstance(row, dict | None) for row in (before, after, source)):
        raise InputError("not a Debezium change: its rows are no objects")
    if change["op"] in ("c", "r", "u") and not after:
        raise InputError("not a Debezium change: it has no `after`")
    source = source or {}
    time = _seconds(source.get("ts_ms"), change.get("ts_ms"), record.timestamp)
    return _change(change["op"], before, after, time, source.get("snapshot"))


def flattened(row: Columns, record: Record) -> Change:
    """The row alone. `__deleted` and `__op`, as a column or a header, say what became of it."""
    op = row.get("__op") or (dict(record.headers).get("__op") or b"").decode(errors="replace")
    time = _seconds(row.get("__source_ts_ms"), row.get("__ts_ms"), record.timestamp)
    if op == "d" or as_flag(row.get("__deleted")):
        return Change("d", row, None, time)
    return _change(op, None, row, time, row.get("__source_snapshot"))


def _change(
    op: Any, before: Columns | None, after: Columns | None, time: float, snapshot: object
) -> Change:
    if op not in ("", "c", "r", "u", "d"):
        raise InputError(f"Debezium operation {op!r:.20} cannot be applied")
    if after is None or op == "d":
        return Change(op, before, None, time)
    absent = {name for name, value in after.items() if value in _PLACEHOLDERS}
    # A full old row has them. A partial one has nulls and blanks.
    old = {n: v for n in absent if (v := (before or {}).get(n)) and v not in _PLACEHOLDERS}
    initial = op == "r" and str(snapshot).lower() != "incremental"
    return Change(op, before, {**after, **old}, time, initial, frozenset(absent - old.keys()))


def _seconds(*stamps: object) -> float:
    return next((stamp for stamp in stamps if type(stamp) is int and stamp > 0), 0) / 1000
