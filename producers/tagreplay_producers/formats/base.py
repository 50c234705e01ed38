"""What a format's module provides."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol

from tagreplay.blocks import Block
from tagreplay.events import RawEvent
from tagreplay_producers.files.source import Source
from tagreplay_producers.ordering.pages import batched

# From the number of a first line, and whole lines, to their events.
LineParser = Callable[[int, str], list[RawEvent]]
ParserMaker = Callable[[Source], LineParser]
# Some of a file's events, which as a block have no fingerprints yet. For a file whose lines stand
# alone, the way to parse all of them.
Batches = Iterator[tuple[Source, list[RawEvent] | Block | ParserMaker]]
_ODD_PIECE = 1 << 11  # characters that one odd line takes down the slow path with it


class Format(Protocol):
    def recognises(self, source: Source) -> bool:
        """Whether the source's first lines look like this format."""

    def read(self, sources: list[Source]) -> Batches:
        """The events, in any order, of this format's files in one folder."""


class LineFormat(Format, Protocol):
    def parser(self, source: Source) -> LineParser: ...


def by_halves(
    first: int,
    text: str,
    quickly: Callable[[str], Sequence[RawEvent] | None],
    exactly: Callable[[int, str], Iterable[RawEvent]],
) -> list[RawEvent]:
    """The events of lines, of which few but the odd ones take the slow path.

    `quickly` gives one event a line, or nothing. The text is halved until it does, or is short.
    """
    events: list[RawEvent] = []
    parts = [text]
    while parts:
        text = parts.pop()
        if regular := quickly(text):
            events += regular
            first += len(regular)
            continue
        middle = text.rfind("\n", 0, len(text) // 2) + 1 or text.find("\n") + 1
        if len(text) > _ODD_PIECE and 0 < middle < len(text):
            parts += text[middle:], text[:middle]
        else:
            events += exactly(first, text)
            first += text.count("\n")
    return events


def batches(source: Source, events: Iterable[RawEvent | None]) -> Batches:
    """The events in batches, without the Nones that stand for rejected records."""
    return ((source, batch) for batch in batched(filter(None, events)))
