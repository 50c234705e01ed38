"""Points in time and durations, as users write them."""

import math
import re
from datetime import UTC, datetime, tzinfo

from tagreplay.errors import InputError, SettingsError, quoted

HOUR = 3600
DAY = 24 * HOUR
# The years 1697 to 2242: within them a float tells microseconds apart.
TIME_LIMIT = 2.0**33
INSTANT = 1e-6
# One event far in the future would make all that follow it late.
FUTURE_ALLOWANCE = DAY

_UNITS = {"": 1, "s": 1, "m": 60, "h": HOUR, "d": DAY, "w": 7 * DAY}
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?([smhdw]?)")


def parse_time(value: object, latest: float = TIME_LIMIT, zone: tzinfo = UTC) -> float:
    """Unix seconds from a number or ISO 8601 text. A time without a zone is in `zone`.

    >>> parse_time("2006-01-01T01:00:00+01:00"), parse_time("1136073600.5")
    (1136073600.0, 1136073600.5)
    """
    try:
        seconds = _seconds(value, zone)
    except (ValueError, OverflowError):
        seconds = math.nan
    if not -TIME_LIMIT < seconds < math.inf:
        raise InputError(f"time {quoted(value)} is neither Unix seconds nor ISO 8601")
    if seconds > latest:
        hint = " (milliseconds? times are in seconds)" if seconds > TIME_LIMIT else ""
        raise InputError(f"time {quoted(value)} is in the future{hint}")
    return seconds


def _seconds(value: object, zone: tzinfo) -> float:
    if isinstance(value, str):
        if ":" not in value and "-" not in value[1:]:
            return float(value)
        value = datetime.fromisoformat(value.strip().upper())
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=zone)).timestamp()
    return float(value) if isinstance(value, int | float) and type(value) is not bool else math.nan


def parse_zone(text: str) -> tzinfo:
    """A zone from its name, such as `Europe/Berlin`, or from an offset, such as `+02:00`."""
    from zoneinfo import ZoneInfo

    try:
        if text.startswith(("+", "-")):
            return datetime.fromisoformat(f"2000-01-01T00:00{text}").tzinfo or UTC
        return UTC if text.upper() == "UTC" else ZoneInfo(text)
    except (KeyError, ValueError, OSError):
        raise SettingsError(f"{quoted(text)} is no zone such as Europe/Berlin or +02:00") from None


def parse_duration(text: str) -> float:
    """Seconds from text such as `90`, `5m`, `12h` or `30d`."""
    match = _DURATION.fullmatch(text.strip().lower())
    if not match:
        raise SettingsError(f"{quoted(text)} is not a duration such as 90s, 5m, 12h or 30d")
    return float(match[1]) * _UNITS[match[2]]


def format_duration(seconds: float) -> str:
    """The inverse of `parse_duration`, in the largest unit up to days that fits evenly."""
    unit = next((unit for unit in "dhm" if seconds and seconds % _UNITS[unit] == 0), "s")
    return f"{seconds / _UNITS[unit]:g}{unit}"


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")
