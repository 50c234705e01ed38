"""Words of the title and the address that are tags or begin like one, and what followed them."""

import math

from tagreplay.folksonomy.posts import VERSIONS
from tagreplay.kernels import Row, helper, hint
from tagreplay.ranking import Ranked
from tagreplay.recommenders.compiled.context import TERMS, Context
from tagreplay.recommenders.learned.features import feature, note, trait
from tagreplay.recommenders.learned.pool import (
    POOL,
    candidates,
    offer,
    offer_best,
    place,
    with_counts,
)
from tagreplay.recommenders.learned.scopes import associations, site_tally
from tagreplay.recommenders.learned.words import (
    LETTER_BYTES,
    LONGEST_PHRASE,
    SPELLINGS,
    WORDS,
    joined,
    tags_of,
)
from tagreplay.recommenders.limits import listed_with_stem
from tagreplay.state.memory import Memory

ORDER, GROUP = 40, "titles"

_IN = "it is in the title"
IN_TITLE, PHRASE = feature("in title", (0.5, _IN)), feature("title phrase", (0.9, _IN))
WORD = feature("title word", (0.7, _IN), trusted=True, followed=True)
NEW_WORD, OPENING = feature("new word", followed=True), feature("title opening")
WORD_BEST = feature(
    "word best", (0.8, "posts with similar titles have it"), trusted=True, followed=True
)
WORD_SUM, WORD_SELF, WORD_LIFT = feature("word sum"), feature("word self"), feature("word lift")
LIKELY = note()  # how likely the title makes the tag
TITLE = trait("title")

WITH_WORD = associations("with-word", 8)  # the tags of the posts whose title has a stem
BY_STEM, BY_OPENING = associations("by-stem", 4), associations("by-opening", 4)  # tags so spelled


@helper
def count_post(memory: Memory, version: int, step: int) -> None:
    tags, words = tags_of(memory, version), WORDS.get(memory, VERSIONS.get(memory, version).titled)
    for word in words:
        _prefetch(memory, word)
    for each in tags:
        _prefetch(memory, each.tag)
    for word in words:
        WITH_WORD.count_tags(memory, version, SPELLINGS.get(memory, word).stem, tags, step)
    for each in tags:
        spelled = SPELLINGS.get(memory, each.tag)
        for spellings, key in (BY_STEM, spelled.stem), (BY_OPENING, spelled.opening):
            owner = spellings.count_post(memory, version, key, step)
            spellings.counters.add(memory, owner, each.tag, step)


@hint
def _prefetch(memory: Memory, word: int) -> None:
    spelled = SPELLINGS.get(memory, word)
    WITH_WORD.prefetch(memory, spelled.stem)
    BY_STEM.prefetch(memory, spelled.stem)
    BY_OPENING.prefetch(memory, spelled.opening)


@helper
def offer_tags(memory: Memory, asked: Context) -> None:
    words = TERMS.members(memory)
    if not len(words):
        return
    for word in words:
        _prefetch(memory, word)
    for word in words:
        _offer_for(memory, asked, word)
    for start in range(len(words)):
        first = SPELLINGS.get(memory, words[start])
        hashed = first.stem
        for end in range(start + 1, min(start + LONGEST_PHRASE, len(words))):
            hashed = joined(hashed, SPELLINGS.get(memory, words[end]))
            _offer_phrase(memory, asked, hashed)
            if end == start + 1 and first.whole != first.stem:
                _offer_phrase(memory, asked, joined(first.whole, SPELLINGS.get(memory, words[end])))
    offer_best(memory, LIKELY, 20)
    offer_best(memory, OPENING, 8)
    offer_best(memory, NEW_WORD, 3)
    for tag in candidates(memory):
        values = place(memory, tag).values
        if values[PHRASE] or values[WORD]:
            values[LIKELY] = 0.7 if values[PHRASE] else values[WORD_SELF]
    POOL.one(memory).traits[TITLE] = 0.5 + len(words) / 16


@helper
def spelled_as(memory: Memory, asked: Context, stem: int) -> Row[Ranked]:
    """The commonest tags with that stem, or else the controlled vocabulary's."""
    used = BY_STEM.leaders(memory, BY_STEM.tally(memory, asked, stem), 2)
    return used if len(used) else listed_with_stem(memory, stem)


@helper
def _offer_phrase(memory: Memory, asked: Context, hashed: int) -> None:
    for leader in spelled_as(memory, asked, hashed):
        offer(memory, leader.tag).values[PHRASE] = 1.0


@helper
def _offer_for(memory: Memory, asked: Context, word: int) -> None:
    spelled, values = SPELLINGS.get(memory, word), place(memory, word).values
    followers = WITH_WORD.tally(memory, asked, spelled.stem)
    alike, posts = spelled_as(memory, asked, spelled.stem), followers.posts
    values[IN_TITLE] = 1.0
    if spelled.wordlike and not len(alike):
        values[NEW_WORD] = 1 / (1 + posts)  # a word that is no tag yet, while it is rare
    for leader in alike:
        # How often the word in a title became the tag itself.
        values = offer(memory, leader.tag).values
        values[WORD], values[WORD_SELF] = 1.0, (followers.of(leader.tag) + 0.3) / (posts + 1)
    opening_alike = BY_OPENING.leaders(memory, BY_OPENING.tally(memory, asked, spelled.opening), 4)
    for leader in opening_alike:
        SPELLINGS.prefetch(memory, leader.tag)
    for leader in opening_alike:
        fit = _fit(spelled.letters, SPELLINGS.get(memory, leader.tag).letters)
        values = place(memory, leader.tag).values
        values[OPENING] = max(values[OPENING], fit)
    for leader in WITH_WORD.leaders(memory, followers, 8):
        place(memory, leader.tag).values[LIKELY] += leader.score / (posts + 1.5) / 3


@helper
def _fit(word: int, tag: int) -> float:
    """How much of two stems is the same, from their start."""
    word_length, tag_length, common = word >> 8 * LETTER_BYTES, tag >> 8 * LETTER_BYTES, 0
    while common < LETTER_BYTES and not (word ^ tag) >> 8 * common & 255:
        common += 1
    if common == LETTER_BYTES or common > min(word_length, tag_length):
        common = min(word_length, tag_length)
    return common / word_length * math.pow(common / tag_length, 0.3) if common else 0.0


@helper
def measure(memory: Memory, asked: Context) -> None:
    """How often each candidate followed the words, and how much more often than by chance."""
    site = site_tally(memory, asked)
    for word in TERMS.members(memory):
        followers = WITH_WORD.tally(memory, asked, SPELLINGS.get(memory, word).stem)
        for found in with_counts(memory, followers):
            values, share = place(memory, found.key).values, found.value / (followers.posts + 1.5)
            values[WORD_SUM] += share / 3
            values[WORD_BEST] = max(values[WORD_BEST], share)
            lift = found.value / (followers.posts * (site.of(found.key) / site.posts) + 0.7)
            if lift > 1:
                values[WORD_LIFT] += math.log(lift) / 6
