"""Events as columns, the form in which they travel from the readers to the engine."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain, pairwise, repeat
from operator import iadd
from typing import Any, TypeVar, cast, get_args

import msgspec
import numpy as np
from msgspec import inspect
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from tagreplay.events import Change, Event, Interaction, Page, Post, RawEvent
from tagreplay.texts import Codes, Places, coded, numbering
from tagreplay.texts import Texts as Texts

Fingerprints = NDArray[np.uint64]
AnyChange = TypeVar("AnyChange", bound=Change)
OCCURRENCE_STEP = np.uint64(0x9E3779B97F4A7C15)  # a fingerprint gains it for each equal one before

PAGES: tuple[str, ...] = get_args(Page)
KINDS: tuple[str, ...] = (*PAGES, *(change.__name__.lower() for change in get_args(Change)))
TYPES: tuple[type[Event], ...] = (*[Interaction] * len(PAGES), *get_args(Change))  # by kind
# Changes go by their type, since a page is called "concept" too.
KIND_OF = {key: kind for kind, key in enumerate((*PAGES, *get_args(Change)))}

# The types that each field of each event may hold: that of its value, and then perhaps None.
FIELD_TYPES: dict[type, dict[str, Any]] = {
    event.cls: {field.name: getattr(field.type, "types", [field.type]) for field in event.fields}
    for event in inspect.multi_type_info(get_args(Event))
    if isinstance(event, inspect.StructType)
}
VALUE_TYPES = {name: types[0] for event in FIELD_TYPES.values() for name, types in event.items()}


def _fields(*holding: type[inspect.Type]) -> tuple[str, ...]:
    return tuple(name for name, kind in VALUE_TYPES.items() if type(kind) in holding)


# Lists and tables other than `tags` are rare or repeat, and travel as JSON texts.
JSON_FIELDS = {
    name: msgspec.json.Decoder(Post.__annotations__[name]).decode
    for name in _fields(inspect.DictType, inspect.VarTupleType)
    if name != "tags"
}
TEXT_FIELDS = (*_fields(inspect.StrType), *JSON_FIELDS)
FLAG_FIELDS = _fields(inspect.BoolType)
NUMBER_FIELDS = tuple(
    name for name in _fields(inspect.BoolType, inspect.FloatType) if name != "time"
)
_FEW = 64
_ROW_BYTES = 22 + 4 * len(TEXT_FIELDS) + 8 * len(NUMBER_FIELDS)
_encode = msgspec.msgpack.Encoder().encode


def content_hashes(events: Sequence[RawEvent]) -> Fingerprints:
    """The fingerprints of first occurrences. States keep them, so they must never change."""
    return np.fromiter(map(xxh3_64_intdigest, map(_encode, events)), np.uint64, len(events))


@dataclass(frozen=True, eq=False)
class Block:
    """Events as columns. Blocks share their arrays and lists, so never change one in place.

    The engine's blocks are in time order, and no timestamp is split between two of them.

    >>> views = [Interaction(1, "u", "user", owner="v"), Interaction(2, "u", "tag", ("a",))]
    >>> block = Block.of(views)
    >>> block.texts["owner"].values(), block.tag_starts.tolist(), block.event(1).tags
    (['v', None], [0, 0, 1], ('a',))
    """

    times: NDArray[np.float64]
    kinds: NDArray[np.uint8]  # places in KINDS
    fingerprints: Fingerprints  # of an event's content and its occurrence number in its source
    texts: dict[str, Texts]  # by TEXT_FIELDS
    numbers: dict[str, NDArray[np.float64]]  # by NUMBER_FIELDS; NaN where absent
    tags: Texts  # those of event i are the rows from tag_starts[i] to before tag_starts[i + 1]
    tag_starts: NDArray[np.int32]
    has_tags: NDArray[np.bool_]  # tells an empty list of tags from none

    @staticmethod
    def of(events: Iterable[Event], fingerprints: Fingerprints | None = None) -> "Block":
        """The events in the order given. Unless told otherwise, each is a first occurrence."""
        events = events if isinstance(events, list) else list(events)
        return _transposed(events, content_hashes(events) if fingerprints is None else fingerprints)

    @staticmethod
    def joined(blocks: Sequence["Block"]) -> "Block":
        blocks = [block for block in blocks if len(block)]
        if len(blocks) < 2:
            return blocks[0] if blocks else Block.of([])
        return Block(
            np.concatenate([block.times for block in blocks]),
            np.concatenate([block.kinds for block in blocks]),
            np.concatenate([block.fingerprints for block in blocks]),
            {field: Texts.joined([b.texts[field] for b in blocks]) for field in TEXT_FIELDS},
            {field: np.concatenate([b.numbers[field] for b in blocks]) for field in NUMBER_FIELDS},
            Texts.joined([block.tags for block in blocks]),
            _starts(np.concatenate([block.tag_counts for block in blocks])),
            np.concatenate([block.has_tags for block in blocks]),
        )

    def __len__(self) -> int:
        return len(self.times)

    @property
    def is_view(self) -> NDArray[np.bool_]:
        return self.kinds < len(PAGES)

    @property
    def tag_counts(self) -> NDArray[np.int32]:
        return self.tag_starts[1:] - self.tag_starts[:-1]

    @cached_property
    def events(self) -> list[Event]:
        """The events as objects."""
        events: list[Any] = [None] * len(self)
        for kind in set(self.kinds.tobytes()):
            places = (self.kinds == kind).nonzero()[0]
            columns = (self._values(name, kind, places) for name in TYPES[kind].__struct_fields__)
            for place, event in zip(places.tolist(), map(TYPES[kind], *columns), strict=True):
                events[place] = event
        return events

    def event(self, place: int) -> Event:
        kind, places = int(self.kinds[place]), np.array([place % len(self)])
        columns = (self._values(name, kind, places) for name in TYPES[kind].__struct_fields__)
        return TYPES[kind](*chain.from_iterable(columns))

    def events_of(self, kind: type[AnyChange]) -> list[AnyChange]:
        """The changes of one type, as objects."""
        places = (self.kinds == KIND_OF[kind]).nonzero()[0]
        return cast("list[AnyChange]", self.take(places).events) if len(places) else []

    def take(self, places: NDArray[np.intp]) -> "Block":
        """The events at these places, in that order."""
        counts = self.tag_counts[places]
        starts = _starts(counts)
        tag_places = (self.tag_starts[places] - starts[:-1]).repeat(counts) + np.arange(starts[-1])
        return self._rows(places, tag_places, starts)

    def part(self, start: int, end: int) -> "Block":
        start, end, _ = slice(start, end).indices(len(self))
        if end - start == len(self):
            return self
        starts = self.tag_starts[start : max(start, end) + 1]
        return self._rows(slice(start, end), slice(starts[0], starts[-1]), starts - starts[0])

    def only(self, kept: NDArray[np.bool_]) -> "Block":
        return self if kept.all() else self.take(kept.nonzero()[0])

    def compacted(self) -> "Block":
        """The same events, with each name listed once."""
        texts = {field: column.compacted() for field, column in self.texts.items()}
        return replace(self, texts=texts, tags=self.tags.compacted())

    def pieces(self, size: int, size_in_bytes: float = math.inf) -> Iterator["Block"]:
        """A block in time order, cut at the first new timestamp after so many events or bytes."""
        ends = self._bytes().cumsum() if size_in_bytes < math.inf else np.zeros(len(self))
        start = 0
        while start < len(self):
            full = ends.searchsorted((ends[start - 1] if start else 0) + size_in_bytes)
            last = min(start + size - 1, int(full), len(self) - 1)
            end = int(self.times.searchsorted(self.times[last], "right"))
            yield self.part(start, end)
            start = end

    def _bytes(self) -> NDArray[np.int64]:
        """About what each event takes if it shares no text with another."""
        tag_ends = np.append(0, (self.tags.lengths() + 4).cumsum())
        sizes: NDArray[np.int64] = np.diff(tag_ends[self.tag_starts]) + _ROW_BYTES
        return sum((column.lengths() for column in self.texts.values() if column.names), sizes)

    def _rows(self, places: Places, tag_places: Places, tag_starts: NDArray[np.int32]) -> "Block":
        return Block(
            self.times[places],
            self.kinds[places],
            self.fingerprints[places],
            {field: column.take(places) for field, column in self.texts.items()},
            {field: column[places] for field, column in self.numbers.items()},
            self.tags.take(tag_places),
            tag_starts,
            self.has_tags[places],
        )

    def _values(self, field: str, kind: int, places: NDArray[np.intp]) -> list[Any]:
        """A field's values for events of one kind."""
        if field in self.texts:
            names, codes = self.texts[field].names, self.texts[field].codes[places].tolist()
            read = JSON_FIELDS.get(field, str)
            return [None if code < 0 else read(names[code]) for code in codes]
        if field in self.numbers:
            numbers = self.numbers[field][places].tolist()
            convert = bool if field in FLAG_FIELDS else float
            return [None if math.isnan(number) else convert(number) for number in numbers]
        if field == "tags":
            name, codes = self.tags.names.__getitem__, self.tags.codes.data
            starts, ends = self.tag_starts[places].tolist(), self.tag_starts[places + 1].tolist()
            spans = zip(self.has_tags[places].tolist(), starts, ends, strict=True)
            return [tuple(map(name, codes[a:b])) if has else None for has, a, b in spans]
        return [KINDS[kind]] * len(places) if field == "page" else self.times[places].tolist()


def absent_columns(size: int) -> tuple[dict[str, Texts], dict[str, NDArray[np.float64]]]:
    """`Block.texts` and `Block.numbers` of events that have none of those fields."""
    no_text = Texts([], np.full(size, -1, np.int32))
    return dict.fromkeys(TEXT_FIELDS, no_text), dict.fromkeys(NUMBER_FIELDS, np.full(size, np.nan))


def _starts(counts: NDArray[np.int32]) -> NDArray[np.int32]:
    starts = np.zeros(len(counts) + 1, np.int32)
    counts.cumsum(out=starts[1:])
    return starts


def _transposed(events: list[Event], fingerprints: Fingerprints) -> Block:
    size = len(events)
    listed = [KIND_OF[each.page if type(each) is Interaction else type(each)] for each in events]
    kinds = np.frombuffer(bytearray(listed), np.uint8)
    times, tag_lists, has_tags = np.empty(size), np.empty(size, object), np.zeros(size, bool)
    no_texts, no_numbers = absent_columns(size)
    names: dict[str, dict[Any, int]] = defaultdict(numbering)
    codes: dict[str, Codes] = defaultdict(no_texts["user"].codes.copy)
    numbers: dict[str, NDArray[np.float64]] = defaultdict(no_numbers["private"].copy)
    for field, places, values in _field_values(events, kinds):
        if field in JSON_FIELDS:
            values = [None if v is None else msgspec.json.encode(v).decode() for v in values]
        if field in no_texts:
            codes[field][places] = coded(values, names[field])
        elif field == "tags":
            tag_lists[places] = np.fromiter(values, object, len(values))
            has_tags[places] = None not in values or [tags is not None for tags in values]
        elif field != "page":
            column = times if field == "time" else numbers[field]
            column[places] = np.fromiter(values, float, len(values))  # None becomes NaN
    tagged, tag_counts = tag_lists[has_tags].tolist(), np.zeros(size, np.int32)
    tag_counts[has_tags] = np.fromiter(map(len, tagged), np.int32, len(tagged))
    tags = coded(_flat(tagged), names["tags"])
    return Block(
        times,
        kinds,
        fingerprints,
        no_texts | {field: Texts(list(names[field])[1:], each) for field, each in codes.items()},
        no_numbers | numbers,
        Texts(list(names["tags"])[1:], tags),
        _starts(tag_counts),
        has_tags,
    )


def _field_values(
    events: list[Event], kinds: NDArray[np.uint8]
) -> Iterator[tuple[str, Places, list[Any]]]:
    """Each field's places and values, a kind at a time: most fields are then absent all at once."""
    if len(events) < _FEW:  # the groups would cost more than they save
        for field in VALUE_TYPES:
            values = list(map(getattr, events, repeat(field), repeat(None)))
            if values.count(None) < len(values):
                yield field, slice(None), values
        return
    order = kinds.argsort(kind="stable")
    by_kind = np.fromiter(events, object, len(events))[order].tolist()
    for start, end in pairwise(dict.fromkeys([0, *np.bincount(kinds).cumsum().tolist()])):
        fields, absent = by_kind[start].__struct_fields__, [None] * (end - start)
        cells = _flat(map(msgspec.structs.astuple, by_kind[start:end]))
        for position, field in enumerate(fields):
            if (values := cells[position :: len(fields)]) != absent:
                yield field, order[start:end], values


def _flat(rows: Iterable[Iterable[Any]]) -> list[Any]:
    return reduce(iadd, rows, [])  # a third faster than itertools.chain
