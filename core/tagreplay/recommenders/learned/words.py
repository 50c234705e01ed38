"""The words of a title or address, and the forms in which they are matched with tags."""

import re
from typing import NamedTuple

import numpy as np

from tagreplay.folksonomy.counters import Counters, counters
from tagreplay.folksonomy.posts import ASSIGNMENTS, Assignment
from tagreplay.kernels import I4, I8, Kernel, Row, helper, helpers, record
from tagreplay.kernels.records import dtype_of
from tagreplay.state.arrays import column, rows
from tagreplay.state.maps import Maps, maps
from tagreplay.state.memory import Memory
from tagreplay.state.pages import PagedMemory

INDEX = "associations"
STORED_AS = f"index:{INDEX}:"  # the start of the name of every array that the sources derive
MOST_WORDS, MOST_TAGS = 24, 32  # that are read of a post
LETTER_BYTES = 7
_ENDING = re.compile(r"(?<=\w\w\w)(ies|ing|es|ed|s|e|y)$")
_URL_WORD = re.compile(r"[^\W\d_]{3,}")
_URL_NOISE = frozenset(("http", "https", "www", "com", "org", "net", "html", "htm", "php", "index"))
_PRIME = 2_147_483_587
_SHARDS = 1024


@record
class Spelling:
    """What kernels know of a tag's text. Two equal hashes merely lend each other evidence."""

    letters: I8  # the stem's first bytes, and above them its length
    stem: I4
    opening: I4  # of the stem, by which `Indian` finds `india`
    whole: I4  # with `shift`, what it takes to hash two words as one
    shift: I4


SPELLINGS = column(f"{STORED_AS}spellings", Spelling)  # by tag
WORDS = rows(f"{STORED_AS}words", I4)  # by version: its title's and its address's, as tags


def title_words(title: str) -> list[str]:
    return title.replace("/", " ").split()


def address_words(resource: str) -> list[str]:
    found = _URL_WORD.findall(resource) if "://" in resource else ()
    return [word for word in found if word.lower() not in _URL_NOISE]


def _spelling(word: str) -> tuple[int, int, int, int, int]:
    # A rough stem, so that `Visas`, `visa` and `air-travel`, `air travel` meet.
    whole = word if word.isalnum() else "".join(filter(str.isalnum, word)) or word
    stem = _ENDING.sub("", whole)
    data = stem.encode(errors="surrogatepass")
    letters = int.from_bytes(data[:LETTER_BYTES], "little") | min(len(data), 127) << 56
    return letters, _hash(stem), _hash(stem[:4]), _hash(whole), pow(256, len(data), _PRIME)


def _hash(text: str) -> int:
    return int.from_bytes(text.encode(errors="surrogatepass")) % _PRIME


@helper
def phrase(first: Spelling, second: Spelling) -> int:
    """The hash of the stem of two words, joined."""
    return (first.whole * second.shift + second.stem) % _PRIME


@helpers
class HashedCounters(NamedTuple):
    """A counter for each hash, for as long as it counts anything."""

    owners: Maps
    counters: Counters

    def owner(self, memory: Memory, hashed: int) -> int:
        return self.owners.get(memory, 1 + hashed % _SHARDS, 1 + hashed)

    def count_post(self, memory: Memory, hashed: int, step: int) -> int:
        """Returns the owner, under which the caller counts the post's tags."""
        owner = self.owner(memory, hashed)
        if not owner:
            self.owners.slots.count_up(memory, 0, 1)
            owner = self.owners.size(memory, 0)
            self.owners.put(memory, 1 + hashed % _SHARDS, 1 + hashed, owner)
        self.counters.count_post(memory, owner, step)
        if not self.counters.posts(memory, owner):
            self.owners.put(memory, 1 + hashed % _SHARDS, 1 + hashed, 0)
        return owner


def hashed_counters(name: str) -> HashedCounters:
    return HashedCounters(maps(f"{STORED_AS}{name}:owners"), counters(STORED_AS + name))


def _spell(memory: Memory, first: int, spellings: Row[Spelling]) -> None:
    for number in range(len(spellings)):
        given, stored = spellings[number], SPELLINGS.edit(memory, first + number)
        stored.letters, stored.stem, stored.opening = given.letters, given.stem, given.opening
        stored.whole, stored.shift = given.whole, given.shift


_SPELL = Kernel(_spell)


def spell(memory: PagedMemory, first: int, tags: list[str]) -> None:
    """Store the spellings of the tags whose ids count from `first`."""
    memory.run(_SPELL, first, np.array([*map(_spelling, tags)], dtype_of(Spelling)))


@helper
def tags_of(memory: Memory, version: int) -> Row[Assignment]:
    return ASSIGNMENTS.first(memory, version, MOST_TAGS)
