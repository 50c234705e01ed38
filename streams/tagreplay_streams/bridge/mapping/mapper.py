"""From a record to events, or to changes of the rows that posts are made of. It keeps no state."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any

import msgspec

from tagreplay.errors import InputError, quoted
from tagreplay.events import MAX_TAG, Membership, Post, RawEvent, are_sound, parse_event
from tagreplay.times import parse_time
from tagreplay_producers.kafka.clients import Content, Record
from tagreplay_streams.bridge.mapping import debezium
from tagreplay_streams.bridge.mapping.debezium import Change, Columns
from tagreplay_streams.bridge.mapping.expressions import parse_json
from tagreplay_streams.bridge.mapping.fields import FieldReader, Fields
from tagreplay_streams.bridge.mapping.rows import SETTLING, Row, RowChange, Subject, key_of
from tagreplay_streams.bridge.mapping.settings import JOINED, SourceTopic

Decoder = Callable[[bytes], Any]
Item = RawEvent | RowChange
_canonical = msgspec.json.Decoder(RawEvent).decode
_TARGETS = {"post": "resource", "membership": "group"}  # the events that a row stands for
_KEPT = frozenset(Post.__struct_fields__) - {"time", "private"} | {"audience"}
_NEEDED = frozenset({"user", "resource", "group", "tags"})
_NO_OLD_ROW = "a delete of an unknown row lacks its old values: set the full replica identity"


class PrivateRecordError(InputError):
    """A malformed record that says that its post is private. That much must still apply."""

    def __init__(self, cause: InputError, item: Item) -> None:
        super().__init__(str(cause))
        self.item = item


class Mapper:
    def __init__(self, source: SourceTopic, avro: Callable[[], Decoder]) -> None:
        self._source, self._reader = source, FieldReader(source)
        self._decode = avro() if source.format == "avro" else parse_json
        self._table = source.table or source.topic
        self._is_canonical = source == SourceTopic(source.topic)
        self.is_joined = bool(source.table) or "audience" in source.fields
        self.has_rows = self.is_joined or source.debezium or bool(source.key)
        self._unwraps = source.debezium or not self._reader.reads("payload")

    def canonical(self, records: Sequence[Content], latest: float) -> list[RawEvent] | None:
        """One event for each record, if all are sound and need no conversion."""
        if self._is_canonical:
            with suppress(msgspec.DecodeError, UnicodeError, RecursionError, TypeError):  # a null
                events = list(map(_canonical, map(attrgetter("value"), records)))
                return events if are_sound(events, latest) else None
        return None

    def items(self, record: Record, previous: float | None, latest: float) -> list[Item] | str:
        """They share a time. A text says why there are none. Raises `InputError` if malformed.

        `previous` is the time of the partition's previous item.
        """
        stamp = record.timestamp / 1000
        if record.value is None:
            return self._tombstone(record, stamp if previous is None else previous, latest)
        if events := self.canonical([record], latest):
            return [*events]
        if not isinstance(change := self._content(record), Change):
            return self._event(change, stamp, None, latest)
        if not 0 <= change.time <= latest:
            change = change._replace(time=min(stamp, latest))
        names = self._reader.names(change.after or change.before or {})
        if names["type"] in (*_TARGETS, *JOINED) or (change.op == "d" and not self._source.type):
            return self._changes(change, names["type"], record, latest)
        if change.after is None:
            return "filtered out"  # views and requests are not taken back
        return self._event(change.after, stamp, change.time if change.op == "u" else None, latest)

    def lookups(self, record: Record) -> Iterator[tuple[str, str, Columns]]:
        """As `FieldReader`'s. A delete has none, as it may lack most columns."""
        content = None if record.value is None else self._content(record)
        if row := content.after if isinstance(content, Change) else content:
            key = self._key(record) if self._source.key else None
            yield from self._reader.lookups(row, key if isinstance(key, dict) else {})

    def _content(self, record: Record) -> Change | Columns:
        document = self._decode(record.value or b"")
        document = debezium.unwrapped(document) if self._unwraps else document
        if not isinstance(document, dict):
            raise InputError("not an object")
        if debezium.is_flattened(document) or (self.has_rows and not self._source.debezium):
            return debezium.flattened(document, record)
        return debezium.enveloped(document, record) if self._source.debezium else document

    def _event(
        self, row: Columns, stamp: float, time: float | None, latest: float
    ) -> list[Item] | str:
        try:
            if not self._reader.wants(row):
                return "filtered out"
            fields = self._reader.fields(row, stamp)
            return [parse_event(fields if time is None else fields | {"time": time}, latest)]
        except InputError as error:
            if subject := self._private_subject(row):
                hiding = Post(min(stamp, latest), *subject[1:], (), private=True, append=True)
                raise PrivateRecordError(error, hiding) from None
            raise

    def _tombstone(self, record: Record, time: float, latest: float) -> list[Item] | str:
        """It deletes what its key names, right after the record before it."""
        key = self._key(record)
        old = self._subject(key) if isinstance(key, dict) else None
        if self.has_rows and (identity := self._identity(key, {})):
            changed = min(record.timestamp / 1000, latest)
            return [RowChange(time, changed, identity, record, old=old, unknown="tombstone")]
        return "tombstone" if old is None else [old.undoing(time)]

    def _changes(self, change: Change, kind: str, record: Record, latest: float) -> list[Item]:
        before, after, key = change.before, change.after, self._key(record)
        identity, old = self._identity(key, after or before or {}), self._old(before, key)
        if identity is None:
            raise InputError(_NO_OLD_ROW if after is None else "the row has no key: name a `key`")
        made = RowChange(change.time, change.time, identity, record, op=change.op)
        if before and old and self._reader.wants(before):
            made.old = old
        if after is None:
            made.fault = None if old or kind in JOINED else _NO_OLD_ROW
            return [made]
        try:
            where = self._reader.where
            if where and where.columns & change.unavailable:
                wanted = where.flag(after, change.unavailable)
            else:
                wanted = self._reader.wants(after)
            if wanted is False:
                return [made]
            made.known_only = wanted is None
            self._fill(made, change, after, kind, latest)
        except InputError as error:
            if subject := self._private_subject(after):
                made.row = Row("post", {**subject.fields(), "private": True})
                made.unavailable = _KEPT
                raise PrivateRecordError(error, made) from None
            raise
        # A row without a key is known by its values, so an update may make it another.
        if before and old and (earlier := self._identity(key, before)) and earlier != identity:
            return [RowChange(made.time, made.changed, earlier, record, old=made.old), made]
        return [made]

    def _fill(
        self, made: RowChange, change: Change, after: Columns, kind: str, latest: float
    ) -> None:
        """Give the change its new row, and its time."""
        made.unavailable = unavailable = frozenset(self._reader.depending_on(change.unavailable))
        fields = self._reader.fields(after, made.record.timestamp / 1000, unavailable)
        private = self._reader.paths.get("private")
        if private and "private" in unavailable and private.flag(after, change.unavailable):
            made.unavailable = unavailable = unavailable - {"private"}  # other columns decide it
        if kind in JOINED:
            made.row = Row(kind, _joined_fields(fields))
            if change.initial:  # it is there before every post
                made.time = -math.inf
            made.created = made.time
            if change.op != "u" and kind != "tagging":
                made.time -= SETTLING  # before the post that it came with
            return
        with suppress(InputError):
            made.created = parse_time(fields.get("time"))
        # A row's own time is that of its creation. A post and its taggings need one clock.
        if change.op == "u" or (self._source.table and change.op != "r"):
            fields["time"] = change.time
        absent = unavailable | ({"tags"} if self._source.table else set())
        stand_ins = {name: [] if name == "tags" else "?" for name in absent & _NEEDED}
        event = parse_event(fields | stand_ins, latest)
        assert isinstance(event, Post | Membership)
        checked = msgspec.to_builtins(event)
        made.time = checked.pop("time")
        made.row = Row(checked.pop("type"), {n: v for n, v in checked.items() if n not in absent})
        if "audience" in fields:
            made.row.fields["audience"] = _text(fields["audience"]) or ""

    def _old(self, before: Columns | None, key: Any) -> Subject | None:
        """Without the full replica identity, the old row's other columns are null, 0 or empty."""
        keys = key if isinstance(key, dict) else ("id",)
        given = {n: v for n, v in (before or {}).items() if n in keys or v not in (0, "")}
        return self._subject(given) if before else None

    def _private_subject(self, row: Columns) -> Subject | None:
        subject = self._subject(row)
        return (
            subject if subject and subject[0] == "post" and self._reader.is_private(row) else None
        )

    def _subject(self, row: Columns) -> Subject | None:
        names = self._reader.names(row)
        if target := _TARGETS.get(names["type"]):
            with suppress(InputError):
                event = parse_event(names | {"time": 0, "tags": []})
                return Subject(names["type"], event.user, getattr(event, target))
        return None

    def _key(self, record: Record) -> Any:
        if not record.key:
            return None
        try:
            return debezium.unwrapped(self._decode(record.key))
        except InputError:
            return record.key.decode(errors="replace")

    def _identity(self, key: Any, row: Columns) -> bytes | None:
        """What tells the row from the table's others, and what other tables refer to."""
        columns = key if isinstance(key, dict) else {}
        if path := self._reader.key:
            found = [path.value({**row, **columns}) if row or columns else key]
        elif "id" in row and "id" not in columns:  # the records' keys need not be unique then
            found = [row["id"]]
        elif key is not None:
            found = [*columns.values()] or [key]
        elif subject := self._subject(row):
            tags = self._reader.paths.get("tags") if "append" in self._reader.paths else None
            found = [*subject, tags.value(row) if tags else ""]
        else:
            found = [*row.values()] if self._source.table == "tagging" else []
        return key_of(self._table, *found) if any(each is not None for each in found) else None


def _joined_fields(fields: Fields) -> Fields:
    found: Fields = {"private": bool(fields["private"])}
    for name in fields.keys() & {"post", "tag", "name", "user"}:
        found[name] = _text(fields.get(name))
        if found[name] is None and name != "user":
            raise InputError(f"{fields['type']}: `{name}` is missing")
    if len(found.get("name", "")) > MAX_TAG:
        raise InputError(f"{fields['type']}: `name` is longer than {MAX_TAG} characters")
    return found


def _text(value: object) -> str | None:
    if value is not None and type(value) not in (str, int):
        raise InputError(f"{quoted(value)} is neither text nor a whole number")
    return None if value is None else str(value)
