"""Arrays by dense id, in paged memory. Kernels do no offset arithmetic but this.

An array's directory lists chunks of 1,024 records. Whatever is to be changed must come from a
method that says so, or the next commit misses it.
"""

from typing import Any, Generic, NamedTuple, TypeVar, overload

import numpy as np

from tagreplay.errors import StateError
from tagreplay.kernels import I4, I8, Row, helper, helpers, hint, inlined, record
from tagreplay.kernels.records import (
    clear_bytes,
    dtype_of,
    move_bytes,
    prefetch,
    record_at,
    view,
)
from tagreplay.state.memory import (
    CHUNK,
    CHUNK_BITS,
    MOST_KEYS,
    OFFSET,
    Memory,
    Offset,
    allocate,
    allocator,
    edit_allocator,
    edit_bytes,
    free,
    log_size,
    numbered,
    read_bytes,
)

R = TypeVar("R")

STORED: dict[str, "Column[Any] | Rows[Any]"] = {}


@record
class Head:
    """Where a row is."""

    start: I8
    length: I4
    count: I4  # for the row's user


_HEAD = dtype_of(Head)
_HEAD_SIZE = _HEAD.itemsize


@helpers
class Column(NamedTuple, Generic[R]):
    """One record for each key. It is blank until it is edited, and never moves."""

    number: int
    dtype: np.dtype[Any]
    size: int

    @inlined
    def get(self, memory: Memory, key: int) -> R:
        return record_at(self.dtype, _read_cell(memory, self.number, key, self.size))  # type: ignore[no-any-return]

    @hint
    def prefetch(self, memory: Memory, key: int) -> None:
        prefetch(view(self.dtype, _read_cell(memory, self.number, key, self.size), 1), 0)

    def edit(self, memory: Memory, key: int) -> R:
        return record_at(self.dtype, _edit_cell(memory, self.number, key, self.size))  # type: ignore[no-any-return]

    def put(self, memory: Memory, key: int, value: R) -> None:
        view(self.dtype, _edit_cell(memory, self.number, key, self.size), 1)[0] = value

    def clear(self, memory: Memory, key: int) -> None:
        clear_bytes(_edit_cell(memory, self.number, key, self.size), self.size)


@helpers
class Rows(NamedTuple, Generic[R]):
    """A list of numbers or records for each key. A row may move whenever its length changes."""

    number: int
    dtype: np.dtype[Any]
    size: int

    @inlined
    def head(self, memory: Memory, key: int) -> Head:
        return _head(memory, self.number, key)

    def count_up(self, memory: Memory, key: int, step: int) -> None:
        record_at(_HEAD, _edit_cell(memory, self.number, key, _HEAD_SIZE)).count += step

    @inlined
    def get(self, memory: Memory, key: int) -> Row[R]:
        head = _head(memory, self.number, key)
        return view(
            self.dtype, read_bytes(memory, head.start, head.length * self.size), head.length
        )

    @inlined
    def first(self, memory: Memory, key: int, limit: int) -> Row[R]:
        head = _head(memory, self.number, key)
        length = min(head.length, limit)
        return view(self.dtype, read_bytes(memory, head.start, length * self.size), length)

    @hint
    def prefetch(self, memory: Memory, key: int) -> None:
        """The row's two ends."""
        head = _head(memory, self.number, key)
        row = view(self.dtype, memory.base + head.start, head.length)
        prefetch(row, 0)
        prefetch(row, len(row) - 1)

    def edit(self, memory: Memory, key: int, start: int, end: int) -> Row[R]:
        """The whole row, of which the items from `start` to before `end` may be changed."""
        head = _head(memory, self.number, key)
        edit_bytes(memory, head.start + start * self.size, (end - start) * self.size)
        return view(
            self.dtype, read_bytes(memory, head.start, head.length * self.size), head.length
        )

    @inlined
    def item(self, memory: Memory, key: int, index: int) -> R:
        """One record, which may be changed. The rest of the row is not loaded."""
        head = _head(memory, self.number, key)
        if not 0 <= index < head.length:
            raise IndexError("no such item in the row")
        return record_at(self.dtype, edit_bytes(memory, head.start + index * self.size, self.size))  # type: ignore[no-any-return]

    def insert(self, memory: Memory, key: int, index: int, count: int) -> Row[R]:
        """Add blank items. The whole row, which may be changed from `index` on."""
        head = _splice(memory, self.number, key, self.size, index, 0, count)
        return view(
            self.dtype, read_bytes(memory, head.start, head.length * self.size), head.length
        )

    def append(self, memory: Memory, key: int) -> R:
        """Add a blank record, and return it to be filled in."""
        index = _head(memory, self.number, key).length
        head = _splice(memory, self.number, key, self.size, index, 0, 1)
        return record_at(self.dtype, memory.base + head.start + index * self.size)  # type: ignore[no-any-return]

    def remove(self, memory: Memory, key: int, index: int, count: int) -> None:
        _splice(memory, self.number, key, self.size, index, count, 0)

    def renew(self, memory: Memory, key: int, length: int) -> Row[R]:
        """Replace the row by a blank one, and return it to be filled in."""
        head = _head(memory, self.number, key)
        if head.length or length:
            _splice(memory, self.number, key, self.size, 0, head.length, 0)
            head = _splice(memory, self.number, key, self.size, 0, 0, length)
        return view(self.dtype, memory.base + head.start, head.length)


def column(name: str, kind: type[R]) -> Column[R]:
    """The name is the array's in every state. `index:INDEX:` before it makes it an index's."""
    assert name not in STORED, name
    made = STORED[name] = Column[R](numbered(name), dtype_of(kind), dtype_of(kind).itemsize)
    return made


@overload
def rows(name: str, kind: type[R]) -> Rows[R]: ...
@overload
def rows(name: str, kind: object) -> Rows[Any]: ...
def rows(name: str, kind: object) -> Rows[Any]:
    assert name not in STORED, name
    made = STORED[name] = Rows[Any](numbered(name), dtype_of(kind), dtype_of(kind).itemsize)
    return made


def directory(memory: Memory, number: int) -> Row[int]:
    """Where each of an array's chunks is, or 0."""
    length = allocator(memory).chunks
    return view(dtype_of(I8), read_bytes(memory, memory.places[number], 8 * length), length)


@helper
def drop_chunk(memory: Memory, number: int, chunk: int, size: int, item_size: int) -> None:
    """Free a chunk of records of `size` bytes and, with an `item_size`, the rows that they head."""
    place = memory.places[number] + 8 * chunk
    start = record_at(OFFSET, read_bytes(memory, place, 8)).value
    if start:
        for key in range(chunk * CHUNK, (chunk + 1) * CHUNK if item_size else 0):
            head = _head(memory, number, key)
            free(memory, number, head.start, head.length * item_size)
        free(memory, number, start, CHUNK * size)
        record_at(OFFSET, edit_bytes(memory, place, 8)).value = 0


@inlined
def _chunk(memory: Memory, number: int, key: int) -> Offset:
    return record_at(OFFSET, read_bytes(memory, memory.places[number] + 8 * (key >> CHUNK_BITS), 1))  # type: ignore[no-any-return]


@inlined
def _read_cell(memory: Memory, number: int, key: int, size: int) -> int:
    return read_bytes(memory, _chunk(memory, number, key).value + (key & CHUNK - 1) * size, size)


@helper
def _edit_cell(memory: Memory, number: int, key: int, size: int) -> int:
    if not 0 <= key < MOST_KEYS:
        raise StateError("the state is full: it has 268 million names or changes of one kind")
    chunk = _chunk(memory, number, key)
    if not chunk.value:
        edit_bytes(memory, memory.places[number] + 8 * (key >> CHUNK_BITS), 8)
        chunk.value = allocate(memory, number, CHUNK * size)
        edit_allocator(memory).chunks = max(allocator(memory).chunks, key // CHUNK + 1)
    return edit_bytes(memory, chunk.value + (key & CHUNK - 1) * size, size)


@inlined
def _head(memory: Memory, number: int, key: int) -> Head:
    place = _chunk(memory, number, key).value + (key & CHUNK - 1) * _HEAD_SIZE
    return record_at(_HEAD, read_bytes(memory, place, 1))  # type: ignore[no-any-return]


@helper
def _splice(
    memory: Memory, number: int, key: int, size: int, index: int, removed: int, added: int
) -> Head:
    """Remove or add items at an index. What lies past a row's end is always zero."""
    head: Head = record_at(_HEAD, _edit_cell(memory, number, key, _HEAD_SIZE))
    if index < 0 or index + removed > head.length:
        raise IndexError("no such items in the row")
    before, after = index * size, (head.length - index - removed) * size
    old, new = head.length * size, (head.length + added - removed) * size
    if log_size(old) == log_size(new):
        place = edit_bytes(memory, head.start + before, max(old, new) - before)
        if after:
            move_bytes(place + added * size, place + removed * size, after)
        if after or removed:
            clear_bytes(place if added else place + after, (added + removed) * size)
    else:
        start = allocate(memory, number, new)
        source, target = read_bytes(memory, head.start, old), edit_bytes(memory, start, new)
        move_bytes(target, source, before)
        move_bytes(target + new - after, source + old - after, after)
        free(memory, number, head.start, old)
        head.start = start
    head.length += added - removed
    return head
