"""TagRec's lines: `"user";"resource";"seconds";"tag,tag";"categories"`."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

from tagreplay.events import RawEvent
from tagreplay_producers.formats.base import Batches, batches
from tagreplay_producers.source import Source

_LINE = re.compile(r'\s*"([^"]*)";"([^"]*)";"([^"]*)";"(.*?)"(?:;.*|\s*)')
_REPEATED_PERCENT = re.compile(r"%(?:25)++(?=[0-9a-fA-F]{2})")


def recognises(source: Source) -> bool:
    matches = filter(None, map(_LINE.fullmatch, source.head[:20]))
    first = next(matches, None)
    return first is not None and first[3].isdigit()


def read(sources: list[Source]) -> Batches:
    for source in sources:
        yield from batches(source, _posts(source))


def _posts(source: Source) -> Iterator[RawEvent | None]:
    for number, line in source.lines():
        if match := _LINE.fullmatch(line):
            user, resource, time, tags = match.groups()
            fields = {"type": "post", "time": time, "user": user, "resource": resource}
            yield source.event(number, {**fields, "tags": [*map(_decoded, tags.split(","))]}, line)
        elif line.strip("; \t"):
            source.reject(number, 'not like "user";"resource";"seconds";"tag,tag"', line)


def _decoded(tag: str) -> str:
    """TagRec's files percent-encode tags, some of them many times over."""
    if "%" not in tag:
        return tag
    return unquote(_REPEATED_PERCENT.sub("%", tag), errors="backslashreplace")
