"""Tags that go with the resource's leading tags, the title's likeliest, and those chosen."""

import math

from tagreplay.folksonomy.counters import LEADERS
from tagreplay.folksonomy.listings import PROFILE_TAGS
from tagreplay.kernels import F8, I4, Row, helper, record
from tagreplay.recommenders.compiled.context import CHOSEN, Context
from tagreplay.recommenders.learned.features import feature
from tagreplay.recommenders.learned.pool import offer, offer_best, place, with_counts
from tagreplay.recommenders.learned.scopes import associations, site_tally
from tagreplay.recommenders.learned.sources.resource import LEADING
from tagreplay.recommenders.learned.sources.titles import LIKELY
from tagreplay.recommenders.learned.words import tags_of
from tagreplay.state.maps import look_up
from tagreplay.state.memory import Memory, Scratch, scratch

ORDER, GROUP = 60, "cooccurrence"
_SEEDS = 4

WITH_RESOURCE = feature("with resource", (0.5, "it goes with this resource's tags"))
WITH_TITLE = feature("with title", (0.5, "it goes with the title's tags"))
OWN_LINK = feature("own link")


@record
class Seed:
    weight: F8  # of each post that has the tag
    tag: I4


WITH_TAG = associations("with-tag")  # the tags of the posts that have a tag
_OF_RESOURCE: Scratch[Seed] = scratch(Seed, _SEEDS)
_OF_TITLE: Scratch[Seed] = scratch(Seed, _SEEDS)


@helper
def count_post(memory: Memory, version: int, step: int) -> None:
    tags = tags_of(memory, version)
    for one in tags:
        WITH_TAG.prefetch(memory, one.tag)
    for one in tags:
        WITH_TAG.count_tags(memory, version, one.tag, tags, step)


@helper
def offer_tags(memory: Memory, asked: Context) -> None:
    chosen = CHOSEN.members(memory)
    for number in range(min(len(chosen), 8)):
        for leader in WITH_TAG.leaders(memory, WITH_TAG.tally(memory, asked, chosen[number]), 4):
            offer(memory, leader.tag)
    _offer_companions(memory, asked, _OF_RESOURCE.row(memory), LEADING)
    _offer_companions(memory, asked, _OF_TITLE.row(memory), LIKELY)
    if not _OF_RESOURCE.one(memory).tag:
        return
    own = PROFILE_TAGS.entries(memory, asked.profile)
    for seed in _OF_RESOURCE.row(memory):
        for leader in WITH_TAG.leaders(memory, WITH_TAG.tally(memory, asked, seed.tag), LEADERS):
            uses = look_up(own, leader.tag)
            if uses:
                link = seed.weight * leader.score * uses / (uses + 2)
                place(memory, leader.tag).values[OWN_LINK] += link
    offer_best(memory, OWN_LINK, 6)


@helper
def _offer_companions(memory: Memory, asked: Context, seeds: Row[Seed], value: int) -> None:
    """The seeds are the tags with the highest such value."""
    best, total = offer_best(memory, value, _SEEDS), 0.0
    for number in range(_SEEDS):
        seed = seeds[number]
        seed.tag = best[number] if number < len(best) else 0
        seed.weight = place(memory, seed.tag).values[value] if seed.tag else 0.0
        total += seed.weight
        WITH_TAG.prefetch(memory, seed.tag)
    for seed in seeds:
        if seed.tag:
            companions = WITH_TAG.tally(memory, asked, seed.tag)
            seed.weight /= max(total, 1.0) * (companions.posts + 2)
            for leader in WITH_TAG.leaders(memory, companions, 5):
                offer(memory, leader.tag)


@helper
def measure(memory: Memory, asked: Context) -> None:
    _measure(memory, asked, _OF_RESOURCE.row(memory), WITH_RESOURCE)
    _measure(memory, asked, _OF_TITLE.row(memory), WITH_TITLE)


@helper
def _measure(memory: Memory, asked: Context, seeds: Row[Seed], value: int) -> None:
    for seed in seeds:
        if seed.tag:
            companions = WITH_TAG.tally(memory, asked, seed.tag)
            for found in with_counts(memory, companions):
                place(memory, found.key).values[value] += seed.weight * found.value


@helper
def given_chosen(memory: Memory, asked: Context, tag: int, chance: float) -> float:
    """Each chosen tag multiplies the odds by a power of its lift for this tag."""
    if not len(CHOSEN.members(memory)):
        return chance
    site, factor = site_tally(memory, asked), 1.0
    usual = (site.of(tag) + 1) / (site.posts + 2)
    for chosen in CHOSEN.members(memory):
        companions = WITH_TAG.tally(memory, asked, chosen)
        lift = (companions.of(tag) + 3) / (companions.posts * usual + 3)
        factor *= math.pow(lift, 0.5 / math.sqrt(len(CHOSEN.members(memory))))
    return chance * factor / (chance * factor + 1 - chance)
