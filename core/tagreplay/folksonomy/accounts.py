"""Users: their standing, and the groups and concepts that they have joined and filed."""

import math

from tagreplay.kernels import F8, I1, I4, Bool, helper, record
from tagreplay.state.arrays import column, rows
from tagreplay.state.maps import maps
from tagreplay.state.memory import Memory
from tagreplay.vocabulary import TAGS

UNJUDGED, LIFTED, FLAGGED = range(3)


@record
class Account:
    erased: F8  # events up to this time are blocked
    judged: F8  # the time of the spam event that holds
    was_erased: Bool
    was_judged: Bool
    spam: Bool
    known: Bool  # has posted
    private: Bool  # has a second profile, with the private posts too
    foreign: Bool  # is another partition's, so that only what others can read of them is counted
    # In the open timestamp
    verdict: I1
    erasing: Bool
    held: I4  # one more than the index of their latest held change


@record
class Membership:
    time: F8
    group: I4
    member: Bool


@record
class Filing:
    """A user has filed a subtag under a concept."""

    time: F8
    user: I4
    tag: I4


ACCOUNTS = column("accounts", Account)
MEMBERSHIPS = rows("memberships", Membership)  # by user
FILINGS = rows("filings", Filing)  # by concept, in order of time and tag
FILED = maps("filed")  # by user: their concepts


@helper
def is_leaving(account: Account) -> bool:
    """Whether the user is flagged or erased when the open timestamp closes."""
    return account.erasing or account.verdict == FLAGGED


@helper
def belonged(memory: Memory, user: int, group: int, time: float) -> bool:
    """Leaving wins within a timestamp, so that the order of its events cannot matter."""
    latest, member = -math.inf, False
    for each in MEMBERSHIPS.get(memory, user):
        if each.group == group and latest <= each.time < time:
            latest, member = each.time, each.member and (member or each.time > latest)
    return member


@helper
def file_subtag(memory: Memory, user: int, concept: int, tag: int, time: float) -> None:
    filings = FILINGS.get(memory, concept)
    place = len(filings)
    while place and (
        filings[place - 1].time > time
        or (filings[place - 1].time == time and TAGS.precedes(memory, tag, filings[place - 1].tag))
    ):
        place -= 1
    filing = FILINGS.insert(memory, concept, place, 1)[place]
    filing.time, filing.user, filing.tag = time, user, tag
    FILED.put(memory, user, concept, 1)


@helper
def remove_filings(memory: Memory, user: int) -> None:
    for entry in FILED.entries(memory, user):
        size = FILINGS.head(memory, entry.key).length
        filings, kept = FILINGS.edit(memory, entry.key, 0, size), 0
        for filing in filings:
            if filing.user != user:
                filings[kept] = filing
                kept += 1
        FILINGS.remove(memory, entry.key, kept, size - kept)
    FILED.clear(memory, user)
