"""Typed tables behind a bounded write-back cache, over any ordered key-value store."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import chain, repeat
from operator import itemgetter
from typing import Any, Protocol, TypeVar

import msgspec

from tagreplay.errors import StateError

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")
PartType = TypeVar("PartType", bound="Part")
Write = tuple[bytes, bytes | None]

DEFAULT_CACHE_MB = 960
SWELL = 6  # a decoded record takes about this many times its encoded size
_BYTES_PER_RECORD = 250
_BYTES_PER_CHANGE = 700  # stands in for a size that is not known until the commit

_encode = msgspec.msgpack.Encoder().encode
_first = itemgetter(0)


class Store(Protocol):
    """Where state lives between commits."""

    def get(self, key: bytes) -> bytes | None: ...

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The entries under a prefix, in key order."""

    def write(self, changes: Iterable[Write]) -> None:
        """Apply all changes, which come in key order, or none. A value of None deletes its key."""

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


class Part(Protocol):
    """A cache of the stored entries under one prefix."""

    def weight(self) -> float:
        """Its memory, in bytes."""

    def idle_weight(self) -> float:
        """How much of that was not used since the last `shed`."""

    def changes(self) -> Iterator[Write]:
        """What was changed since the last call, in key order."""

    def shed(self, share: float) -> None:
        """After a commit, drop what is idle, and this share of the rest."""


class Table(dict[K, V]):
    """Records by key. `table[key]` reads; every change goes through `edit`, `put` or `remove`.

    An absent record reads as a blank one, and a blank record is not stored. The dictionary itself
    holds the records in recent use, so that a hit costs one lookup.
    """

    __slots__ = (
        *("_all_cached", "_blank", "_bytes", "_decoder", "_dirty", "_idle"),
        *("_new", "_prefix", "_sizes", "_store", "_swell", "_undo"),
    )

    def __init__(
        self, store: Store, name: str, kind: Any, blank: Callable[[], V], swell: float
    ) -> None:
        self._store = store
        self._prefix = name.encode() + b"/"
        self._decoder = msgspec.msgpack.Decoder(kind)
        self._new = blank
        self._blank = _encode(blank())
        self._dirty: dict[K, V] = {}
        self._idle: dict[K, V] = {}  # not used since the last `shed`
        self._sizes: dict[K, int] = {}
        self._bytes, self._swell = 0, swell
        # While every stored record is cached, a miss needs no read.
        self._all_cached = next(store.scan(self._prefix), None) is None
        self._undo: dict[K, bytes] | None = None

    def __missing__(self, key: K) -> V:
        if self._idle and key in self._idle:
            record = self._idle.pop(key)
        elif self._all_cached or (data := self._store.get(self._prefix + _encode(key))) is None:
            record = self._new()
        else:
            record = self._decode(data)
            self._sizes[key] = len(data)
            self._bytes += len(data)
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
        self._idle.pop(key, None)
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

    def weight(self) -> float:
        records = (len(self) + len(self._idle)) * _BYTES_PER_RECORD
        return records + self._bytes * self._swell + len(self._dirty) * _BYTES_PER_CHANGE

    def idle_weight(self) -> float:
        size = sum(map(self._sizes.get, self._idle, repeat(0)))
        return len(self._idle) * _BYTES_PER_RECORD + size * self._swell

    def changes(self) -> Iterator[Write]:
        dirty, sizes, self._dirty = self._dirty, self._sizes, {}
        self._bytes -= sum(map(sizes.get, dirty, repeat(0)))
        names = map(self._prefix.__add__, map(_encode, dirty))
        for name, key, record in sorted(zip(names, dirty, dirty.values(), strict=True), key=_first):
            data = _encode(record)
            sizes[key] = size = len(data)
            self._bytes += size
            yield name, None if data == self._blank else data

    def shed(self, share: float) -> None:
        held = len(self) + len(self._idle)
        room = (1 - share) * (Table.weight(self) - self.idle_weight())
        sizes, self._sizes, self._idle = self._sizes, {}, {}
        # The records that are used most tend to be the first in.
        for key, record in self.items():
            room -= _BYTES_PER_RECORD + sizes.get(key, 0) * self._swell
            if room < -1:
                break
            self._idle[key], self._sizes[key] = record, sizes.get(key, 0)
        self.clear()
        self._bytes = sum(self._sizes.values())
        self._all_cached &= len(self._idle) == held

    def _decode(self, data: bytes) -> V:
        try:
            record: V = self._decoder.decode(data)
        except msgspec.DecodeError as error:
            raise StateError(f"the state is damaged: {self._prefix.decode()}: {error}") from None
        return record


class State:
    """A set of tables that are committed together."""

    def __init__(self, store: Store, cache_mb: float = DEFAULT_CACHE_MB) -> None:
        self.store = store
        self.budget = cache_mb * 2**20
        self.before_commit: list[Callable[[], None]] = []  # for work that was put off
        self._failed = False
        self._parts: dict[str, Any] = {}
        self._fleeting: list[Part] = []
        self._recording: list[Table[Any, Any]] = []

    def table(
        self,
        name: str,
        kind: Any,
        blank: Callable[[], V],
        swell: float = SWELL,
        fleeting: bool = False,
    ) -> Table[Any, V]:
        """The table of that name. `kind` is its records' type, as msgspec understands it.

        The records of a `fleeting` table are seldom used for long, and get little of the cache.
        """
        if name not in self._parts:
            self._parts[name] = Table(self.store, name, kind, blank, swell)
            self._fleeting += [self._parts[name]] * fleeting
        return self._parts[name]  # type: ignore[no-any-return]

    def attach(self, name: str, kind: Callable[[Store, str], PartType]) -> PartType:
        """Add a part that is no table."""
        part = self._parts[name] = kind(self.store, name)
        return part

    @property
    def overflowing(self) -> bool:
        """Whether a commit is due: records leave the cache only then."""
        return (
            _weight(self._parts.values()) > self.budget or _weight(self._fleeting) > self.budget / 4
        )

    @property
    def open_parts(self) -> set[str]:
        return set(self._parts)

    def close_parts(self, named: Callable[[str], bool]) -> None:
        """Forget their caches, with any changes that are not committed."""
        closed = {id(self._parts.pop(name)) for name in filter(named, self.open_parts)}
        self._fleeting = [part for part in self._fleeting if id(part) not in closed]

    def drop(self, prefix: str) -> None:
        """Delete the stored tables whose names start with `prefix`, and close them."""
        self.close_parts(lambda name: name.startswith(prefix))
        self.store.write((key, None) for key, _ in self.store.scan(prefix.encode()))

    def commit(self) -> None:
        """Write every change in one atomic batch, then shrink the cache if it is nearly full."""
        if self._failed:
            raise StateError("an earlier commit failed: reopen the state to go on")
        self._failed = True  # the parts hand their changes over only once
        for finish in self.before_commit:
            finish()
        names = sorted(self._parts, key=lambda name: name + "/")
        self.store.write(chain.from_iterable(self._parts[name].changes() for name in names))
        self._failed = False
        if _weight(self._fleeting) > self.budget / 20:
            for part in self._fleeting:
                part.shed(1)
        if (weight := _weight(self._parts.values())) > 0.85 * self.budget:
            weight -= sum([part.idle_weight() for part in self._parts.values()])
            for part in self._parts.values():
                part.shed(max(0, 1 - 0.7 * self.budget / max(weight, 1)))

    def work_through(self, steps: Iterable[None]) -> None:
        """Do a long job, with a commit between two steps whenever the cache is full."""
        for _ in steps:
            if self.overflowing:
                self.commit()

    def begin(self, prefix: str) -> None:
        """Start recording the changes to some tables, so that `end` can take them back."""
        self._recording = [part for name, part in self._parts.items() if name.startswith(prefix)]
        for table in self._recording:
            table._undo = {}

    def end(self, *, keep: bool) -> None:
        while self._recording:
            table = self._recording.pop()
            undo, table._undo = table._undo, None
            for key, data in undo.items() if undo and not keep else ():
                table.put(key, table._decode(data))


def _weight(parts: Iterable[Part]) -> float:
    return sum([part.weight() for part in parts])
