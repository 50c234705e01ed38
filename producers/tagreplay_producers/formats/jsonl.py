"""Canonical events: one JSON object a line, or an array of them."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import get_args

import msgspec

from tagreplay.events import RawEvent, are_sound
from tagreplay_producers.files import json_records
from tagreplay_producers.files.source import Source, line_ends
from tagreplay_producers.formats.base import Batches, LineParser, batches, by_halves

_decoder = msgspec.json.Decoder(RawEvent)
_TYPES = [kind.__name__.lower() for kind in get_args(RawEvent)]


def recognises(source: Source) -> bool:
    if sample := json_records.sample(source):
        return any(str(record.get("type")).lower() in _TYPES for record in sample)
    # No first line is whole JSON: reading says what is wrong with each.
    return json_records.by_lines(source) and any(map(json_records.starts_object, source.head[:3]))


def read(sources: list[Source]) -> Batches:
    for source in sources:
        if json_records.by_lines(source):
            yield source, parser
        else:
            yield from batches(source, _events(source, json_records.records(source)))


def parser(source: Source) -> LineParser:
    return partial(_lines, source)


def _lines(source: Source, first: int, text: str) -> list[RawEvent]:
    if source.options.time_format:
        return _loose(source, first, text)
    return by_halves(first, text, partial(_strict, source), partial(_loose, source))


def _loose(source: Source, first: int, text: str) -> list[RawEvent]:
    return list(filter(None, _events(source, json_records.line_records(source, first, text))))


def _strict(source: Source, text: str) -> list[RawEvent] | None:
    """The events of lines that need no conversion and no message, decoded in one call."""
    try:
        events: list[RawEvent] = _decoder.decode_lines(text)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    lines = line_ends(text) + (not text.endswith("\n"))
    if len(events) != lines or not are_sound(events, source.options.latest):
        return None
    source.accepted += len(events)
    return events


def _events(
    source: Source, records: Iterable[tuple[int, json_records.Record, object]]
) -> Iterator[RawEvent | None]:
    source.dates.trust_numbers()
    for line, record, shown in records:
        yield source.event(line, {key.lower(): value for key, value in record.items()}, shown)
