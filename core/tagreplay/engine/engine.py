"""Python's side of the step. It reads no clock, and does no I/O but through the state."""

import math
import operator
from collections import Counter
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import reduce
from typing import Literal

import numpy as np

from tagreplay.blocks import Block
from tagreplay.engine import erasure, indexing, sweep
from tagreplay.engine.encoding import Encoder
from tagreplay.engine.opening import check_excluded, digester, open_folksonomy
from tagreplay.engine.plug_ins import Indexes
from tagreplay.engine.reading_ahead import ReadAhead
from tagreplay.engine.repeats import Repeats
from tagreplay.engine.results import Results
from tagreplay.engine.running import Runner
from tagreplay.engine.step.kernel import STEP
from tagreplay.engine.step.records import (
    CLOCK,
    JUDGED,
    MOST_PLANS,
    PLANS,
    POST,
    SETTINGS,
)
from tagreplay.errors import InputError, SettingsError
from tagreplay.folksonomy.accounts import ACCOUNTS
from tagreplay.folksonomy.interactions import Reach
from tagreplay.kernels import expect
from tagreplay.kernels.records import as_array
from tagreplay.partitioning import partitions_of
from tagreplay.predictions import FEED_LENGTH, MAX_K, Predictions
from tagreplay.recommenders import Query, Recommender, Suggestion, label_in, personal
from tagreplay.recommenders.attributes import AttributeWatch
from tagreplay.recommenders.base import Compiled
from tagreplay.recommenders.compiled.asking import Asker
from tagreplay.recommenders.learned.model.training import MOST_PARTITIONS
from tagreplay.recommenders.limits import Filter, Limits
from tagreplay.spam.detector import SpamDetector, SpamReport
from tagreplay.state.schema import open_manifest, stored_counts, stored_manifest
from tagreplay.state.tables import State
from tagreplay.supervision import Supervisor
from tagreplay.text.cleaning import Cleaner, Cleaning
from tagreplay.times import INSTANT


class Engine:
    """Scores and learns events.

    With `owned` it is that partition: it gets only its users' interactions and scores only their
    posts, but learns every post. `reach` keeps more views than the recommenders need. A `silent`
    one learns as ever, but suggests only when it is asked. With `spam_from` it detects spam, and
    has the posts from that time on in its AUC.
    """

    def __init__(
        self,
        state: State,
        recommenders: Mapping[str, Recommender],
        cleaning: Cleaning,
        exclude_users: Collection[str] = (),
        owned: int | None = None,
        partitions: int = 1,
        reach: Reach | None = None,
        supervisor: Supervisor | None = None,
        silent: bool = False,
        embeddings: str | None = None,
        spam_from: float | None = None,
    ) -> None:
        if len(recommenders) > MOST_PLANS:
            raise SettingsError(f"at most {MOST_PLANS} recommenders can run side by side")
        if not 1 <= partitions <= MOST_PARTITIONS:
            raise SettingsError(f"there are 1 to {MOST_PARTITIONS} partitions")
        self.state, self.recommenders, self.cleaner = state, recommenders, Cleaner(cleaning)
        manifest = open_manifest(state, cleaning, partitioned=owned is not None)
        self.folksonomy = open_folksonomy(state, manifest, self.cleaner)
        self._memory = memory = self.folksonomy.memory
        self.digest = digester(manifest)
        self.counts = Counter(stored_counts(state)[""])
        check_excluded(self.folksonomy, exclude_users)
        self._excluded, self._supervisor = frozenset(exclude_users), supervisor or Supervisor()
        self._indexes = Indexes(state, self.folksonomy, self._supervisor)

        compiled = {n: r for n, r in enumerate(recommenders.values()) if isinstance(r, Compiled)}
        models = {r.recipe.model for r in compiled.values() if r.recipe.model is not None}
        kinds = {kind for each in recommenders.values() for kind in each.indexes}
        self._owned, self._partitions, self._learning = owned, partitions, bool(models)
        self._encoder = Encoder(
            self.folksonomy, exclude_users, owned, partitions, self._learning, state.budget
        )
        self._ahead = ReadAhead(self._encoder)
        indexing.open_models(self.folksonomy, manifest, models, range(partitions), embeddings)
        self._asker = Asker(self.folksonomy, manifest, partitions)
        self._results = Results(
            state, self.folksonomy, self._asker, recommenders, self._supervisor, self.counts
        )
        self._repeats = Repeats(state, self.digest)
        self._runner = Runner(state, self.folksonomy, self._results, self._indexes, self.counts)
        self._spam = None if spam_from is None else SpamDetector(memory.record, spam_from)
        wanted = {"associations": self._learning, "spam": self.detects_spam}
        indexing.open_indexes(state, self.folksonomy, self._encoder, kinds, self._indexes, **wanted)
        self._attributes = AttributeWatch(
            [*recommenders.values(), *self.folksonomy.indexes.values()]
        )

        for label, each in compiled.items():
            as_array(PLANS.part(memory.record, label, 1))[:] = self._asker.plan(each.recipe)
        reach = reduce(operator.or_, (r.reach for r in recommenders.values()), reach or Reach())
        settings = self._settings = SETTINGS.one(memory.record)
        settings.seconds, settings.count = reach.seconds, min(reach.count, 1 << 62)
        settings.most = min(max(reach.most, reach.count), 1 << 62)
        settings.run, settings.labels, settings.silent = manifest.run, len(recommenders), silent
        settings.partitioned = manifest.partitioned
        settings.paper, settings.associations = self.cleaner.paper, self._learning
        settings.python_lists, settings.python_indexes = self._results.need_python, bool(kinds)

    @property
    def watermark(self) -> float:
        """The time that the state has reached. Anything older is late."""
        return self._runner.watermark

    @property
    def labels(self) -> list[str]:
        """All that are scored: the line-up's, and those of the posts' `suggested`."""
        return self._results.labels

    @property
    def run(self) -> int:
        """The number of the current run, which orders re-exports that no time orders."""
        return self._settings.run

    @property
    def filter(self) -> Filter:
        """The limits that are in force."""
        return self._asker.filter

    @property
    def detects_spam(self) -> bool:
        return self._spam is not None

    def spam_report(self) -> SpamReport | None:
        return self._spam.report(JUDGED.get(self._memory.record, 0)) if self._spam else None

    def start_run(self) -> None:
        self._settings.run = stored_manifest(self.state).edit("").run = self.run + 1

    def limit(self, limits: Limits) -> None:
        """From now on, suggest only what these limits allow."""
        self._runner.end_preview()
        self._asker.filter = Filter(limits, self.folksonomy)

    def expect(self, events: int, posts: int, bodies: int = 0) -> None:
        """Say how much is coming, so that a long run is compiled from its start."""
        expect(events * 5e-5 + (posts * 5e-3 + bodies * 2e-2 if self._learning else posts * 1e-3))

    def prepare(self, events: int, posts: int) -> None:
        """`expect`, and compile at once, while an interruption has nothing to spoil."""
        self.expect(events, posts)
        self._runner.load()

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Have a thread load the compiled step, if it is on disk, while other work is done."""
        with ThreadPoolExecutor(1) as thread:
            loaded = thread.submit(self.prepare, 1 << 30, 0) if STEP.on_disk else None
            yield
        if loaded:
            loaded.result()

    def preload(self) -> None:
        """Read the state now if it fits the cache, so that no query waits for the disk."""
        self._memory.preload(0.7 * self.state.budget)

    def read_ahead(
        self, blocks: Iterable[Block], meanwhile: Callable[[], None]
    ) -> Generator[Block, None, None]:
        """The same blocks, each read and prepared by a thread while `step` takes the one before."""
        return self._ahead.blocks(blocks, meanwhile)

    def step(self, block: Block, scored_from: float = math.inf) -> Predictions:
        """Take events in time order, and return the predictions for their new posts.

        Events from the time `scored_from` on are not late, even if they are behind the watermark.
        """
        self._results.reset()
        places = self._without_repeats(block) if block.texts["id"].names else None
        block = block if places is None else block.take(places)
        if len(block):
            self._runner.end_preview(block.times[0])
            times = block.times[block.kinds == POST]
            posts = max(len(times), len(block.tags.codes) // 16)
            self.expect(len(block), posts, len(block.texts["body"].names))
            # Only the last few public posts can reach the feed.
            if len(times) > 2 * FEED_LENGTH:
                times = times[block.numbers["private"][block.kinds == POST] != 1]
            recent = times[-2 * FEED_LENGTH] if len(times) > 2 * FEED_LENGTH else -math.inf
            self._settings.scored_from, self._settings.explained_from = scored_from, recent
            self._ahead.step(block, self._runner.take)
        predictions = self._results.predictions(block)
        if self._spam:
            predictions.spam[:] = self._spam.probabilities(len(predictions))
        if places is not None:
            predictions.places[:] = places[predictions.places]
        return predictions

    def query(
        self,
        user: str,
        resource: str | None = None,
        title: str | None = None,
        limit: int = MAX_K,
        time: float | None = None,
        body: str | None = None,
        categories: Iterable[str] = (),
    ) -> Query:
        """A live question, as of `time` or just after the latest event. Valid until `step`."""
        latest = self._runner.preview()
        if time is not None and time < latest:
            raise InputError("suggestions cannot be asked for a time before the latest event")
        time = latest + INSTANT if time is None else max(time, latest + INSTANT)
        about = user, resource, title, limit, body, tuple(categories)
        return Query(self.folksonomy, self._asker, time, *about)

    def suggest(
        self,
        user: str,
        resource: str | None = None,
        title: str | None = None,
        recommender: str | None = None,
        limit: int = 5,
        time: float | None = None,
        body: str | None = None,
        categories: Iterable[str] = (),
    ) -> list[str]:
        """A live answer from the recommender with that label, or from the line-up's last."""
        asked = self._asked(recommender, limit)
        return self.query(user, resource, title, limit, time, body, categories).shown(asked)

    def advise(
        self,
        user: str,
        resource: str | None = None,
        title: str | None = None,
        recommender: str | None = None,
        limit: int = 5,
        time: float | None = None,
        prefix: str = "",
        chosen: Iterable[str] = (),
        body: str | None = None,
        categories: Iterable[str] = (),
    ) -> list[Suggestion]:
        """`suggest` with scores and reasons."""
        asked, cleaner = self._asked(recommender, limit), self.cleaner
        query = self.query(user, resource, title, limit, time, body, categories)
        found = asked.advise(
            query, prefix and cleaner.fold(prefix), cleaner.tags(chosen) if chosen else ()
        )
        least = query.min_score
        return [each for each in found if each.score >= least]

    def is_public(self, user: str, resource: str) -> bool:
        post = self.query("").folksonomy.post(user, resource)
        return post is not None and post.public

    def ignores(self, user: str) -> Literal["excluded", "spam"] | None:
        """Why the user's posts count for nothing, if they do."""
        if user in self._excluded:
            return "excluded"
        number = self.query("").folksonomy.users.id(user)
        return "spam" if ACCOUNTS.get(self._memory.record, number).spam else None

    def sole_tags(self, users: Collection[str]) -> set[str]:
        """The tags that only these users ever posted."""
        self._runner.end_preview()  # which may have erased them
        return sweep.sole_tags(self.folksonomy, users)

    def ranking(self, user: str, owner: str, limit: int) -> personal.Ranking:
        return personal.ranking(self.query("").folksonomy, user, owner, limit)

    def similar_users(self, user: str, limit: int) -> list[personal.SimilarUser]:
        return personal.similar_users(self.query("").folksonomy, user, limit)

    def commit(self) -> None:
        """Write the state, with whatever else was changed in its tables, in one atomic batch."""
        self._runner.end_preview()
        self._supervisor.attempt("constants", self._attributes.check, timed=False)
        stored_counts(self.state).put("", dict(self.counts))
        self.state.commit()

    def seal(self) -> None:
        """At the end of the input, close a timestamp that holds an erasure, so that it applies.

        Further events at that time are late.
        """
        self._runner.seal()

    def purge(self) -> None:
        """Commit, and destroy what is left of erased users."""
        self.commit()
        if CLOCK.get(self._memory.record, 0).unpurged:
            limits = self._asker.filter.limits
            erasure.purge(self.state, self.folksonomy, self._indexes, self.digest)
            self._encoder.forget()
            self.limit(limits)

    def _asked(self, label: str | None, limit: int) -> Recommender:
        if limit < 1:
            raise SettingsError("k is at least 1")
        running = self.recommenders
        return running[[*running][-1] if label is None else label_in(running, label)]

    def _without_repeats(self, block: Block) -> np.ndarray | None:
        """The places of the other events, if there is a repeat."""
        repeated = self._repeats.among(block)
        if not repeated.any():
            return None
        homes = partitions_of(block.texts["user"], self._partitions)[repeated].tolist()
        self.counts["repeated"] += len(homes) if self._owned is None else homes.count(self._owned)
        return (~repeated).nonzero()[0]
