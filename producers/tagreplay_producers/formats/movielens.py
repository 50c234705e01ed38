"""The older MovieLens files, whose fields stand between `::` under no header."""

import re
from functools import partial
from itertools import starmap

from tagreplay.errors import InputError
from tagreplay_producers.files.source import Source
from tagreplay_producers.formats.base import Batches
from tagreplay_producers.formats.table import latin_1
from tagreplay_producers.tabular.rows import Parts, Row, matched, read_parts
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


def _rows(source: Source, layout: re.Pattern[str]) -> Parts:
    def row(number: int, line: str) -> Row | None:
        if match := layout.fullmatch(line.strip()):
            return number, match.groupdict()
        if line.strip():
            source.reject(number, f"not like {'::'.join(layout.groupindex)}", line)
        return None

    return read_parts(
        source, 1, lambda lines: matched(layout, map(str.strip, lines)), partial(starmap, row)
    )
