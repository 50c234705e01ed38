"""The tags that went with the words of the title and the body in earlier posts."""

import math

from tagreplay.kernels import helper
from tagreplay.recommenders.compiled.context import Context
from tagreplay.recommenders.learned.features import feature, note, trait
from tagreplay.recommenders.learned.pool import POOL, candidates, offer_best, place, with_counts
from tagreplay.recommenders.learned.reading import (
    DESCRIBED,
    POST_TERMS,
    UNIT,
    read_post,
    read_question,
    text_terms,
)
from tagreplay.recommenders.learned.scopes import associations
from tagreplay.recommenders.learned.words import tags_of
from tagreplay.state.memory import Memory

ORDER, GROUP = 46, "body"

TERM_BEST = feature("term best", (0.6, "posts with these words have it"))
TERM_MEAN, _PROMISE = feature("term mean"), note()
TEXT_LENGTH, CORPUS = trait("text length"), trait("corpus")

WITH_TERM = associations("with-term", 3)  # the tags of the posts whose text has a stem


@helper
def count_post(memory: Memory, version: int, step: int) -> None:
    described = read_post(memory, version)
    if described:
        tags = tags_of(memory, version)
        DESCRIBED.count_tags(memory, version, 0, tags, step)
        for term in POST_TERMS.get(memory, described):
            WITH_TERM.count_tags(memory, version, term.stem, tags, step)


@helper
def offer_tags(memory: Memory, asked: Context) -> None:
    if not read_question(memory, asked):
        return
    posts = DESCRIBED.tally(memory, asked, 0).posts
    for term in text_terms(memory):
        tally = WITH_TERM.tally(memory, asked, term.stem)
        weight = term.weight * math.log((posts + 1) / (tally.posts + 1))
        for leader in WITH_TERM.leaders(memory, tally, 3):
            place(memory, leader.tag).values[_PROMISE] += weight * leader.score / (tally.posts + 2)
    offer_best(memory, _PROMISE, 12)
    traits = POOL.one(memory).traits
    traits[TEXT_LENGTH] = math.log1p(len(text_terms(memory))) / 5
    traits[CORPUS] = math.log1p(posts) / 8


@helper
def measure(memory: Memory, asked: Context) -> None:
    """P(tag | term): its highest value, and its mean weighted by TF-IDF."""
    if not read_question(memory, asked):
        return
    posts, total = DESCRIBED.tally(memory, asked, 0).posts, 1.0
    for term in text_terms(memory):
        tally = WITH_TERM.tally(memory, asked, term.stem)
        if tally.posts:
            rarity = math.log((posts + 1) / tally.posts)
            weight = term.weight / UNIT * rarity
            total += weight
            for found in with_counts(memory, tally):
                values, share = place(memory, found.key).values, found.value / (tally.posts + 2)
                values[TERM_BEST] = max(values[TERM_BEST], share * min(rarity / 2, 1.0))
                values[TERM_MEAN] += weight * share
    for tag in candidates(memory):
        place(memory, tag).values[TERM_MEAN] *= 3 / total
