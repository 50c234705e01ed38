"""The tags that one query comes across, and what the sources say for each.

All of it must follow from the posts alone, bit for bit: read nothing in the order of a map.
"""

from typing import Annotated

from tagreplay.folksonomy.bags import bag
from tagreplay.kernels import F8, I4, Row, fixed, helper, hint, inlined, record
from tagreplay.recommenders.learned.features import MOST_TRAITS, ONE, UPTAKE, WIDTH
from tagreplay.recommenders.learned.scopes import Tally
from tagreplay.recommenders.limits import allowed
from tagreplay.state.maps import Entry, prefetch_key
from tagreplay.state.memory import Memory, Scratch, scratch

ROOM = 1000  # tags beyond these share one place, and are no candidates
MOST_CANDIDATES = 128


@record
class Place:
    values: Annotated[Row[float], fixed(F8, WIDTH)]
    tag: I4


@record
class Pool:
    traits: Annotated[Row[float], fixed(F8, MOST_TRAITS)]


POOL: Scratch[Pool] = scratch(Pool)
_PLACES: Scratch[Place] = scratch(Place, ROOM + 1)  # the last is the shared one
_COUNTED: Scratch[Entry] = scratch(Entry, MOST_CANDIDATES + 1)
_BEST: Scratch[int] = scratch(I4, MOST_CANDIDATES)
_NUMBERS = bag()  # one more than each tag's place
_OFFERED = bag()


@helper
def empty_pool(memory: Memory) -> None:
    _PLACES.clear(memory, 0, len(places(memory)))
    POOL.clear(memory, 0, 1)
    _NUMBERS.clear(memory)
    _OFFERED.clear(memory)


@helper
def places(memory: Memory) -> Row[Place]:
    return _PLACES.first(memory, len(_NUMBERS.members(memory)))


@inlined
def place(memory: Memory, tag: int) -> Place:
    """The tag's place, which it is given if it has none."""
    number = _NUMBERS.get(memory, tag)
    if not number:
        number = len(_NUMBERS.members(memory)) + 1
        if number <= ROOM:
            _NUMBERS.add(memory, tag, number)
            _PLACES.row(memory)[number - 1].tag = tag
        else:
            _PLACES.clear(memory, ROOM, 1)
    return _PLACES.row(memory)[number - 1]


@helper
def has_place(memory: Memory, tag: int) -> bool:
    return _NUMBERS.get(memory, tag) > 0


@helper
def offer(memory: Memory, tag: int) -> Place:
    """Make the tag a candidate, if it is allowed and there is room. Returns its place."""
    found, has_room = place(memory, tag), len(candidates(memory)) < MOST_CANDIDATES
    if found.tag and has_room and not _OFFERED.get(memory, tag) and allowed(memory, tag):
        found.values[ONE] = found.values[UPTAKE] = 1.0
        _OFFERED.add(memory, tag, 1)
    return found


@inlined
def candidates(memory: Memory) -> Row[int]:
    """Their tags."""
    return _OFFERED.members(memory)


@hint
def prefetch_candidates(memory: Memory, counts: Row[Entry]) -> None:
    for tag in candidates(memory):
        prefetch_key(counts, tag)


@helper
def with_counts(memory: Memory, tally: Tally) -> Row[Entry]:
    """The candidates that the tally has counted, in no order. Valid until the next call."""
    found, size = _COUNTED.row(memory), 0
    # Each stays only if it counts: no branch. A small map is quicker to walk than to search.
    if len(tally.public) <= 8 * len(candidates(memory)) and not len(tally.private):
        for entry in tally.public:
            found[size] = entry
            size += (entry.key > 0) & (_OFFERED.get(memory, entry.key) > 0)
    else:
        prefetch_candidates(memory, tally.public)
        for tag in candidates(memory):
            found[size].key, found[size].value = tag, tally.of(tag)
            size += found[size].value > 0
    return _COUNTED.first(memory, size)


@helper
def offer_best(memory: Memory, value: int, limit: int) -> Row[int]:
    """Offer the tags with the highest such value, and return them, the best first."""
    known, best = places(memory), _BEST.row(memory)
    size, floor = 0, 0.0
    for number in range(len(known)):
        own = known[number].values[value]
        if own > floor and allowed(memory, known[number].tag):
            size = min(size + 1, limit)
            rank = size - 1
            while rank and own > known[best[rank - 1]].values[value]:
                best[rank] = best[rank - 1]
                rank -= 1
            best[rank] = number
            floor = known[best[size - 1]].values[value] if size == limit else 0.0
    for rank in range(size):
        best[rank] = known[best[rank]].tag
        offer(memory, best[rank])
    return _BEST.first(memory, size)
