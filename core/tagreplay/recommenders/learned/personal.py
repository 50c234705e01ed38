"""Evidence from the user's own posts and page views."""

import math

from tagreplay.kernels import Floats, Ints, helper
from tagreplay.recommenders.learned import pool as p
from tagreplay.recommenders.learned.index import RESOURCE_POSTS
from tagreplay.recommenders.learned.pool import counted, look_up, offer, offer_best, place_of
from tagreplay.recommenders.learned.social import PEERS
from tagreplay.recommenders.learned.words import CODE, SPELLING
from tagreplay.rows.heap import find
from tagreplay.rows.tallies import leaders
from tagreplay.rows.timelines import NAME, POSTS, TAG_COUNT, TIME, before, latest, tag_cells

_RECENT, _COMPARED = 24, 64  # of the user's latest posts


@helper
def ranked(pool: Ints, values: Floats, column: int, spelled: Ints, tags: range) -> None:
    """Another recommender's list."""
    for tag in tags:
        place = place_of(pool, spelled[SPELLING * tag + CODE])
        values[column + place] = 1 / math.sqrt(tag - tags.start + 1)
        offer(pool, place)


@helper
def viewed(pool: Ints, values: Floats, spelled: Ints, tags: range) -> None:
    """What the latest page views yield, from the newest on."""
    for tag in tags:
        cell = p.LR_N + place_of(pool, spelled[SPELLING * tag + CODE])
        values[cell] += (1 - values[cell]) * (0.3 + 2 / (tag - tags.start + 6))
    if len(tags):
        offer_best(pool, values, p.LR_N, 6)


@helper
def history(heap: Ints, pool: Ints, values: Floats, posts: int, own: int, now: int) -> None:
    post, step = latest(heap, posts), 0.2
    for number in range(min(heap[posts + POSTS], _RECENT)):
        age = max(now - heap[post + TIME], 0) / 1000
        fresh = math.pow(1 + age / 10, -0.2)
        for cell in tag_cells(heap, post):
            place = place_of(pool, heap[cell])
            if not values[p.RECENCY + place]:
                values[p.FRESHNESS + place] = fresh
            values[p.RECENCY + place] += step
            if not number:
                values[p.PREVIOUS + place] = 1.0
                values[p.OVERLAP] += values[p.LEADING + place] / heap[post + TAG_COUNT]
                offer(pool, place)
        if not number:
            values[p.HASTE] = 1 - math.log1p(age) / 16
            values[p.PREVIOUS_TIME] = heap[post + TIME] / 1000
        post, step = before(heap, post), 0.8 * step
    values[p.EXPERIENCE] = math.log1p(heap[posts + POSTS]) / 6
    offer_best(pool, values, p.RECENCY, 8)
    for cell in leaders(heap, own, 8):
        offer(pool, place_of(pool, heap[cell]))


@helper
def shared_past(heap: Ints, pool: Ints, values: Floats, posts: int, resource: int) -> None:
    """What the user did on resources that share tags or taggers with this one."""
    whole, likeness, post = 0.0, 0.0, latest(heap, posts)
    for place in range(1, pool[p.PLACES] + 1):
        whole += values[p.LEADING + place]
    for _ in range(min(heap[posts + POSTS], _COMPARED)):
        like = _compare(heap, pool, values, post) / whole
        likeness += like * like
        for cell in tag_cells(heap, post):
            values[p.SIMILAR + place_of(pool, heap[cell])] += like * like
        post = before(heap, post)
    for place in range(1, pool[p.PLACES] + 1):
        values[p.SIMILAR + place] /= likeness + 0.1
    values[p.LIKENESS] = min(likeness, 1.0)
    post = latest(heap, resource)
    for _ in range(min(heap[resource + POSTS], PEERS)):
        trust = values[p.TRUST + look_up(pool, heap[post + NAME])]
        for cell in tag_cells(heap, post):
            place = look_up(pool, heap[cell])
            values[p.AGREEING + place] = max(values[p.AGREEING + place], trust / (trust + 1))
        post = before(heap, post)
    offer_best(pool, values, p.SIMILAR, 8)
    offer_best(pool, values, p.AGREEING, 10)


@helper
def _compare(heap: Ints, pool: Ints, values: Floats, mine: int) -> float:
    """Read the others' posts beside one of the user's. Returns the weight of the tags in common."""
    # SEEN is a new number for the user's tags on that resource, and its negative for the others.
    mark = values[p.MARK] = values[p.MARK] + 1
    shared = 0.0
    for cell in tag_cells(heap, mine):
        place = place_of(pool, heap[cell])
        values[p.SEEN + place] = mark
        shared += values[p.LEADING + place]
    row = find(heap, heap[mine + NAME] + RESOURCE_POSTS)
    post = latest(heap, row)
    for _ in range(min(heap[row + POSTS], PEERS)):
        same = 0
        for cell in tag_cells(heap, post):
            place = look_up(pool, heap[cell])
            if values[p.SEEN + place] == mark:
                same += 1
            elif values[p.LEADING + place] and values[p.SEEN + place] != -mark:
                values[p.SEEN + place] = -mark
                values[p.DECLINED + place] += 0.2
                shared += values[p.LEADING + place]
        peer = look_up(pool, heap[post + NAME])
        if peer and same:
            overlap = same / max(heap[mine + TAG_COUNT] + heap[post + TAG_COUNT] - same, 1)
            values[p.TRUST + peer] += overlap * overlap
        post = before(heap, post)
    return shared


@helper
def own_counts(heap: Ints, pool: Ints, values: Floats, own: int) -> None:
    for cell in counted(heap, pool, own):
        count = pool[cell + p.COUNT]
        if count:
            values[p.OWN_SHARE + pool[cell]] = count / (heap[own + POSTS] + 1)
            values[p.OWN_COUNT + pool[cell]] = 0.3 + math.log1p(count) / 6
