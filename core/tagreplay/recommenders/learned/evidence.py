"""What the sources say for each tag.

All of it must follow from the stored state alone, bit for bit: no sum runs over a set, and no
value is an estimate that depends on the cache.
"""

from collections.abc import Callable, Mapping

from tagreplay.indexes.counts import UserCounts
from tagreplay.recommenders.base import Query
from tagreplay.tallies import Tally

# Each column holds a number from 0 to about 1 for each candidate.
COLUMNS = (
    *("bll", "own_share", "own_count", "recency", "freshness", "previous"),
    *("resource_share", "resource_count", "resource_latest", "peers", "best_peer", "own_spelling"),
    *("similar", "agreeing", "declined", "lr_t", "lr_n"),
    *("in_title", "title_word", "title_phrase", "title_opening", "new_word"),
    *("word_best", "word_sum", "word_self", "word_lift"),
    *("with_resource", "with_title", "own_link", "site", "trend"),
)
# What all candidates of a query share.
CONTEXT = "tagged", "taggers", "variety", "experience", "haste", "overlap", "likeness", "title"


class Evidence:
    def __init__(self, query: Query, *, personal: bool) -> None:
        self.query, self.index = query, query.folksonomy.index
        self.own = self.index(UserCounts).tallies[query.user] if personal else Tally()
        self.found: set[str] = set()  # the candidates
        self.columns: dict[str, Mapping[str, float]] = {}
        self.context = dict.fromkeys(CONTEXT, 0.0)
        # The likeliest tags by the resource and by the title, on which later sources build.
        self.resource_tags: dict[str, float] = {}
        self.title_tags: dict[str, float] = {}
        # Columns that can be looked up only once all candidates are known.
        self.lookups: list[Callable[[], None]] = []
        self.tags: list[str] = []

    def finish(self) -> None:
        for lookup in self.lookups:
            lookup()
        self.lookups.clear()  # they refer back to this object
        self.tags = sorted(self.found)
