"""The `learned` recommenders."""

import math
from collections.abc import Collection, Sequence
from itertools import islice
from typing import ClassVar, Literal

from msgspec import Struct, structs

from tagreplay.codes import code_of, common_code
from tagreplay.folksonomy import Folksonomy
from tagreplay.indexes import Histories, Index, PublicHistories, UserPages
from tagreplay.kernels import Floats
from tagreplay.partitioning import partition_of
from tagreplay.recommenders.base import Learner, Query, Suggestion
from tagreplay.recommenders.learned.evidence import gather
from tagreplay.recommenders.learned.index import (
    BY_INITIAL,
    BY_PREFIX,
    USER_TAGS,
    WITH_TAG,
    Associations,
)
from tagreplay.recommenders.learned.network import HABITS, Network
from tagreplay.recommenders.learned.pool import COLUMNS, MOST_FOUND, PREVIOUS_TIME
from tagreplay.recommenders.learned.reasons import reason
from tagreplay.recommenders.learned.words import CODE, SPELLING, hash_of, spell
from tagreplay.state.tables import Table

_LONGEST = 5
_INDEXES = Histories, PublicHistories, UserPages, Associations
_WIDTH = COLUMNS + 1
_NO_HABITS = bytearray(8 * HABITS)


class _Ranking(Struct, gc=False):
    codes: list[int]
    sheet: Floats
    best: list[tuple[float, str]]  # minus each chance
    expected: float  # the number of true tags
    previous_time: float


class Learned(Learner, frozen=True):
    """The one to five tags with the highest expected F, by a network that is trained online.

    `without` leaves out one source of evidence.

    >>> from tagreplay import Pipeline, Post
    >>> pipeline = Pipeline(["learned"])
    >>> _ = pipeline.feed([Post(n, "u", f"r{n}", ("web", f"once{n}")) for n in range(50)])
    >>> [(s.tag, s.reason) for s in pipeline.advise("u")]
    [('web', 'you often use it')]
    """

    name: ClassVar[str] = "learned"
    indexes: ClassVar[tuple[type[Index], ...]] = _INDEXES

    without: Literal[
        "", "history", "resource", "interactions", "cooccurrence", "site", "titles"
    ] = ""

    def suggest(self, query: Query) -> list[str]:
        ranking = self._ranking(query)
        length = min(self._length(ranking.best, ranking.expected), query.limit)
        return [tag for _, tag in ranking.best[:length]]

    def advise(self, query: Query, prefix: str, chosen: Collection[str]) -> list[Suggestion]:
        if prefix or chosen:
            extra = _hinted(query, prefix, chosen)
            query.memo[Learned, self.without] = self._rank(query, extra, MOST_FOUND)
        ranking = self._ranking(query)
        fitting = [(p, t) for p, t in ranking.best if t.startswith(prefix) and t not in chosen]
        if not prefix:
            expected = ranking.expected + sum(p for p, tag in ranking.best if tag in chosen)
            del fitting[self._length(fitting, expected) :]
        return [Suggestion(t, -p, self.reason(query, t)) for p, t in fitting[: query.limit]]

    def reason(self, query: Query, tag: str) -> str:
        ranking = self._ranking(query)
        start = _WIDTH * (1 + ranking.codes.index(common_code(tag)))
        return reason(query, tag, ranking.sheet[start : start + COLUMNS], ranking.previous_time)

    def lesson(self, query: Query, tags: tuple[str, ...]) -> tuple[str, bytes] | None:
        if query.folksonomy.accounts[query.user].private:
            # The weights are shared, so they must not depend on anyone's private posts.
            query = structs.replace(query, public=True, memo={})
        ranking = self._ranking(query)
        codes, sheet = ranking.codes, ranking.sheet
        if not codes:
            return None
        sheet[COLUMNS] = len(tags)
        for code in filter(codes.__contains__, spell(tags)[CODE::SPELLING]):
            sheet[_WIDTH * (1 + codes.index(code)) + COLUMNS] = 1
        return self._model(query), sheet.tobytes()

    def train(
        self, folksonomy: Folksonomy, model: str, user: str, time: float, lesson: bytes
    ) -> None:
        index = folksonomy.index(Associations)
        habits = folksonomy.habits.edit(user)
        if self.without not in habits:
            habits[self.without] = _NO_HABITS.copy()
        _networks(folksonomy).edit(model).train(index.pool, lesson, habits[self.without], time)

    def _length(self, best: list[tuple[float, str]], expected: float) -> int:
        """The length s that maximises Σ 2p / (s + n), where a hit is one of the n true tags."""
        length, hits, highest = 0, 0.0, -1.0
        for size, (loss, _) in enumerate(best[:_LONGEST], 1):
            hits -= loss
            if (gain := hits / (size + 1 + expected - hits / size)) > highest:
                length, highest = size, gain
        return length

    def _model(self, query: Query) -> str:
        return f"{self.without}/{partition_of(query.user, query.folksonomy.partitions)}"

    def _ranking(self, query: Query) -> _Ranking:
        ranking: _Ranking | None = query.memo.get((Learned, self.without))
        if ranking is None:
            ranking = query.memo[Learned, self.without] = self._rank(query, (), _LONGEST)
        return ranking

    def _rank(self, query: Query, extra: Sequence[int], depth: int) -> _Ranking:
        folksonomy = query.folksonomy
        index, names = folksonomy.index(Associations), folksonomy.index(Histories).names
        # The evidence is the same however many tags are asked for.
        codes, given = gather(index, query.deeper(10 - query.limit), self.without, extra)
        pool, habits = index.pool, folksonomy.habits[query.user].get(self.without, _NO_HABITS)
        network = _networks(folksonomy)[self._model(query)]
        chances, unoffered = network.predict(pool, len(codes), habits)
        floor = sorted(chances)[-depth] if len(chances) > depth else 0
        best = [
            (-chance, names[code] or given[spell(given)[CODE::SPELLING].tolist().index(code)])
            for chance, code in zip(chances, codes, strict=True)
            if chance >= floor
        ]
        best.sort()
        sheet = memoryview(bytearray(pool.flat_sheet[: _WIDTH * (1 + len(codes))])).cast("d")
        expected = math.fsum(chances) + unoffered
        return _Ranking(codes, sheet, best, expected, pool.values[PREVIOUS_TIME])


class LearnedFull(Learned, frozen=True):
    """The ranking of `learned`, five long wherever there are five candidates."""

    name: ClassVar[str] = "learned-full"

    def _length(self, best: list[tuple[float, str]], expected: float) -> int:
        return _LONGEST


def _networks(folksonomy: Folksonomy) -> Table[str, Network]:
    # Not an index: weights cannot be rebuilt, so they stay when the line-up changes.
    return folksonomy.state.table("weights", Network, Network, swell=1)


def _hinted(query: Query, prefix: str, chosen: Collection[str]) -> list[int]:
    """Further candidates: tags that go with the chosen ones, and tags with the prefix."""
    commonest = query.folksonomy.index(Associations).commonest
    codes = [code for seed in list(chosen)[:8] for code in commonest(code_of(seed) + WITH_TAG, 4)]
    if prefix:
        names = query.folksonomy.index(Histories).names
        site = hash_of(prefix[:3]) + BY_PREFIX if prefix[2:] else hash_of(prefix[0]) + BY_INITIAL
        for key in common_code(query.user) + USER_TAGS, site:
            fitting = (code for code in commonest(key, 2000) if names[code].startswith(prefix))
            codes += islice(fitting, 10)
    return codes
