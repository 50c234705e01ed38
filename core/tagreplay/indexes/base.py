"""What an index is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, TypeVar

from tagreplay.posts import StoredPost
from tagreplay.state.tables import SWELL, State, Table
from tagreplay.summaries import Summarised, SummarisedTable
from tagreplay.text.cleaning import Cleaner

V = TypeVar("V")
S = TypeVar("S", bound=Summarised)


class Index(ABC):
    """Tables derived from the posts, kept only while a chosen recommender needs them."""

    name: ClassVar[str]

    def __init__(self, state: State, cleaner: Cleaner) -> None:
        self._state = state
        self.cleaner = cleaner
        self.open()

    @abstractmethod
    def open(self) -> None:
        """Get this index's tables from `table`."""

    @abstractmethod
    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        """Unlearn `old` and learn `new`, two states of one post.

        `old` is None for a first post and when its user's flag is lifted. `new` is None when its
        user is erased or flagged.
        When the index is built from stored posts, they come user by user.
        """

    def purge(self) -> None:  # noqa: B027
        """After erasures have been committed, remove what `update` left of them."""

    def table(
        self, kind: Any, blank: Callable[[], V], part: str = "", swell: float = SWELL
    ) -> Table[Any, V]:
        return self._state.table(table_prefix(self.name) + part, kind, blank, swell)

    def summarised(self, kind: type[S], swell: float, share: float) -> SummarisedTable[S]:
        """A table whose summaries may take this share of the cache."""
        allowance = share * self._state.budget
        make = partial(SummarisedTable, kind=kind, swell=swell, allowance=allowance)
        return self._state.attach(table_prefix(self.name), make)


def table_prefix(index: str) -> str:
    return f"index:{index}:"
