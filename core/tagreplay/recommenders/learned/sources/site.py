"""The site's most used tags, and those of its latest posts."""

import math

from tagreplay.folksonomy.listings import SITE, SITE_TAGS
from tagreplay.folksonomy.posts import VERSIONS
from tagreplay.folksonomy.timelines import timelines
from tagreplay.kernels import helper
from tagreplay.recommenders.context import TERMS, Context
from tagreplay.recommenders.learned.features import feature
from tagreplay.recommenders.learned.pool import candidates, offer, offer_best, place
from tagreplay.recommenders.learned.words import STORED_AS, tags_of
from tagreplay.state.maps import look_up
from tagreplay.state.memory import Memory
from tagreplay.times import DAY, TIME_LIMIT

ORDER, GROUP = 70, "site"
_POSTS, _DAYS = 32, 14

POPULAR = feature("site", (0.01, "others use it"))
TREND = feature("trend", (0.5, "it is popular now"))

BY_DAY = timelines(f"{STORED_AS}posts-by-day")


@helper
def _day(time: float) -> int:
    return int((min(max(time, -TIME_LIMIT), TIME_LIMIT) // DAY) + TIME_LIMIT // DAY) + 2 * _DAYS


@helper
def count_post(memory: Memory, version: int, step: int) -> None:
    BY_DAY.change(memory, _day(VERSIONS.get(memory, version).created), version, step)


@helper
def offer_tags(memory: Memory, asked: Context) -> None:
    left = _POSTS
    for age in range(_DAYS):
        posts = BY_DAY.posts(memory, _day(asked.time) - age)
        for back in range(1, min(len(posts), left) + 1):
            for each in tags_of(memory, posts[len(posts) - back].version):
                place(memory, each.tag).values[TREND] += 1 / _POSTS
        left -= len(posts)
        if left <= 0:
            break
    offer_best(memory, TREND, 3)
    for leader in SITE_TAGS.leaders(memory, SITE, 8 if len(TERMS.members(memory)) else 2):
        offer(memory, leader.tag)


@helper
def measure(memory: Memory, asked: Context) -> None:
    counts, scale = SITE_TAGS.entries(memory, SITE), math.log1p(SITE_TAGS.posts(memory, SITE))
    for tag in candidates(memory):
        count = look_up(counts, tag)
        if count:
            place(memory, tag).values[POPULAR] = math.log1p(count) / scale
