"""What a recommender is, and what it is asked."""

from collections.abc import Collection
from typing import ClassVar

from msgspec import Struct, structs

from tagreplay.folksonomy import Folksonomy
from tagreplay.indexes import Index
from tagreplay.windows import Reach

_DEPTH_FOR_PREFIX = 2000


class Suggestion(Struct, frozen=True):
    tag: str
    score: float
    reason: str


class Query(Struct):
    """A user is about to tag a resource. The tags they will choose are not here."""

    folksonomy: Folksonomy
    time: float
    user: str
    resource: str | None
    title: str | None
    limit: int
    _rankings: dict["Recommender", list[str]] = {}

    def ask(self, recommender: "Recommender") -> list[str]:
        """Another recommender's answer, computed once however many ask for it."""
        ranking = self._rankings.get(recommender)
        if ranking is None:
            ranking = self._rankings[recommender] = recommender.suggest(self)
        return ranking

    def deeper(self, more: int) -> "Query":
        if not more:
            return self
        return structs.replace(self, limit=self.limit + more, _rankings={})

    def shown(self, recommender: "Recommender") -> list[str]:
        """The answer as a user gets it, even from a recommender that repeats or runs on."""
        return [*dict.fromkeys(self.ask(recommender))][: self.limit]


class Recommender(Struct, frozen=True, forbid_unknown_fields=True):
    """Ranks tags. Its fields are its parameters; what it learns lives in the indexes it names."""

    name: ClassVar[str]
    indexes: ClassVar[tuple[type[Index], ...]] = ()

    @property
    def reach(self) -> Reach:
        """How much of each user's interactions must be kept."""
        return Reach()

    def suggest(self, query: Query) -> list[str]:
        """Up to `query.limit` distinct tags, best first."""
        raise NotImplementedError

    def advise(self, query: Query, prefix: str, chosen: Collection[str]) -> list[Suggestion]:
        """Explained suggestions that start with `prefix` and are not yet `chosen`, both cleaned.

        Unless a recommender knows better, a tag's score is the reciprocal of its rank.
        """
        deeper = query.deeper(_DEPTH_FOR_PREFIX if prefix else len(chosen))
        tags = [t for t in deeper.shown(self) if t.startswith(prefix) and t not in chosen]
        return [
            Suggestion(tag, 1 / rank, self.reason(deeper, tag))
            for rank, tag in enumerate(tags[: query.limit], 1)
        ]

    def reason(self, query: Query, tag: str) -> str:
        """Why the tag was suggested, in plain words."""
        return f"suggested by {self.name}"
