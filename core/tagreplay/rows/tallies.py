"""A row that counts tags, and knows its leaders: by count, then by code."""

from tagreplay.codes import KINDS
from tagreplay.kernels import Ints, helper
from tagreplay.rows.heap import find, mark_changed, renew, stuck

# The fields, of which two are the caller's; then the leaders, and a hash table, of (tag, count).
POSTS, TAGS, _CAPACITY, _STALE, NOTE, OTHER_NOTE, _LEADERS = range(7)
_MOST_LEADERS = 16


@helper
def _table(heap: Ints, row: int) -> int:
    return row + _LEADERS + 2 * min(heap[row + _CAPACITY], _MOST_LEADERS)


@helper
def _cell(heap: Ints, row: int, tag: int) -> int:
    """The cell that has the tag, or is free for it."""
    capacity = heap[row + _CAPACITY]
    table = row + _LEADERS + 2 * (capacity if capacity < _MOST_LEADERS else _MOST_LEADERS)
    place = tag // KINDS & capacity - 1
    while heap[table + 2 * place] != tag and heap[table + 2 * place]:
        place = place + 1 & capacity - 1
    return table + 2 * place


@helper
def count_of(heap: Ints, row: int, tag: int) -> int:
    return heap[_cell(heap, row, tag) + 1] if heap[row] else 0


@helper
def counts_of(heap: Ints, row: int, cells: Ints, tags: range, shift: int) -> None:
    """`count_of` for the tags in some cells, in a row with posts. Counts go `shift` further."""
    table, mask = _table(heap, row), 2 * heap[row + _CAPACITY] - 2
    for cell in tags:
        tag = cells[cell]
        first = table + (tag // (KINDS // 2) & mask)
        passed = heap[first] != 0 and heap[first] != tag
        cells[cell + shift] = heap[(_cell(heap, row, tag) if passed else first) + 1]


@helper
def leaders(heap: Ints, row: int, limit: int) -> range:
    """The cells of the most frequent tags. Each is followed by its count."""
    if heap[row + _STALE]:
        heap[row + _STALE], table = 0, _table(heap, row)
        for cell in range(table, table + 2 * heap[row + _CAPACITY], 2):
            if heap[cell] and _beats(heap, heap[cell], heap[cell + 1], table - 2):
                _lead(heap, row, heap[cell], heap[cell + 1])
    return range(row + _LEADERS, row + _LEADERS + 2 * min(limit, heap[row + TAGS]), 2)


def entries(row: Ints) -> Ints:
    """A row's (tag, count) pairs in no order, among pairs of zeros."""
    return row[_table(row, 0) :] if row else row


@helper
def _beats(heap: Ints, tag: int, count: int, cell: int) -> bool:
    return count > heap[cell + 1] or (count == heap[cell + 1] and tag < heap[cell])


@helper
def _lead(heap: Ints, row: int, tag: int, count: int) -> None:
    """Move a leader to its rank, or let a tag take over from the last."""
    cell, last = row + _LEADERS, _table(heap, row) - 2
    while cell < last and heap[cell] != tag and heap[cell]:
        cell += 2
    while cell > row + _LEADERS and _beats(heap, tag, count, cell - 2):
        heap[cell], heap[cell + 1] = heap[cell - 2], heap[cell - 1]
        cell -= 2
    while cell < last and not _beats(heap, tag, count, cell + 2):
        heap[cell], heap[cell + 1] = heap[cell + 2], heap[cell + 3]
        cell += 2
    heap[cell], heap[cell + 1] = tag, count


@helper
def _vacate(heap: Ints, row: int, cell: int) -> None:
    """Empty a cell, and move up the tags that had to pass it."""
    heap[row + TAGS] -= 1
    heap[cell], table = 0, _table(heap, row)
    while True:
        cell = table + (cell + 2 - table & 2 * heap[row + _CAPACITY] - 1)
        tag, count = heap[cell], heap[cell + 1]
        if not tag:
            return
        heap[cell] = heap[cell + 1] = 0
        new = _cell(heap, row, tag)
        heap[new], heap[new + 1] = tag, count


@helper
def _grown(heap: Ints, key: int, old: int, tags: int) -> int:
    capacity = 2
    while 4 * tags > 3 * capacity:
        capacity *= 2
    row = renew(heap, key, _LEADERS + 2 * min(capacity, _MOST_LEADERS) + 2 * capacity)
    if row:
        table = _table(heap, old)
        for cell in range(table - old):
            heap[row + cell] = heap[old + cell]
        heap[row + _CAPACITY] = capacity
        for cell in range(table, table + 2 * heap[old + _CAPACITY], 2):
            if heap[cell]:
                new = _cell(heap, row, heap[cell])
                heap[new], heap[new + 1] = heap[cell], heap[cell + 1]
    return row


@helper
def count_post(heap: Ints, key: int, tags: Ints, chosen: range, step: int) -> int:
    """Count some of a post's tags, or with a step of -1 take them back. The row, or 0 if stuck."""
    row = find(heap, key)
    if stuck(heap):
        return 0
    if step > 0 and 4 * (heap[row + TAGS] + len(chosen)) > 3 * heap[row + _CAPACITY]:
        needed = heap[row + TAGS]
        for number in chosen:
            needed += not count_of(heap, row, tags[number])
        if 4 * needed > 3 * heap[row + _CAPACITY]:
            row = _grown(heap, key, row, needed)
            if not row:
                return 0
    mark_changed(heap, row)
    heap[row + POSTS] += step
    last = _table(heap, row) - 2
    for number in chosen:
        tag = tags[number]
        cell = _cell(heap, row, tag)
        heap[row + TAGS] += heap[cell] == 0
        count = heap[cell + 1] + step
        heap[cell], heap[cell + 1] = tag, count
        if heap[row + _STALE]:
            pass
        elif count and _beats(heap, tag, count, last):
            _lead(heap, row, tag, count)
        elif step < 0 and (heap[last] == tag or _beats(heap, tag, count + 1, last)):
            # Who follows is found when the leaders are next read.
            heap[row + _STALE] = 1
            for leader in range(row + _LEADERS, last + 2):
                heap[leader] = 0
        if not count:
            _vacate(heap, row, cell)
    return row
