"""Text logs: the combined and the common format, or the one that `--log-format` describes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import repeat

from tagreplay.errors import InputError, SettingsError, quoted
from tagreplay.events import MAX_TEXT, RawEvent, Request
from tagreplay.times import Dates, check_time
from tagreplay_producers.files.source import Source
from tagreplay_producers.formats.base import Batches, LineParser, by_halves
from tagreplay_producers.weblogs.log_format import LogFormat, field_name
from tagreplay_producers.weblogs.log_users import LogUsers

Columns = Mapping[str, Sequence[str]]
_COMMON = '%h %l %u %t "%r" %>s %b'
_COMBINED = _COMMON + ' "%{Referer}i" "%{User-Agent}i"'
_USUAL = re.compile(r'\S++ \S++ [^\[]*+\[\d[^\]]++\] "[^"\\]*+(?:\\.[^"\\]*+)*+" \d\d\d \S')
_HOST_FIRST = re.compile(r"\S++ (?!- )\S++ - [^\[]")
_TIMES = ("time_local", "time_iso8601", "msec", "time_0")
_URLS = ("request_uri", "uri", "query", "args")
_READ = (*_TIMES, *_URLS, "request_method", "status", "http_referer", "http_user_agent")
_PIECE = 1 << 16  # characters that are matched at once
_ESCAPE = re.compile(rb'\\(?:x([0-9a-fA-F]{2})|(["\\]))')
_PAST_HOUR = re.compile(r":([0-9]{2}):([0-5][0-9]|60) ([+-].+)")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_STATUSES = {str(status): status for status in range(1000)} | {"000": 0, "009": 9, "-": 0}


def recognises(source: Source) -> bool:
    if not source.options.log_format:
        return any(map(_USUAL.match, source.head))
    exact = LogFormat(source.options.log_format, ["status"]).exact
    matches = filter(None, map(exact.match, source.head))
    # A format of bare fields matches nearly any text, so the status has to be one.
    return any(match.groupdict().get("status", "0") in _STATUSES for match in matches)


def read(sources: list[Source]) -> Batches:
    return ((source, parser) for source in sources)


def parser(source: Source) -> LineParser:
    return _Log(source).requests


class _Log:
    def __init__(self, source: Source) -> None:
        self._source, options = source, source.options
        self._users = users = LogUsers(options)
        own_cookie = field_name(f"cookie_{users.cookie}")
        wanted = (*_READ, users.field, own_cookie)
        if options.log_format:
            self._formats = [LogFormat(options.log_format, wanted)]
        else:
            usual = [line for line in source.head if _USUAL.match(line)]
            host = "%v " if 2 * sum(bool(_HOST_FIRST.match(u)) for u in usual) > len(usual) else ""
            self._formats = [
                LogFormat(host + _COMBINED, wanted, more=True),
                LogFormat(host + _COMMON, wanted),
            ]
        fields = self._formats[0].fields
        if users.cookie and own_cookie in fields:
            users.field = own_cookie
        self._check(fields)
        self._usual = max(
            self._formats, key=lambda f: sum(map(bool, map(f.exact.match, source.head)))
        )
        time_format = self._usual.time_format.removesuffix("|")
        self._dates = Dates(options.timezone, time_format, None) if time_format else source.dates
        source.details.append(f"the user is {options.user_field or users.field}")

    def requests(self, first: int, text: str) -> list[RawEvent]:
        requests = by_halves(first, text, self._quickly, self._exactly)
        self._source.accepted += len(requests)
        return requests

    def _check(self, fields: list[str]) -> None:
        if not set(_TIMES) & set(fields) or not {"request_uri", "uri"} & set(fields):
            raise SettingsError("--log-format needs a time and a URL, such as %t and %r")
        if self._users.field not in fields:
            names = ", ".join(name for name in fields if not name.startswith("apache_"))
            raise SettingsError(
                f"{self._source.name} has no field {quoted(self._users.field)} for the user. "
                f"--user-field takes {names}; --log-format describes further fields"
            )

    def _quickly(self, text: str) -> list[Request] | None:
        """The requests of lines that are all regular, a column at a time."""
        if len(text) > _PIECE or "\\" in text or not text.isascii():
            return None
        quick = self._usual.quick
        cells, step = quick.split(text), quick.groups + 1
        # As many matches as line ends, and the last one fits too: each match is one line.
        if len(cells) != text.count("\n") * step + 1 or not text or cells[-2] is None:
            return None
        columns = {name: cells[place::step] for name, place in quick.groupindex.items()}
        try:
            return self._from_columns(columns, may_be_long=_has_long_line(text))
        except InputError:
            return None

    def _exactly(self, first: int, text: str) -> list[Request]:
        requests: list[Request] = []
        for number, line in enumerate(text.split("\n"), first):
            if not line.strip():
                continue
            match = next(filter(None, (each.exact.match(line) for each in self._formats)), None)
            try:
                if match is None:
                    raise InputError("not a line of this log's format")
                plain = _unescape if "\\" in line or not line.isascii() else str
                columns = {name: [plain(cell)] for name, cell in match.groupdict().items()}
                requests += self._from_columns(columns, may_be_long=len(line) > MAX_TEXT)
            except InputError as error:
                self._source.reject(number, str(error), line)
        return requests

    def _from_columns(self, columns: Columns, *, may_be_long: bool) -> list[Request]:
        urls = columns.get("request_uri") or _joined_urls(columns)
        if may_be_long and any(max(map(len, c)) > MAX_TEXT for c in (urls, *columns.values())):
            raise InputError(f"a field is longer than {MAX_TEXT:,} characters")
        times = self._times(columns)
        for time in (min(times), max(times)):
            check_time(time, self._source.options.latest, time)
        status = columns.get("status")
        try:
            statuses = list(map(_STATUSES.__getitem__, status)) if status else repeat(200)
        except KeyError as error:
            raise InputError(f"status {quoted(error.args[0])} is not a number") from None
        return list(
            map(
                Request,
                times,
                map(self._users.user, columns.get(self._users.field) or repeat("")),
                urls,
                _optional(columns.get("http_referer")),
                statuses,
                _optional(columns.get("http_user_agent")),
                columns.get("request_method") or repeat("GET"),
            )
        )

    def _times(self, columns: Columns) -> list[float]:
        if self._usual.time_format:
            parts = (cells for name, cells in columns.items() if re.fullmatch(r"time_\d+", name))
            return [self._dates.seconds("|".join(cells)) for cells in zip(*parts, strict=True)]
        if stamps := columns.get("msec") or columns.get("time_iso8601"):
            return list(map(self._dates.seconds, stamps))
        stamps = columns["time_local"]
        try:
            return [_hour(stamp[:14]) + _past_hour(stamp[14:]) for stamp in stamps]
        except (ValueError, OverflowError):
            cause = f"time {quoted(stamps[0])} is not like 31/Dec/2011:23:59:59 +0100"
            raise InputError(cause) from None


def _has_long_line(text: str) -> bool:
    """False only if every line is within the limit on fields."""
    step = MAX_TEXT // 2
    return any(text.find("\n", start, start + step) < 0 for start in range(0, len(text), step))


def _joined_urls(columns: Columns) -> list[str]:
    queries: Iterable[str] = columns.get("query") or columns.get("args") or repeat("")
    return [
        path if query in ("", "-") else f"{path}?{query.removeprefix('?')}"
        for path, query in zip(columns["uri"], queries, strict=False)
    ]


def _optional(cells: Sequence[str] | None) -> Iterable[str | None]:
    return [None if cell == "-" else cell or None for cell in cells] if cells else repeat(None)


def _unescape(field: str) -> str:
    """Servers write quotes, backslashes and bytes beyond ASCII with a backslash."""
    raw = field.encode(errors="surrogateescape")
    plain = _ESCAPE.sub(lambda escape: escape[2] or bytes.fromhex(escape[1].decode()), raw)
    return plain.decode(errors="backslashreplace")


@lru_cache(1 << 12)
def _hour(text: str) -> float:
    """The start of an hour such as `31/Dec/2011:23`, in UTC."""
    # Not strptime: its month names follow the machine's locale.
    day, month, rest = text.split("/")
    year, hour = rest.split(":")
    if int(year) < 1970:
        raise ValueError(text)
    number = _MONTHS.index(month.lower()) + 1
    return datetime.fromisoformat(f"{year}-{number:02}-{day}T{hour}:00Z").timestamp()


@lru_cache(1 << 13)
def _past_hour(text: str) -> float:
    """The seconds that the rest of a time, such as `:59:59 +0100`, adds to that."""
    if not (match := _PAST_HOUR.fullmatch(text)):
        raise ValueError(text)
    minute, second, zone = match.groups()
    return datetime.fromisoformat(f"1970-01-01T00:{minute}{zone}").timestamp() + int(second)
