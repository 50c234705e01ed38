"""Rows by key, in one array of integers.

A row is known by the place of its first cell, which is 0 in a row that holds nothing. When a
kernel needs a row that is not cached, or more room, the heap is `stuck`: the kernel returns, and
`Rows.run` helps it and calls it again.
"""

from tagreplay.codes import KINDS
from tagreplay.kernels import Ints, helper

# `BUSY` counts the cells of the rows that were used since the last `shed`.
# The fields, the keys that are wanted, the blank row, a hash table of rows, the changed keys, rows.
FREE, BUSY, ROWS, PLACES, COMPLETE, SHORT, WANTED, CHANGED, WANTED_KEYS = range(9)
BLANK, DIRECTORY = 80, 96
KEY, SIZE, _FLAGS = range(-3, 0)  # before each row's first cell
HEADER = 3
_USED, _DIRTY = 1, 2


@helper
def stuck(heap: Ints) -> bool:
    return heap[WANTED] + heap[SHORT] > 0


@helper
def _entry(heap: Ints, key: int) -> int:
    """The cell of the directory that has the key's row, or is free for it."""
    mask = heap[PLACES] - 1
    place = key // KINDS + key & mask
    while heap[DIRECTORY + place] and heap[heap[DIRECTORY + place] + KEY] != key:
        place = place + 1 & mask
    return DIRECTORY + place


@helper
def find(heap: Ints, key: int) -> int:
    """The row, or the blank one."""
    row = heap[_entry(heap, key)]
    if row:
        if not heap[row + _FLAGS] & _USED:
            heap[row + _FLAGS] |= _USED
            heap[BUSY] += HEADER + heap[row + SIZE]
        return row if heap[row + SIZE] else BLANK
    if not heap[COMPLETE] and WANTED_KEYS + heap[WANTED] < BLANK - HEADER:
        heap[WANTED_KEYS + heap[WANTED]] = key
        heap[WANTED] += 1
    return BLANK


@helper
def renew(heap: Ints, key: int, size: int) -> int:
    """A row of zeros in the place of the key's, which stays readable for now. 0 if stuck."""
    row = heap[FREE] + HEADER
    if row + size > len(heap) or 2 * heap[ROWS] + 2 > heap[PLACES]:
        heap[SHORT] = HEADER + size
        return 0
    entry = _entry(heap, key)
    heap[row + KEY], heap[row + SIZE], heap[row + _FLAGS] = key, size, _USED
    if heap[entry]:
        heap[BUSY] -= HEADER + heap[heap[entry] + SIZE]
        heap[row + _FLAGS], heap[heap[entry] + KEY] = heap[heap[entry] + _FLAGS], 0
    else:
        heap[ROWS] += 1
    heap[entry], heap[FREE] = row, row + size
    heap[BUSY] += HEADER + size
    return row


@helper
def mark_changed(heap: Ints, row: int) -> None:
    if not heap[row + _FLAGS] & _DIRTY:
        heap[row + _FLAGS] |= _DIRTY
        heap[DIRECTORY + heap[PLACES] + heap[CHANGED]] = heap[row + KEY]
        heap[CHANGED] += 1


@helper
def first_cell(places: int) -> int:
    return DIRECTORY + places + places // 2


def place_row(heap: Ints, key: int, size: int) -> int:
    return renew(heap, key, size)


def locate_changed(heap: Ints, keys: Ints) -> None:
    """Replace each key by its row, which then counts as unchanged."""
    for number in range(len(keys)):
        row = keys[number] = heap[_entry(heap, keys[number])]
        heap[row + _FLAGS] &= ~_DIRTY


def compact(old: Ints, new: Ints, room: int) -> None:
    """Copy as many used rows as fit in `room` and make them idle, or with -1 all as they are."""
    row, shedding = first_cell(old[PLACES]) + HEADER, room >= 0
    while row <= old[FREE]:
        size, flags = old[row + SIZE], old[row + _FLAGS]
        if old[row + KEY] and shedding and (HEADER + size > room or not flags & _USED):
            new[COMPLETE] = 0
        elif old[row + KEY]:
            room -= HEADER + size
            copy = renew(new, old[row + KEY], size)
            for cell in range(size):
                new[copy + cell] = old[row + cell]
            new[copy + _FLAGS] = 0 if shedding else flags & _USED
            if flags & _DIRTY:
                mark_changed(new, copy)
        row += HEADER + size
    new[BUSY] = 0 if shedding else old[BUSY]
