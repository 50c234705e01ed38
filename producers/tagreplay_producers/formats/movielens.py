"""The older MovieLens files, whose fields stand between `::` under no header."""

import re

from tagreplay.errors import InputError
from tagreplay_producers.files.source import Source
from tagreplay_producers.formats.base import Batches
from tagreplay_producers.formats.table import latin_1
from tagreplay_producers.tabular.rows import Rows
from tagreplay_producers.tabular.tables import Table, read_tables

_IDS = r"(?P<user>\d+)::(?P<resource>\d+)::"
_RATINGS = re.compile(_IDS + r"(?P<rating>\d(?:\.\d)?)::(?P<time>\d+)")
_TAGS = re.compile(_IDS + r"(?P<tag>.*)::(?P<time>\d+)")
_TITLES = re.compile(r"(?P<resource>\d+)::(?P<title>(?:(?!::).)*+)::(?:(?!::).)*+")


def recognises(source: Source) -> bool:
    return _layout(source) is not None


def read(sources: list[Source]) -> Batches:
    return read_tables(list(map(_table, sources)))


def _layout(source: Source) -> re.Pattern[str] | None:
    lines = [line.strip() for line in source.head]
    ratings, tags, titles = (
        sum(1 for _ in filter(p.fullmatch, lines)) for p in (_RATINGS, _TAGS, _TITLES)
    )
    if 2 * max(tags, titles) < sum(map(bool, lines)) - 3 or not tags + titles:
        return None
    # Every rating also looks like a tag.
    return _TITLES if titles > tags else _RATINGS if 2 * ratings > tags else _TAGS


def _table(source: Source) -> Table:
    layout = _layout(source)
    if layout is None:
        raise InputError(f"{source.name}: no line is like user::movie::tag::seconds")
    rows = _rows(source, layout)
    return Table(
        source, list(layout.groupindex), latin_1(source, rows) if layout is _TITLES else rows
    )


def _rows(source: Source, layout: re.Pattern[str]) -> Rows:
    for number, line in source.lines():
        if match := layout.fullmatch(line.strip()):
            yield number, match.groupdict()
        elif line.strip():
            source.reject(number, f"not like {'::'.join(layout.groupindex)}", line)
