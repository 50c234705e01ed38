"""The standing posts, listed and counted by user, by resource and for the whole site.

Only a user's own profile holds private posts and hidden tags. A spammer's are nowhere here.
"""

from tagreplay.folksonomy.accounts import ACCOUNTS
from tagreplay.folksonomy.counters import counters
from tagreplay.folksonomy.histories import change_use, prefetch_uses
from tagreplay.folksonomy.posts import ASSIGNMENTS, HIDDEN, VERSIONS, Assignment
from tagreplay.folksonomy.timelines import timelines
from tagreplay.kernels import F8, I8, Row, helper, record
from tagreplay.state.arrays import column
from tagreplay.state.maps import maps
from tagreplay.state.memory import Memory


@record
class Revision:
    """After this time, no post of a user or a resource was edited or deleted."""

    time: F8
    # Times may be negative, so a blank record cannot say "never" by its time.
    count: I8


PROFILE_POSTS, PROFILE_TAGS = timelines("profile-posts"), counters("profile-tags")
RESOURCE_POSTS, RESOURCE_TAGS = timelines("resource-posts"), maps("resource-tags")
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
def revise(revision: Revision, time: float) -> None:
    revision.time = max(revision.time, time) if revision.count else time
    revision.count += 1


@helper
def revised_since(revision: Revision, time: float) -> bool:
    return revision.count > 0 and revision.time >= time


@helper
def split_profile(memory: Memory, user: int) -> None:
    """Call it before a user's private change."""
    if not ACCOUNTS.get(memory, user).private:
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
        RESOURCE_POSTS.change(memory, post.resource, version, step, 0)
        SITE_TAGS.count_post(memory, SITE, step)
        for assignment in ASSIGNMENTS.get(memory, version):
            RESOURCE_TAGS.add(memory, post.resource, assignment.tag, step)
            SITE_TAGS.add(memory, SITE, assignment.tag, step)


@helper
def list_hidden(memory: Memory, version: int, step: int) -> None:
    profile = own_profile(memory, VERSIONS.get(memory, version).user)
    _count_in_profile(memory, profile, HIDDEN.get(memory, version), step)


@helper
def _list_in_profile(memory: Memory, profile: int, version: int, step: int) -> None:
    PROFILE_POSTS.change(memory, profile, version, step, 0)
    PROFILE_TAGS.count_post(memory, profile, step)
    _count_in_profile(memory, profile, ASSIGNMENTS.get(memory, version), step)


@helper
def _count_in_profile(memory: Memory, profile: int, tags: Row[Assignment], step: int) -> None:
    PROFILE_TAGS.prefetch(memory, profile, tags)
    prefetch_uses(memory, profile, tags)
    for assignment in tags:
        PROFILE_TAGS.add(memory, profile, assignment.tag, step)
        change_use(memory, profile, assignment.tag, assignment.since, step)
