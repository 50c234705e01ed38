"""Asking every source about one query."""

from array import array
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tagreplay.candidates import listed_tags
from tagreplay.codes import code_of, common_code
from tagreplay.kernels import Floats, Ints, Kernel
from tagreplay.matrices import Matrix, every
from tagreplay.recommenders.base import Query
from tagreplay.recommenders.bll import Bll
from tagreplay.recommenders.last_requests import LrT
from tagreplay.recommenders.learned import personal, social, textual
from tagreplay.recommenders.learned import pool as p
from tagreplay.recommenders.learned.index import (
    PUBLIC_POSTS,
    PUBLIC_TAGS,
    RESOURCE_POSTS,
    SITE_TAGS,
    USER_POSTS,
    USER_TAGS,
    Associations,
)
from tagreplay.recommenders.learned.pool import offer, offer_best, place_of
from tagreplay.recommenders.learned.words import SPELLING, spell, words
from tagreplay.rows.heap import BLANK, find, stuck
from tagreplay.rows.tallies import leaders
from tagreplay.times import TIME_LIMIT

VIEWS = 6
_MOST_VIEWED = 48
_BLL, _LR_T = Bll(), LrT()
# The question: these fields, and then the codes of further candidates.
_POSTS, _TAGS, _RESOURCE, _NOW, _COOCCURRENCE, _SITE, _ACTIVE, _SEEN, _VIEWED, _EXTRA = range(10)


def gather(
    index: Associations, query: Query, without: str, extra: Sequence[int]
) -> tuple[list[int], list[str]]:
    """Fill the pool's sheet. Returns the candidates' codes, and the words that the query gave."""
    folksonomy, user, resource, pool = query.folksonomy, query.user, query.resource, index.pool
    given = [] if without == "history" else query.ask(_BLL)[:]
    active = seen = len(given)
    if without != "interactions":
        given += query.ask(_LR_T)[:6]
        seen = len(given)
        for view in reversed(folksonomy.windows.last(user, query.time, VIEWS)[-VIEWS:]):
            given += listed_tags(folksonomy, view, query.public)
        del given[_MOST_VIEWED:]
    viewed = len(given)
    if without != "titles":
        given += words(folksonomy.cleaner, query.title, resource)
    own = 0 if without == "history" else common_code(user)
    question = (
        own + (PUBLIC_POSTS if query.public else USER_POSTS),
        own + (PUBLIC_TAGS if query.public else USER_TAGS),
        0 if without == "resource" or not resource else code_of(resource),
        *(int(1000 * max(query.time, -TIME_LIMIT)), without != "cooccurrence", without != "site"),
        *(active, seen, viewed, *extra),
    )
    found = index.rows.run(
        _GATHER.sized(600),
        array("q", question),
        spell(given),
        pool.ints,
        pool.values,
        pool.cells,
        pool.grid,
        pool.sheet,
    )
    return pool.ints[p.CANDIDATES + p.CODE :][:found].tolist(), given


def _gather(
    heap: Ints,
    question: Ints,
    spelled: Ints,
    pool: Ints,
    values: Floats,
    cells: NDArray[np.int64],
    grid: Matrix,
    sheet: Matrix,
) -> int:
    """`cells` and `grid` are `pool` and `values` as arrays."""
    now, terms = question[_NOW], SPELLING * question[_VIEWED]
    posts, own = find(heap, question[_POSTS]), find(heap, question[_TAGS])
    tagged, site = find(heap, question[_RESOURCE] + RESOURCE_POSTS), find(heap, SITE_TAGS)
    if stuck(heap):
        return 0
    for column in every(p.ALL_COLUMNS):
        for place in every(max(pool[p.PLACES] + 1, p.MARK + 1 - p.CONTEXT)):
            grid[column, place] = 0.0
    for cell in every(len(cells)):
        cells[cell] = 0

    # In this order, as later sources build on earlier ones.
    for number in range(_EXTRA, len(question)):
        offer(pool, place_of(pool, question[number]))
    if heap[tagged]:
        social.resource_tags(heap, pool, values, tagged, own)
    personal.ranked(pool, values, p.BLL, spelled, range(question[_ACTIVE]))
    personal.ranked(pool, values, p.LR_T, spelled, range(question[_ACTIVE], question[_SEEN]))
    personal.viewed(pool, values, spelled, range(question[_SEEN], question[_VIEWED]))
    if terms < len(spelled):
        textual.title_tags(heap, pool, values, spelled, terms)
    personal.history(heap, pool, values, posts, own, now)
    if heap[tagged]:
        personal.shared_past(heap, pool, values, posts, tagged)
    if question[_COOCCURRENCE]:
        social.companions(heap, pool, values, p.RESOURCE_SEEDS, p.LEADING, own)
        social.companions(heap, pool, values, p.TITLE_SEEDS, p.WORKING, BLANK)
        if heap[tagged]:
            offer_best(pool, values, p.OWN_LINK, 6)
    if question[_SITE]:
        social.trend(heap, pool, values, now)
        for cell in leaders(heap, site, 8 if terms < len(spelled) else 2):
            offer(pool, place_of(pool, heap[cell]))
        social.site_counts(heap, pool, values, site)

    personal.own_counts(heap, pool, values, own)
    textual.word_counts(heap, pool, values, spelled, terms, site)
    if question[_COOCCURRENCE]:
        social.cooccurrence(heap, pool, values, p.RESOURCE_SEEDS, p.LEADING, p.WITH_RESOURCE)
        social.cooccurrence(heap, pool, values, p.TITLE_SEEDS, p.WORKING, p.WITH_TITLE)

    for column in every(p.SHARED):
        sheet[0, column] = grid[p.ALL_COLUMNS - 1, column]
    for row in every(1 + pool[p.FOUND]):
        sheet[row, p.COLUMNS] = 0.0
    for number in range(pool[p.FOUND]):
        place = pool[p.CANDIDATES + number]
        values[p.ONE + place] = 1.0
        for column in every(p.COLUMNS):
            sheet[1 + number, column] = grid[column, place]
    return pool[p.FOUND]


_GATHER = Kernel(_gather)
