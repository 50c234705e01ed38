"""The rows of the site's tables, as the bridge last saw them.

They are in a temporary SQLite database, for its indexes. The `rows` topic holds the lasting copy.
"""

import hashlib
import math
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from tagreplay.events import Delete, Membership
from tagreplay_producers.kafka.clients import Record

SETTLING = 2.0  # seconds within which a site has written all the rows of a new post
Writes = dict[bytes, bytes]
_LINKS = "user", "subject", "post", "refers"


def key_of(table: str, *identity: object) -> bytes:
    """A hash, since a compacted topic keeps its keys, and an identity may hold a name."""
    text = "\0".join(map(str, (table, *identity)))
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest()


class Subject(NamedTuple):
    """A post or a membership. Several rows may make one."""

    kind: str
    user: str
    target: str

    @property
    def key(self) -> bytes:
        return key_of("", *self)

    def fields(self) -> dict[str, Any]:
        return {"user": self.user, "resource" if self.kind == "post" else "group": self.target}

    def undoing(self, time: float, name: str | None = None) -> Delete | Membership:
        if self.kind == "post":
            return Delete(time, self.user, self.target, name)
        return Membership(time, self.user, self.target, False, name)


class Row(Struct, array_like=True):
    kind: str = ""  # its source's type; `sent` for what a subject was last; empty once it is gone
    fields: dict[str, Any] = {}
    time: float = 0.0  # of its last change
    place: tuple[int, int] = (0, -1)  # that change's partition and offset
    erased: bool = False  # it is gone here, though the table may still have it
    early: bool = False  # it was taken in ahead of the time at which it was made

    @property
    def subject(self) -> Subject | None:
        user, target = (
            self.fields.get("user"),
            self.fields.get("resource", self.fields.get("group")),
        )
        is_one = self.kind in ("post", "membership") and user and target
        return Subject(self.kind, str(user), str(target)) if is_one else None

    def links(self) -> tuple[Any, ...]:
        """By `_LINKS`."""
        fields, subject = self.fields, self.subject
        post, refers = (
            next((key_of(name, fields[name]) for name in names if name in fields), None)
            for names in (("post",), ("tag", "audience"))
        )
        return fields.get("user"), subject and subject.key, post, refers


@dataclass(slots=True)
class RowChange:
    time: float  # at which its event takes effect
    changed: float  # the database's time, which orders a post's changes
    key: bytes
    record: Record
    row: Row | None = None  # None removes it
    op: str = "d"  # as in `debezium.Change`
    created: float = -math.inf  # the row's own time, if it is known
    unavailable: frozenset[str] = frozenset()  # fields that stay as they were
    known_only: bool = False  # `where` cannot be read, so its last answer holds
    retried: bool = False  # it was a dead letter, and later changes may have passed it
    # For a row that the bridge has never seen:
    old: Subject | None = None  # what the record says that it was
    unknown: str = "filtered out"  # else why its removal gives no event
    fault: str | None = None  # or why that is a dead letter

    @property
    def group(self) -> bytes | None:
        """What the new rows of one post have in common, if it has several."""
        if self.row is None or self.op == "u":
            return None
        fields, subject = self.row.fields, self.row.subject
        if "post" in fields:
            return key_of("post", fields["post"])
        if subject and subject.kind == "post":
            return subject.key if fields.get("append") else None if "tags" in fields else self.key
        return None


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Row).decode


class Rows:
    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA secure_delete = ON; PRAGMA cache_size = -65536;"
            f"CREATE TABLE rows (key PRIMARY KEY, value, {', '.join(_LINKS)});"
            + "".join(f"CREATE INDEX by_{n} ON rows ({n}) WHERE {n} IS NOT NULL;" for n in _LINKS)
        )
        self._writes: Writes = {}
        self.used = False

    def load(self, writes: Iterable[tuple[bytes, bytes]]) -> None:
        for key, value in writes:
            self._store(key, value, _decode(value))

    def get(self, key: bytes) -> Row | None:
        found = self._db.execute("SELECT value FROM rows WHERE key = ?", (key,)).fetchone()
        return _decode(found[0]) if found else None

    def linked(self, link: str, value: bytes | str) -> list[tuple[bytes, Row]]:
        """The rows with this value in one of `_LINKS`, the last changed last."""
        found = self._db.execute(f"SELECT key, value FROM rows WHERE {link} = ?", (value,))
        rows = [(key, _decode(data)) for key, data in found]
        return sorted(rows, key=lambda pair: (pair[1].time, pair[1].place))

    def put(self, key: bytes, row: Row) -> None:
        self._writes[key] = value = _encode(row)
        self._store(key, value, row)

    def take_writes(self) -> Writes:
        """What was put since the last call."""
        writes, self._writes = self._writes, {}
        return writes

    def close(self) -> None:
        self._db.close()

    def _store(self, key: bytes, value: bytes, row: Row) -> None:
        self._db.execute("REPLACE INTO rows VALUES (?, ?, ?, ?, ?, ?)", (key, value, *row.links()))
        self.used = True
