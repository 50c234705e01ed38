"""From a record of someone else's topic to events."""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, Literal

import jmespath
import msgspec
import orjson
from jmespath.exceptions import JMESPathError
from msgspec import Struct

from tagreplay.errors import InputError, SettingsError
from tagreplay.events import RawEvent, missing_field, parse_event
from tagreplay.nesting import TOO_DEEP, too_deep
from tagreplay_producers.kafka.clients import Record

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_canonical = msgspec.json.Decoder(RawEvent).decode
Decoder = Callable[[bytes], Any]


class SourceTopic(Struct, forbid_unknown_fields=True):
    """One `[[sources]]` table of the settings. `fields` and `where` hold JMESPath."""

    topic: str
    format: Literal["json", "avro"] = "json"
    debezium: bool = False
    type: str | None = None
    fields: dict[str, str] = {}
    where: str | None = None
    time_unit: Literal["s", "ms", "us", "ns"] = "s"
    tag_separator: str | None = None


def _json(data: bytes) -> Any:
    try:
        document = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise InputError(f"not JSON: {error}") from None
    if too_deep(document, len(data)):
        raise InputError(f"the JSON is {TOO_DEEP}")
    return document


class Mapper:
    def __init__(self, source: SourceTopic, avro: Callable[[], Decoder]) -> None:
        self._source = source
        self._decode = avro() if source.format == "avro" else _json
        self._is_canonical = source == SourceTopic(source.topic)
        try:
            self._paths = {name: jmespath.compile(path) for name, path in source.fields.items()}
            self._where = jmespath.compile(source.where) if source.where else None
        except (JMESPathError, RecursionError) as error:
            raise SettingsError(f"source {source.topic}: {error}") from None

    def events(self, record: Record, previous: float | None, latest: float) -> list[RawEvent] | str:
        """The record's events, or the reason why it has none. Raises `InputError` if malformed.

        `previous` is the time of the partition's previous event.
        """
        if record.value is None:
            return self._tombstone(record, previous, latest)
        if self._is_canonical:
            try:
                event: RawEvent = _canonical(record.value)
                if event.time <= latest and not missing_field(event):
                    return [event]
            except (msgspec.DecodeError, UnicodeError, RecursionError):
                pass  # the general way converts it, or names the cause
        document = self._decode(record.value)
        if self._source.debezium:
            found = self._change(_payload(document), record)
        else:
            found = [self._fields(document, record)] if self._wanted(document) else []
        return [parse_event(fields, latest) for fields in found] or "filtered out"

    def _change(self, change: Any, record: Record) -> list[dict[str, Any]]:
        if not isinstance(change, Mapping) or "op" not in change:
            raise InputError("not a Debezium change: it has no `op`")
        if change["op"] not in ("c", "r", "u", "d"):
            raise InputError(f"Debezium operation {change['op']!r:.20} cannot be applied")
        before, after = change.get("before"), change.get("after")
        old = self._fields(before, record) if before else None
        new = self._fields(after, record) if after and self._wanted(after) else None
        if change["op"] in ("c", "r"):
            return [new] if new else []
        # A row's own time is that of its creation, so a change takes the database's.
        stamp = jmespath.search("source.ts_ms || ts_ms", change)
        time = (stamp if isinstance(stamp, int) else record.timestamp) / 1000
        found = [{**new, "time": time}] if new else []
        if change["op"] == "d" and old is None:
            raise InputError("a delete without its old row: set the table's full replica identity")
        if old and not (new and _subject(new) == _subject(old)):
            undoing = _undoing(old, time)
            if undoing and None not in _subject(old)[:2] and any(_subject(old)[2:]):
                found.insert(0, undoing)
            elif undoing and change["op"] == "d":
                raise InputError("a delete whose old row is partial: set the full replica identity")
        return found

    def _tombstone(
        self, record: Record, previous: float | None, latest: float
    ) -> list[RawEvent] | str:
        """It deletes what its key names, right after the record before it."""
        try:
            key = _payload(self._decode(record.key or b""))
            time = record.timestamp / 1000 if previous is None else previous
            return [parse_event(_undoing(self._fields(key, record), time), latest)]
        except InputError:
            return "tombstone"

    def _wanted(self, document: Any) -> bool:
        return self._where is None or bool(_search(self._where, document))

    def _fields(self, document: Any, record: Record) -> dict[str, Any]:
        if not isinstance(document, Mapping):
            raise InputError("not an object")
        source = self._source
        fields = {name: _search(path, document) for name, path in self._paths.items()}
        if not self._paths:
            fields = {str(name).lower(): value for name, value in document.items()}
        elif "time" not in fields:
            fields["time"] = datetime.fromtimestamp(record.timestamp / 1000, UTC)
        if source.type:
            fields["type"] = source.type
        if type(fields.get("time")) in (int, float):
            fields["time"] /= _PER_SECOND[source.time_unit]
        if source.tag_separator and isinstance(fields.get("tags"), str):
            fields["tags"] = fields["tags"].split(source.tag_separator)
        return fields


def _search(path: Any, document: Any) -> Any:
    try:
        return path.search(document)
    except (JMESPathError, RecursionError) as error:
        raise InputError(f"{path.expression}: {error!s:.200}") from None


def _payload(document: Any) -> Any:
    """Kafka Connect's JSON converter may wrap a value together with its schema."""
    wrapped = isinstance(document, Mapping) and document.keys() == {"schema", "payload"}
    return document["payload"] if wrapped else document


def _subject(fields: dict[str, Any]) -> tuple[Any, ...]:
    return tuple(map(fields.get, ("type", "user", "resource", "group")))


def _undoing(fields: dict[str, Any], time: float) -> dict[str, Any] | None:
    """The event for a row that is gone. Views and requests are not taken back."""
    kind, user, resource, group = _subject(fields)
    if kind == "post":
        return {"type": "delete", "time": time, "user": user, "resource": resource}
    if kind == "membership":
        return {"type": kind, "time": time, "user": user, "group": group, "member": False}
    return None
