"""The body of `/v1/events`: one event, a list, or JSON Lines."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from tagreplay.errors import InputError
from tagreplay.events import RawEvent, are_sound, parse_event
from tagreplay.live_time import Incoming
from tagreplay_consumers.web.replies import MAX_BATCH, RefusalError, decoded

_decode_list = msgspec.json.Decoder(list[RawEvent]).decode
_decode_lines = msgspec.json.Decoder(RawEvent).decode_lines


class Given(NamedTuple):
    """Events that are not yet checked."""

    kind: str  # what a message calls one
    numbered: dict[int, object]


def canonical(data: bytes, now: float, latest: float) -> list[Incoming] | None:
    """The events, if they need no conversion and no message: a shortcut for bulk traffic."""
    is_list = data.startswith(b"[")
    try:
        events: list[RawEvent] = _decode_list(data) if is_list else _decode_lines(data)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    if not events or (is_list and len(events) > MAX_BATCH) or not are_sound(events, latest):
        return None
    return [Incoming(event, True, now) for event in events]


def given_in(data: bytes) -> Given:
    lines = [(number, line) for number, line in enumerate(data.split(b"\n"), 1) if line.strip()]
    if len(lines) > 1 and _is_object(lines[0][1]):
        return Given("line", {n: decoded(line, Any, f"line {n}") for n, line in lines})
    value = decoded(data, Any)
    listed = value if isinstance(value, list) else [value]
    if len(listed) > MAX_BATCH:
        cause = f"{len(listed):,} events, and a list holds at most {MAX_BATCH:,}"
        raise RefusalError(413, "too large", cause)
    return Given("event", dict(enumerate(listed)))


def checked(given: Given, now: float, latest: float) -> list[Incoming]:
    batch = []
    for number, fields in given.numbered.items():
        timed = True
        if isinstance(fields, Mapping):
            timed = any(key.lower() == "time" and v is not None for key, v in fields.items())
            fields = fields if timed else {**fields, "time": now}
        try:
            batch.append(Incoming(parse_event(fields, latest), timed, now))
        except InputError as error:
            raise RefusalError(400, "bad event", f"{given.kind} {number}: {error}") from None
    return batch


def _is_object(line: bytes) -> bool:
    with suppress(RefusalError):
        return isinstance(decoded(line, Any), dict)
    return False
