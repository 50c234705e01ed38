"""Arrays by dense id, in paged memory. All offset arithmetic is here.

Memory starts with a directory for each array, which lists chunks of 1,024 records. Chunks and rows
are blocks, whose sizes are powers of two. A page is loaded when it is first read. Whatever is to
be changed must come from a method that says so, or the next commit misses it.
"""

from typing import Annotated, Any, Generic, NamedTuple, TypeVar, overload

import numpy as np

from tagreplay.errors import StateError
from tagreplay.kernels import I4, I8, U1, Bool, Row, fixed, helper, helpers, inlined, record
from tagreplay.kernels.functions import CONSTANTS
from tagreplay.kernels.records import (
    bit_length,
    call_back,
    clear_bytes,
    dtype_of,
    move_bytes,
    record_at,
    view,
)

R = TypeVar("R")

PAGE_BITS = 12
PAGE = 1 << PAGE_BITS
MOST_BYTES = 1 << 36
MOST_KEYS = 1 << 28
MOST_ARRAYS = 128
_CHUNK_BITS = 10
CHUNK = 1 << _CHUNK_BITS
# Directory 0 stays blank, and serves as every missing chunk. Directory 1 holds the allocator.
DIRECTORY = 8 * MOST_KEYS // CHUNK
FIRST_BLOCK = MOST_ARRAYS * DIRECTORY
LOADED, USED, CHANGED, SAVED = 1, 2, 4, 8  # a page's flags
LOAD_PAGE = 0  # a request to Python

STORED: dict[str, "Column[Any] | Rows[Any]"] = {}
SCRATCH: list["Scratch[Any]"] = []


@record
class Memory:
    """What every kernel is given."""

    base: I8  # the address of offset 0
    python: I8  # the address of the function that takes requests
    answered: Bool  # whether it got through the last one
    stored: I8  # pages from this one on are in no store
    loaded: I8  # how many pages are
    writable: U1  # a page's flags once it may be changed. With `SAVED`, it is copied first
    saved: I8  # how many were
    places: Annotated[Row[int], fixed(I8, 2 * MOST_ARRAYS)]  # each array's, by its number
    flags: Annotated[Row[int], fixed(U1, MOST_BYTES // PAGE)]


@record
class Head:
    """Where a row is."""

    start: I8
    length: I4
    count: I4  # for the row's user


@record
class Offset:
    value: I8


@record
class Allocator:
    used: I8  # bytes after `FIRST_BLOCK`
    chunks: I8  # no directory lists more


@record
class Blocks:
    """One array's spare blocks of one size. Arrays share no page, so cold ones leave the cache."""

    freed: I8  # a block, which holds the next one
    fresh: I8  # the next block of a page that is being divided


@record
class SavedPage:
    page: I8
    data: Annotated[Row[int], fixed(U1, PAGE)]


_HEAD, _OFFSET, _ALLOCATOR = dtype_of(Head), dtype_of(Offset), dtype_of(Allocator)
_HEAD_SIZE, _ALLOCATOR_SIZE, _SAVED_SIZE = _HEAD.itemsize, _ALLOCATOR.itemsize, PAGE + 8
_BLOCKS, _BLOCKS_SIZE, _SIZES = dtype_of(Blocks), dtype_of(Blocks).itemsize, 40


@helpers
class Scratch(NamedTuple, Generic[R]):
    """Working memory, which is not stored. Only what is written to takes room."""

    number: int
    dtype: np.dtype[Any]
    size: int
    length: int

    @inlined
    def row(self, memory: Memory) -> Row[R]:
        return view(self.dtype, memory.places[self.number], self.length)

    @inlined
    def first(self, memory: Memory, length: int) -> Row[R]:
        return view(self.dtype, memory.places[self.number], min(length, self.length))

    def part(self, memory: Memory, start: int, length: int) -> Row[R]:
        if start + length > self.length:
            raise IndexError("past the end of the working memory")
        return view(self.dtype, memory.places[self.number] + start * self.size, length)

    def clear(self, memory: Memory, start: int, length: int) -> None:
        self.part(memory, start, length)
        clear_bytes(memory.places[self.number] + start * self.size, length * self.size)

    @inlined
    def one(self, memory: Memory) -> R:
        return record_at(self.dtype, memory.places[self.number])  # type: ignore[no-any-return]


@helpers
class Column(NamedTuple, Generic[R]):
    """One record for each key. It is blank until it is edited, and never moves."""

    number: int
    dtype: np.dtype[Any]
    size: int

    @inlined
    def get(self, memory: Memory, key: int) -> R:
        return record_at(self.dtype, _read_cell(memory, self.number, key, self.size))  # type: ignore[no-any-return]

    def edit(self, memory: Memory, key: int) -> R:
        return record_at(self.dtype, _edit_cell(memory, self.number, key, self.size))  # type: ignore[no-any-return]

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
        return view(self.dtype, _read(memory, head.start, head.length * self.size), head.length)

    @inlined
    def first(self, memory: Memory, key: int, limit: int) -> Row[R]:
        head = _head(memory, self.number, key)
        length = min(head.length, limit)
        return view(self.dtype, _read(memory, head.start, length * self.size), length)

    def edit(self, memory: Memory, key: int, start: int, end: int) -> Row[R]:
        """The whole row, of which the items from `start` to before `end` may be changed."""
        head = _head(memory, self.number, key)
        _edit(memory, head.start + start * self.size, (end - start) * self.size)
        return view(self.dtype, _read(memory, head.start, head.length * self.size), head.length)

    def insert(self, memory: Memory, key: int, index: int, count: int) -> Row[R]:
        """Add blank items. The whole row, which may be changed from `index` on."""
        head = _splice(memory, self.number, key, self.size, index, 0, count)
        return view(self.dtype, _read(memory, head.start, head.length * self.size), head.length)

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


def scratch(kind: type[R] | Any, length: int = 1) -> Scratch[R]:
    dtype = dtype_of(kind)
    SCRATCH.append(Scratch(_numbered(f"scratch {length}"), dtype, dtype.itemsize, length))
    return SCRATCH[-1]


def column(name: str, kind: type[R]) -> Column[R]:
    """The name is the array's in every state. `index:INDEX:` before it makes it an index's."""
    made = STORED[name] = Column[R](_numbered(name), dtype_of(kind), dtype_of(kind).itemsize)
    return made


@overload
def rows(name: str, kind: type[R]) -> Rows[R]: ...
@overload
def rows(name: str, kind: object) -> Rows[Any]: ...
def rows(name: str, kind: object) -> Rows[Any]:
    made = STORED[name] = Rows[Any](_numbered(name), dtype_of(kind), dtype_of(kind).itemsize)
    return made


def _numbered(name: str) -> int:
    assert name not in STORED, name
    CONSTANTS.append(name)
    return len(STORED) + len(SCRATCH)


SAVED_PAGES: Scratch[SavedPage] = scratch(SavedPage, MOST_BYTES // PAGE // 4)


@helper
def ask_python(memory: Memory, request: int, value: int) -> None:
    memory.answered = False
    call_back(memory.python, request, value)
    if not memory.answered:
        raise RuntimeError  # `PagedMemory.run` raises the true error in its place


@helper
def allocator(memory: Memory) -> Allocator:
    return record_at(_ALLOCATOR, _read(memory, DIRECTORY, _ALLOCATOR_SIZE))  # type: ignore[no-any-return]


def directory(memory: Memory, number: int) -> Row[int]:
    """Where each of an array's chunks is, or 0."""
    length = allocator(memory).chunks
    return view(dtype_of(I8), _read(memory, memory.places[number], 8 * length), length)


@helper
def drop_chunk(memory: Memory, number: int, chunk: int, size: int, item_size: int) -> None:
    """Free a chunk of records of `size` bytes and, with an `item_size`, the rows that they head."""
    place = memory.places[number] + 8 * chunk
    start = record_at(_OFFSET, _read(memory, place, 8)).value
    if start:
        for key in range(chunk * CHUNK, (chunk + 1) * CHUNK if item_size else 0):
            head = _head(memory, number, key)
            _free(memory, number, head.start, head.length * item_size)
        _free(memory, number, start, CHUNK * size)
        record_at(_OFFSET, _edit(memory, place, 8)).value = 0


@inlined
def _read(memory: Memory, start: int, size: int) -> int:
    """Have these bytes loaded, and return their address."""
    first, last = start >> PAGE_BITS, start + size - 1 >> PAGE_BITS
    if first < last or not memory.flags[first] & USED:
        _use(memory, first, last)
    return memory.base + start


@inlined
def _edit(memory: Memory, start: int, size: int) -> int:
    first, last = start >> PAGE_BITS, start + size - 1 >> PAGE_BITS
    if first < last or memory.flags[first] != memory.writable:
        _change(memory, first, last)
    return memory.base + start


@helper
def _use(memory: Memory, first: int, last: int) -> None:
    for page in range(first, max(first, last) + 1):
        if not memory.flags[page] & USED:
            if not memory.flags[page] & LOADED:
                if page < memory.stored:
                    ask_python(memory, LOAD_PAGE, page)
                memory.loaded += 1
            memory.flags[page] |= LOADED | USED


@helper
def _change(memory: Memory, first: int, last: int) -> None:
    _use(memory, first, last)
    for page in range(first, last + 1):
        if memory.writable & ~memory.flags[page] & SAVED:
            SAVED_PAGES.part(memory, memory.saved, 1)[0].page = page
            copy = memory.places[SAVED_PAGES.number] + memory.saved * _SAVED_SIZE + 8
            move_bytes(copy, memory.base + page * PAGE, PAGE)
            memory.saved += 1
        memory.flags[page] = memory.writable


@inlined
def _chunk(memory: Memory, number: int, key: int) -> Offset:
    return record_at(_OFFSET, _read(memory, memory.places[number] + 8 * (key >> _CHUNK_BITS), 1))  # type: ignore[no-any-return]


@inlined
def _read_cell(memory: Memory, number: int, key: int, size: int) -> int:
    return _read(memory, _chunk(memory, number, key).value + (key & CHUNK - 1) * size, size)


@helper
def _edit_cell(memory: Memory, number: int, key: int, size: int) -> int:
    if not 0 <= key < MOST_KEYS:
        raise StateError("the state is full: it has 268 million names or changes of one kind")
    chunk = _chunk(memory, number, key)
    if not chunk.value:
        _edit(memory, memory.places[number] + 8 * (key >> _CHUNK_BITS), 8)
        chunk.value = _allocate(memory, number, CHUNK * size)
        _edit(memory, DIRECTORY, _ALLOCATOR_SIZE)
        allocator(memory).chunks = max(allocator(memory).chunks, key // CHUNK + 1)
    return _edit(memory, chunk.value + (key & CHUNK - 1) * size, size)


@inlined
def _head(memory: Memory, number: int, key: int) -> Head:
    place = _chunk(memory, number, key).value + (key & CHUNK - 1) * _HEAD_SIZE
    return record_at(_HEAD, _read(memory, place, 1))  # type: ignore[no-any-return]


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
    if _log_size(old) == _log_size(new):
        place = _edit(memory, head.start + before, max(old, new) - before)
        if after:
            move_bytes(place + added * size, place + removed * size, after)
        if after or removed:
            clear_bytes(place if added else place + after, (added + removed) * size)
    else:
        start = _allocate(memory, number, new)
        source, target = _read(memory, head.start, old), _edit(memory, start, new)
        move_bytes(target, source, before)
        move_bytes(target + new - after, source + old - after, after)
        _free(memory, number, head.start, old)
        head.start = start
    head.length += added - removed
    return head


@helper
def _log_size(size: int) -> int:
    """The least block for this many bytes has 2**n, where no block is 0."""
    return max(bit_length(size - 1), 4) if size else 0


@helper
def _spare(memory: Memory, number: int, size: int) -> Blocks:
    index = memory.places[number] // DIRECTORY * _SIZES + _log_size(size)
    return record_at(_BLOCKS, _edit(memory, DIRECTORY + index * _BLOCKS_SIZE, _BLOCKS_SIZE))  # type: ignore[no-any-return]


@helper
def _allocate(memory: Memory, number: int, size: int) -> int:
    if not size:
        return 0
    spare, size = _spare(memory, number, size), 1 << _log_size(size)
    start = spare.freed
    if start:
        link = record_at(_OFFSET, _edit(memory, start, 8))
        spare.freed, link.value = link.value, 0
        return start
    if not spare.fresh % PAGE:
        pages: Allocator = record_at(_ALLOCATOR, _edit(memory, DIRECTORY, _ALLOCATOR_SIZE))
        if FIRST_BLOCK + pages.used + max(size, PAGE) > MOST_BYTES:
            raise StateError("the state is full: it has 64 GB")
        spare.fresh = FIRST_BLOCK + pages.used
        pages.used += max(size, PAGE)
    spare.fresh += size
    return spare.fresh - size


@helper
def _free(memory: Memory, number: int, start: int, size: int) -> None:
    """A free block is cleared, so that it keeps nothing of an erased user."""
    if size:
        spare, address = _spare(memory, number, size), _edit(memory, start, max(size, 8))
        clear_bytes(address, size)
        record_at(_OFFSET, address).value, spare.freed = spare.freed, start
