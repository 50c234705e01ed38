"""The train and test protocol of the earlier literature: learn one set, answer for another."""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import groupby
from pathlib import Path
from statistics import fmean, harmonic_mean

from msgspec import structs

from tagreplay.errors import InputError
from tagreplay.events import Event, Post
from tagreplay.metrics import MAX_K, outcome, result
from tagreplay.posts import StoredPost
from tagreplay.recommenders import Learner, Recommender
from tagreplay.windows import Reach
from tagreplay_consumers.studies.corpus import Corpus, standing_posts
from tagreplay_consumers.studies.findings import Findings, Plot, Section

Key = tuple[str, str]
Assignments = dict[Key, frozenset[str]]
_LEAK = (
    "In this protocol the training data may come from a test post's future, so its figures are "
    "for comparing with the literature, not with a replay."
)


class Holdout:
    """Tests on `test`, or else on each user's last post, or with a `seed` on a random one."""

    def __init__(
        self,
        train: Corpus,
        test: Corpus | None,
        recommenders: Mapping[str, Recommender],
        core: int = 1,
        seed: int | None = None,
    ) -> None:
        self._ids: dict[Key, str] = {}
        kept: Assignments | None = None
        if test is None or core > 1:
            posts = self._posts(train)
            kept = post_core({(p.user, p.resource): frozenset(p.tags) for p in posts}, core)
        if test is None:
            self._tests = _one_of_each_user([p for p in posts if _key(p) in (kept or ())], seed)
            self._truths = [(kept or {}).pop(_key(post)) for post in self._tests]
        else:
            self._tests = self._posts(test)
            if kept is not None:
                self._tests = _within(self._tests, kept)
            self._truths = [frozenset(post.tags) for post in self._tests]
        if not self._tests:
            raise InputError("no test post is left: a user needs two posts, and a core needs more")

        learning = any(isinstance(each, Learner) for each in recommenders.values())
        engine = train.engine(recommenders, scoring=learning)
        engine.folksonomy.windows.reach = Reach(seconds=math.inf)
        for block in train.blocks():
            events = block.events
            if kept is not None:
                events = list(_training(events, kept, engine.folksonomy.cleaner.tags))
            engine.step(events)
        self.engine = engine
        self.rankings: dict[str, list[list[str]]] = {label: [] for label in recommenders}
        for post in self._tests:
            query = engine.query(post.user, post.resource, post.title)
            query.time, query.frozen = post.created, True
            for label, recommender in recommenders.items():
                self.rankings[label].append(query.shown(recommender))

    def findings(self) -> Findings:
        totals, curves = [], []
        for label, rankings in self.rankings.items():
            pairs = list(zip(rankings, self._truths, strict=True))
            scores = result(Counter(outcome(*pair) for pair in pairs))
            curves += [
                {"recommender": label, "k": k, **structs.asdict(at), "f_tagrec": _tagrec(pairs, k)}
                for k, at in scores.by_k.items()
            ]
            at_five = {name: value for name, value in curves[4 - MAX_K].items() if name != "k"}
            mrr, ndcg = (fmean(metric(*pair) for pair in pairs) for metric in (_reciprocal, _ndcg))
            totals.append({**at_five, "mrr": mrr, "ndcg": ndcg, "coverage": scores.coverage})
        about = "MRR and nDCG are over ten tags. f_tagrec follows TagRec's conventions."
        plot = Plot("recall", ["precision"], "recommender")
        sections = [
            Section("recommenders", f"{len(self._tests):,} test posts, five tags", about, totals),
            Section("curves", "Precision and recall", "For 1 to 10 tags.", curves, plot, False),
        ]
        return Findings("Holdout", {"posts": len(self._tests)}, sections, [_LEAK])

    def write_results(self, folder: Path) -> None:
        """The Discovery Challenge's format: a post's id, a tab, and tags separated by spaces."""
        for label, rankings in self.rankings.items():
            with (folder / f"{label.replace(':', '_')}.result").open("w", encoding="utf-8") as file:
                for post, tags in zip(self._tests, rankings, strict=True):
                    name = self._ids.get(_key(post), f"{post.user}/{post.resource}")
                    first, *rest = ("_".join(word.split()) for word in (name, *tags[:5]))
                    file.write(f"{first}\t{' '.join(rest)}\n")

    def _posts(self, corpus: Corpus) -> list[StoredPost]:
        engine = corpus.engine({}, scoring=False)
        for block in corpus.blocks():
            engine.step(block.events)
            self._ids |= {_key(e): e.id for e in block.events if type(e) is Post and e.id}
        return list(standing_posts(engine))


def post_core(posts: Assignments, level: int) -> Assignments:
    """What is left once every user, resource and tag occurs in at least `level` posts."""
    while level > 1:
        users, resources = Counter(key[0] for key in posts), Counter(key[1] for key in posts)
        counts = Counter(tag for tags in posts.values() for tag in tags)
        rare = {tag for tag, count in counts.items() if count < level}
        left = {
            (user, resource): tags - rare
            for (user, resource), tags in posts.items()
            if min(users[user], resources[resource]) >= level and tags - rare
        }
        if left == posts:
            break
        posts = left
    return posts


def _key(post: Post | StoredPost) -> Key:
    return post.user, post.resource


def _one_of_each_user(posts: list[StoredPost], seed: int | None) -> list[StoredPost]:
    """Of those who have another post to learn from."""
    chance = random.Random(seed)
    posts = sorted(posts, key=lambda post: (post.user, post.created, post.resource))
    groups = (list(group) for _, group in groupby(posts, lambda post: post.user))
    return [own[-1] if seed is None else chance.choice(own) for own in groups if len(own) > 1]


def _within(posts: list[StoredPost], core: Assignments) -> list[StoredPost]:
    users, resources = {key[0] for key in core}, {key[1] for key in core}
    tags = {tag for each in core.values() for tag in each}
    return [p for p in posts if p.user in users and p.resource in resources and tags >= {*p.tags}]


def _training(
    events: list[Event], kept: Assignments, clean: Callable[[Iterable[str]], tuple[str, ...]]
) -> Iterable[Event]:
    for event in events:
        if type(event) is not Post:
            yield event
        elif tags := kept.get(_key(event)):
            own = tuple(tag for tag in event.tags if not tags.isdisjoint(clean([tag])))
            yield structs.replace(event, tags=own)


def _tagrec(pairs: list[tuple[list[str], frozenset[str]]], k: int) -> float:
    """F1 of the means over the posts with any suggestion, with precision divided by k."""
    counts = [(len(true.intersection(tags[:k])), len(true)) for tags, true in pairs if tags]
    if not counts:
        return 0.0
    return float(harmonic_mean([fmean(h / k for h, _ in counts), fmean(h / n for h, n in counts)]))


def _reciprocal(tags: list[str], true: frozenset[str]) -> float:
    return next((1 / rank for rank, tag in enumerate(tags, 1) if tag in true), 0)


def _ndcg(tags: list[str], true: frozenset[str]) -> float:
    gains = [1 / math.log2(rank + 2) for rank in range(MAX_K)]
    return sum(g for g, tag in zip(gains, tags, strict=False) if tag in true) / sum(
        gains[: len(true)]
    )
