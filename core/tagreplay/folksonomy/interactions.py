"""Each user's recent page views, and the tags that one yields (Zoller et al., 2017, section 4.3).

Most views are never within reach of a post. They are stored as they come, and expanded later as of
their own time. That is also why an erasure reaches every window at once.
"""

from typing import get_args

from msgspec import Struct

from tagreplay.events import Page
from tagreplay.folksonomy.accounts import ACCOUNTS, FILINGS, belonged
from tagreplay.folksonomy.bags import bag
from tagreplay.folksonomy.listings import (
    PROFILE_POSTS,
    PROFILE_TAGS,
    RESOURCE_POSTS,
    RESOURCE_REVISIONS,
    USER_REVISIONS,
    public_profile,
    resource_tags,
    revised_since,
)
from tagreplay.folksonomy.posts import ASSIGNMENTS, BY_RESOURCE, BY_USER, VERSIONS, seen_version
from tagreplay.folksonomy.timelines import Listed
from tagreplay.kernels import F8, I4, U1, Bool, Row, helper, inlined, record
from tagreplay.state.arrays import rows
from tagreplay.state.maps import Entry, look_up
from tagreplay.state.memory import Memory

PAGES: tuple[Page, ...] = get_args(Page)
TAG_PAGE, USER_PAGE, RESOURCE_PAGE, DETAIL, COPY, CONCEPT_PAGE, SEARCH = range(len(PAGES))
LAST_SECONDS, LAST_VIEWS = 60.0, 6  # the paper's best windows, which are always kept
_FEW_POSTS, _FEW_TAGS = 6, 64


class Reach(Struct, frozen=True):
    """How far back a recommender reads: this many seconds, and this many interactions."""

    seconds: float = LAST_SECONDS
    count: int = LAST_VIEWS
    most: int = 1000  # that are kept of one user, so that a flood costs little

    def __or__(self, other: "Reach") -> "Reach":
        return Reach(
            max(self.seconds, other.seconds),
            max(self.count, other.count),
            max(self.most, other.most),
        )


@record
class View:
    """A page view takes one record for each tag or search term that it names, and at least one."""

    time: F8
    owner: I4
    subject: I4  # the resource or the concept
    group: I4
    tag: I4
    page: U1
    searched: Bool  # whether the tag is a term of the query
    continued: Bool  # whether the record before is of the same view


WINDOWS = rows("windows", View)  # by user, in time order. The head counts the views
_YIELDED, _LATER = bag(), bag()


@helper
def end_before(window: Row[View], time: float) -> int:
    """Where the views that are strictly earlier end."""
    end = len(window)
    while end and window[end - 1].time >= time:
        end -= 1
    return end


@helper
def view_start(window: Row[View], end: int) -> int:
    """Where the view starts that ends just before `end`."""
    start = end - 1
    while window[start].continued:
        start -= 1
    return start


@helper
def start_of_reach(window: Row[View], time: float, seconds: float, count: int) -> int:
    """Where the last `seconds` start, or the last `count` views and any of the oldest's time."""
    start, oldest = end_before(window, time), time - seconds
    while start and count:
        start, count = view_start(window, start), count - 1
        oldest = min(oldest, window[start].time)
    while start and window[start - 1].time >= oldest:
        start -= 1
    return start


@helper
def prune(memory: Memory, user: int, now: float, seconds: float, count: int, most: int) -> None:
    """Drop what no post at `now` or later can reach."""
    window, views = WINDOWS.get(memory, user), WINDOWS.head(memory, user).count
    unreached = (
        0 if window[0].time >= now - seconds else start_of_reach(window, now, seconds, count)
    )
    end, left = 0, views
    while end < unreached or left > most:
        end, left = end + 1, left - 1
        while end < len(window) and window[end].continued:
            end += 1
    if end:
        WINDOWS.remove(memory, user, 0, end)
        WINDOWS.count_up(memory, user, left - views)


@helper
def yielded(memory: Memory, window: Row[View], start: int, viewer: int, whole: bool) -> Row[int]:
    """The distinct tags of the view at `start`, until the next call. A viewer of 0 is anyone.

    Unless `whole`, a user's page yields none and a resource's those of its latest few posts, and
    the tags stand in an order that does not depend on ids.
    """
    view = window[start]
    _YIELDED.clear(memory)
    if view.page == USER_PAGE and whole:
        if revised_since(USER_REVISIONS.get(memory, view.owner), view.time):
            _add_posts(memory, BY_USER.entries(memory, view.owner), view.time)
        else:
            _add_earlier(memory, open_page(memory, view))
    elif view.page == RESOURCE_PAGE:
        _add_post(memory, BY_USER.get(memory, viewer, view.subject), view.time, viewer)
        posts = RESOURCE_POSTS.posts(memory, view.subject)
        if not whole:
            _add_latest(memory, posts, view.time)
        elif revised_since(RESOURCE_REVISIONS.get(memory, view.subject), view.time):
            _add_posts(memory, BY_RESOURCE.entries(memory, view.subject), view.time)
        else:
            _count_later(memory, posts, view.time)
            _add_earlier(memory, resource_tags(memory, view.subject))
    elif view.page == DETAIL or view.page == COPY:
        _add_post(memory, BY_USER.get(memory, view.owner, view.subject), view.time, viewer)
    elif view.page == CONCEPT_PAGE:
        _add_subtags(memory, view)
    for place in range(start, len(window)):
        if place > start and not window[place].continued:
            break
        if window[place].tag:
            _YIELDED.add(memory, window[place].tag, 1)
    return _YIELDED.members(memory)


@helper
def _add_post(memory: Memory, last: int, time: float, viewer: int) -> bool:
    if not last or ACCOUNTS.get(memory, VERSIONS.get(memory, last).user).spam:
        return False
    assignments = ASSIGNMENTS.get(memory, seen_version(memory, last, time, viewer))
    for assignment in assignments:
        _YIELDED.add(memory, assignment.tag, 1)
    return len(assignments) > 0


@helper
def _add_posts(memory: Memory, posts: Row[Entry], time: float) -> None:
    for post in posts:
        _add_post(memory, post.value, time, 0)


@helper
def _add_latest(memory: Memory, posts: Row[Listed], time: float) -> None:
    place, wanted = len(posts), _FEW_POSTS
    while place and wanted:
        place -= 1
        wanted -= posts[place].created < time and _add_post(memory, posts[place].version, time, 0)


@helper
def _count_later(memory: Memory, posts: Row[Listed], time: float) -> None:
    """A page that has had no edit since showed its tags of now, less those of the later posts."""
    _LATER.clear(memory)
    place = len(posts)
    while place and posts[place - 1].created >= time:
        place -= 1
        for assignment in ASSIGNMENTS.get(memory, posts[place].version):
            _LATER.add(memory, assignment.tag, 1)


@helper
def page_size(memory: Memory, window: Row[View], start: int) -> int:
    """About how many tags a view yields, if they are many and `open_page` knows all. Else 0."""
    view = window[start]
    if (
        view.page != USER_PAGE
        or view.tag
        or (start + 1 < len(window) and window[start + 1].continued)
    ):
        return 0
    if revised_since(USER_REVISIONS.get(memory, view.owner), view.time):
        return 0
    size = PROFILE_TAGS.counts.size(memory, public_profile(view.owner))
    return size if size > _FEW_TAGS else 0


@helper
def open_page(memory: Memory, view: View) -> Row[Entry]:
    """The counts by which `was_shown` answers for a user's page, until another page is read."""
    profile = public_profile(view.owner)
    _count_later(memory, PROFILE_POSTS.posts(memory, profile), view.time)
    return PROFILE_TAGS.entries(memory, profile)


@inlined
def was_shown(memory: Memory, tag: int, counts: Row[Entry]) -> bool:
    return look_up(counts, tag) > _LATER.get(memory, tag)


@helper
def _add_earlier(memory: Memory, counts: Row[Entry]) -> None:
    for entry in counts:
        if entry.value > _LATER.get(memory, entry.key):
            _YIELDED.add(memory, entry.key, 1)


@helper
def _add_subtags(memory: Memory, view: View) -> None:
    for filing in FILINGS.get(memory, view.subject):
        if view.owner:
            fits = filing.user == view.owner
        else:
            fits = not view.group or belonged(memory, filing.user, view.group, view.time)
        if fits and filing.time < view.time and not ACCOUNTS.get(memory, filing.user).spam:
            _YIELDED.add(memory, filing.tag, 1)
