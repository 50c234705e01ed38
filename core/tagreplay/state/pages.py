"""The memory that kernels work in. Its pages are entries of the store."""

import ctypes
import math
import mmap
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from tagreplay.errors import StateError
from tagreplay.kernels import Kernel
from tagreplay.kernels.functions import spend
from tagreplay.kernels.records import Callback, as_array, as_row, dtype_of
from tagreplay.state import arrays
from tagreplay.state.arrays import STORED
from tagreplay.state.memory import (
    CHANGED,
    DIRECTORY,
    FIRST_BLOCK,
    LOAD_PAGE,
    LOADED,
    MOST_ARRAYS,
    MOST_BYTES,
    PAGE,
    SAVED,
    SAVED_PAGES,
    SCRATCH,
    USED,
    Memory,
    allocator,
)
from tagreplay.state.tables import Store, Write

R = TypeVar("R")
_BLANK = bytes(PAGE)
_MEMORY = dtype_of(Memory)
_GROUP = max(1, mmap.PAGESIZE // PAGE)  # pages that the system takes back together
# Addresses are reserved for the largest state, so that nothing ever moves. They cost no memory.
_PRIVATE = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | (0x4000 if sys.platform == "linux" else 0)


class PagedMemory:
    """A part of the state. Kernels read it through `Column`, `Rows` and `Scratch`."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._prefix = store, name.encode() + b"/"
        sizes = [MOST_BYTES, _MEMORY.itemsize, *(s.length * s.size for s in SCRATCH)]
        _, own, *starts, end = np.cumsum([0, *(-(-size // PAGE) * PAGE for size in sizes)]).tolist()
        try:
            self._bytes = mmap.mmap(-1, end, _PRIVATE)
        except OSError as error:
            raise StateError(
                f"cannot reserve {end >> 30} GB of addresses ({error.strerror}): "
                "lift `ulimit -v`, or strict overcommit. Only --cache-mb of them are used"
            ) from None
        self.record: Memory = Memory.from_buffer(self._bytes, own)  # type: ignore[attr-defined]
        self._scalar = np.frombuffer(self._bytes, _MEMORY, 1, own)[0]
        self._flags = as_array(self.record.flags)
        self._last_used, self._commits = np.zeros(len(self._flags), np.uint32), 0
        self.record.base = ctypes.addressof(self.record) - own
        for array, start in zip(SCRATCH, starts, strict=True):
            self.record.places[array.number] = self.record.base + start
        self.record.writable = LOADED | USED | CHANGED
        self.handlers: dict[int, Callable[[int], None]] = {}
        self._failure: BaseException | None = None
        this = weakref.proxy(self)
        self._callback = Callback(lambda request, value: this._handle(request, value))
        self.record.python = ctypes.cast(self._callback, ctypes.c_void_p).value or 0
        self.record.partial = next(store.scan(self._prefix), None) is not None
        self.record.stored, self.record.answered = FIRST_BLOCK // PAGE, True
        self.record.stored = self._end()

    def place(self, directories: dict[str, int]) -> None:
        """Find each array by its name. New arrays are added to `directories`."""
        unused = (n for n in range(2, MOST_ARRAYS) if n not in directories.values())
        for name, array in STORED.items():
            if name not in directories:
                directories[name] = next(unused)
            self.record.places[array.number] = directories[name] * DIRECTORY

    def run(self, kernel: Kernel[R], *arguments: Any) -> R:
        try:
            if compiled := kernel.compiled():
                return compiled(self._scalar, *arguments)
            rows = [as_row(each) if type(each) is np.ndarray else each for each in arguments]
            started = time.perf_counter()
            result = kernel.interpreted(self.record, *rows)
            spend(time.perf_counter() - started)
            return result
        except RuntimeError:
            if self.record.answered:
                raise
            # Only a signal can strike before `_handle` is ready to catch it.
            failure, self._failure = self._failure or KeyboardInterrupt(), None
            self.record.answered = True
            raise failure from None

    def drop(self, prefix: str) -> Iterator[None]:
        """Empty the arrays with this prefix, a little at a time."""
        for name, array in STORED.items():
            sizes = (array.size, 0) if type(array) is arrays.Column else (16, array.size)
            for chunk in self.chunks(array) if name.startswith(prefix) else ():
                self.run(_DROP_CHUNK, array.number, chunk, *sizes)
                yield

    def chunks(self, array: arrays.Column[Any] | arrays.Rows[Any]) -> list[int]:
        """The numbers of those that the array has."""
        return list(np.flatnonzero(as_array(arrays.directory(self.record, array.number))).tolist())

    def preload(self, most_bytes: float) -> None:
        """Load the pages before they are needed, if all of them fit."""
        if self._end() * PAGE - FIRST_BLOCK < most_bytes:
            for key, data in self._store.scan(self._prefix):
                page = int.from_bytes(key[-4:])
                if not self._flags[page] & LOADED:
                    self._fill(page, data)
                    self._flags[page], self.record.loaded = LOADED, self.record.loaded + 1
            self.record.partial = False

    def begin(self) -> None:
        """Start recording changes, so that `end` can take them back."""
        self.record.writable = LOADED | USED | CHANGED | SAVED

    def end(self, *, keep: bool) -> None:
        saved = as_array(SAVED_PAGES.first(self.record, self.record.saved))
        self._flags[saved["page"]] &= ~SAVED & 255
        if not keep:
            np.frombuffer(self._bytes, np.uint8, MOST_BYTES).reshape(-1, PAGE)[saved["page"]] = (
                saved["data"]
            )
        saved["data"] = 0
        self.record.writable, self.record.saved = LOADED | USED | CHANGED, 0

    def weight(self) -> float:
        return self.record.loaded * PAGE

    def idle_weight(self) -> float:
        """Pages leave in the order of their last use, and only as many as must."""
        return 0

    def changes(self) -> Iterator[Write]:
        self.record.stored = max(self.record.stored, self._end())
        flags, self._commits = self._flags[: self.record.stored], self._commits + 1
        used = np.flatnonzero(flags > LOADED)
        changed = used[flags[used] & CHANGED > 0]
        flags[used], self._last_used[used] = LOADED, self._commits
        for page in changed.tolist():
            data = self._bytes[page * PAGE : (page + 1) * PAGE]
            yield self._prefix + page.to_bytes(4), None if data == _BLANK else data

    def shed(self, share: float) -> None:
        end = -(-self._end() // _GROUP) * _GROUP
        groups, last_used = (a[:end].reshape(-1, _GROUP) for a in (self._flags, self._last_used))
        loaded = np.flatnonzero(groups.any(axis=1))
        oldest_first = loaded[last_used[loaded].max(axis=1).argsort(kind="stable")]
        leaving = np.zeros(len(groups), bool)
        leaving[oldest_first[: math.ceil(share * len(loaded))]] = True
        groups[leaving] = 0
        self.record.loaded, self.record.partial = int(np.count_nonzero(groups)), True
        runs = np.flatnonzero(np.diff(leaving, prepend=False, append=False)) * _GROUP * PAGE
        for start, end in runs.reshape(-1, 2).tolist():
            self._bytes.madvise(mmap.MADV_DONTNEED, start, end - start)

    def _end(self) -> int:
        """The page after the last that was ever used."""
        return (FIRST_BLOCK + allocator(self.record).used) // PAGE + 1

    def _handle(self, request: int, value: int) -> None:
        """An error cannot pass through compiled code, so it waits for `run`."""
        try:
            if request == LOAD_PAGE:
                self._fill(value, self._store.get(self._prefix + value.to_bytes(4)) or _BLANK)
            else:
                self.handlers[request](value)
        except BaseException as error:
            self._failure, self.record.answered = error, False
        else:
            self.record.answered = True

    def _fill(self, page: int, data: bytes) -> None:
        if len(data) != PAGE:
            raise StateError(f"the state is damaged: page {page} has {len(data)} bytes")
        self._bytes[page * PAGE : (page + 1) * PAGE] = data


_DROP_CHUNK = Kernel(arrays.drop_chunk)
