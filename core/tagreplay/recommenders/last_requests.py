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

_UNITS = ("day", 86400), ("hour", 3600), ("minute", 60)
_ACTIONS = {
    "search": "you searched for this",
    "tag": "you browsed this tag",
    "user": "you saw it on a user's page",
    "resource": "you saw it on a resource's page",
    "detail": "you saw it on a post",
    "copy": "you copied a post with it",
    "concept": "you browsed a concept with it",
}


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

    def reason(self, query: Query, tag: str) -> str:
        views = query.folksonomy.windows.within(query.user, query.time, self.window)
        return viewing_reason(query, views, tag) or Bll.because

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

    def reason(self, query: Query, tag: str) -> str:
        views = query.folksonomy.windows.last(query.user, query.time, self.n)
        return viewing_reason(query, views, tag) or Bll.because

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


def viewing_reason(query: Query, views: list[Interaction], tag: str) -> str | None:
    """The latest of the views that yields the tag, in plain words."""
    for view in reversed(views):
        if (yielded := query.memo.get(id(view))) is None:
            yielded = query.memo[id(view)] = candidates.Expansion(query.folksonomy, view)
        if tag in yielded:
            searched = view.query and tag in query.folksonomy.cleaner.terms(view.query)
            action = _ACTIONS["search" if searched else view.page]
            return f"{action} {ago(query.time - view.time)}"
    return None


def ago(seconds: float) -> str:
    unit, size = next((pair for pair in _UNITS if seconds >= pair[1]), ("moment", 0))
    count = round(seconds / size) if size else 1
    return f"{count} {unit}s ago" if count > 1 else f"{'an' if unit == 'hour' else 'a'} {unit} ago"


def _rank(query: Query, interactions: list[Interaction]) -> list[str]:
    if not interactions:
        return []
    counts = candidates.count_candidates(query.folksonomy, interactions, query.limit, query.public)
    return by_score(counts, query.limit)


def _chain(query: Query, first: Recommender, second: Recommender) -> list[str]:
    head = query.ask(first)
    if len(head) >= query.limit:
        return head
    tail = query.ask(second)
    return list(dict.fromkeys(head + tail))[: query.limit] if head else tail
