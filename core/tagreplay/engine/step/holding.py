"""A change to a post arrives: it is stored as a version, and held back."""

from tagreplay.engine.step.records import (
    DELETE,
    HELD,
    OUTPUT,
    OVERFULL,
    PENDING,
    SERIALS,
    SETTINGS,
    Arrival,
    Held,
)
from tagreplay.engine.step.scoring import retract, withdraw
from tagreplay.folksonomy.accounts import ACCOUNTS
from tagreplay.folksonomy.bags import bag
from tagreplay.folksonomy.posts import (
    APPENDED,
    APPENDED_HIDDEN,
    ASSIGNMENTS,
    BODIES,
    BY_USER,
    CATEGORIES,
    HIDDEN,
    PRIVATE,
    TITLES,
    VERSIONS,
    Assignment,
    comes_after,
    follow_tags,
    new_version,
    stands,
)
from tagreplay.kernels import Row, helper
from tagreplay.kernels.matrices import copy_part
from tagreplay.recommenders.learned.words import MOST_WORDS, WORDS
from tagreplay.state.arrays import Rows
from tagreplay.state.memory import Memory

_DISTINCT = bag()


@helper
def hold(
    memory: Memory, event: Arrival, place: int, late: bool, tags: Row[int], texts: Row[int]
) -> None:
    version, index = _store(memory, event, tags, texts), HELD.head(memory, 0).length
    account, held = ACCOUNTS.edit(memory, event.user), HELD.append(memory, 0)
    held.version, held.place, held.partition = version, place, event.partition
    held.late, held.owned = late, event.owned
    held.earlier, account.held = account.held, index + 1
    if not account.known:  # what has been counted must be taken back in the same way
        account.foreign = SETTINGS.one(memory).partitioned and not event.owned
    held.follows = PENDING.get(memory, event.user, event.resource)
    SERIALS.row(memory)[index] = 0
    VERSIONS.edit(memory, version).held = index + 1

    stored = last = BY_USER.get(memory, event.user, event.resource)
    pending = HELD.get(memory, 0)[max(held.follows - 1, 0)]
    if held.follows and not pending.imported and comes_after(memory, pending.version, stored):
        last = pending.version
    if comes_after(memory, version, last):
        PENDING.put(memory, event.user, event.resource, index + 1)
        held.new = event.kind != DELETE and not stands(memory, last)
    if event.affirmed and not held.new:
        follow_tags(memory, version, last)
        OUTPUT.one(memory).counts[OVERFULL] += (
            event.owned and VERSIONS.get(memory, version).overfull
        )
    hides = event.kind == DELETE or event.privacy == PRIVATE or VERSIONS.get(memory, version).hides
    if hides and not held.new and (VERSIONS.get(memory, stored).public or last != stored):
        retract(memory)
        if event.owned:
            withdraw(memory, event.user, event.resource)
    if held.new and SETTINGS.one(memory).paper and not account.spam:
        _mark_imports(memory, held)


@helper
def store_words(memory: Memory, version: int, event: Arrival, tags: Row[int]) -> None:
    _DISTINCT.clear(memory)
    _add_distinct(memory, tags, event.words_start, event.words_end)
    _add_distinct(memory, tags, event.address_start, event.address_end)
    words = WORDS.renew(memory, version, min(len(_DISTINCT.members(memory)), MOST_WORDS))
    copy_part(words, _DISTINCT.members(memory), 0)


@helper
def _store(memory: Memory, event: Arrival, tags: Row[int], texts: Row[int]) -> int:
    version = new_version(memory)
    change = VERSIONS.edit(memory, version)
    change.time, change.order, change.run = event.time, event.order, SETTINGS.one(memory).run
    change.user, change.resource, change.privacy = event.user, event.resource, event.privacy
    change.deleted, change.append = event.kind == DELETE, event.affirmed
    change.has_title, change.has_body = event.has_title, event.has_body
    _store_text(memory, TITLES, version, texts, event.title_start, event.title_end)
    _store_text(memory, BODIES, version, texts, event.body_start, event.body_end)
    change.has_categories = event.has_categories
    _store_text(memory, CATEGORIES, version, texts, event.categories_start, event.categories_end)
    _DISTINCT.clear(memory)
    _add_distinct(memory, tags, event.tags_start, event.tags_end)
    shown = _store_tags(memory, ASSIGNMENTS, APPENDED, version, 0)
    _add_distinct(memory, tags, event.hidden_start, event.hidden_end)
    change.hides = _store_tags(memory, HIDDEN, APPENDED_HIDDEN, version, shown) > 0
    if not change.deleted:
        store_words(memory, version, event, tags)
    return version


@helper
def _store_text(
    memory: Memory, array: Rows[int], version: int, texts: Row[int], start: int, end: int
) -> None:
    if end > start:
        copy_part(array.renew(memory, version, end - start), texts, start)


@helper
def _store_tags(
    memory: Memory, lists: Rows[Assignment], appended: Rows[int], version: int, start: int
) -> int:
    """Store the distinct tags from this one on. Returns how many they are."""
    given = _DISTINCT.members(memory)
    assignments = lists.renew(memory, version, len(given) - start)
    for place in range(len(assignments)):
        assignments[place].tag = given[start + place]
    if VERSIONS.get(memory, version).append:
        copy_part(appended.renew(memory, version, len(assignments)), given, start)
    return len(assignments)


@helper
def _add_distinct(memory: Memory, tags: Row[int], start: int, end: int) -> None:
    for place in range(start, end):
        if tags[place]:  # or cleaning has dropped it
            _DISTINCT.add(memory, tags[place], 1)


@helper
def _mark_imports(memory: Memory, held: Held) -> None:
    """The paper's filter: a user's new posts of one time are a bulk import.

    A private post never makes a public one an import: others must not be able to tell that it is
    there.
    """
    mine, index = VERSIONS.get(memory, held.version), held.earlier
    while index and not held.imported:
        other = HELD.item(memory, 0, index - 1)
        theirs, index = VERSIONS.get(memory, other.version), other.earlier
        if theirs.time != mine.time:
            return
        if other.new and theirs.resource != mine.resource:
            held.imported = mine.privacy == PRIVATE or theirs.privacy != PRIVATE
            if not other.settled and (theirs.privacy == PRIVATE or mine.privacy != PRIVATE):
                other.imported = True
