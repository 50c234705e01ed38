"""Reading files whose lines stand alone, a chunk at a time and on several cores."""

from collections import Counter
from collections.abc import Iterator
from itertools import starmap
from typing import Any

from msgspec import Struct

from tagreplay.errors import TagreplayError
from tagreplay.events import Router
from tagreplay_producers.files.processes import Cores
from tagreplay_producers.files.source import Reject, Source, line_ends
from tagreplay_producers.formats.base import ParserMaker
from tagreplay_producers.ordering.routing import Routed
from tagreplay_producers.site import Site

_PIECE = 1 << 17  # characters whose events fit the CPU's cache


class _Reading(Struct):
    """What a chunk held, and what its source has to count."""

    routed: Routed | TagreplayError
    accepted: int
    dropped: Counter[str]
    rejects: list[Reject]


class _Reader:
    """Reads chunks into a source of its own, so that it can do so in any process."""

    def __init__(self, source: Source, parser: ParserMaker, site: Router | None) -> None:
        self._given = source, parser, site
        self._rejects: list[Reject] = []
        self.source, self._site = source.twin(self._rejects.append), site
        self._parse = parser(self.source)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reader, self._given

    def __call__(self, chunk: tuple[int, str]) -> _Reading:
        source = self.source
        source.accepted, source.dropped = 0, Counter()
        self._rejects.clear()
        routed: Routed | TagreplayError
        try:
            pieces = _pieces(*chunk) if source.within_limit(*chunk) else ()
            routed = Routed.of(source.name, starmap(self._parse, pieces), self._site)
        except TagreplayError as error:
            routed = error
        return _Reading(routed, source.accepted, source.dropped, self._rejects.copy())


def _pieces(first: int, text: str) -> Iterator[tuple[int, str]]:
    start = 0
    while start < len(text):
        end = text.find("\n", start + _PIECE) + 1 or len(text)
        yield first, (piece := text[start:end])
        first, start = first + line_ends(piece), end


def read_lines(
    source: Source, parser: ParserMaker, site: Router | None, cores: Cores
) -> Iterator[Routed]:
    reader = _Reader(source, parser, site)
    source.details += reader.source.details
    source.warnings += reader.source.warnings
    # Any other router may keep counts of its own, which a copy would lose.
    spread = cores.map if site is None or type(site) is Site else map
    for reading in spread(reader, source.unchecked_chunks()):
        source.accepted += reading.accepted
        source.dropped += reading.dropped
        for reject in reading.rejects:
            source.report(reject)
        if isinstance(reading.routed, TagreplayError):
            raise reading.routed
        yield reading.routed
