"""A row that lists posts in time order, to be read from its end."""

from tagreplay.kernels import Ints, helper
from tagreplay.rows.heap import SIZE, find, mark_changed, renew, stuck

POSTS, _CELLS, _FIRST = range(3)
# A post is known by the cell after its last. Its tags are followed by:
TAG_COUNT, TIME, NAME = range(-3, 0)  # the name tells it from others of its time


@helper
def latest(heap: Ints, row: int) -> int:
    return row + _FIRST + heap[row + _CELLS]


@helper
def before(heap: Ints, post: int) -> int:
    return post + TAG_COUNT - heap[post + TAG_COUNT]


@helper
def tag_cells(heap: Ints, post: int) -> range:
    return range(post + TAG_COUNT - heap[post + TAG_COUNT], post + TAG_COUNT)


@helper
def list_post(heap: Ints, key: int, time: int, name: int, tags: Ints, step: int) -> int:
    """Insert a post, or with a step of -1 remove it. The row, or 0 if stuck."""
    row, size = find(heap, key), len(tags) - TAG_COUNT
    if stuck(heap):
        return 0
    if step > 0 and latest(heap, row) + size > row + heap[row + SIZE]:
        old, row = row, renew(heap, key, _FIRST + size + heap[row + _CELLS] * 3 // 2)
        if not row:
            return 0
        for cell in range(latest(heap, old) - old):
            heap[row + cell] = heap[old + cell]
    mark_changed(heap, row)
    end = post = latest(heap, row)
    while post > row + _FIRST and (heap[post + TIME], heap[post + NAME]) > (time, name):
        post = before(heap, post)
    if step > 0:
        for cell in range(end - 1, post - 1, -1):
            heap[cell + size] = heap[cell]
        for number in range(len(tags)):
            heap[post + number] = tags[number]
        post += size
        heap[post + TAG_COUNT], heap[post + TIME], heap[post + NAME] = len(tags), time, name
    else:
        for cell in range(post - size, end):
            heap[cell] = heap[cell + size] if cell + size < end else 0
    heap[row + POSTS] += step
    heap[row + _CELLS] += step * size
    return row
