"""A data set as the offline protocols see it."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from tagreplay.blocks import Block
from tagreplay.engine import Engine
from tagreplay.folksonomy.indexes import StoredPost
from tagreplay.recommenders import Recommender
from tagreplay.state.tables import MemoryStore, State
from tagreplay.text.cleaning import Cleaning


@dataclass(frozen=True)
class Corpus:
    """Events that can be read more than once, and the rules by which they are cleaned."""

    blocks: Callable[[], Iterable[Block]]
    events: int
    cleaning: Cleaning
    excluded: Collection[str] = ()

    def engine(self, recommenders: Mapping[str, Recommender], *, scoring: bool = True) -> Engine:
        owns = None if scoring else lambda user: False
        engine = Engine(State(MemoryStore()), recommenders, self.cleaning, self.excluded, owns)
        engine.folksonomy.windows.most_views = math.inf
        return engine


def standing_posts(engine: Engine) -> Iterator[StoredPost]:
    """The tagged posts that stand after all of an engine's events. Nothing was ever evicted."""
    folksonomy = engine.query("").folksonomy
    for user in sorted(folksonomy.accounts):
        yield from (post for post in folksonomy.posts_of(user) if post.tags)
