"""The tags that one query comes across, and what the sources say for each.

All of it must follow from the posts alone, bit for bit: nothing is read in the order of a hash
table. `values[column + place]` is a number from 0 to about 1.
"""

from itertools import islice

import numpy as np

from tagreplay.codes import KINDS
from tagreplay.kernels import Floats, Ints, helper
from tagreplay.rows.tallies import counts_of

ROOM = 750  # tags beyond these share the place 0, and are no candidates
MOST_FOUND = 96
UNITS = 32

_column = iter(range(0, 99 * ROOM, ROOM))
# The ranker notices how far each user follows these.
BLL, PREVIOUS, OWN_SHARE, SIMILAR, AGREEING, LR_T, LR_N = islice(_column, 7)
RESOURCE_SHARE, TITLE_WORD, NEW_WORD, WORD_BEST = islice(_column, 4)
OWN_COUNT, RECENCY, FRESHNESS, DECLINED = islice(_column, 4)
RESOURCE_COUNT, RESOURCE_LATEST, PEERS, BEST_PEER, OWN_SPELLING = islice(_column, 5)
IN_TITLE, TITLE_PHRASE, TITLE_OPENING, WORD_SUM, WORD_SELF, WORD_LIFT = islice(_column, 6)
WITH_RESOURCE, WITH_TITLE, OWN_LINK, SITE, TREND, ONE = islice(_column, 6)
# The network sees none of these.
WORKING, LEADING, TRUST, SEEN, CONTEXT = islice(_column, 5)
FOLLOWED, COLUMNS, ALL_COLUMNS = OWN_COUNT // ROOM, WORKING // ROOM, CONTEXT // ROOM + 1
# What all candidates of a query share, and then the time of the user's previous post.
TAGGED, TAGGERS, VARIETY, EXPERIENCE, HASTE, OVERLAP, LIKENESS, TITLE = range(CONTEXT, CONTEXT + 8)
SHARED = 8
PREVIOUS_TIME, MARK = range(CONTEXT + SHARED, CONTEXT + SHARED + 2)

# `pool` has two counts; the places of the seeds of the resource and of the title; each place's tag
# and whether it is a candidate; the candidates' places, codes and counts in one tally;
# `offer_best`'s answer; a hash table.
SEEDS = 4
PLACES, FOUND, RESOURCE_SEEDS = range(3)
TITLE_SEEDS, TAGS = RESOURCE_SEEDS + SEEDS, RESOURCE_SEEDS + 2 * SEEDS
_IS_FOUND = TAGS + ROOM
CANDIDATES = _IS_FOUND + ROOM
CODE, COUNT = MOST_FOUND, 2 * MOST_FOUND  # how far on from a candidate's place
_BEST = CANDIDATES + 3 * MOST_FOUND
_TABLE, _MASK = _BEST + 32, 1023
_SIZE = _TABLE + _MASK + 1


class Pool:
    """Memory that one query after another works in."""

    def __init__(self) -> None:
        self.cells, self.grid = np.zeros(_SIZE, np.int64), np.zeros((ALL_COLUMNS, ROOM))
        self.ints = self.cells.data
        self.values = self.grid.data.cast("B").cast("d")
        # What the network reads and works in: see there.
        self.sheet = np.zeros((1 + MOST_FOUND, COLUMNS + 1))
        self.flat_sheet = self.sheet.data.cast("B").cast("d")
        self.layers = np.zeros((4, 1 + MOST_FOUND, UNITS))


@helper
def _entry(pool: Ints, tag: int) -> int:
    entry = tag // KINDS & _MASK
    while pool[_TABLE + entry] and pool[TAGS + pool[_TABLE + entry]] != tag:
        entry = entry + 1 & _MASK
    return _TABLE + entry


@helper
def look_up(pool: Ints, tag: int) -> int:
    """The tag's place, or 0."""
    return pool[_entry(pool, tag)]


@helper
def place_of(pool: Ints, tag: int) -> int:
    """The tag's place, which it is given if it has none."""
    entry = _entry(pool, tag)
    if not pool[entry] and pool[PLACES] + 1 < ROOM:
        place = pool[PLACES] = pool[entry] = pool[PLACES] + 1
        pool[TAGS + place] = tag
    return pool[entry]


@helper
def offer(pool: Ints, place: int) -> None:
    """Make it a candidate."""
    if place and not pool[_IS_FOUND + place] and pool[FOUND] < MOST_FOUND:
        pool[_IS_FOUND + place], pool[CANDIDATES + pool[FOUND]] = 1, place
        pool[CANDIDATES + pool[FOUND] + CODE] = pool[TAGS + place]
        pool[FOUND] += 1


@helper
def candidates(pool: Ints) -> range:
    """The cells that hold their places."""
    return range(CANDIDATES, CANDIDATES + pool[FOUND])


@helper
def counted(heap: Ints, pool: Ints, row: int) -> range:
    """The `candidates`, each with its `COUNT` in a tally. None, if that is empty."""
    found = pool[FOUND] if heap[row] else 0
    counts_of(heap, row, pool, range(CANDIDATES + CODE, CANDIDATES + CODE + found), COUNT - CODE)
    return range(CANDIDATES, CANDIDATES + found)


@helper
def offer_best(pool: Ints, values: Floats, column: int, limit: int) -> range:
    """Offer a column's best tags. The cells that hold their places, the best first."""
    end, floor = _BEST, 0.0
    for place in range(1, pool[PLACES] + 1):
        if values[column + place] > floor:
            end = min(end + 1, _BEST + limit)
            cell = end - 1
            while cell > _BEST and values[column + place] > values[column + pool[cell - 1]]:
                pool[cell] = pool[cell - 1]
                cell -= 1
            pool[cell] = place
            if end == _BEST + limit:
                floor = values[column + pool[end - 1]]
    for cell in range(_BEST, end):
        offer(pool, pool[cell])
    return range(_BEST, end)
