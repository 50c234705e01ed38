"""A table of posts or tag assignments in Parquet. A row's number stands for its line."""

from collections.abc import Iterator
from contextlib import contextmanager

from tagreplay.errors import InputError
from tagreplay_producers.columns import find_roles
from tagreplay_producers.formats.base import Batches
from tagreplay_producers.rows import Rows, column_name
from tagreplay_producers.source import Source
from tagreplay_producers.tables import Table, read_tables

_SLICE = 1 << 16


def recognises(source: Source) -> bool:
    with source.binary() as file:
        return file.read(4) == b"PAR1"


def read(sources: list[Source]) -> Batches:
    return read_tables(list(map(_table, sources)))


def _table(source: Source) -> Table:
    import polars

    with _explained(source):
        frame = polars.scan_parquet(source.path.resolve(), glob=False, hive_partitioning=False)
        schema = frame.collect_schema()
    columns = [column_name(name) for name in schema]
    used = {"id", *find_roles(columns, source.options).values()}

    def rows() -> Rows:
        wanted = frame.select(
            polars.nth(place).cast(polars.String if kind.is_decimal() else kind).alias(name)
            for place, (name, kind) in enumerate(zip(columns, schema.dtypes(), strict=True))
            if name in used or len(columns) == 2
        )
        with _explained(source):
            for start in range(0, frame.select(polars.len()).collect().item(), _SLICE):
                part = wanted.slice(start, _SLICE).collect()
                yield from enumerate(part.iter_rows(named=True), start + 1)

    return Table(source, columns, rows())


@contextmanager
def _explained(source: Source) -> Iterator[None]:
    from polars.exceptions import PanicException, PolarsError

    try:
        yield
    except (PolarsError, PanicException, OSError, ValueError, OverflowError) as error:
        raise InputError(f"{source.name}: not readable as Parquet: {error!s:.200}") from None
