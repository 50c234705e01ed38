"""Posts, stored once. A post is a chain of versions, one for each change, in their own order.

A version follows from its change and the version before it. So a change that comes late is put in
its place, and the later versions are worked out again.
"""

from tagreplay.events import MAX_TAGS
from tagreplay.folksonomy.bags import bag
from tagreplay.kernels import F8, I1, I4, U1, Bool, Row, helper, record
from tagreplay.state.arrays import Rows, column, rows
from tagreplay.state.maps import maps
from tagreplay.state.memory import Memory
from tagreplay.vocabulary import RESOURCES, USERS

UNSAID, PRIVATE, PUBLIC = range(3)  # what a change says about privacy


@record
class Version:
    # The change
    time: F8
    order: F8  # among the post's changes: the time of its modification, or else its time
    user: I4
    resource: I4
    run: I4
    held: I4  # one more than its index among the held changes, until it is linked
    privacy: I1
    deleted: Bool
    append: Bool
    has_title: Bool
    has_body: Bool
    has_categories: Bool
    hides: Bool  # it names hidden tags
    # What follows from it
    start: F8  # when it takes effect
    created: F8  # when the post was made, or made anew after a deletion
    previous: I4
    next: I4
    titled: I4  # the version whose title holds
    described: I4  # and whose body
    categorised: I4  # and whose categories
    private_run: I4  # the first run that made the post private at this `order`, or 0
    public: Bool
    overfull: Bool  # its tags were not appended, as there would be too many


@record
class Assignment:
    tag: I4
    added: I4  # the version that did so: a tag that an edit keeps has kept its time


VERSIONS = column("versions", Version)
ASSIGNMENTS = rows("assignments", Assignment)  # by version
APPENDED = rows("appended", I4)  # by version: the tags that it was given to add
HIDDEN = rows("hidden", Assignment)  # by version: tags that count only in their owner's profile
APPENDED_HIDDEN = rows("appended-hidden", I4)
TITLES, BODIES = rows("titles", U1), rows("bodies", U1)  # by version
CATEGORIES = rows("categories", U1)  # by version, as JSON
BY_USER = maps("posts-by-user")  # from a resource to the post's last version
BY_RESOURCE = maps("posts-by-resource")  # from a user to the same
_EARLIER = bag()  # the previous version's tags, each with one more than its place


@helper
def last_version(memory: Memory) -> int:
    return TITLES.head(memory, 0).count


@helper
def new_version(memory: Memory) -> int:
    TITLES.count_up(memory, 0, 1)
    return last_version(memory)


@helper
def stands(memory: Memory, version: int) -> bool:
    return version != 0 and not VERSIONS.get(memory, version).deleted


@helper
def assigned_at(memory: Memory, assignment: Assignment) -> float:
    return VERSIONS.get(memory, assignment.added).start


@helper
def comes_after(memory: Memory, one: int, other: int) -> bool:
    """The order of one post's changes. No version comes before every other."""
    if not one or not other:
        return one > other
    first, second = VERSIONS.get(memory, one).order, VERSIONS.get(memory, other).order
    return first > second or (first == second and one > other)


@helper
def precedes(memory: Memory, one: int, other: int) -> bool:
    """An order of posts that is the same however they arrived."""
    first, second = VERSIONS.get(memory, one), VERSIONS.get(memory, other)
    if first.user != second.user:
        return USERS.precedes(memory, first.user, second.user)
    return RESOURCES.precedes(memory, first.resource, second.resource)


@helper
def sort_versions(memory: Memory, versions: Row[int]) -> None:
    """By creation, then by post, then as they arrived. It is Shell's sort, which needs no room."""
    gap = len(versions)
    while gap > 1:
        gap = max(gap * 4 // 9, 1)
        for end in range(gap, len(versions)):
            version, place = versions[end], end
            while place >= gap and _sorts_before(memory, version, versions[place - gap]):
                versions[place] = versions[place - gap]
                place -= gap
            versions[place] = version


@helper
def _sorts_before(memory: Memory, one: int, other: int) -> bool:
    first, second = VERSIONS.get(memory, one), VERSIONS.get(memory, other)
    if first.created != second.created:
        return first.created < second.created
    if first.user == second.user and first.resource == second.resource:
        return one < other
    return precedes(memory, one, other)


@helper
def seen_version(memory: Memory, version: int, time: float, viewer: int) -> int:
    """Which version of a post, given its last, a page view at `time` showed. 0 for none.

    Turning private reaches back over every version since the last deletion.
    """
    hidden = False
    while version:
        each = VERSIONS.get(memory, version)
        hidden = not each.deleted and (hidden or not each.public)
        if each.start < time:
            return 0 if hidden and viewer != each.user else version
        version = each.previous
    return 0


@helper
def link(memory: Memory, version: int) -> int:
    """Add a change to its post. Returns the post's last version."""
    change = VERSIONS.edit(memory, version)
    change.previous, change.next = BY_USER.get(memory, change.user, change.resource), 0
    change.held = 0
    while comes_after(memory, change.previous, version):
        change.next = change.previous
        change.previous = VERSIONS.get(memory, change.previous).previous
    if change.previous:
        VERSIONS.edit(memory, change.previous).next = version
    if change.next:
        VERSIONS.edit(memory, change.next).previous = version
    last = version
    while version:
        _follow(memory, version)
        last, version = version, VERSIONS.get(memory, version).next
    BY_USER.put(memory, change.user, change.resource, last)
    BY_RESOURCE.put(memory, change.resource, change.user, last)
    return last


@helper
def clear_version(memory: Memory, version: int) -> None:
    ASSIGNMENTS.renew(memory, version, 0)
    APPENDED.renew(memory, version, 0)
    HIDDEN.renew(memory, version, 0)
    APPENDED_HIDDEN.renew(memory, version, 0)
    TITLES.renew(memory, version, 0)
    BODIES.renew(memory, version, 0)
    CATEGORIES.renew(memory, version, 0)
    VERSIONS.clear(memory, version)


@helper
def _follow(memory: Memory, version: int) -> None:
    this = VERSIONS.edit(memory, version)
    before, edits = VERSIONS.get(memory, this.previous), stands(memory, this.previous)
    this.start = max(this.time, before.start) if this.previous else this.time
    this.created = before.created if edits else this.start
    this.titled = before.titled if edits and not this.has_title else version
    this.described = before.described if edits and not this.has_body else version
    this.categorised = before.categorised if edits and not this.has_categories else version
    this.private_run = before.private_run if before.order == this.order else 0
    if this.privacy == PRIVATE and not this.private_run:
        this.private_run = this.run
    # Where no time orders the changes of two runs, private wins.
    if this.privacy == UNSAID or (this.privacy == PUBLIC and 0 < this.private_run < this.run):
        this.public = not this.deleted and (before.public or not edits)
    else:
        this.public = this.privacy == PUBLIC
    follow_tags(memory, version, this.previous)


@helper
def follow_tags(memory: Memory, version: int, previous: int) -> None:
    overfull = _follow_list(memory, ASSIGNMENTS, APPENDED, version, previous)
    if VERSIONS.get(memory, version).append or VERSIONS.get(memory, version).hides:
        overfull |= _follow_list(memory, HIDDEN, APPENDED_HIDDEN, version, previous)
    VERSIONS.edit(memory, version).overfull = overfull


@helper
def _follow_list(
    memory: Memory, lists: Rows[Assignment], appended: Rows[int], version: int, previous: int
) -> bool:
    """Work out a version's tags and their times. Returns whether there would be too many."""
    this, earlier, overfull = VERSIONS.get(memory, version), lists.get(memory, previous), False
    _EARLIER.clear(memory)
    for place in range(len(earlier)):
        _EARLIER.add(memory, earlier[place].tag, place + 1)
    if this.append:
        for tag in appended.get(memory, version):
            if not _EARLIER.get(memory, tag):
                _EARLIER.add(memory, tag, MAX_TAGS + 1)
        tags = _EARLIER.members(memory)
        overfull = len(tags) > MAX_TAGS
        own = lists.renew(memory, version, len(earlier) if overfull else len(tags))
        for place in range(len(own)):
            own[place].tag = tags[place]
    for assignment in lists.edit(memory, version, 0, lists.head(memory, version).length):
        place = _EARLIER.get(memory, assignment.tag)
        assignment.added = earlier[place - 1].added if 0 < place <= MAX_TAGS else version
    return overfull
