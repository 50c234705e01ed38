"""From a block's columns of text to the step's records of ids."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain

import numpy as np
from numpy.typing import NDArray

from tagreplay.blocks import JSON_FIELDS, Block
from tagreplay.engine.known_names import Kind, KnownNames
from tagreplay.engine.step.records import POST, Arrival
from tagreplay.folksonomy.posts import PRIVATE, PUBLIC, UNSAID
from tagreplay.folksonomy.view import Folksonomy
from tagreplay.kernels.records import dtype_of
from tagreplay.partitioning import partitions_of
from tagreplay.recommenders.learned.words import address_words, title_words
from tagreplay.texts import Texts
from tagreplay.vocabulary import Ids

_ARRIVAL = dtype_of(Arrival)
_PRIVACY = np.array([PUBLIC, PRIVATE, UNSAID], np.int8)
_NO_ID = np.zeros(1, np.int32)  # for the code -1
_Worded = tuple[str, Texts, Callable[[str], Sequence[str]], Kind]  # and how its texts are split
Encoded = tuple[NDArray[np.void], Ids, NDArray[np.uint8]]  # the events, their tags, their texts


@dataclass
class Draft:
    """As much of a block's encoding as needs no state, so that another thread can make it."""

    block: Block
    known: KnownNames  # where its ids are from
    events: NDArray[np.void]
    texts: NDArray[np.uint8]  # titles, then bodies, then categories
    ids: Callable[[], Ids]  # of each field's names, then of the tags, then of the words


class Encoder:
    def __init__(
        self,
        folksonomy: Folksonomy,
        excluded: Collection[str],
        owned: int | None,
        partitions: int,
        with_words: bool,
        cache_bytes: float,
    ) -> None:
        """`owned` is the one partition whose posts are scored, if not all are.

        `with_words` splits titles and addresses into words, for the learned ranker.
        """
        self._excluded, self._cache_bytes = frozenset(excluded), cache_bytes
        self._owned, self._partitions, self._with_words = owned, partitions, with_words
        cleaner, users = folksonomy.cleaner, Kind(folksonomy.users, 1)
        self._fields = {  # the text fields that become ids
            "user": users,
            "owner": users,
            "resource": Kind(folksonomy.resources, 2),
            "group": Kind(folksonomy.labels, 3),
            "concept": Kind(folksonomy.labels, 4, lambda name: cleaner.fold(name) or name),
        }
        self._tags = Kind(folksonomy.tags, 5, cleaner.clean_tag)
        self._words = Kind(folksonomy.tags, 6, cleaner.clean_term)
        self.forget()

    def forget(self) -> None:
        """Call it when names have left the vocabulary."""
        self._known = KnownNames(self._cache_bytes)

    def encode(self, block: Block, draft: Draft | None = None) -> Encoded:
        if not (draft and draft.block is block and draft.known is self._known):
            draft = self.draft(block)
        ids, start = draft.ids(), 0
        for field in self._fields:
            if size := len((column := block.texts[field]).names):
                own = np.concatenate([ids[start : start + size], _NO_ID])
                draft.events[field], start = own.take(column.codes), start + size
        words = start + len(block.tags.names)
        tags = np.concatenate([ids[start:words].take(block.tags.codes), ids[words:]])
        return draft.events, tags, draft.texts

    def draft(self, block: Block) -> Draft:
        events, texts, numbers = np.zeros(len(block), _ARRIVAL), block.texts, block.numbers
        users = texts["user"]
        events["time"], events["kind"] = block.times, block.kinds
        events["order"] = np.fmax(block.times, numbers["modified"])
        events["privacy"] = _PRIVACY[np.fmin(numbers["private"], 2).astype(np.intp)]
        events["affirmed"] = (
            np.fmax(numbers["append"], np.fmax(numbers["member"], numbers["spam"])) > 0
        )
        if self._excluded:
            events["excluded"] = np.take([u in self._excluded for u in users.names], users.codes)
        if self._partitions > 1:
            events["partition"] = partitions_of(users, self._partitions)
        events["owned"] = self._owned is None or events["partition"] == self._owned
        events["tags_start"], events["tags_end"] = block.tag_starts[:-1], block.tag_starts[1:]
        stored = bytearray()
        for field in "title", "body", "categories":
            if encoded := list(map(str.encode, texts[field].names)):
                events[f"has_{field}"] = texts[field].codes >= 0
                _place(events, field, texts[field], encoded, len(stored))
                stored += b"".join(encoded)

        lists = [(kind, texts[field].names) for field, kind in self._fields.items()]
        lists.append((self._tags, block.tags.names))
        start = len(block.tags.codes)
        for field, column, split, kind in self._worded(block):
            if words := list(map(split, column.names)):
                start = _place(events, field, column, words, start)
                lists.append((kind, list(chain.from_iterable(words))))
        text = np.frombuffer(stored, np.uint8)
        return Draft(block, self._known, events, text, self._known.look_up(lists))

    def _worded(self, block: Block) -> list[_Worded]:
        """The parts of an event that are lists of tags or words, and where they come from."""
        texts = block.texts
        found: list[_Worded] = [
            ("hidden", texts["hidden"], JSON_FIELDS["hidden"], self._tags),
            ("words", texts["query"], str.split, self._words),
        ]
        if self._with_words:
            found.append(("words", texts["title"], title_words, self._words))
            if "://" in "".join((resources := texts["resource"]).names):
                posted = Texts(resources.names, np.where(block.kinds == POST, resources.codes, -1))
                found.append(("address", posted.take(slice(None)), address_words, self._words))
        return found


def _place(
    events: NDArray[np.void],
    field: str,
    column: Texts,
    parts: Sequence[Sequence[object]],
    start: int,
) -> int:
    """Say where the rows' parts are, given each name's. Other rows keep theirs. Returns the end."""
    bounds = np.fromiter(accumulate(map(len, parts), initial=start), np.int32, len(parts) + 1)
    given = column.codes >= 0
    np.copyto(events[f"{field}_start"], bounds.take(column.codes), where=given)
    np.copyto(events[f"{field}_end"], bounds[1:].take(column.codes), where=given)
    return int(bounds[-1])
