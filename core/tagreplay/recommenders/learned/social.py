"""Evidence from other users' posts."""

import math

from tagreplay.kernels import Floats, Ints, helper
from tagreplay.recommenders.learned import pool as p
from tagreplay.recommenders.learned.index import BY_STEM, DAY, WITH_TAG, day_key
from tagreplay.recommenders.learned.pool import (
    SEEDS,
    counted,
    look_up,
    offer,
    offer_best,
    place_of,
)
from tagreplay.rows.heap import find
from tagreplay.rows.tallies import NOTE, count_of, leaders
from tagreplay.rows.timelines import NAME, POSTS, TAG_COUNT, before, latest, tag_cells

PEERS = 24  # the latest posts that are read of a resource
_TREND_POSTS, _TREND_DAYS = 32, 14


@helper
def resource_tags(heap: Ints, pool: Ints, values: Floats, row: int, own: int) -> None:
    """The leading tags become seeds."""
    size, post, total, first = 0, latest(heap, row), 0.01, pool[p.PLACES]
    # Most of the pool is left for the other sources.
    while size < min(heap[row + POSTS], PEERS) and pool[p.PLACES] < p.ROOM // 3:
        # A post counts by how much of it is in the user's own vocabulary.
        familiar = 0.1
        for cell in tag_cells(heap, post):
            place = place_of(pool, heap[cell])
            values[p.RESOURCE_COUNT + place] += 1
            if count_of(heap, own, heap[cell]):
                familiar += 1
                if pool[p.FOUND] < p.MOST_FOUND // 4:
                    offer(pool, place)
        weight = familiar / (heap[post + TAG_COUNT] + 1)
        total += weight
        for cell in tag_cells(heap, post):
            place = look_up(pool, heap[cell])
            values[p.PEERS + place] += weight
            values[p.BEST_PEER + place] = max(values[p.BEST_PEER + place], weight)
            if not size:
                values[p.RESOURCE_LATEST + place] = 1.0
        post, size = before(heap, post), size + 1
    for place in range(1, pool[p.PLACES] + 1):
        values[p.PEERS + place] /= total
        values[p.RESOURCE_SHARE + place] = values[p.RESOURCE_COUNT + place] / size
        values[p.RESOURCE_COUNT + place] = math.log1p(values[p.RESOURCE_COUNT + place]) / 3
    values[p.TAGGED], values[p.TAGGERS] = 1.0, math.log1p(size) / 3
    values[p.VARIETY] = math.log1p(pool[p.PLACES] - first) / 4
    offer_best(pool, values, p.PEERS, 12)
    best = offer_best(pool, values, p.RESOURCE_SHARE, 14)
    for cell in best:
        tag, share = pool[p.TAGS + pool[cell]], values[p.RESOURCE_SHARE + pool[cell]]
        values[p.LEADING + pool[cell]] = share
        if cell - best.start < SEEDS:
            pool[p.RESOURCE_SEEDS + cell - best.start] = pool[cell]
        stem = heap[find(heap, tag + WITH_TAG) + NOTE]
        for other in leaders(heap, find(heap, stem + BY_STEM), 4):
            if heap[other] != tag and count_of(heap, own, heap[other]):
                place = place_of(pool, heap[other])
                values[p.OWN_SPELLING + place] = max(values[p.OWN_SPELLING + place], share)
                offer(pool, place)
    # The taggers get places too, for how far the user agrees with them.
    post = latest(heap, row)
    for _ in range(size):
        place_of(pool, heap[post + NAME])
        post = before(heap, post)


@helper
def companions(heap: Ints, pool: Ints, values: Floats, first: int, column: int, own: int) -> None:
    """Offer the tags that go with the seeds, whose weights are in `column`."""
    total = _total(pool, values, first, column)
    for seed in range(first, first + SEEDS):
        if pool[seed]:
            row = find(heap, pool[p.TAGS + pool[seed]] + WITH_TAG)
            for cell in leaders(heap, row, 5):
                offer(pool, place_of(pool, heap[cell]))
            weight = values[column + pool[seed]] / total / (heap[row + POSTS] + 2)
            for cell in leaders(heap, row, 16):
                uses = count_of(heap, own, heap[cell])
                if uses:
                    link = weight * heap[cell + 1] * uses / (uses + 2)
                    values[p.OWN_LINK + place_of(pool, heap[cell])] += link


@helper
def cooccurrence(
    heap: Ints, pool: Ints, values: Floats, first: int, column: int, result: int
) -> None:
    """How often each candidate goes with the seeds."""
    total = _total(pool, values, first, column)
    for seed in range(first, first + SEEDS):
        if pool[seed]:
            row = find(heap, pool[p.TAGS + pool[seed]] + WITH_TAG)
            weight = values[column + pool[seed]] / total / (heap[row + POSTS] + 2)
            for cell in counted(heap, pool, row):
                values[result + pool[cell]] += weight * pool[cell + p.COUNT]


@helper
def _total(pool: Ints, values: Floats, first: int, column: int) -> float:
    total = 0.0
    for seed in range(first, first + SEEDS):
        total += values[column + pool[seed]] if pool[seed] else 0.0
    return max(total, 1.0)


@helper
def trend(heap: Ints, pool: Ints, values: Floats, now: int) -> None:
    """The tags of the site's latest posts."""
    left = _TREND_POSTS
    for day in range(now // DAY, now // DAY - _TREND_DAYS, -1):
        row = find(heap, day_key(day))
        post = latest(heap, row)
        for _ in range(min(heap[row + POSTS], left)):
            for cell in tag_cells(heap, post):
                values[p.TREND + place_of(pool, heap[cell])] += 1 / _TREND_POSTS
            post, left = before(heap, post), left - 1
        if not left:
            break
    offer_best(pool, values, p.TREND, 3)


@helper
def site_counts(heap: Ints, pool: Ints, values: Floats, site: int) -> None:
    scale = math.log1p(heap[site + POSTS])
    for cell in counted(heap, pool, site):
        values[p.SITE + pool[cell]] = math.log1p(pool[cell + p.COUNT]) / scale
