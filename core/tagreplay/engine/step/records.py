"""What the compiled step is given, what it keeps of the open timestamp, and what it gives back."""

from typing import Annotated

from tagreplay.blocks import KIND_OF
from tagreplay.events import Concept, Delete, Erase, Membership, Post, Spam
from tagreplay.kernels import F8, I1, I4, I8, U1, Bool, Row, fixed, record
from tagreplay.recommenders.compiled.context import Plan
from tagreplay.state.arrays import column, rows
from tagreplay.state.maps import maps
from tagreplay.state.memory import MOST_KEYS, Scratch, request, scratch

POST, CONCEPT, MEMBERSHIP, DELETE, SPAM, ERASE = (
    KIND_OF[kind] for kind in (Post, Concept, Membership, Delete, Spam, Erase)
)
COUNTED = (
    "events",
    "late",
    "edits",
    "untagged",
    "imported",
    "overfull",
    "excluded",
    "spam",
    "erased",
)
EVENTS, LATE, EDITS, UNTAGGED, IMPORTED, OVERFULL, EXCLUDED, SPAMMED, ERASED = range(len(COUNTED))
SUGGEST, UPDATING, UPDATED = request(), request(), request()
MOST_PLANS = 256


@record
class Arrival:
    """An event. Its tags, words and texts are parts of rows that come with it."""

    time: F8
    order: F8
    user: I4
    owner: I4
    resource: I4
    concept: I4
    group: I4
    partition: I4
    tags_start: I4
    tags_end: I4
    hidden_start: I4
    hidden_end: I4
    words_start: I4  # of its query or its title
    words_end: I4
    address_start: I4
    address_end: I4
    title_start: I4
    title_end: I4
    body_start: I4
    body_end: I4
    categories_start: I4  # as JSON
    categories_end: I4
    kind: U1
    privacy: I1
    has_title: Bool
    has_body: Bool
    has_categories: Bool
    affirmed: Bool  # its `append`, `member` or `spam`
    owned: Bool  # by this partition
    excluded: Bool


@record
class Settings:
    scored_from: F8
    explained_from: F8
    seconds: F8  # with the next two, the line-up's `Reach`
    count: I8
    most: I8
    run: I4
    labels: I4  # the number of `PLANS`
    paper: Bool
    partitioned: Bool  # whether the users that it does not own are asked about elsewhere
    associations: Bool  # whether the learned ranker's counts are kept
    silent: Bool  # whether posts are learned from, and nothing is suggested for them
    python_lists: Bool  # whether some lists come from Python
    python_indexes: Bool


@record
class Clock:
    time: F8  # of the open timestamp: the watermark
    lessons: I4  # how many held posts have yet to teach the learned ranker
    retracting: Bool  # whether it takes something back that was public
    unpurged: Bool  # whether the store may hold traces of an erased user


@record
class Held:
    """A change to a post, which is not learned until its timestamp closes."""

    version: I4
    place: I4  # in its block
    earlier: I4  # one more than the index of the user's held change before it
    follows: I4  # the same for its post
    partition: I4
    new: Bool
    late: Bool
    owned: Bool
    imported: Bool
    settled: Bool  # it has been counted, and scored if it is to be
    teaches: Bool


@record
class Scored:
    place: I4
    version: I4
    tags_end: I4
    traits: I4
    private: Bool
    censored: Bool  # whether `VERDICTS` holds its lists'


@record
class Withdrawn:
    after: I4  # this many scored posts
    user: I4
    resource: I4  # of the one post that is no longer public, or 0


@record
class Output:
    counts: Annotated[Row[int], fixed(I8, len(COUNTED))]
    earliest: F8  # no public assignment from before it has changed since Python reset it
    scored: I4
    withdrawn: I4
    feed_start: I4  # the feed was emptied before this scored post, or else it is -1


CLOCK = column("clock", Clock)  # under the key 0, as are the next two
HELD = rows("held", Held)
JUDGED = rows("judged", I4)  # users with a spam event or an erasure in the timestamp
PENDING = maps("pending")  # by user: one more than the index of each post's last held change

SETTINGS: Scratch[Settings] = scratch(Settings)
PLANS: Scratch[Plan] = scratch(Plan, MOST_PLANS)  # one for each label. Python's are blank
SERIALS: Scratch[int] = scratch(I8, MOST_KEYS // 8)  # of the held posts' questions
OUTPUT: Scratch[Output] = scratch(Output)
SCORED: Scratch[Scored] = scratch(Scored, MOST_KEYS // 8)
WITHDRAWN: Scratch[Withdrawn] = scratch(Withdrawn, MOST_KEYS // 8)
TRUE_TAGS: Scratch[int] = scratch(I4, MOST_KEYS)
LISTS: Scratch[int] = scratch(I4, MOST_KEYS)  # by scored post, label and rank
VERDICTS: Scratch[int] = scratch(I1, MOST_KEYS)  # likewise: what the feed may say of each tag
CANDIDACY: Scratch[int] = scratch(U1, MOST_KEYS)  # by true tag and label
PRIVATE_RANKS: Scratch[int] = scratch(U1, MOST_KEYS)  # by scored post and label
