"""Canonical events, one JSON object a line."""

import re

import msgspec
import orjson

from tagreplay.events import RawEvent, missing_field
from tagreplay_producers.formats.base import Batches
from tagreplay_producers.source import Source

_decoder = msgspec.json.Decoder(RawEvent)
_OBJECT = re.compile(r'\s*\{\s*"')


def recognises(source: Source) -> bool:
    return any(map(_OBJECT.match, source.head))


def read(sources: list[Source]) -> Batches:
    for source in sources:
        for first, text in source.chunks():
            events = _strict(source, text)
            if events is None:
                lines = enumerate(text.split("\n"), first)
                events = [e for n, line in lines if line.strip() and (e := _one(source, n, line))]
            yield source, events


def _strict(source: Source, text: str) -> list[RawEvent] | None:
    """The events of lines that need no conversion and no message, decoded in one call."""
    try:
        events: list[RawEvent] = _decoder.decode_lines(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    if (
        len(events) != text.count("\n") + (not text.endswith("\n"))
        or any(map(missing_field, events))
        or max([event.time for event in events]) > source.options.latest
    ):
        return None
    source.accepted += len(events)
    return events


def _one(source: Source, number: int, line: str) -> RawEvent | None:
    try:
        fields = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        source.reject(number, f"not JSON: {error.msg} at column {error.colno}", line)
        return None
    return source.event(number, fields, line)
