"""A column of texts, as numbers into a list of names."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, chain, count
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Codes = NDArray[np.int32]
Places = NDArray[np.intp] | slice


def numbering() -> dict[Any, int]:
    """Gives each new text the next code. Its first key is None, with the code -1."""
    return defaultdict(count().__next__, {None: -1})


def coded(values: Sequence[str | None], codes: dict[Any, int]) -> Codes:
    return np.fromiter(map(codes.__getitem__, values), np.int32, len(values))


class Texts(Struct, frozen=True, eq=False):
    """Row `i` holds `names[codes[i]]`, or nothing if its code is -1.

    A name may be listed twice. Every entry is used, so a row that is left out leaves no trace.

    >>> Texts(["a", "b"], np.array([1, -1, 0, 1], np.int32)).take(slice(2)).values()
    ['b', None]
    """

    names: list[str]
    codes: Codes

    @staticmethod
    def joined(columns: Sequence["Texts"]) -> "Texts":
        codes = np.concatenate([column.codes for column in columns])
        if names := list(chain.from_iterable(column.names for column in columns)):
            starts = accumulate((len(column.names) for column in columns[:-1]), initial=0)
            shifts = np.fromiter(starts, np.int32).repeat([len(each.codes) for each in columns])
            codes += shifts * (codes >= 0)
        return Texts(names, codes)

    def values(self) -> list[str | None]:
        names = [*self.names, None]
        return [names[code] for code in self.codes.tolist()]

    def lengths(self) -> NDArray[np.int64]:
        """Each row's number of characters."""
        return np.fromiter(chain(map(len, self.names), [0]), np.int64).take(self.codes)

    def compacted(self) -> "Texts":
        """The same rows, with each name listed once."""
        codes = numbering()
        renumbered = coded([*self.names, None], codes)
        return Texts(list(codes)[1:], renumbered.take(self.codes))

    def take(self, places: Places) -> "Texts":
        """These rows, without the names that only others use."""
        names, codes = self.names, self.codes[places]
        if not names:
            return Texts(names, codes)
        used = np.zeros(len(names) + 1, bool)  # the extra entry is that of -1
        used[codes] = True
        kept = used[:-1].nonzero()[0]
        if len(kept) == len(names):
            return Texts(names, codes)
        renumbered = np.empty(len(used), np.int32)
        renumbered[kept], renumbered[-1] = np.arange(len(kept)), -1
        return Texts([names[code] for code in kept.tolist()], renumbered.take(codes))
