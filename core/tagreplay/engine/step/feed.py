"""What the dashboard's feed may show: nothing that only private posts or views gave rise to."""

from tagreplay.engine.step.observing import is_privately_used
from tagreplay.engine.step.records import LISTS, PLANS, SETTINGS, VERDICTS
from tagreplay.folksonomy.bags import bag
from tagreplay.folksonomy.interactions import (
    WINDOWS,
    View,
    open_page,
    page_size,
    was_shown,
    yielded,
)
from tagreplay.folksonomy.listings import (
    PROFILE_TAGS,
    SITE,
    SITE_TAGS,
    public_profile,
    resource_tags,
)
from tagreplay.folksonomy.posts import ASSIGNMENTS
from tagreplay.kernels import Row, helper
from tagreplay.predictions import MAX_K
from tagreplay.recommenders.compiled.context import TERMS, Context
from tagreplay.recommenders.learned.choice import strongest_feature
from tagreplay.state.maps import look_up
from tagreplay.state.memory import Memory

SHOWN = 5  # tags of each list
HIDDEN, UNEXPLAINED = -2, -1  # any other verdict is the feature that gives the reason
_OWN, _VIEWED = bag(), bag()


@helper
def censor(memory: Memory, asked: Context, version: int, start: int) -> None:
    """Give a verdict on each tag of a public post's lists, which stand from `start` on."""
    _OWN.clear(memory)
    for assignment in ASSIGNMENTS.get(memory, version):
        _OWN.add(memory, assignment.tag, 1)
    _VIEWED.clear(memory)
    window, expanded = WINDOWS.get(memory, asked.user), False
    for label in range(SETTINGS.one(memory).labels):
        plan = PLANS.row(memory)[label]
        for place in range(start + label * MAX_K, start + label * MAX_K + SHOWN):
            tag, verdict = LISTS.row(memory)[place], HIDDEN
            if tag > 0:
                public = PROFILE_TAGS.counts.get(memory, public_profile(asked.user), tag)
                private = is_privately_used(memory, asked, tag)
                plain = public or _OWN.get(memory, tag) or TERMS.get(memory, tag)
                if plain or look_up(resource_tags(memory, asked.resource), tag):
                    verdict = UNEXPLAINED
                elif not private and SITE_TAGS.counts.get(memory, SITE, tag):
                    if not expanded:
                        _expand(memory, window, asked.user)
                    verdict = HIDDEN if _was_viewed(memory, window, tag) else UNEXPLAINED
                    expanded = True
                if verdict == UNEXPLAINED and plan.model and not private:
                    verdict = strongest_feature(memory, asked, plan, tag)
            VERDICTS.row(memory)[place] = verdict


@helper
def _expand(memory: Memory, window: Row[View], user: int) -> None:
    for start in range(len(window)):
        if not window[start].continued and not page_size(memory, window, start):
            for tag in yielded(memory, window, start, user, True):
                _VIEWED.add(memory, tag, 1)


@helper
def _was_viewed(memory: Memory, window: Row[View], tag: int) -> bool:
    """Large pages are not expanded, but asked."""
    if _VIEWED.get(memory, tag):
        return True
    for start in range(len(window)):
        asked = not window[start].continued and page_size(memory, window, start)
        if asked and was_shown(memory, tag, open_page(memory, window[start])):
            return True
    return False
