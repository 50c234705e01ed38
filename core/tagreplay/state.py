"""Typed tables behind a bounded write-back cache, over any ordered key-value store."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain
from operator import itemgetter
from typing import Any, Protocol, TypeVar

import msgspec

from tagreplay.errors import StateError

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
Write = tuple[bytes, bytes | None]

DEFAULT_CACHE_MB = 512
# A decoded record takes roughly this much memory, given its encoded size.
_BYTES_PER_BYTE = 7
_BYTES_PER_RECORD = 200
_BYTES_PER_CHANGE = 1000

_encode = msgspec.msgpack.Encoder().encode


class Store(Protocol):
    """Where state lives between commits."""

    def get(self, key: bytes) -> bytes | None: ...

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The entries under a prefix, in key order."""

    def write(self, changes: Iterable[Write]) -> None:
        """Apply all changes or none. A value of None deletes its key."""

    def purge(self) -> None:
        """Destroy every remaining copy of overwritten and deleted values."""

    def close(self) -> None: ...


class MemoryStore:
    """A store that lasts as long as the object."""

    def __init__(self) -> None:
        self.entries: dict[bytes, bytes] = {}

    def get(self, key: bytes) -> bytes | None:
        return self.entries.get(key)

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        return iter(sorted(entry for entry in self.entries.items() if entry[0].startswith(prefix)))

    def write(self, changes: Iterable[Write]) -> None:
        for key, value in list(changes):
            if value is None:
                self.entries.pop(key, None)
            else:
                self.entries[key] = value

    def purge(self) -> None:
        """A dictionary keeps no old copies."""

    def close(self) -> None:
        """There is nothing to release."""


class Table(dict[K, V]):
    """Records by key. `table[key]` reads; every change goes through `edit`, `put` or `remove`.

    An absent record reads as a blank one, and a blank record is not stored. The dictionary itself
    is the cache's young generation, so that a hit costs one lookup.
    """

    def __init__(self, store: Store, name: str, kind: Any, blank: Callable[[], V]) -> None:
        self._store = store
        self._prefix = name.encode() + b"/"
        self._decoder = msgspec.msgpack.Decoder(kind)
        self._new = blank
        self._blank = _encode(blank())
        self._dirty: dict[K, V] = {}
        self._sizes: dict[K, int] = {}
        self._old: dict[K, V] = {}
        self._old_sizes: dict[K, int] = {}
        # While every stored record is cached, a miss needs no read.
        self._all_cached = next(store.scan(self._prefix), None) is None
        self._undo: dict[K, bytes] | None = None

    def __missing__(self, key: K) -> V:
        if self._old and key in self._old:
            record = self._old.pop(key)
            self._sizes[key] = self._old_sizes.pop(key, 0)
        elif self._all_cached or (data := self._store.get(self._prefix + _encode(key))) is None:
            record = self._new()
        else:
            record = self._decode(data)
            self._sizes[key] = len(data)
        self[key] = record
        return record

    def edit(self, key: K) -> V:
        """The record, to be changed in place before the next commit."""
        record = self._dirty[key] = self[key]
        if self._undo is not None and key not in self._undo:
            self._undo[key] = _encode(record)
        return record

    def put(self, key: K, record: V) -> None:
        if self._undo is not None:
            self.edit(key)
        self._old.pop(key, None)
        self[key] = self._dirty[key] = record

    def remove(self, key: K) -> None:
        self.put(key, self._new())

    def read(self, key: K) -> V:
        """The record as of the last commit, past the cache."""
        data = self._store.get(self._prefix + _encode(key))
        return self._new() if data is None else self._decode(data)

    def stored(self) -> Iterator[tuple[Any, V]]:
        """Every key and record as of the last commit, past the cache."""
        for key, data in self._store.scan(self._prefix):
            yield msgspec.msgpack.decode(key[len(self._prefix) :]), self._decode(data)

    def _decode(self, data: bytes) -> V:
        try:
            record: V = self._decoder.decode(data)
        except msgspec.DecodeError as error:
            raise StateError(f"the state is damaged: {self._prefix.decode()}: {error}") from None
        return record

    def _changes(self) -> list[Write]:
        records = list(map(_encode, self._dirty.values()))
        self._sizes.update(zip(self._dirty, map(len, records), strict=True))
        keys = map(self._prefix.__add__, map(_encode, self._dirty))
        values = [None if record == self._blank else record for record in records]
        # RocksDB takes keys in order several times faster.
        return sorted(zip(keys, values, strict=True), key=itemgetter(0))

    def _weight(self) -> int:
        return len(self) * _BYTES_PER_RECORD + sum(self._sizes.values()) * _BYTES_PER_BYTE

    def _age(self) -> None:
        """Drop the records that were not used since the previous call."""
        self._all_cached = self._all_cached and not self._old
        self._old, self._old_sizes, self._sizes = dict(self), self._sizes, {}
        self.clear()


class State:
    """A set of tables that are committed together."""

    def __init__(self, store: Store, cache_mb: float = DEFAULT_CACHE_MB) -> None:
        self.store = store
        self._generation_bytes = cache_mb * 2**20 / 2
        self._tables: dict[str, Table[Any, Any]] = {}

    def table(self, name: str, kind: Any, blank: Callable[[], V]) -> Table[Any, V]:
        """The table of that name. `kind` is its records' type, as msgspec understands it."""
        if name not in self._tables:
            self._tables[name] = Table(self.store, name, kind, blank)
        return self._tables[name]

    @property
    def overflowing(self) -> bool:
        """Whether a commit is due: changed records cannot leave the cache until it is made."""
        changed = sum(len(table._dirty) for table in self._tables.values())
        return changed * _BYTES_PER_CHANGE > self._generation_bytes

    def drop(self, prefix: str) -> None:
        """Delete the stored tables whose names start with `prefix`. None may be open."""
        self.store.write((key, None) for key, _ in self.store.scan(prefix.encode()))

    def commit(self) -> None:
        """Write every change in one atomic batch, then shrink the cache if it is full."""
        tables = self._tables.values()
        self.store.write(chain.from_iterable(table._changes() for table in tables))
        full = sum(table._weight() for table in tables) > self._generation_bytes
        for table in tables:
            table._dirty.clear()
            if full:
                table._age()

    def begin(self) -> None:
        """Start recording changes, so that `end` can take them back."""
        for table in self._tables.values():
            table._undo = {}

    def end(self, *, keep: bool) -> None:
        for table in self._tables.values():
            undo, table._undo = table._undo, None
            for key, data in undo.items() if undo and not keep else ():
                table.put(key, table._decode(data))
