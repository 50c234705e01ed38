"""What a format's module provides."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from tagreplay.events import RawEvent
from tagreplay_producers.files.source import Source
from tagreplay_producers.ordering.pages import batched

# From the number of a first line, and whole lines, to their events.
LineParser = Callable[[int, str], list[RawEvent]]
ParserMaker = Callable[[Source], LineParser]
# Some of a file's events. For a file whose lines stand alone, the way to parse all of them.
Batches = Iterator[tuple[Source, list[RawEvent] | ParserMaker]]


class Format(Protocol):
    def recognises(self, source: Source) -> bool:
        """Whether the source's first lines look like this format."""

    def read(self, sources: list[Source]) -> Batches:
        """The events, in any order, of this format's files in one folder."""


class LineFormat(Format, Protocol):
    def parser(self, source: Source) -> LineParser: ...


def batches(source: Source, events: Iterable[RawEvent | None]) -> Batches:
    """The events in batches, without the Nones that stand for rejected records."""
    return ((source, batch) for batch in batched(filter(None, events)))
