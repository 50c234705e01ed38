"""What the user did on resources that share tags or taggers with this one."""

from tagreplay.folksonomy.bags import bag
from tagreplay.folksonomy.listings import PROFILE_POSTS, RESOURCE_POSTS
from tagreplay.folksonomy.posts import VERSIONS
from tagreplay.folksonomy.timelines import Listed
from tagreplay.kernels import F8, Row, helper, hint
from tagreplay.recommenders.compiled.context import Context
from tagreplay.recommenders.learned.features import feature, trait
from tagreplay.recommenders.learned.pool import POOL, has_place, offer_best, place, places
from tagreplay.recommenders.learned.sources.resource import LEADING, POSTS
from tagreplay.recommenders.learned.words import prefetch_latest, tags_of
from tagreplay.state.memory import Memory, Scratch, scratch

ORDER, GROUP = 50, "history"
_COMPARED = 64  # of the user's latest posts

SIMILAR = feature("similar", (0.6, "you gave it to similar resources"), trusted=True, followed=True)
AGREEING = feature("agreeing", (1.0, "someone who tags like you chose it"), followed=True)
DECLINED = feature("declined")
LIKENESS = trait("likeness")

_TAGGERS = bag()  # of this resource, each with how far back their post is
_TRUST: Scratch[float] = scratch(F8, POSTS + 1)  # by the same number
_MINE, _PASSED = bag(), bag()  # on one earlier resource: the user's tags, and leading ones left out


@helper
def offer_tags(memory: Memory, asked: Context) -> None:
    whole, likeness = 0.0, 0.0
    peers, posts = (
        RESOURCE_POSTS.posts(memory, asked.resource),
        PROFILE_POSTS.posts(memory, asked.profile),
    )
    if not len(peers):
        return
    for found in places(memory):
        whole += found.values[LEADING]
    if not whole:
        return
    _TAGGERS.clear(memory)
    _TRUST.clear(memory, 0, POSTS + 1)
    for back in range(1, min(len(peers), POSTS) + 1):
        _TAGGERS.add(memory, VERSIONS.get(memory, peers[len(peers) - back].version).user, back)
    _prefetch(memory, posts)
    for back in range(1, min(len(posts), _COMPARED) + 1):
        version = posts[len(posts) - back].version
        like = _compare(memory, version) / whole
        if like:
            likeness += like * like
            for each in tags_of(memory, version):
                place(memory, each.tag).values[SIMILAR] += like * like
    for found in places(memory):
        found.values[SIMILAR] /= likeness + 0.1
    POOL.one(memory).traits[LIKENESS] = min(likeness, 1.0)
    for back in range(1, min(len(peers), POSTS) + 1):
        trust = _TRUST.row(memory)[back]
        for each in tags_of(memory, peers[len(peers) - back].version):
            values = place(memory, each.tag).values
            values[AGREEING] = max(values[AGREEING], trust / (trust + 1))
    offer_best(memory, SIMILAR, 8)
    offer_best(memory, AGREEING, 10)


@hint
def _prefetch(memory: Memory, posts: Row[Listed]) -> None:
    prefetch_latest(memory, posts, _COMPARED)
    for index in range(max(len(posts) - _COMPARED, 0), len(posts)):
        RESOURCE_POSTS.listed.prefetch(memory, VERSIONS.get(memory, posts[index].version).resource)


@helper
def _leading(memory: Memory, tag: int) -> float:
    return place(memory, tag).values[LEADING] if has_place(memory, tag) else 0.0


@helper
def _compare(memory: Memory, version: int) -> float:
    """Read the others' posts beside one of the user's. Returns the weight of the tags in common."""
    mine, shared = tags_of(memory, version), 0.0
    _MINE.clear(memory)
    _PASSED.clear(memory)
    for each in mine:
        _MINE.add(memory, each.tag, 1)
        shared += _leading(memory, each.tag)
    posts = RESOURCE_POSTS.posts(memory, VERSIONS.get(memory, version).resource)
    for back in range(1, min(len(posts), POSTS) + 1):
        other, same = posts[len(posts) - back].version, 0
        theirs = tags_of(memory, other)
        for each in theirs:
            if _MINE.get(memory, each.tag):
                same += 1
            elif _leading(memory, each.tag) and not _PASSED.get(memory, each.tag):
                _PASSED.add(memory, each.tag, 1)
                place(memory, each.tag).values[DECLINED] += 0.2
                shared += _leading(memory, each.tag)
        if same:
            overlap = same / (len(mine) + len(theirs) - same)
            tagger = _TAGGERS.get(memory, VERSIONS.get(memory, other).user)
            _TRUST.row(memory)[tagger] += overlap * overlap
    return shared
