"""The times of one file, however they are spelled. Day and month are never guessed."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, tzinfo
from functools import lru_cache

from tagreplay.errors import InputError, SettingsError, quoted
from tagreplay.times import DAY, TIME_LIMIT

UNITS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
_NUMBER = re.compile(r"[+-]?[0-9]{1,20}(\.[0-9]{0,20})?")
_ROUNDED = re.compile(r"[0-9][.,][0-9]{1,8}[eE]\+?[0-9]+")
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{6})?")
_DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?) ?[-/. ] ?(\d\d?) ?[-/. ] ?(\d{4}|\d\d)(?![\d:])")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)")
_MONTH_NAME = re.compile(r"jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
# The colon after a log's date, and a name before an offset, which dateutil takes to reverse it.
_NOISE = re.compile(r"(?<=/\d{4}):|(?:GMT|UTC)(?=[+-])|\(.*\)$")
_SPREADSHEET_1970 = 25569
_LONGEST = 100


class AmbiguityError(InputError):
    """A value with two readings. It stops the run, as the file's other values share the doubt."""


class Dates:
    """Unix seconds from a file's cells.

    >>> dates = Dates(UTC, None, "dmy")
    >>> dates.seconds("1136073600000"), dates.seconds("02.01.1970 00:01")
    (1136073600.0, 86460.0)
    """

    def __init__(self, zone: tzinfo, time_format: str | None, order: str | None) -> None:
        self._zone, self._format, self._order = zone, time_format, order
        self._first = True
        self._text = lru_cache(1024)(self._from_text)
        if time_format not in (None, "spreadsheet", *UNITS) and "%" not in str(time_format):
            raise SettingsError(
                f"--time-format takes {', '.join(UNITS)}, spreadsheet, or a pattern such as %Y%m%d"
            )

    def trust_numbers(self) -> None:
        """For formats that define their numbers as Unix times."""
        self._first = False

    def seconds(self, value: object) -> float:
        if type(value) is str:
            return self._text(value.strip())
        if isinstance(value, datetime):
            return self._zoned(value)
        if type(value) is bool or not isinstance(value, str | int | float | date):
            raise InputError("there is no time" if value is None else f"{quoted(value)} is no time")
        return self._text(str(value).strip())

    def _from_text(self, text: str) -> float:
        try:
            if len(text) > _LONGEST:
                raise ValueError(text)
            if self._format and "%" in self._format:
                return self._zoned(datetime.strptime(text, self._format))  # noqa: DTZ007
            if _NUMBER.fullmatch(text):
                return self._from_number(text)
            if _ROUNDED.fullmatch(text):
                raise InputError(f"time {quoted(text)} was rounded: save the column as text")
            with suppress(ValueError):
                return self._zoned(datetime.fromisoformat(text.upper()))
            with suppress(ValueError):
                if abs(number := float(text)) < 1e20:
                    return self._from_number(f"{number:f}")
            return self._zoned(self._from_words(text))
        except InputError:
            raise
        except (ValueError, ArithmeticError, re.error):
            raise InputError(
                f"time {quoted(text)} is no known spelling of a date; --time-format names others"
            ) from None

    def _from_number(self, text: str) -> float:
        number = float(text) if "." in text else int(text)
        if self._format == "spreadsheet":
            wall_clock = round((number - _SPREADSHEET_1970) * DAY)
            return self._zoned(datetime.fromtimestamp(wall_clock, UTC).replace(tzinfo=None))
        if self._format:
            return number / UNITS[self._format]
        compact = _COMPACT.fullmatch(text)
        if compact and compact[4]:
            return self._zoned(datetime.fromisoformat(f"{text[:8]}T{text[8:]}"))
        # Only a file's first number is doubted: a counter may well pass through these ranges.
        if self._first and (compact or _SPREADSHEET_1970 < number < 3 * _SPREADSHEET_1970):
            raise AmbiguityError(
                f"time {text} may be a date or seconds in 1970: add --time-format "
                f"{'%Y%m%d' if compact else 'spreadsheet'} or --time-format seconds"
            )
        self._first = False
        return number / next((u for u in UNITS.values() if abs(number) < TIME_LIMIT * u), 1)

    def _from_words(self, text: str) -> datetime:
        from dateutil import parser

        if _MONTH_NAME.search(text):
            plain = text
        elif numbers := _YEAR_FIRST.search(text):
            plain = text.replace(numbers[0], date(*map(int, numbers.groups())).isoformat(), 1)
        elif numbers := _DAY_AND_MONTH.search(text):
            plain = text.replace(numbers[0], self._year_first(text, *numbers.groups()), 1)
        else:
            raise ValueError(text)
        # A part that is missing would come from the default, so two defaults must agree.
        one, other = (
            parser.parse(_NOISE.sub(" ", plain), default=default, tzinfos=_offset)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))  # noqa: DTZ001
        )
        if one != other:
            raise ValueError(text)
        return one

    def _year_first(self, text: str, first: str, second: str, year: str) -> str:
        order = self._order
        if order is None and len(year) == 4:
            order = "dmy" if int(first) > 12 or int(first) == int(second) else None
            order = "mdy" if int(second) > 12 else order
        if order is None:
            raise AmbiguityError(
                f"time {quoted(text)} does not say which is the day and which the month: "
                "add --date-order dmy or --date-order mdy"
            )
        day, month = (first, second) if order == "dmy" else (second, first)
        if len(year) == 2:
            year = ("19" if int(year) >= 69 else "20") + year
        return date(int(year), int(month), int(day)).isoformat()

    def _zoned(self, moment: datetime) -> float:
        return (moment if moment.tzinfo else moment.replace(tzinfo=self._zone)).timestamp()


def _offset(name: str | None, offset: int | None) -> int | None:
    """Left alone, dateutil resolves a zone's name by the machine's own zone."""
    if name and offset is None:
        raise InputError(f"the zone name {quoted(name)} is ambiguous: write an offset, as in -0500")
    return offset
