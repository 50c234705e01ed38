"""The user's own tags: the most active, the latest and the commonest."""

import math

from tagreplay.folksonomy.listings import PROFILE_POSTS, PROFILE_TAGS
from tagreplay.kernels import helper
from tagreplay.recommenders.compiled.activation import DECAY, most_active
from tagreplay.recommenders.compiled.context import Context
from tagreplay.recommenders.learned.features import feature, trait
from tagreplay.recommenders.learned.pool import (
    POOL,
    candidates,
    offer,
    offer_best,
    place,
    prefetch_candidates,
)
from tagreplay.recommenders.learned.sources.resource import LEADING
from tagreplay.recommenders.learned.words import prefetch_latest, tags_of
from tagreplay.recommenders.reasons import OWN_USE, own_use_reason, previous_post_reason
from tagreplay.state.maps import look_up
from tagreplay.state.memory import Memory

ORDER, GROUP = 20, "history"
_RECENT = 24  # posts

BLL = feature("bll", trusted=True, followed=True)
PREVIOUS = feature(
    "previous",
    (0.45, "you used it last time"),
    trusted=True,
    followed=True,
    explain=previous_post_reason,
)
SHARE = feature("own share", (1.0, OWN_USE), followed=True, explain=own_use_reason)
COUNT = feature("own count", (0.2, OWN_USE))
RECENCY = feature("recency", trusted=True)
FRESHNESS = feature("freshness", (0.5, "you used it lately"))
EXPERIENCE, HASTE, OVERLAP = trait("experience"), trait("haste"), trait("overlap")


@helper
def offer_tags(memory: Memory, asked: Context) -> None:
    active = most_active(memory, asked, DECAY, 10)
    for rank in range(len(active)):
        offer(memory, active[rank].tag).values[BLL] = 1 / math.sqrt(rank + 1)
    posts, traits, step = PROFILE_POSTS.posts(memory, asked.profile), POOL.one(memory).traits, 0.2
    prefetch_latest(memory, posts, _RECENT)
    for back in range(1, min(len(posts), _RECENT) + 1):
        post = posts[len(posts) - back]
        age, tags = max(asked.time - post.created, 0.0), tags_of(memory, post.version)
        fresh = math.pow(1 + age / 10, -0.2)
        for each in tags:
            values = place(memory, each.tag).values
            if not values[RECENCY]:
                values[FRESHNESS] = fresh
            values[RECENCY] += step
            if back == 1:
                offer(memory, each.tag).values[PREVIOUS] = 1.0
                traits[OVERLAP] += values[LEADING] / len(tags)
        if back == 1:
            traits[HASTE] = 1 - math.log1p(age) / 16
        step *= 0.8
    traits[EXPERIENCE] = math.log1p(len(posts)) / 6
    offer_best(memory, RECENCY, 8)
    for leader in PROFILE_TAGS.leaders(memory, asked.profile, 8):
        offer(memory, leader.tag)


@helper
def measure(memory: Memory, asked: Context) -> None:
    own, posts = (
        PROFILE_TAGS.entries(memory, asked.profile),
        PROFILE_TAGS.posts(memory, asked.profile),
    )
    prefetch_candidates(memory, own)
    for tag in candidates(memory):
        count = look_up(own, tag)
        if count:
            values = place(memory, tag).values
            values[SHARE], values[COUNT] = count / (posts + 1), 0.3 + math.log1p(count) / 6
