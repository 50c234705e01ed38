"""The ids of texts as they were given, so that each is cleaned and looked up once.

A dictionary of this size misses the processor's cache four times for each text. This table misses
it once, and keeps no text: only its 64-bit SipHash, whose key is the process's own.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from tagreplay.vocabulary import Ids, Vocabulary

_ENTRY = np.dtype([("hash", np.int64), ("id", np.int32)], align=True)
_SHARE = 1 / 40  # of the cache


class Kind(NamedTuple):
    """How texts become names. One that cleaning drops has the id 0."""

    vocabulary: Vocabulary
    salt: int  # tells it from the other kinds
    clean: Callable[[str], str] | None = None


class KnownNames:
    def __init__(self, cache_bytes: float) -> None:
        size = 1 << max(int(cache_bytes * _SHARE / _ENTRY.itemsize).bit_length() - 1, 10)
        self._entries = np.zeros(min(size, 1 << 22), _ENTRY)

    def look_up(self, lists: Sequence[tuple[Kind, Sequence[str]]]) -> Callable[[], Ids]:
        """Find the known texts, without the state. The result adds the rest, and gives all ids."""
        sizes = [len(texts) for _, texts in lists]
        hashes = np.fromiter(map(hash, chain(*[texts for _, texts in lists])), np.int64, sum(sizes))
        hashes += np.array([kind.salt for kind, _ in lists], np.int64).repeat(sizes)
        slots = hashes & len(self._entries) - 1
        entries = self._entries.take(slots)
        missing, new, start = (entries["hash"] != hashes).nonzero()[0], [], 0
        ends = missing.searchsorted([*accumulate(sizes)]).tolist() if len(missing) else []
        for (kind, texts), first, end in zip(lists, [0, *ends], ends, strict=False):
            if places := (missing[first:end] - start).tolist() if end > first else None:
                given = [texts[place] for place in places]
                names = list(map(kind.clean, given)) if kind.clean else given
                new.append((kind.vocabulary, kind.vocabulary.packed(names)))
            start += len(texts)

        def complete() -> Ids:
            if new:
                found = [vocabulary.find(names, adding=True) for vocabulary, names in new]
                entries["hash"], entries["id"][missing] = hashes, np.concatenate(found)
                self._entries[slots[missing]] = entries[missing]
            return entries["id"]

        return complete
