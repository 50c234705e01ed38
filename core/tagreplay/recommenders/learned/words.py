"""The words of a title or address, and the forms in which words are matched with tags."""

import re
import struct
from typing import Annotated

import numpy as np

from tagreplay.folksonomy.posts import ASSIGNMENTS, Assignment
from tagreplay.folksonomy.timelines import Listed
from tagreplay.kernels import I4, I8, Bool, Kernel, Row, fixed, helper, hint, record
from tagreplay.kernels.records import dtype_of
from tagreplay.recommenders.learned.scopes import STORED_AS
from tagreplay.state.arrays import column, rows
from tagreplay.state.memory import Memory
from tagreplay.state.pages import PagedMemory
from tagreplay.text.tokens import spaced, stem, tokens

MOST_WORDS, MOST_TAGS = 32, 32  # that are read of a post
LETTER_BYTES, PARTS, LONGEST_PHRASE = 7, 3, 4
_URL_WORD = re.compile(r"[^\W\d_]{3,}")
_URL_NOISE = frozenset(("http", "https", "www", "com", "org", "net", "html", "htm", "php", "index"))
_PRIME = 2_147_483_587


@record
class Spelling:
    """What kernels know of a word or a tag. Two equal hashes merely lend each other evidence."""

    letters: I8  # the stem's first bytes, and above them its length
    stem: I4  # a tag of several words has their stems, joined
    opening: I4  # of the stem, by which `Indian` finds `india`
    whole: I4  # with `shift`, what it takes to hash two words as one
    shift: I4
    parts: Annotated[Row[int], fixed(I4, PARTS)]  # the stems of its first words, then zeros
    wordlike: Bool  # or it is never offered as a new tag


SPELLINGS = column(f"{STORED_AS}spellings", Spelling)  # by tag
WORDS = rows(f"{STORED_AS}words", I4)  # by version: its title's and its address's, as tags
SPELLING = dtype_of(Spelling)
_number = int.from_bytes
_pack = struct.Struct(f"=q{4 + PARTS}i?3x").pack


def title_words(title: str) -> list[str]:
    return spaced(title).replace("/", " ").split()


def address_words(resource: str) -> list[str]:
    found = _URL_WORD.findall(resource) if "://" in resource else ()
    return [word for word in found if word.lower() not in _URL_NOISE]


def spelling(text: str) -> bytes:
    """The `Spelling` of a cleaned word or tag. `Visas` meets `visa`, and `a-b` meets `a b`."""
    words = [text] if text.isascii() and text.isalnum() else tokens(text) or [text]
    data = whole = b""
    parts = [0] * PARTS
    for number, word in enumerate(words):
        stemmed = stem(encoded := word.encode(errors="replace"))
        data, whole = data + stemmed, whole + encoded
        if number < PARTS:
            parts[number] = _number(stemmed) % _PRIME
    return _pack(
        _number(data[:LETTER_BYTES], "little") | min(len(data), 127) << 56,
        _number(data) % _PRIME,
        _number(data[:4]) % _PRIME,
        _number(whole) % _PRIME,
        (1 << 8 * len(data)) % _PRIME,
        *parts,
        len(text) > 1 and text[0].isalpha(),
    )


@helper
def joined(hashed: int, word: Spelling) -> int:
    """The hash of a text with the word's stem after it."""
    return (hashed * word.shift + word.stem) % _PRIME


def _spell(memory: Memory, first: int, spellings: Row[Spelling]) -> None:
    for number in range(len(spellings)):
        SPELLINGS.put(memory, first + number, spellings[number])


_SPELL = Kernel(_spell)


def spell(memory: PagedMemory, first: int, tags: list[str]) -> None:
    """Store the spellings of the tags whose ids count from `first`."""
    memory.run(_SPELL, first, np.frombuffer(bytearray().join(map(spelling, tags)), SPELLING))


@hint
def prefetch_latest(memory: Memory, posts: Row[Listed], count: int) -> None:
    for place in range(max(len(posts) - count, 0), len(posts)):
        ASSIGNMENTS.prefetch(memory, posts[place].version)


@helper
def tags_of(memory: Memory, version: int) -> Row[Assignment]:
    return ASSIGNMENTS.first(memory, version, MOST_TAGS)
