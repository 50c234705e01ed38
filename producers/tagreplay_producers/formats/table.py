"""MovieLens tables: tag assignments, ratings as views of a resource's page, and titles."""

from collections.abc import Iterator

from tagreplay.errors import InputError
from tagreplay.events import Post, RawEvent
from tagreplay_producers.assignments import join_assignments
from tagreplay_producers.formats.base import Batches, batches
from tagreplay_producers.rows import Header, delimited_rows, find_header
from tagreplay_producers.source import Source

_KINDS = {
    "tags": {"userid", "movieid", "tag", "timestamp"},
    "ratings": {"userid", "movieid", "rating", "timestamp"},
    "titles": {"movieid", "title"},
}


def recognises(source: Source) -> bool:
    return find_header(source, _kind) is not None


def read(sources: list[Source]) -> Batches:
    headers = {source: _header(source) for source in sources}
    titles: dict[str, str] = {}
    for source, header in headers.items():
        if _kind(header.columns) == "titles":
            for _, row in delimited_rows(source, header):
                titles[row["movieid"]] = row["title"]
                source.accepted += 1
    for source, header in headers.items():
        if _kind(header.columns) == "ratings":
            yield from batches(source, _events(source, header, titles))
        elif _kind(header.columns) == "tags":
            rows = (row for row in _events(source, header, titles) if isinstance(row, Post))
            yield from batches(source, join_assignments(rows))


def _kind(columns: list[str]) -> str | None:
    return next((kind for kind, needed in _KINDS.items() if needed <= set(columns)), None)


def _header(source: Source) -> Header:
    header = find_header(source, _kind)
    if header is None:
        raise InputError(f"{source.name}: no header such as userId,movieId,tag,timestamp")
    return header


def _events(source: Source, header: Header, titles: dict[str, str]) -> Iterator[RawEvent | None]:
    for line, row in delimited_rows(source, header):
        resource = row["movieid"].strip()
        fields: dict[str, object] = {"user": row["userid"].strip(), "time": row["timestamp"]}
        if "tag" in row:
            fields.update(type="post", tags=[row["tag"]], title=titles.get(resource))
        else:
            fields.update(type="interaction", page="resource")
        yield source.event(line, {**fields, "resource": resource}, row)
