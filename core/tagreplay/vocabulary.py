"""Names become numbers once. Ids count from 1, and 0 stands for no name or an unknown one.

An id depends on every name that came before it, private ones included, so no result may depend on
ids. Ties are broken by the names.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, compress, repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from tagreplay.kernels import I8, U1, Kernel, Row, helpers, inlined, record
from tagreplay.state.arrays import Column, Rows, column, rows
from tagreplay.state.maps import Maps, maps
from tagreplay.state.memory import Memory
from tagreplay.state.pages import PagedMemory

Ids = NDArray[np.int32]
_SHARDS = 4096  # of the hash table, so that none is large
_REMEMBERED = 1 << 17


@record
class Name:
    hash: I8
    order: I8  # its first bytes, by which most names compare


@helpers
class Names(NamedTuple):
    texts: Rows[int]  # in UTF-8, whose order is that of the code points
    names: Column[Name]
    ids: Maps

    def last(self, memory: Memory) -> int:
        return self.texts.head(memory, 0).count

    def has(self, memory: Memory, name: int) -> bool:
        return self.texts.head(memory, name).length > 0

    @inlined
    def order(self, memory: Memory, name: int) -> int:
        return self.names.get(memory, name).order

    def precedes(self, memory: Memory, one: int, other: int) -> bool:
        first, second = self.texts.get(memory, one), self.texts.get(memory, other)
        for place in range(min(len(first), len(second))):
            if first[place] != second[place]:
                return first[place] < second[place]
        return len(first) < len(second)

    def starts_with(self, memory: Memory, name: int, text: Row[int], start: int, end: int) -> bool:
        own = self.texts.get(memory, name)
        if len(own) < end - start:
            return False
        for place in range(end - start):  # noqa: SIM110
            if own[place] != text[start + place]:
                return False
        return True

    def find(
        self, memory: Memory, text: Row[int], start: int, end: int, hashed: int, adding: bool
    ) -> int:
        """The id of a part of the text. Names whose keys clash take the following keys."""
        if start == end:
            return 0
        key = self.key(hashed)
        name = self.ids.get(memory, hashed % _SHARDS, key)
        while name and not (
            self.texts.head(memory, name).length == end - start
            and self.starts_with(memory, name, text, start, end)
        ):
            key += 1
            name = self.ids.get(memory, hashed % _SHARDS, key)
        if name or not adding:
            return name
        self.texts.count_up(memory, 0, 1)
        name, order = self.last(memory), 0
        self.ids.add(memory, hashed % _SHARDS, key, name)
        own = self.texts.renew(memory, name, end - start)
        for place in range(end - start):
            own[place] = text[start + place]
        for place in range(4):
            order = order << 8 | (own[place] if place < len(own) else 0)
        entry = self.names.edit(memory, name)
        entry.hash, entry.order = hashed, order >> 1
        return name

    def remove(self, memory: Memory, name: int) -> None:
        hashed = self.names.get(memory, name).hash
        shard, key = hashed % _SHARDS, self.key(hashed)
        while self.ids.get(memory, shard, key) != name:
            key += 1
        if not self.ids.get(memory, shard, key + 1):  # or it stays, as the way to that one
            self.ids.put(memory, shard, key, 0)
        self.texts.renew(memory, name, 0)
        self.names.clear(memory, name)

    def key(self, hashed: int) -> int:
        return hashed // _SHARDS % (1 << 30) + 1


def _names(kind: str) -> Names:
    return Names(rows(f"{kind}:texts", U1), column(f"{kind}:names", Name), maps(f"{kind}:ids"))


USERS, RESOURCES, TAGS, LABELS = _ALL = tuple(map(_names, ("users", "resources", "tags", "labels")))


class Packed(NamedTuple):
    """Names as the kernel takes them."""

    texts: list[str]
    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    hashes: NDArray[np.int64]


class Texts(dict[int, str]):
    """Names by id, read when they are first asked for."""

    def __init__(self, memory: PagedMemory, names: Names) -> None:
        self._memory, self._names = memory, names

    def __missing__(self, name: int) -> str:
        if len(self) >= _REMEMBERED:
            self.clear()
        data = bytes(self._names.texts.get(self._memory.record, name))
        text = self[name] = data.decode(errors="surrogatepass")
        return text


class Vocabulary:
    """Python's way to one kind of name: `USERS`, `RESOURCES`, `TAGS`, or concepts and groups."""

    def __init__(self, memory: PagedMemory, names: Names, seed: int) -> None:
        self._memory, self.names, self._kind, self._seed = memory, names, _ALL.index(names), seed
        self._ids: dict[str, int] = {"": 0}
        self.texts = Texts(memory, names)
        # Hears of new names, with the id of the first. A borrowed name is followed by an empty one.
        self.on_new: Callable[[int, list[str]], None] | None = None

    def __len__(self) -> int:
        """The highest id."""
        return self.names.last(self._memory.record)

    def id(self, text: str | None) -> int:
        known = self._ids.get(text or "")
        return int(self._remember([text or ""], adding=False)[0]) if known is None else known

    def add(self, texts: Sequence[str]) -> Ids:
        """The ids of the names, which are given one if they have none."""
        ids = np.fromiter(map(self._ids.get, texts, repeat(-1)), np.int32, len(texts))
        if len(missing := np.flatnonzero(ids < 0)):
            ids[missing] = self._remember([texts[n] for n in missing.tolist()], adding=True)
        return ids

    @contextmanager
    def borrowing(self, texts: Sequence[str]) -> Iterator[Ids]:
        """`add`, for the words of a query: new ones are gone again afterwards."""
        known = np.array([self._ids.get(text, -1) for text in texts], np.int32)
        if (known >= 0).all():
            yield known
            return
        last = len(self)
        try:
            yield self.add(texts)
        finally:
            if borrowed := range(last + 1, len(self) + 1):
                self._memory.run(_TAKE_BACK, self._kind, last)
                if self.on_new:
                    self.on_new(last + 1, [""] * len(borrowed))
                for name in borrowed:
                    self.texts.pop(name, None)
                for text in [text for text in texts if self._ids.get(text, 0) > last]:
                    self._ids.pop(text, None)

    def forget(self) -> None:
        """Call it when names have been removed."""
        self._ids = {"": 0}
        self.texts.clear()

    def packed(self, texts: list[str]) -> Packed:
        """It needs no state, so any thread may call it."""
        data = [text.encode(errors="surrogatepass") for text in texts]
        hashes = map(xxh3_64_intdigest, data, repeat(self._seed))
        return Packed(
            texts,
            np.frombuffer(bytearray().join(data), np.uint8),
            np.fromiter(accumulate(map(len, data), initial=0), np.int64, len(data) + 1),
            (np.fromiter(hashes, np.uint64, len(data)) >> 1).view(np.int64),
        )

    def find(self, packed: Packed, *, adding: bool) -> Ids:
        """Past the cache, for a caller that has its own."""
        texts, *arrays = packed
        ids = np.empty(len(texts), np.int32)
        last = self._memory.run(_FIND, self._kind, *arrays, adding, ids)
        if self.on_new and len(new := np.flatnonzero(ids > last)):
            self.on_new(last + 1, [*dict.fromkeys([texts[place] for place in new.tolist()])])
        if self.names is TAGS and len(self.texts) < _REMEMBERED:  # output names most of them
            self.texts.update(compress(zip(ids.tolist(), texts, strict=True), ids.tolist()))
        return ids

    def _remember(self, texts: list[str], *, adding: bool) -> Ids:
        ids = self.find(self.packed(texts), adding=adding)
        if len(self._ids) >= _REMEMBERED:
            self._ids = {"": 0}
        if adding or ids.all():
            self._ids.update(zip(texts, ids.tolist(), strict=True))
        return ids


def _find(
    memory: Memory,
    kind: int,
    text: Row[int],
    starts: Row[int],
    hashes: Row[int],
    adding: bool,
    ids: Row[int],
) -> int:
    """Returns the highest id from before."""
    names = _ALL[kind]
    last = names.last(memory)
    for n in range(len(ids)):
        ids[n] = names.find(memory, text, starts[n], starts[n + 1], hashes[n], adding)
    return last


def _take_back(memory: Memory, kind: int, last: int) -> None:
    names = _ALL[kind]
    while names.last(memory) > last:
        names.remove(memory, names.last(memory))
        names.texts.count_up(memory, 0, -1)


_FIND, _TAKE_BACK = Kernel(_find), Kernel(_take_back)
