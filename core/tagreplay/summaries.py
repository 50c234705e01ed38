"""Tables of packed records, which work out summaries that are several times their size."""

from collections.abc import Iterator
from itertools import chain
from typing import Any, Protocol, TypeVar

import numpy as np

from tagreplay.state.tables import Store, Table, Write


class Summarised(Protocol):
    def forget(self) -> None:
        """Drop the summaries."""


V = TypeVar("V", bound=Summarised)


class SummarisedTable(Table[str, V]):
    """Summaries take `swell` times a record's size, and at most `allowance` bytes in all.

    The largest records keep theirs, which are the dearest to make again and the most often used.
    """

    def __init__(self, store: Store, name: str, kind: Any, swell: float, allowance: float) -> None:
        super().__init__(store, name, kind, kind, swell=1.2)
        self._summary_swell, self._allowance = swell, allowance
        self._reviewed = 0
        self.smallest = 0  # the size from which a record keeps its summaries

    def weight(self) -> float:
        return super().weight() + min(self._allowance, self._bytes * self._summary_swell)

    def changes(self) -> Iterator[Write]:
        yield from super().changes()
        if abs(self._bytes - self._reviewed) > self._reviewed / 16:
            self._reviewed = self._bytes
            sizes = np.sort(list(self._sizes.values()))[::-1]
            kept = int(sizes.cumsum().searchsorted(self._allowance / self._summary_swell))
            self.smallest = int(sizes[max(kept - 1, 0)]) if kept < len(sizes) else 0
            for key, record in chain(self.items(), self._idle.items()) if self.smallest else ():
                if self._sizes.get(key, 0) < self.smallest:
                    record.forget()
