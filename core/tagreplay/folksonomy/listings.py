"""The standing posts, listed and counted by user, by resource and for the whole site.

Only a user's own profile holds private posts and hidden tags. A spammer's are nowhere here. Another
partition's user has only a public profile, and no history: just their own questions read those.
"""

from tagreplay.folksonomy.accounts import ACCOUNTS
from tagreplay.folksonomy.counters import counters
from tagreplay.folksonomy.histories import change_use, prefetch_uses
from tagreplay.folksonomy.posts import ASSIGNMENTS, HIDDEN, VERSIONS, Assignment, assigned_at
from tagreplay.folksonomy.timelines import timelines
from tagreplay.kernels import F8, I8, Row, helper, record
from tagreplay.ranking import Ranked, rank
from tagreplay.state.arrays import column, rows
from tagreplay.state.maps import Entry, fill, maps, temporary_map
from tagreplay.state.memory import Memory


@record
class Revision:
    """After this time, no post of a user or a resource was edited or deleted."""

    time: F8
    # Times may be negative, so a blank record cannot say "never" by its time.
    count: I8


PROFILE_POSTS, PROFILE_TAGS = timelines("profile-posts"), counters("profile-tags")
FIRST_TAGS = rows("first-tags", Ranked)  # by public profile: its first tags by name, or else none
_FIRST = 16
RESOURCE_POSTS = timelines("resource-posts")
_RESOURCE_TAGS = maps("resource-tags")  # of those with several posts: most have one
SITE_TAGS, SITE = counters("site-tags"), 1  # it has this one owner
USER_REVISIONS = column("user-revisions", Revision)
RESOURCE_REVISIONS = column("resource-revisions", Revision)


@helper
def public_profile(user: int) -> int:
    return 2 * user


@helper
def own_profile(memory: Memory, user: int) -> int:
    """All of the user's posts. Until one is private, that is the public profile."""
    return 2 * user + ACCOUNTS.get(memory, user).private


@helper
def resource_tags(memory: Memory, resource: int) -> Row[Entry]:
    """How many of its public posts have each tag. Valid until the next call."""
    posts = RESOURCE_POSTS.posts(memory, resource)
    if len(posts) != 1:
        return _RESOURCE_TAGS.entries(memory, resource)
    tags = ASSIGNMENTS.get(memory, posts[0].version)
    counts = temporary_map(memory, len(tags))
    for each in tags:
        fill(counts, each.tag, 1)
    return counts


@helper
def revise(revision: Revision, time: float) -> None:
    revision.time = max(revision.time, time) if revision.count else time
    revision.count += 1


@helper
def revised_since(revision: Revision, time: float) -> bool:
    return revision.count > 0 and revision.time >= time


@helper
def split_profile(memory: Memory, user: int) -> None:
    """Call it before a user's private change."""
    if not (ACCOUNTS.get(memory, user).private or ACCOUNTS.get(memory, user).foreign):
        ACCOUNTS.edit(memory, user).private = True
        for listed in PROFILE_POSTS.posts(memory, public_profile(user)):
            _list_in_profile(memory, own_profile(memory, user), listed.version, 1)


@helper
def list_post(memory: Memory, version: int, step: int) -> None:
    """List a post's last version, or with a step of -1 take it out."""
    post = VERSIONS.get(memory, version)
    public = public_profile(post.user)
    for profile in range(public + (not post.public), own_profile(memory, post.user) + 1):
        _list_in_profile(memory, profile, version, step)
    if post.public:
        _list_on_resource(memory, post.resource, version, step)
        SITE_TAGS.count_post(memory, SITE, step)
        for assignment in ASSIGNMENTS.get(memory, version):
            SITE_TAGS.add(memory, SITE, assignment.tag, step)


@helper
def list_hidden(memory: Memory, version: int, step: int) -> None:
    user = VERSIONS.get(memory, version).user
    if not ACCOUNTS.get(memory, user).foreign:
        _count_in_profile(memory, own_profile(memory, user), HIDDEN.get(memory, version), step)


@helper
def _list_on_resource(memory: Memory, resource: int, version: int, step: int) -> None:
    if step < 0:
        RESOURCE_POSTS.change(memory, resource, version, step, 0)
    others = RESOURCE_POSTS.posts(memory, resource)
    if len(others):
        for counted in version, others[0].version if len(others) == 1 else 0:
            for assignment in ASSIGNMENTS.get(memory, counted):
                _RESOURCE_TAGS.add(memory, resource, assignment.tag, step)
    if step > 0:
        RESOURCE_POSTS.change(memory, resource, version, step, 0)


@helper
def _list_in_profile(memory: Memory, profile: int, version: int, step: int) -> None:
    PROFILE_POSTS.change(memory, profile, version, step, 0)
    PROFILE_TAGS.count_post(memory, profile, step)
    _count_in_profile(memory, profile, ASSIGNMENTS.get(memory, version), step)


@helper
def _count_in_profile(memory: Memory, profile: int, tags: Row[Assignment], step: int) -> None:
    user = profile // 2
    for assignment in tags:
        count = PROFILE_TAGS.add(memory, profile, assignment.tag, step)
        if count == max(step, 0) and profile == public_profile(user):
            _change_first_tags(memory, profile, assignment.tag, step)
    if not ACCOUNTS.get(memory, user).foreign:
        prefetch_uses(memory, profile, tags)
        for assignment in tags:
            change_use(memory, profile, assignment.tag, assigned_at(memory, assignment), step)


@helper
def _change_first_tags(memory: Memory, profile: int, tag: int, step: int) -> None:
    """The profile has gained the tag, or with a step of -1 lost it."""
    if step < 0:
        for first in FIRST_TAGS.get(memory, profile):
            if first.tag == tag:  # none are known until the next new tag: more may go before it
                FIRST_TAGS.renew(memory, profile, 0)
                break
    elif FIRST_TAGS.head(memory, profile).length:
        rank(memory, FIRST_TAGS.edit(memory, profile, 0, _FIRST), _FIRST, tag, 0.0)
    elif PROFILE_TAGS.counts.size(memory, profile) >= _FIRST:
        firsts, size = FIRST_TAGS.renew(memory, profile, _FIRST), 0
        for entry in PROFILE_TAGS.entries(memory, profile):
            if entry.key:
                size = rank(memory, firsts, size, entry.key, 0.0)
