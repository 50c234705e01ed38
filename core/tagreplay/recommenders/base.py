"""What a recommender is, and what it is asked."""

from typing import ClassVar

from msgspec import Struct

from tagreplay.folksonomy import Folksonomy
from tagreplay.indexes import Index
from tagreplay.windows import Reach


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
