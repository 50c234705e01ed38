"""CiteULike's who-posted-what: `article|user|time|tag`."""

import re

from tagreplay_producers.formats.base import Batches
from tagreplay_producers.rows import matched_rows
from tagreplay_producers.source import Source
from tagreplay_producers.tables import Table, read_tables

# The site filed a post without tags under `no-tag`.
_LINE = re.compile(
    r"(?P<resource>\d+)\|(?P<user>[0-9a-fA-F]{32})\|(?P<time>[^|]+)\|(?:no-tag|(?P<tag>.*))"
)


def recognises(source: Source) -> bool:
    return any(map(_LINE.fullmatch, source.head[:20]))


def read(sources: list[Source]) -> Batches:
    columns, shape = list(_LINE.groupindex), "article|user hash|time|tag"
    return read_tables([Table(s, columns, matched_rows(s, _LINE, shape)) for s in sources])
