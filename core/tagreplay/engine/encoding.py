"""From a block's columns of text to the step's records of ids."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from tagreplay.blocks import Block
from tagreplay.engine.records import POST, Arrival
from tagreplay.folksonomy.posts import PRIVATE, PUBLIC, UNSAID
from tagreplay.folksonomy.view import Folksonomy
from tagreplay.kernels.records import dtype_of
from tagreplay.partitioning import partition_of
from tagreplay.recommenders.learned.words import address_words, title_words
from tagreplay.texts import Texts
from tagreplay.vocabulary import Ids, Vocabulary

_ARRIVAL = dtype_of(Arrival)
_REMEMBERED = 1 << 17
Encoded = tuple[NDArray[np.void], Ids, NDArray[np.uint8]]  # the events, their tags, their titles


class _Cleaned:
    """The ids of texts as they were given, so that each is cleaned once. 0 if it is dropped."""

    def __init__(self, clean: Callable[[str], str], tags: Vocabulary) -> None:
        self._clean, self._tags = clean, tags
        self.known: dict[str, int] = {}

    def ids(self, texts: Sequence[str]) -> Ids:
        ids = np.fromiter(map(self.known.get, texts, repeat(-1)), np.int32, len(texts))
        if len(missing := (ids < 0).nonzero()[0]):
            new = [texts[place] for place in missing.tolist()]
            ids[missing] = found = self._tags.add(list(map(self._clean, new)))
            if len(self.known) >= _REMEMBERED:
                self.known.clear()
            self.known.update(zip(new, found.tolist(), strict=True))
        return ids


class Encoder:
    def __init__(
        self,
        folksonomy: Folksonomy,
        excluded: Collection[str],
        owns: Callable[[str], bool] | None,
        partitions: int,
        with_words: bool,
    ) -> None:
        """`with_words` splits titles and addresses into words, for the learned ranker."""
        self._folksonomy, self._excluded = folksonomy, frozenset(excluded)
        self._owns, self._partitions, self._with_words = owns, partitions, with_words
        self._tags = _Cleaned(folksonomy.cleaner.tag, folksonomy.tags)
        self._terms = _Cleaned(folksonomy.cleaner.term, folksonomy.tags)

    def forget(self) -> None:
        """Call it when names have left the vocabulary."""
        self._tags.known.clear()
        self._terms.known.clear()

    def encode(self, block: Block) -> Encoded:
        events, texts, numbers = np.zeros(len(block), _ARRIVAL), block.texts, block.numbers
        folksonomy, users = self._folksonomy, texts["user"]
        events["time"], events["kind"] = block.times, block.kinds
        events["order"] = np.fmax(block.times, numbers["modified"])
        events["privacy"] = _PRIVACY[np.fmin(numbers["private"], 2).astype(np.intp)]
        events["affirmed"] = (
            np.fmax(numbers["append"], np.fmax(numbers["member"], numbers["spam"])) > 0
        )
        for field, vocabulary in (
            ("user", folksonomy.users),
            ("owner", folksonomy.users),
            ("resource", folksonomy.resources),
            ("group", folksonomy.labels),
        ):
            if names := texts[field].names:
                events[field] = _by_row(vocabulary.add(names), texts[field])
        if names := texts["concept"].names:
            folded = [folksonomy.cleaner.fold(name) or name for name in names]
            events["concept"] = _by_row(folksonomy.labels.add(folded), texts["concept"])
        events["owned"] = _each(self._owns, users) if self._owns else True
        if self._excluded:
            events["excluded"] = _each(self._excluded.__contains__, users)
        if self._partitions > 1:
            events["partition"] = _each(lambda user: partition_of(user, self._partitions), users)

        events["tags_start"], events["tags_end"] = block.tag_starts[:-1], block.tag_starts[1:]
        parts = [self._tags.ids(block.tags.names)[block.tags.codes]]
        self._add_words(parts, events, "words", texts["query"], str.split)
        titles = [title.encode() for title in texts["title"].names]
        if titles:
            events["has_title"] = texts["title"].codes >= 0
            _place(events, "title", texts["title"], map(len, titles), 0)
        if self._with_words:
            self._add_words(parts, events, "words", texts["title"], title_words)
            if "://" in "".join(texts["resource"].names):
                posts = np.flatnonzero(block.kinds == POST)
                addresses = events[posts]
                self._add_words(
                    parts, addresses, "address", texts["resource"].take(posts), address_words
                )
                events[posts] = addresses
        return events, np.concatenate(parts), np.frombuffer(bytearray().join(titles), np.uint8)

    def _add_words(
        self,
        parts: list[Ids],
        events: NDArray[np.void],
        field: str,
        column: Texts,
        split: Callable[[str], list[str]],
    ) -> None:
        if column.names:
            words = list(map(split, column.names))
            _place(events, field, column, map(len, words), sum(map(len, parts)))
            parts.append(self._terms.ids(list(chain.from_iterable(words))))


_PRIVACY = np.array([PUBLIC, PRIVATE, UNSAID], np.int8)


def _by_row(ids: Ids, column: Texts) -> Ids:
    return ids.take(column.codes) * (column.codes >= 0)


def _each(function: Callable[[str], int], column: Texts) -> Ids:
    return np.fromiter(map(function, column.names), np.int32, len(column.names)).take(column.codes)


def _place(
    events: NDArray[np.void], field: str, column: Texts, lengths: Iterable[int], start: int
) -> None:
    """Say where the rows' parts are, given the length of each name's. Other rows keep theirs."""
    bounds = np.fromiter(chain([start], lengths), np.int32, len(column.names) + 1).cumsum()
    rows = (column.codes >= 0).nonzero()[0]
    codes = column.codes[rows]
    events[f"{field}_start"][rows], events[f"{field}_end"][rows] = bounds[codes], bounds[codes + 1]
