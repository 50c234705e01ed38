"""Last Requests and its hybrids with BLL (Zoller et al., 2017, sections 2.1 and 2.2)."""

from typing import Annotated, ClassVar

from msgspec import Meta

from tagreplay import candidates
from tagreplay.events import Interaction
from tagreplay.indexes import Index
from tagreplay.ranking import by_score
from tagreplay.recommenders.base import Query, Recommender
from tagreplay.recommenders.bll import Bll, Decay
from tagreplay.windows import Reach


class LrT(Recommender, frozen=True):
    """Tags by how many of the user's interactions in the last `window` seconds yield them.

    >>> from tagreplay import Interaction, Pipeline
    >>> pipeline = Pipeline(["lr-t"])
    >>> _ = pipeline.feed([Interaction(0, "u", "search", query="the semantic web")])
    >>> pipeline.suggest("u"), pipeline.suggest("u", time=61)
    (['semantic', 'web'], [])
    """

    name: ClassVar[str] = "lr-t"
    indexes: ClassVar[tuple[type[Index], ...]] = candidates.INDEXES

    window: Annotated[float, Meta(gt=0)] = 60

    @property
    def reach(self) -> Reach:
        return Reach(seconds=self.window)

    def suggest(self, query: Query) -> list[str]:
        return _rank(query, query.folksonomy.windows.within(query.user, query.time, self.window))


class LrN(Recommender, frozen=True):
    """Tags by how many of the user's last `n` interactions yield them."""

    name: ClassVar[str] = "lr-n"
    indexes: ClassVar[tuple[type[Index], ...]] = candidates.INDEXES

    n: Annotated[int, Meta(ge=1)] = 6

    @property
    def reach(self) -> Reach:
        return Reach(count=self.n)

    def suggest(self, query: Query) -> list[str]:
        return _rank(query, query.folksonomy.windows.last(query.user, query.time, self.n))


class LrTBll(LrT, frozen=True):
    """The list of `lr-t`, then BLL's without repeats."""

    name: ClassVar[str] = "lr-t+bll"
    indexes: ClassVar[tuple[type[Index], ...]] = LrT.indexes + Bll.indexes

    d: Decay = 0.5

    def suggest(self, query: Query) -> list[str]:
        return _chain(query, LrT(self.window), Bll(self.d))


class LrNBll(LrN, frozen=True):
    """The list of `lr-n`, then BLL's without repeats."""

    name: ClassVar[str] = "lr-n+bll"
    indexes: ClassVar[tuple[type[Index], ...]] = LrN.indexes + Bll.indexes

    d: Decay = 0.5

    def suggest(self, query: Query) -> list[str]:
        return _chain(query, LrN(self.n), Bll(self.d))


def _rank(query: Query, interactions: list[Interaction]) -> list[str]:
    if not interactions:
        return []
    counts = candidates.count_candidates(query.folksonomy, interactions, query.limit)
    return by_score(counts, query.limit)


def _chain(query: Query, first: Recommender, second: Recommender) -> list[str]:
    head = query.ask(first)
    if len(head) >= query.limit:
        return head
    tail = query.ask(second)
    return list(dict.fromkeys(head + tail))[: query.limit] if head else tail
