"""Text logs: those of known layouts, and the one that `--log-format` describes."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat

from tagreplay.errors import InputError, SettingsError, quoted
from tagreplay.events import MAX_TEXT, RawEvent, Request
from tagreplay.times import Dates, check_time
from tagreplay_producers.files.source import Source, line_ends
from tagreplay_producers.formats.base import Batches, LineParser, by_halves
from tagreplay_producers.weblogs import layouts
from tagreplay_producers.weblogs.clients import Client
from tagreplay_producers.weblogs.layouts import Columns, Layout
from tagreplay_producers.weblogs.log_format import CLIENT, LogFormat, field_name
from tagreplay_producers.weblogs.log_users import LogUsers
from tagreplay_producers.weblogs.stamps import log_times

_TIMES = ("time_local", "time_iso8601", "msec", "time_0", "date", "clock")
_URLS = ("request_uri", "uri", "query", "args")
_READ = (*_TIMES, *_URLS, CLIENT, "request_method", "status", "http_referer", "http_user_agent")
_PIECE = 1 << 18  # characters that are matched at once
_ESCAPE = re.compile(rb'\\(?:x([0-9a-fA-F]{2})|(["\\]))')
_STATUSES = {str(status): status for status in range(1000)} | {"000": 0, "009": 9, "-": 0}
_STATUSES["-1"] = 0  # HAProxy's


@dataclass(frozen=True)
class TextLog:
    """The format of one kind of log."""

    layout: Callable[[Source], Layout | None]

    def recognises(self, source: Source) -> bool:
        if not source.options.log_format:
            return self.layout(source) is not None
        exact = LogFormat(source.options.log_format, ["status"]).exact
        matches = filter(None, map(exact.match, source.head))
        # A format of bare fields matches nearly any text, so the status has to be one.
        return any(match.groupdict().get("status", "0") in _STATUSES for match in matches)

    def read(self, sources: list[Source]) -> Batches:
        return ((source, self.parser) for source in sources)

    def parser(self, source: Source) -> LineParser:
        given = source.options.log_format
        layout = Layout([given]) if given else self.layout(source)
        return _Log(source, layout or layouts.COMBINED).requests


COMBINED, ELB, HAPROXY, W3C = map(
    TextLog, (layouts.combined, layouts.elb, layouts.haproxy, layouts.w3c)
)


class _Log:
    def __init__(self, source: Source, layout: Layout) -> None:
        self._source, self._layout, options = source, layout, source.options
        self._users = users = LogUsers(options)
        own_cookie = field_name(f"cookie_{users.cookie}")
        self._formats = [
            LogFormat(
                text, (*_READ, users.field, own_cookie), more=not (place or options.log_format)
            )
            for place, text in enumerate(layout.formats)
        ]
        fields = self._formats[0].fields
        if users.cookie and own_cookie in fields:
            users.field = own_cookie
        self._check([*Client._fields, *fields] if CLIENT in fields else fields)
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
            source = self._source
            names = ", ".join(n for n in fields if n != CLIENT and not n.startswith("apache_"))
            lack = f"has no field {quoted(self._users.field)} for the user"
            hint = f"--user-field takes {names}; --log-format describes further fields"
            if source.options.user_field or source.options.log_format:
                raise SettingsError(f"{source.name} {lack}. {hint}")
            source.warnings.append(f"it {lack}, so all its requests are anonymous. {hint}")

    def _quickly(self, text: str) -> list[Request] | None:
        """The requests of lines that are all regular, a column at a time."""
        if len(text) > _PIECE or "\\" in text or not text.isascii():
            return None
        if self._layout.header and (text.startswith("#") or "\n#" in text):
            return None
        quick = self._usual.quick
        cells, step = quick.split(text), quick.groups + 1
        # As many matches as line ends, and the last one fits too: each match is one line.
        if len(cells) != line_ends(text) * step + 1 or not text or cells[-2] is None:
            return None
        columns: Columns = {name: cells[place::step] for name, place in quick.groupindex.items()}
        try:
            return self._from_columns(columns, may_be_long=_has_long_line(text))
        except InputError:
            return None

    def _exactly(self, first: int, text: str) -> list[Request]:
        requests: list[Request] = []
        for number, line in enumerate(text.split("\n"), first):
            if not line.strip() or self._is_comment(number, line):
                continue
            match = next(filter(None, (each.exact.match(line) for each in self._formats)), None)
            try:
                if match is None:
                    raise InputError("not a line of this log's format")
                plain = _unescape if "\\" in line or not line.isascii() else str
                columns: Columns = {name: [plain(cell)] for name, cell in match.groupdict().items()}
                requests += self._from_columns(columns, may_be_long=len(line) > MAX_TEXT)
            except InputError as error:
                self._source.reject(number, str(error), line)
        return requests

    def _is_comment(self, number: int, line: str) -> bool:
        header = self._layout.header
        if header and line.startswith("#Fields:") and line.split()[1 : len(header) + 1] != header:
            raise self._source.error(number, "the log's fields change here: split the file")
        return bool(header) and line.startswith("#")

    def _from_columns(self, columns: Columns, *, may_be_long: bool) -> list[Request]:
        columns, users = self._layout.mended(columns), self._users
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
                map(users.of_client, columns[CLIENT])
                if CLIENT in columns and users.field in Client._fields
                else map(users.user, columns.get(users.field) or repeat("")),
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
        return log_times(columns["time_local"])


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
    if not cells or cells.count("-") == len(cells):
        return repeat(None)
    return [None if cell == "-" else cell or None for cell in cells]


def _unescape(field: str) -> str:
    """Servers write quotes, backslashes and bytes beyond ASCII with a backslash."""
    raw = field.encode(errors="surrogateescape")
    plain = _ESCAPE.sub(lambda escape: escape[2] or bytes.fromhex(escape[1].decode()), raw)
    return plain.decode(errors="backslashreplace")
