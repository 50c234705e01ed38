"""Rows with named columns, and how to get them out of delimited text."""

import csv
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from tagreplay_producers.files.source import MAX_LINE, Source

Rows = Iterator[tuple[int, dict[str, Any]]]
SEPARATORS = ",\t;|"
_LINES_ABOVE_HEADER = 20


class Header(NamedTuple):
    line: int
    separator: str
    columns: list[str]


def column_name(text: str) -> str:
    """Column names compare without case, spaces or punctuation: `User ID` is `userid`."""
    return "".join(filter(str.isalnum, text.lower()))


def identifier(cell: str) -> str:
    """Data frames write a column of whole numbers with gaps as `9.0`."""
    text = cell.strip()
    return text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdigit() else text


def split_cells(line: str, separator: str) -> list[str]:
    """The cells of a row that stands on one line."""
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return []


def find_header(source: Source, fits: Callable[[list[str]], object]) -> Header | None:
    """The first line whose column names fit, under any usual separator."""
    for number, line in enumerate(source.head[:_LINES_ABOVE_HEADER], 1):
        for separator in SEPARATORS:
            columns = [column_name(cell) for cell in split_cells(line, separator)]
            if len(columns) > 1 and fits(columns):
                return Header(number, separator, columns)
    return None


def delimited_rows(source: Source, header: Header, *, quoting: bool = True) -> Rows:
    csv.field_size_limit(MAX_LINE)
    number = 0  # of the line on which the row in hand starts

    def lines() -> Iterator[str]:
        size = 0
        for place, line in islice(source.lines(), header.line, None):
            size = len(line) + (size + 1 if place > number else 0)
            if size > MAX_LINE:
                cause = f"the row is longer than {MAX_LINE:,} characters: is a quote left open?"
                raise source.error(number, cause)
            yield line + "\n"

    reader = csv.reader(
        lines(),
        delimiter=header.separator,
        quoting=csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,
    )
    width = len(header.columns)
    spelled = split_cells(source.head[header.line - 1], header.separator)
    named = max(place for place, name in enumerate(header.columns, 1) if name)
    while True:
        number = header.line + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            last = header.line + reader.line_num
            source.reject(number, f"bad quoting, up to line {last}: {error}", "")
            continue
        if not "".join(cells).strip():
            continue
        if len(cells) != width and (len(cells) < named or "".join(cells[width:]).strip()):
            cause = f"{len(cells)} cells under a header of {width}"
            source.reject(number, cause, header.separator.join(cells))
        elif cells == spelled:
            source.drop("repeated header")
        else:
            yield number, dict(zip(header.columns, cells, strict=False))
