"""The words of a title or address, in the form in which they are matched with tags."""

import re
import struct

from tagreplay.codes import KINDS, code_of
from tagreplay.kernels import Ints, helper
from tagreplay.text.cleaning import Cleaner
from tagreplay.text.memo import Memo

_MOST_WORDS = 24
_ENDING = re.compile(r"(?<=\w\w\w)(ies|ing|es|ed|s|e|y)$")
_URL_WORD = re.compile(r"[^\W\d_]{3,}")
_URL_NOISE = frozenset(("http", "https", "www", "com", "org", "net", "html", "htm", "php", "index"))

# A spelling is what kernels know of a word or a tag: its code; hashes of its stem, of the stem's
# opening, by which `Indian` finds `india`, and of its first one and three characters; the stem's
# first bytes and length; and what it takes to hash two words as one.
CODE, STEM, OPENING, INITIAL, PREFIX, LETTERS, _WHOLE, _SHIFT, SPELLING = range(9)
LETTER_BYTES = 7
_PRIME = 2_147_483_587
_pack = struct.Struct(f"{SPELLING}q").pack


def hash_of(text: str) -> int:
    """Quicker than a code. Two that are equal merely lend each other evidence."""
    return int.from_bytes(text.encode(errors="surrogatepass")) % _PRIME * KINDS


def _spell(word: str) -> bytes:
    # A rough stem, so that `Visas`, `visa` and `air-travel`, `air travel` meet.
    whole = word if word.isalnum() else "".join(filter(str.isalnum, word)) or word
    stem = _ENDING.sub("", whole)
    data = stem.encode(errors="surrogatepass")
    letters = (
        int.from_bytes(data[:LETTER_BYTES], "little") | min(len(data), 127) << 8 * LETTER_BYTES
    )
    hashes = map(hash_of, (stem, stem[:4], word[:1], word[:3]))
    return _pack(code_of(word), *hashes, letters, hash_of(whole), pow(256, len(data), _PRIME))


_spelling = Memo(_spell).__getitem__


def spell(words: list[str] | tuple[str, ...]) -> Ints:
    return memoryview(b"".join(map(_spelling, words))).cast("q")


@helper
def phrase(spelled: Ints, second: int) -> int:
    """The hash of the stem of the word before `second` and that one, joined."""
    first = spelled[second - SPELLING + _WHOLE] // KINDS
    return (first * spelled[second + _SHIFT] + spelled[second + STEM] // KINDS) % _PRIME * KINDS


def words(cleaner: Cleaner, title: str | None, resource: str | None) -> tuple[str, ...]:
    """The title's terms, then those of the resource if it is an address."""
    found = cleaner.terms(title.replace("/", " ")) if title else ()
    if resource and "://" in resource:
        parts = cleaner.terms(" ".join(_URL_WORD.findall(resource)))
        found += tuple(part for part in parts if part not in _URL_NOISE and part not in found)
    return found[:_MOST_WORDS]
