"""Apache's and nginx's combined log format. The user is the authenticated one."""

import re
from datetime import datetime
from functools import lru_cache

from tagreplay.errors import InputError, quoted
from tagreplay.events import MAX_TEXT, RawEvent, Request
from tagreplay_producers.formats.base import Batches
from tagreplay_producers.source import Source

_QUOTED = r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"'
_LINE = re.compile(
    rf"\S++ \S++ ([^\[]*) \[([^\]]++)\] {_QUOTED} (\d\d\d) \S++(?: {_QUOTED} {_QUOTED}|\s*$)"
)
_ESCAPE = re.compile(rb'\\(?:x([0-9a-fA-F]{2})|(["\\]))')
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")


def recognises(source: Source) -> bool:
    return any(map(_LINE.match, source.head))


def read(sources: list[Source]) -> Batches:
    for source in sources:
        for first, text in source.chunks():
            requests: list[RawEvent] = []
            for number, line in enumerate(text.split("\n"), first):
                try:
                    requests.append(_request(line, source.options.latest))
                except InputError as error:
                    if line.strip():
                        source.reject(number, str(error), line)
            source.accepted += len(requests)
            yield source, requests


def _request(line: str, latest: float) -> Request:
    match = _LINE.match(line)
    if match is None:
        raise InputError("not a line of a combined log")
    fields = match.groups("")
    if "\\" in line or not line.isascii():
        fields = tuple(map(_unescape, fields))
    if len(line) > MAX_TEXT and max(map(len, fields)) > MAX_TEXT:
        raise InputError(f"a field is longer than {MAX_TEXT:,} characters")
    user, stamp, request, status, referer, agent = fields
    try:
        time = _midnight(stamp[:11], stamp[21:]) + _clock(stamp[11:21])
    except ValueError:
        raise InputError(f"time {quoted(stamp)} is not like 31/Dec/2011:23:59:59 +0100") from None
    if time > latest:
        raise InputError(f"time {quoted(stamp)} is in the future")
    method, _, target = request.partition(" ")
    return Request(
        time,
        "" if user in ("-", '""') else user,
        target.rpartition(" HTTP/")[0] or target,
        None if referer in ("", "-") else referer,
        int(status),
        None if agent in ("", "-") else agent,
        method,
    )


def _unescape(field: str) -> str:
    """Servers write quotes, backslashes and bytes beyond ASCII with a backslash."""
    raw = field.encode(errors="surrogateescape")
    plain = _ESCAPE.sub(lambda escape: escape[2] or bytes.fromhex(escape[1].decode()), raw)
    return plain.decode(errors="backslashreplace")


@lru_cache(4096)
def _midnight(date: str, zone: str) -> float:
    # Not strptime: its month names follow the machine's locale.
    day, month, year = date.split("/")
    number = _MONTHS.index(month.lower()) + 1
    if int(year) < 1970 or not zone.startswith(("+", "-")):
        raise ValueError(date)
    return datetime.fromisoformat(f"{year}-{number:02}-{day}T00:00:00{zone}").timestamp()


@lru_cache(86400)
def _clock(text: str) -> int:
    _, hour, minute, second = text.split(":")
    if not (0 <= int(hour) < 24 and 0 <= int(minute) < 60 and 0 <= int(second) <= 60):
        raise ValueError(text)
    return int(hour) * 3600 + int(minute) * 60 + int(second)
