"""The site's most used tags, and those of its latest posts."""

import math

from tagreplay.folksonomy.listings import SITE, SITE_TAGS
from tagreplay.folksonomy.posts import ASSIGNMENTS, VERSIONS
from tagreplay.folksonomy.timelines import timelines
from tagreplay.kernels import helper
from tagreplay.recommenders.compiled.context import TERMS, Context
from tagreplay.recommenders.learned.features import feature
from tagreplay.recommenders.learned.pool import (
    candidates,
    offer,
    offer_best,
    place,
    prefetch_candidates,
)
from tagreplay.recommenders.learned.scopes import (
    POSTS,
    PRIVATE_TAGS,
    STORED_AS,
    scope_of,
    site_tally,
)
from tagreplay.recommenders.learned.words import tags_of
from tagreplay.state.memory import Memory
from tagreplay.times import DAY, TIME_LIMIT

ORDER, GROUP = 70, "site"
_LATEST, _DAYS = 32, 14

POPULAR = feature("site", (0.01, "it has been used before"))
TREND = feature("trend", (0.5, "it is popular now"))

BY_DAY = timelines(f"{STORED_AS}posts-by-day")


@helper
def _day(time: float) -> int:
    return int((min(max(time, -TIME_LIMIT), TIME_LIMIT) // DAY) + TIME_LIMIT // DAY) + 2 * _DAYS


@helper
def count_post(memory: Memory, version: int, step: int) -> None:
    scope = scope_of(memory, version)
    if scope:
        PRIVATE_TAGS.add(memory, scope, POSTS, step)
        for each in ASSIGNMENTS.get(memory, version):
            PRIVATE_TAGS.add(memory, scope, each.tag, step)
    else:
        BY_DAY.change(memory, _day(VERSIONS.get(memory, version).created), version, step, 0)


@helper
def offer_tags(memory: Memory, asked: Context) -> None:
    left = _LATEST
    for age in range(_DAYS):
        posts = BY_DAY.posts(memory, _day(asked.time) - age)
        for back in range(1, min(len(posts), left) + 1):
            for each in tags_of(memory, posts[len(posts) - back].version):
                place(memory, each.tag).values[TREND] += 1 / _LATEST
        left -= len(posts)
        if left <= 0:
            break
    offer_best(memory, TREND, 3)
    for leader in SITE_TAGS.leaders(memory, SITE, 8 if len(TERMS.members(memory)) else 2):
        offer(memory, leader.tag)


@helper
def measure(memory: Memory, asked: Context) -> None:
    site = site_tally(memory, asked)
    scale = math.log1p(site.posts)
    prefetch_candidates(memory, site.public)
    for tag in candidates(memory):
        count = site.of(tag)
        if count:
            place(memory, tag).values[POPULAR] = math.log1p(count) / scale
