"""Compiled code, and the structures behind the recommenders."""

import inspect
import math
import random
from collections import Counter

import numpy as np
import pytest

import transcription
from support import described_events, event, post, random_events
from tagreplay import Pipeline, kernels
from tagreplay.recommenders.learned.model import weights
from tagreplay.recommenders.learned.model.network import INPUTS
from tagreplay.state.memory import PAGE
from tagreplay.state.tables import MemoryStore


def test_the_suite_checks_bounds():
    from numba import njit

    with pytest.raises(IndexError):
        njit(lambda cells: cells[3])(np.zeros(3))


def crowded_posts(count):
    """More tags and words than the ranker has room for, before 1970."""
    chance = random.Random(1)
    for number in range(count):
        words = [chance.choice("aß語\0") + str(chance.randrange(900)) for _ in range(90)]
        user, resource = f"u{number % 29}", f"r{number % 2}"
        yield post(number - 1e9, user, resource, " ".join(words[:60]), title=" ".join(words[50:]))


def test_compiled_and_interpreted_kernels_give_the_same_bits(monkeypatch):
    found = []
    for budget in 0, math.inf:
        monkeypatch.setattr(kernels.functions, "BUDGET", budget)
        with Pipeline(["bll+mp-r", "learned"]) as pipeline:
            predictions = pipeline.feed([*crowded_posts(60), *described_events(4, 900)])
            found.append((predictions, [pipeline.advise(user, user, "1 2") for user in "0123"]))
    assert found[0] == found[1]


@pytest.mark.parametrize("seed", range(4))
def test_counters_know_their_leaders_through_additions_and_removals(seed):
    chance, pipeline, posts = random.Random(seed), Pipeline(["mp"]), {}
    for time in range(400):
        resource = str(chance.randrange(25))
        if chance.random() < 0.4:
            pipeline.feed([event("delete", time, "u", resource=resource)])
            posts.pop(resource, None)
        else:
            posts[resource] = {f"t{chance.randrange(40)}" for _ in range(5)}
            pipeline.feed([post(time, "u", resource, " ".join(posts[resource]))])
        counts = Counter(tag for tags in posts.values() for tag in tags)
        limit = chance.choice([2, 7, 16, 30])
        assert pipeline.suggest("v", k=limit) == transcription.ranked(counts)[:limit]


def test_a_long_history_scores_as_the_whole_sum():
    chance, pipeline, uses = random.Random(1), Pipeline(["bll"]), {}
    times = np.cumsum([chance.paretovariate(0.7) for _ in range(3000)]).tolist()
    posts = [post(t, "u", str(t), f"t{int(chance.paretovariate(0.8))}") for t in times]
    pipeline.feed(posts)
    for time, each in zip(times, posts, strict=True):
        uses.setdefault(each["tags"][0], []).append(time)
    for now in times[-1] + 1, times[-1] + 1e3, times[-1] * 50:
        sums = {tag: sum((now - t) ** -0.5 for t in used) for tag, used in uses.items()}
        assert pipeline.suggest("u", k=10, time=now) == transcription.ranked(sums)[:10]


def test_every_change_reaches_the_store():
    """A page that was written without being marked would differ after reopening."""
    store = MemoryStore()
    pipeline, events = (
        Pipeline(["bll+mp-r", "learned"], store=store),
        random_events(3, 900, late=True),
    )
    for start in range(0, len(events), 30):
        pipeline.feed(events[start : start + 30])
        pipeline.suggest("1", "1")
        pipeline.commit()
        memory = pipeline.engine._memory
        for page in memory._flags[: memory._end()].nonzero()[0].tolist():
            stored = store.get(b"pages/" + page.to_bytes(4)) or bytes(PAGE)
            assert memory._bytes[page * PAGE : (page + 1) * PAGE] == stored


@pytest.mark.parametrize("budget", [0, math.inf], ids=["compiled", "interpreted"])
def test_a_failed_read_passes_through_a_kernel(monkeypatch, budget):
    monkeypatch.setattr(kernels.functions, "BUDGET", budget)
    store = MemoryStore()
    first = Pipeline(["bll"], store=store)
    first.feed([post(n, f"u{n}", "r", f"a b{n}") for n in range(400)])
    first.commit()
    pipeline, get = Pipeline(["bll"], store=store), store.get
    pipeline.suggest("u0")

    def failing(key):
        if any(frame.function == "run" for frame in inspect.stack(0)[:30]):
            raise OSError("the disk is gone")
        return get(key)

    monkeypatch.setattr(store, "get", failing)
    with pytest.raises(OSError, match="the disk is gone"):
        pipeline.suggest("u200")
    monkeypatch.setattr(store, "get", get)
    assert pipeline.suggest("u200") == ["a", "b200"]


def test_weights_follow_their_inputs_by_name():
    trained = np.random.default_rng(1).random((2, len(INPUTS), 3))
    old = ["gone", *INPUTS[:0:-1]]
    moved = weights.rearranged(trained, old, np.zeros_like(trained))
    assert not moved[:, 0].any()
    assert (moved[:, 1:] == trained[:, :0:-1]).all()


def test_the_pages_that_were_used_longest_ago_leave_first():
    pipeline = Pipeline(["bll"])
    for time, user in enumerate(["old", "new"]):
        titles = (post(time, user, f"{user}{n}", "a", title=user * 2000) for n in range(40))
        pipeline.feed(titles)
        pipeline.commit()
    memory = pipeline.engine._memory
    memory.shed(0.45)
    loaded = [memory._bytes[page * PAGE : (page + 1) * PAGE] for page in memory._flags.nonzero()[0]]
    old, new = (sum(word * 50 in page for page in loaded) for word in (b"old", b"new"))
    assert old < 20 < 60 < new
    assert pipeline.engine.query("").folksonomy.post("old", "old7").title == "old" * 2000
