"""Paged memory as kernels see it: working space, access to stored pages, and allocation.

Memory starts with a directory for each array. Blocks follow, whose sizes are powers of two. A page
is loaded when it is first read, and marked before it is changed.
"""

from itertools import count
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import numpy as np

from tagreplay.errors import StateError
from tagreplay.kernels import I8, U1, Bool, Row, fixed, helper, helpers, inlined, record
from tagreplay.kernels.functions import CONSTANTS, never_inlined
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
CHUNK_BITS = 10
CHUNK = 1 << CHUNK_BITS
# Directory 0 stays blank, and serves as every missing chunk. Directory 1 holds the allocator.
DIRECTORY = 8 * MOST_KEYS // CHUNK
FIRST_BLOCK = MOST_ARRAYS * DIRECTORY
LOADED, USED, CHANGED, SAVED = 1, 2, 4, 8  # a page's flags. A commit leaves only the first
request = count().__next__  # gives the number of a new kind of request to Python
LOAD_PAGE = request()

SCRATCH: list["Scratch[Any]"] = []
_NUMBERED: list[str] = []


@record
class Memory:
    """What every kernel is given."""

    base: I8  # the address of offset 0
    python: I8  # the address of the function that takes requests
    answered: Bool  # whether it got through the last one
    partial: Bool  # whether the store has pages that are not loaded. Only then are reads noted
    stored: I8  # pages from this one on are in no store
    loaded: I8  # how many pages are
    writable: U1  # a page's flags once it may be changed. With `SAVED`, it is copied first
    saved: I8  # how many were
    places: Annotated[Row[int], fixed(I8, 2 * MOST_ARRAYS)]  # each array's, by its number
    flags: Annotated[Row[int], fixed(U1, MOST_BYTES // PAGE)]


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


OFFSET, _ALLOCATOR, _BLOCKS = dtype_of(Offset), dtype_of(Allocator), dtype_of(Blocks)
_ALLOCATOR_SIZE, _BLOCKS_SIZE, _SAVED_SIZE = _ALLOCATOR.itemsize, _BLOCKS.itemsize, PAGE + 8
_SIZES = 40  # of blocks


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


def scratch(kind: type[R] | Any, length: int = 1) -> Scratch[R]:
    dtype = dtype_of(kind)
    SCRATCH.append(Scratch(numbered(f"scratch {length}"), dtype, dtype.itemsize, length))
    return SCRATCH[-1]


def numbered(name: str) -> int:
    """A new array's index in `Memory.places`."""
    CONSTANTS.append(name)
    _NUMBERED.append(name)
    return len(_NUMBERED) - 1


SAVED_PAGES: Scratch[SavedPage] = scratch(SavedPage, MOST_BYTES // PAGE // 4)


@helper
def ask_python(memory: Memory, kind: int, value: int) -> None:
    memory.answered = False
    call_back(memory.python, kind, value)
    if not memory.answered:
        raise RuntimeError  # `PagedMemory.run` raises the true error in its place


@helper
def allocator(memory: Memory) -> Allocator:
    return record_at(_ALLOCATOR, read_bytes(memory, DIRECTORY, _ALLOCATOR_SIZE))  # type: ignore[no-any-return]


@helper
def edit_allocator(memory: Memory) -> Allocator:
    return record_at(_ALLOCATOR, edit_bytes(memory, DIRECTORY, _ALLOCATOR_SIZE))  # type: ignore[no-any-return]


@inlined
def read_bytes(memory: Memory, start: int, size: int) -> int:
    """Have these bytes loaded, and return their address."""
    first, last = start >> PAGE_BITS, start + size - 1 >> PAGE_BITS
    if memory.partial and (first < last or not memory.flags[first] & USED):
        _use(memory, first, last)
    return memory.base + start


@inlined
def edit_bytes(memory: Memory, start: int, size: int) -> int:
    first, last = start >> PAGE_BITS, start + size - 1 >> PAGE_BITS
    if first < last or memory.flags[first] != memory.writable:
        _change(memory, first, last)
    return memory.base + start


@never_inlined
def _use(memory: Memory, first: int, last: int) -> None:
    end, all_used = max(first, last) + 1, True
    flags: Row[int] = memory.flags[first:end]  # type: ignore[index,assignment]
    for place in range(len(flags)):  # without a branch, so that a long row costs little
        all_used &= flags[place] & USED != 0
    if all_used:
        return
    for page in range(first, end):
        if not memory.flags[page] & USED:
            if not memory.flags[page] & LOADED:
                if page < memory.stored:
                    ask_python(memory, LOAD_PAGE, page)
                memory.loaded += 1
            memory.flags[page] |= LOADED | USED


@never_inlined
def _change(memory: Memory, first: int, last: int) -> None:
    _use(memory, first, last)
    for page in range(first, last + 1):
        if memory.writable & ~memory.flags[page] & SAVED:
            SAVED_PAGES.part(memory, memory.saved, 1)[0].page = page
            copy = memory.places[SAVED_PAGES.number] + memory.saved * _SAVED_SIZE + 8
            move_bytes(copy, memory.base + page * PAGE, PAGE)
            memory.saved += 1
        memory.flags[page] = memory.writable


@helper
def log_size(size: int) -> int:
    """The least block for this many bytes has 2**n, where no block is 0."""
    return max(bit_length(size - 1), 4) if size else 0


@helper
def _spare(memory: Memory, number: int, size: int) -> Blocks:
    index = memory.places[number] // DIRECTORY * _SIZES + log_size(size)
    return record_at(_BLOCKS, edit_bytes(memory, DIRECTORY + index * _BLOCKS_SIZE, _BLOCKS_SIZE))  # type: ignore[no-any-return]


@helper
def allocate(memory: Memory, number: int, size: int) -> int:
    if not size:
        return 0
    spare, size = _spare(memory, number, size), 1 << log_size(size)
    start = spare.freed
    if start:
        link = record_at(OFFSET, edit_bytes(memory, start, 8))
        spare.freed, link.value = link.value, 0
        return start
    if not spare.fresh % PAGE:
        pages = edit_allocator(memory)
        if FIRST_BLOCK + pages.used + max(size, PAGE) > MOST_BYTES:
            raise StateError("the state is full: it has 64 GB")
        spare.fresh = FIRST_BLOCK + pages.used
        pages.used += max(size, PAGE)
    spare.fresh += size
    return spare.fresh - size


@helper
def free(memory: Memory, number: int, start: int, size: int) -> None:
    """A free block is cleared, so that it keeps nothing of an erased user."""
    if size:
        spare, address = _spare(memory, number, size), edit_bytes(memory, start, max(size, 8))
        clear_bytes(address, size)
        record_at(OFFSET, address).value, spare.freed = spare.freed, start
