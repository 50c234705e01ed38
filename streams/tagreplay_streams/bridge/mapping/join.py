"""From changes of rows to events. A post is what its rows and their references add up to."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import structs

from tagreplay.events import MAX_TAGS, Erase, Event, Membership, Post
from tagreplay.times import INSTANT
from tagreplay_producers.kafka.clients import Record
from tagreplay_streams.bridge.mapping.rows import Row, RowChange, Rows, Subject, key_of

_time = attrgetter("time")
_KEPT_BY_EDITS = {"title": "", "body": "", "categories": ()}  # so a null must become empty


class Join:
    def __init__(
        self, rows: Rows, dropped: Counter[str], reject: Callable[[Record, str], None]
    ) -> None:
        self._rows, self._dropped, self._reject = rows, dropped, reject

    def events(self, items: Sequence[Event | RowChange], reached: float) -> list[Event]:
        """The changes of one time give one event for each post, all in time order.

        Those of a snapshot's joined tables have no time. They take the one `reached` before, or a
        late change's, so that they still come first.
        """
        start = min([reached, *(item.time for item in items if item.time > -math.inf)])
        events: list[Event] = []
        for time, together in groupby(items, _time):
            touched: dict[Subject, float] = {}  # with the database's time
            erasures = []
            for item in together:
                if isinstance(item, RowChange):
                    for subject in self._apply(item):
                        touched[subject] = max(item.changed, touched.get(subject, item.changed))
                else:
                    events.append(item)
                    if type(item) is Erase:
                        erasures.append(item)
            for subject, changed in touched.items():
                if event := self._event(subject, max(time, start), changed):
                    events.append(event)
            for erasure in erasures:
                self._erase(erasure, reached)
        return sorted(events, key=_time)

    def _apply(self, change: RowChange) -> list[Subject]:
        """Store the row. Returns the subjects that it was or is a part of."""
        stored, row = self._stored(change), change.row
        place = change.record.partition, change.record.offset
        if change.retried and stored and stored.place[0] == place[0] and stored.place > place:
            self._dropped["superseded"] += 1
            return []
        if self._is_erased(change, stored):
            self._dropped["erased"] += 1
            self._forget(change.key, Row(place=place, erased=change.op != "d"))
            return []
        if change.known_only and stored and not stored.kind:
            row = None
        before = [*self._subjects(change.key, stored)] if stored else [*filter(None, [change.old])]
        if row is None and not before:
            if change.fault and not stored:
                self._reject(change.record, change.fault)
                return []
            self._dropped[change.unknown] += not (stored and stored.kind)
        row = _merged(row, stored, change.unavailable) if row else Row()
        row.time, row.place = change.changed, place
        row.early = change.time < change.changed and change.op == "c" and not row.subject
        if row.kind in ("post", "membership") and not row.subject:
            self._reject(change.record, "its user or resource is left out as unchanged")
            return []
        self._rows.put(change.key, row)
        if stored and (stored.kind, stored.fields) == (row.kind, row.fields):
            return [*filter(None, [row.subject])]  # a lookup table's other columns change often
        return [*before, *self._subjects(change.key, row)]

    def _stored(self, change: RowChange) -> Row | None:
        """The row before the change. If keys prove not to be unique, each post keeps its own."""
        stored = self._rows.get(change.key)
        if stored is None:
            return None
        new = change.row.subject if change.row and change.op == "c" else None
        if stored.subject and new not in (None, stored.subject):
            self._rows.put(key_of("displaced", change.key, *stored.subject), stored)
            return None
        if change.old not in (None, stored.subject):
            key = key_of("displaced", change.key, *change.old or ())
            if displaced := self._rows.get(key):
                change.key = key
                return displaced
        return stored

    def _subjects(self, key: bytes, row: Row | None) -> Iterator[Subject]:
        if row is None:
            return
        if subject := row.subject:
            yield subject
        elif row.kind == "tagging":
            post = key_of("post", row.fields["post"])
            yield from self._subjects(post, self._rows.get(post))
        elif row.kind in ("tag", "audience"):
            for referring in self._rows.linked("refers", key):
                yield from self._subjects(*referring)

    def _event(self, subject: Subject, time: float, changed: float) -> Event | None:
        """What brings the workers from the subject's last event to its rows, if anything."""
        rows = self._rows.linked("subject", subject.key)
        sent = self._rows.get(subject.key) or Row()
        event: Event
        if not rows:
            event = subject.undoing(0, sent.fields.get("id"))
        elif subject.kind == "post":
            event = self._post(rows)
        else:
            event = msgspec.convert({**rows[-1][1].fields, "time": 0}, Membership)
        digest = key_of("", msgspec.json.encode(event))
        if digest == sent.fields.get("digest"):
            return None
        order = max(time, sent.time) if sent.kind else time
        if isinstance(event, Post):
            # A row keeps the time of its creation, which must not put this before an older edit.
            if sent.kind or event.private:
                order = max(order, changed)
            order = max(order, event.modified or order)
            only_adds = all(
                {*(getattr(event, name) or ())}.issuperset(sent.fields.get(name, ()))
                for name in ("tags", "hidden")
            )
            modified, append = order if order > time else None, event.append and only_adds
            event = structs.replace(event, time=time, modified=modified, append=append)
        else:
            # Within one timestamp, leaving a group would outrank joining it.
            order += INSTANT * (bool(rows and sent.kind) and order == sent.time)
            event = structs.replace(event, time=order)
        kept: dict[str, Any] = {"user": subject.user, "digest": digest, "id": event.id}
        if isinstance(event, Post):
            kept |= {"tags": event.tags, "hidden": event.hidden or ()}
        self._rows.put(subject.key, Row("sent", kept, order))
        return event

    def _post(self, rows: list[tuple[bytes, Row]]) -> Post:
        """With `append` if its tags come one by one: earlier ones may never have passed here."""
        fields: dict[str, Any] = {"time": 0}
        tags: list[str] = []
        hidden: list[str] = []
        private = [row.fields.get("private") for _, row in rows]
        for key, row in rows:
            fields |= row.fields
            fields["append"] = row.fields.get("append") or "tags" not in row.fields
            if not fields["append"]:
                tags, hidden = [], []
            tags += row.fields.get("tags", ())
            hidden += row.fields.get("hidden", ())
            for _, tagging in self._rows.linked("post", key):
                tag = self._referred(tagging, "tag") if "tag" in tagging.fields else tagging.fields
                if "name" in tag:
                    (hidden if tag["private"] else tags).append(tag["name"])
            if "audience" in fields:
                del fields["audience"]
                private.append(self._referred(row, "audience").get("private", True))
        fields["private"] = max((flag for flag in private if flag is not None), default=None)
        fields["tags"] = [*dict.fromkeys(tags)][:MAX_TAGS]
        fields["hidden"] = [*dict.fromkeys(hidden)][:MAX_TAGS] or None
        return msgspec.convert(fields, Post)

    def _referred(self, row: Row, table: str) -> dict[str, Any]:
        return (self._rows.get(key_of(table, row.fields[table])) or Row()).fields

    def _erase(self, erasure: Erase, reached: float) -> None:
        """As in the engine, a late one applies now, unless an earlier one covers it."""
        earlier = self._rows.get(own := _erasure_key(erasure.user))
        if earlier is None or erasure.time > earlier.time:
            self._rows.put(own, Row(time=(time := max(erasure.time, reached))))
            for key, row in self._rows.linked("user", erasure.user):
                if not (row.early and row.time > time):
                    self._forget(key, Row(place=row.place, erased=True))

    def _forget(self, key: bytes, empty: Row) -> None:
        for part, tagging in self._rows.linked("post", key):
            self._rows.put(part, Row(place=tagging.place, erased=True))
        self._rows.put(key, empty)

    def _is_erased(self, change: RowChange, stored: Row | None) -> bool:
        """Whether the row is from before its user's erasure. Its changes would bring it back."""
        if stored and (stored.kind or (stored.erased and change.op != "c")):
            return stored.erased
        fields = change.row.fields if change.row else change.old.fields() if change.old else {}
        if "post" in fields:
            post = self._rows.get(key_of("post", fields["post"]))
            return bool(post and post.erased)
        erasure = self._rows.get(_erasure_key(fields["user"])) if fields.get("user") else None
        if erasure is None:
            return False
        # An update of a row that never passed here is of an old one, whatever its time says.
        return change.created <= erasure.time or (stored is None and change.op == "u")


def _erasure_key(user: str) -> bytes:
    return key_of("", "erasure", user)


def _merged(row: Row, stored: Row | None, unavailable: frozenset[str]) -> Row:
    old = stored.fields if stored else {}
    cleared = {name: empty for name, empty in _KEPT_BY_EDITS.items() if name in old}
    kept = {name: old[name] for name in unavailable & old.keys()}
    return Row(row.kind, cleared | row.fields | kept)
