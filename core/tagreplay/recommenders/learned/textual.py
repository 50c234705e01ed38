"""Evidence from the words of the title and of the address. They are `terms` from `start` on."""

import math

from tagreplay.kernels import Floats, Ints, helper
from tagreplay.recommenders.learned import pool as p
from tagreplay.recommenders.learned.index import BY_OPENING, BY_STEM, WITH_TAG, WITH_WORD
from tagreplay.recommenders.learned.pool import candidates, counted, offer, offer_best, place_of
from tagreplay.recommenders.learned.words import (
    CODE,
    LETTER_BYTES,
    LETTERS,
    OPENING,
    SPELLING,
    STEM,
    phrase,
)
from tagreplay.rows.heap import find
from tagreplay.rows.tallies import OTHER_NOTE, POSTS, count_of, leaders


@helper
def title_tags(heap: Ints, pool: Ints, values: Floats, terms: Ints, start: int) -> None:
    """The likeliest tags become seeds, with their weights in the working column."""
    for term in range(start, len(terms), SPELLING):
        word = place_of(pool, terms[term + CODE])
        values[p.IN_TITLE + word] = 1.0
        followers = find(heap, terms[term + STEM] + WITH_WORD)
        posts, spelled = heap[followers + POSTS], find(heap, terms[term + STEM] + BY_STEM)
        if not heap[spelled + POSTS]:
            # A word that is no tag yet is a candidate while it is rare.
            values[p.NEW_WORD + word] = 1 / (1 + posts)
        for cell in leaders(heap, spelled, 2):
            place = place_of(pool, heap[cell])
            values[p.TITLE_WORD + place] = 1.0
            # How often the word in a title became the tag itself.
            became = count_of(heap, followers, heap[cell])
            values[p.WORD_SELF + place] = (became + 0.3) / (posts + 1)
            offer(pool, place)
        for cell in leaders(heap, find(heap, terms[term + OPENING] + BY_OPENING), 4):
            fit = _fit(terms[term + LETTERS], heap[find(heap, heap[cell] + WITH_TAG) + OTHER_NOTE])
            place = place_of(pool, heap[cell])
            values[p.TITLE_OPENING + place] = max(values[p.TITLE_OPENING + place], fit)
        for cell in leaders(heap, followers, 8):
            values[p.WORKING + place_of(pool, heap[cell])] += heap[cell + 1] / (posts + 1.5) / 3
    for term in range(start + SPELLING, len(terms), SPELLING):
        for cell in leaders(heap, find(heap, phrase(terms, term) + BY_STEM), 2):
            place = place_of(pool, heap[cell])
            values[p.TITLE_PHRASE + place] = 1.0
            offer(pool, place)
    offer_best(pool, values, p.WORKING, 20)
    offer_best(pool, values, p.TITLE_OPENING, 8)
    offer_best(pool, values, p.NEW_WORD, 3)
    for cell in candidates(pool):
        if values[p.TITLE_PHRASE + pool[cell]]:
            values[p.WORKING + pool[cell]] = 0.7
        elif values[p.TITLE_WORD + pool[cell]]:
            values[p.WORKING + pool[cell]] = values[p.WORD_SELF + pool[cell]]
    best = offer_best(pool, values, p.WORKING, p.SEEDS)
    for cell in best:
        pool[p.TITLE_SEEDS + cell - best.start] = pool[cell]
    values[p.TITLE] = 0.5 + (len(terms) - start) / SPELLING / 16


@helper
def _fit(word: int, tag: int) -> float:
    """How much of two stems is the same, from their start."""
    lengths, common = (word >> 8 * LETTER_BYTES, tag >> 8 * LETTER_BYTES), 0
    while common < LETTER_BYTES and not (word ^ tag) >> 8 * common & 255:
        common += 1
    if common == LETTER_BYTES or common > min(lengths):
        common = min(lengths)
    return common / lengths[0] * math.pow(common / lengths[1], 0.3) if common else 0.0


@helper
def word_counts(heap: Ints, pool: Ints, values: Floats, terms: Ints, start: int, site: int) -> None:
    """How often each candidate followed the words, and how much more often than by chance."""
    for term in range(start, len(terms), SPELLING):
        row = find(heap, terms[term + STEM] + WITH_WORD)
        posts = heap[row + POSTS]
        for cell in counted(heap, pool, row):
            place, count = pool[cell], pool[cell + p.COUNT]
            if count:
                share = count / (posts + 1.5)
                values[p.WORD_SUM + place] += share / 3
                values[p.WORD_BEST + place] = max(values[p.WORD_BEST + place], share)
                usual = count_of(heap, site, pool[p.TAGS + place]) / max(heap[site + POSTS], 1)
                values[p.WORD_LIFT + place] += max(math.log(count / (posts * usual + 0.7)), 0.0) / 6
