"""The engine against the plain transcription of the rules."""

import math
import random

import msgspec
import pytest

import transcription
from support import random_events
from tagreplay import Pipeline, kernels
from tagreplay.codes import code_of
from tagreplay.indexes import Histories
from tagreplay.state.tables import MemoryStore, State
from tagreplay.tallies import Tally
from tagreplay.text.cleaning import Cleaner, Cleaning
from transcription import NAMES

SITES = [{}, {"users": 14, "resources": 2}, {"users": 3, "resources": 40, "removals": 0.004}]


def assert_equal_to_transcription(events, predictions, report):
    expected = transcription.replay(events)
    assert [(p.time, p.user, p.resource, p.suggested) for p in predictions] == [
        (post["time"], post["user"], post["resource"], lists) for post, lists, _ in expected
    ]
    counted = [(post, lists) for post, lists, kept in expected if kept]
    assert report.posts == len(counted)
    for name in NAMES if counted else ():
        pairs = [(lists[name], post["tags"]) for post, lists in counted]
        result = report.recommenders[name]
        assert result.coverage == sum(bool(ranking) for ranking, _ in pairs) / len(pairs)
        for k, scores in result.by_k.items():
            assert msgspec.structs.asdict(scores) == pytest.approx(transcription.metrics(pairs, k))


@pytest.mark.parametrize("seed", range(90))
def test_one_batch(seed):
    events = random_events(seed, 220, late=seed % 2, **SITES[seed % 3])
    pipeline = Pipeline(NAMES)
    assert_equal_to_transcription(events, pipeline.feed(events), pipeline.report())


@pytest.mark.parametrize("seed", range(100, 136))
def test_batches_live_queries_evictions_and_restarts_change_nothing(seed):
    events = random_events(seed, 180, late=seed % 2, **SITES[seed % 3])
    chance, store = random.Random(seed), MemoryStore()
    pipeline, predictions = Pipeline(NAMES, store=store, cache_mb=0.01), []
    for place, event in enumerate(events, 1):
        predictions += pipeline.feed([event])
        if chance.random() < 0.3:
            known = transcription.admitted(events[:place])
            now = pipeline.engine.watermark + 1e-3
            answers = {
                n: pipeline.suggest("u0", "r0", recommender=n, k=10, time=now) for n in NAMES
            }
            assert answers == transcription.suggestions(known, "u0", "r0", now)
        if chance.random() < 0.1:
            pipeline.commit()
            # Opening with fewer recommenders drops their indexes, which are then built again.
            Pipeline(chance.sample(NAMES, 1), store=store)
            pipeline = Pipeline(NAMES, store=store, cache_mb=chance.choice([0.01, 100]))
    assert_equal_to_transcription(events, predictions, pipeline.report())


@pytest.mark.parametrize("seed", range(20))
def test_order_within_a_timestamp_never_matters(seed):
    events = [e for e in random_events(seed, 300) if "id" not in e]
    chance, draws = random.Random(seed), {}

    def place(event):
        # Changes to one post share a draw, and so keep their order.
        one_post = event["type"] in ("post", "delete")
        key = (event["time"], event["user"], event["resource"]) if one_post else id(event)
        return event["time"], draws.setdefault(key, chance.random())

    results = []
    for ordered in (events, sorted(events, key=place)):
        pipeline = Pipeline(NAMES)
        predictions = sorted(pipeline.feed(ordered), key=lambda p: (p.time, p.user, p.resource))
        results.append((predictions, pipeline.report()))
    assert results[0] == results[1]


@pytest.mark.parametrize("budget", [0, math.inf], ids=["compiled", "interpreted"])
@pytest.mark.parametrize("decay", [0.5, 1.2])
def test_long_histories_rank_like_the_full_sum(monkeypatch, budget, decay):
    monkeypatch.setattr(kernels, "BUDGET", budget)
    index = Histories(State(MemoryStore()), Cleaner(Cleaning()))
    chance, history, uses, now = random.Random(1), index.histories["u"], {}, 1e9
    for step in range(2500):
        now += chance.choice([1, 60, 86400]) * chance.random()
        if step % 7 == 0 and uses:
            sums = {t: math.fsum((now - u) ** -decay for u in times) for t, times in uses.items()}
            found = index.most_active(history.activations(decay), now, 10)
            assert found == transcription.ranked(sums)[:10]
        tags = {f"t{int(300 ** chance.random())}" for _ in range(3)}
        # Twins tie exactly; near twins differ by one old use, far less than a merged point errs.
        tags |= {"twin a", "twin b", "near b"} if step % 3 == 0 else set()
        tags |= {"near a"} if step % 3 == 0 and step else set()
        index.add("u", tags, now)
        for tag in tags:
            uses.setdefault(tag, []).append(now)
        if step % 400 == 399:
            history.remove(code_of("t1"), uses["t1"].pop(5))


@pytest.mark.parametrize("seed", range(10))
def test_a_tally_knows_its_leaders_through_additions_and_removals(seed):
    chance, tally, added = random.Random(seed), Tally(), []
    for _ in range(600):
        if added and chance.random() < 0.45:
            tally.remove(added.pop(chance.randrange(len(added))))
        else:
            added.append({f"t{chance.randrange(40)}" for _ in range(5)})
            tally.add(added[-1])
        limit = chance.choice([2, 7, 20])
        assert tally.top(limit) == transcription.ranked(tally.counts)[:limit]
