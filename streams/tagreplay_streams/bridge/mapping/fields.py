"""From a row's columns to an event's fields."""

import logging
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from jmespath.exceptions import JMESPathError

from tagreplay.errors import InputError, SettingsError, quoted
from tagreplay.events import MAX_BODY
from tagreplay.privacy import says_private
from tagreplay_streams.bridge.mapping.debezium import Columns, is_flattened
from tagreplay_streams.bridge.mapping.expressions import Expression, as_flag, parse_json
from tagreplay_streams.bridge.mapping.settings import JOINED, SourceTopic
from tagreplay_streams.bridge.mapping.spelling import MISSPELT, nearest

Fields = dict[str, Any]
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_FLAGS = "append", "member", "spam"
_log = logging.getLogger("tagreplay.bridge")


class FieldReader:
    def __init__(self, source: SourceTopic) -> None:
        self._source, self._warned = source, False
        try:
            self.paths = {name: Expression(path) for name, path in source.fields.items()}
            self.where = Expression(source.where) if source.where else None
            self.key = Expression(source.key) if source.key else None
        except (JMESPathError, RecursionError) as error:
            raise SettingsError(f"source {source.topic}: {error}") from None
        # What may keep a post from the public. `hidden` may be a flag.
        guards = self.paths.get("private"), self.paths.get("hidden"), self.where
        self._guards = [*filter(None, guards)] if source.type in (None, "post", *JOINED) else []
        self._guarding = {name for path in self._guards for name in path.columns}

    def reads(self, column: str) -> bool:
        paths = *self.paths.values(), self.where, self.key
        return any(column in path.columns for path in paths if path)

    def lookups(self, row: Columns, key: Columns) -> Iterator[tuple[str, str, Columns]]:
        """Each name that the mapping reads, after its setting and before the object it is in."""
        paths = {"where": self.where, "key": self.key, **(self.paths if self.wants(row) else {})}
        for setting, path in paths.items():
            for lookup in path.lookups({**row, **key} if path is self.key else row) if path else ():
                yield setting, *lookup

    def wants(self, row: Columns) -> bool:
        return self.where is None or self.where.holds(row)

    def depending_on(self, columns: Collection[str]) -> set[str]:
        if not self.paths:
            return {column.lower() for column in columns}
        return {name for name, path in self.paths.items() if not path.columns.isdisjoint(columns)}

    def names(self, row: Columns) -> Fields:
        """What the row is about, as far as that can be read."""
        found, wanted = {"type": self._source.type}, ("type", "user", "resource", "group", "id")
        if not self.paths:
            found |= {n.lower(): value for n, value in row.items() if n.lower() in wanted}
        for name in self.paths.keys() & wanted:
            with suppress(InputError):
                found[name] = self.paths[name].value(row)
        return found | {"type": self._source.type or str(found["type"]).lower()}

    def is_private(self, row: Columns) -> bool | None:
        """None if nothing is said of it. What cannot be read is private."""
        if misspelling := self._misspelling(row):
            return self._unreadable(misspelling)
        if path := self.paths.get("private"):
            flag = path.flag(row)
        elif self.paths:
            column = _saying_private(row, row) if self._source.type in (None, "post") else None
            cause = f"that is private by {quoted(column)}, which `private` does not map"
            return self._unreadable(cause) if column else None
        else:
            said = [value for name, value in row.items() if name.lower() == "private"]
            if not said or said[0] is None:
                return None
            flag = as_flag(said[0])
        if flag is None:
            return self._unreadable("whose `private` is neither true nor false")
        return flag

    def fields(self, row: Columns, stamp: float, without: Collection[str] = ()) -> Fields:
        """`stamp` serves if no time is mapped."""
        source, paths = self._source, self.paths
        if paths:
            fields: Fields = {}
            for name, path in paths.items():
                if name not in without and name != "private":
                    flag = path.flag(row) if name in _FLAGS else None
                    fields[name] = path.value(row) if flag is None else flag
        else:
            fields = {n.lower(): value for n, value in row.items() if n.lower() not in without}
        fields["private"] = True if "private" in without else self.is_private(row)
        if source.type:
            fields["type"] = source.type
        for name in "time", "modified":
            if type(fields.get(name)) in (int, float):
                fields[name] /= _PER_SECOND[source.time_unit]
        if paths:
            fields.setdefault("time", stamp)
        if self._has_null_tags(fields, row):
            fields["tags"] = []
        for name in fields.keys() & {"tags", "hidden", "categories"}:
            fields[name] = self._tags(fields[name])
        for name in fields.keys() & {"segments", "suggested"}:
            if isinstance(fields[name], str):
                fields[name] = parse_json(fields[name] or "null")
        if isinstance(lists := fields.get("suggested"), dict):
            fields["suggested"] = {label: self._tags(tags) for label, tags in lists.items()}
        if isinstance(body := fields.get("body"), str):
            fields["body"] = body[:MAX_BODY]
        return fields

    def _misspelling(self, row: Columns) -> str | None:
        """How a column that guards privacy is absent, unless it may simply be optional."""
        for path in self._guards:
            for name, among in path.lookups(row):
                if name in among:
                    continue
                others = frozenset(among.keys() - self._guarding)
                if meant := nearest(name, others, MISSPELT) or _saying_private(among, others):
                    return f"that has no column {quoted(name)}, but {quoted(meant)}"
                is_table = among is row and (self._source.debezium or is_flattened(row))
                if is_table and path is self.paths.get("private"):  # its rows have every column
                    return f"that has no column {quoted(name)}"
        return None

    def _unreadable(self, cause: str) -> bool:
        if not self._warned:
            _log.warning("%s has a record %s. All such are private.", self._source.topic, cause)
        self._warned = True
        return True

    def _has_null_tags(self, fields: Fields, row: Columns) -> bool:
        """A null column holds no tags. One that does not exist is a fault of the mapping."""
        if fields.get("tags", ()) is not None or str(fields.get("type")).lower() != "post":
            return False
        return not self.paths or not self.paths["tags"].columns.isdisjoint(row)

    def _tags(self, value: object) -> object:
        if isinstance(value, str) and (value.lstrip().startswith("[") or value == "null"):
            with suppress(InputError):  # a JSON column comes as text
                value = parse_json(value) or []
        if isinstance(value, str) and self._source.tag_separator:
            value = value.split(self._source.tag_separator)
        return [tag for tag in value if tag not in (None, "")] if type(value) is list else value


def _saying_private(row: Columns, names: Collection[str]) -> str | None:
    return min((name for name in names if says_private(name.lower(), row[name])), default=None)
