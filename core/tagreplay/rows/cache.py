"""Moving rows between the store and the heap."""

from collections.abc import Callable, Iterator
from typing import Concatenate, ParamSpec, TypeVar

import numpy as np

from tagreplay.kernels import Ints, Kernel
from tagreplay.rows import heap
from tagreplay.rows.heap import BUSY, CHANGED, COMPLETE, FREE, PLACES, ROWS, SHORT, SIZE, WANTED
from tagreplay.state.tables import Store, Write

P = ParamSpec("P")
R = TypeVar("R")

_PLACE = Kernel(heap.place_row)
_LOCATE = Kernel(heap.locate_changed)
_COMPACT = Kernel(heap.compact)


class Rows:
    """A part of the state, whose keys are positive integers."""

    def __init__(self, store: Store, name: str) -> None:
        self._store, self._prefix = store, name.encode() + b"/"
        self._heap = _empty(0, 0)
        self._heap[COMPLETE] = next(store.scan(self._prefix), None) is None

    def run(
        self, kernel: Callable[Concatenate[Ints, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Call a kernel with the heap, until it no longer gets stuck."""
        while True:
            cells = self._heap
            result = kernel(cells, *args, **kwargs)
            if cells[WANTED]:
                wanted = {*cells[heap.WANTED_KEYS :][: cells[WANTED]]}
                cells[WANTED] = 0
                for key in wanted:
                    self._load(key)
            elif cells[SHORT]:
                self._compact()
            else:
                return result

    def read(self, key: int) -> Ints:
        """The row's cells, valid until the next `run`."""
        row = self.run(heap.find, key)
        return self._heap[row : row + self._heap[row + SIZE]]

    def weight(self) -> float:
        return 8 * self._heap[FREE]

    def idle_weight(self) -> float:
        return 8 * (self._heap[FREE] - self._heap[BUSY])

    def changes(self) -> Iterator[Write]:
        cells, prefix = self._heap, self._prefix
        keys = np.sort(cells[heap.DIRECTORY + cells[PLACES] :][: cells[CHANGED]])
        rows, cells[CHANGED] = memoryview(keys.copy()), 0  # type: ignore[arg-type]
        if rows:
            _LOCATE.sized(len(rows))(cells, rows)
        for key, row in zip(keys.tolist(), rows, strict=True):
            data = cells[row : row + cells[row + SIZE]].tobytes() if cells[row] else None
            yield prefix + key.to_bytes(8), data

    def shed(self, share: float) -> None:
        self._compact(int((1 - share) * self._heap[BUSY]))

    def _load(self, key: int) -> None:
        data = memoryview(self._store.get(self._prefix + key.to_bytes(8)) or b"").cast("q")
        while not (row := _PLACE.sized(1)(self._heap, key, len(data))):
            self._compact()
        self._heap[row : row + len(data)] = data

    def _compact(self, room: int = -1) -> None:
        old = self._heap
        new = _empty(old[ROWS], old[FREE] + old[SHORT])
        new[COMPLETE] = old[COMPLETE]
        _COMPACT.sized(old[FREE] // 8)(old, new, room)
        self._heap = new


def _empty(rows: int, cells: int) -> "memoryview[int]":
    """With room to spare, which takes no memory until it is written to."""
    places = 1 << (3 * rows + 8192).bit_length()
    start = heap.first_cell(places)
    empty = memoryview(np.zeros(start + 3 * cells // 2 + (1 << 20), np.int64)).cast("B").cast("q")  # type: ignore[arg-type]
    empty[FREE], empty[PLACES] = start, places
    return empty
