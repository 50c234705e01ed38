"""The engine against the plain transcription of the rules."""

import math
import random

import msgspec
import pytest

import transcription
from support import SIX, ascending, fed, random_events, read_lines, run_json, view, write_events
from tagreplay import Pipeline
from tagreplay.blocks import Block
from tagreplay.events import parse_event
from tagreplay.state.tables import MemoryStore
from transcription import NAMES, Site

SITES = [{}, {"users": 14, "resources": 2}, {"users": 3, "resources": 40, "removals": 0.004}]


def assert_alike(site, predictions, report):
    assert [(p.time, p.user, p.resource, p.suggested) for p in predictions] == [
        (s.post["time"], s.post["user"], s.post["resource"], s.lists) for s in site.scored
    ]
    counted = [each for each in site.scored if each.counted]
    assert report.posts == len(counted)
    for name in NAMES if counted else ():
        pairs = [(each.lists[name], each.post["tags"]) for each in counted]
        result = report.recommenders[name]
        assert result.coverage == sum(bool(ranking) for ranking, _ in pairs) / len(pairs)
        for k, scores in result.by_k.items():
            assert msgspec.structs.asdict(scores) == pytest.approx(transcription.metrics(pairs, k))


def assert_same_answers(site, pipeline, chance):
    user, resource = str(chance.randrange(3)), str(chance.randrange(2))
    time = site.watermark + chance.choice([1e-3, 1e-3, 30, 1e6])
    answers = {n: pipeline.suggest(user, resource, recommender=n, k=10, time=time) for n in NAMES}
    assert answers == site.suggest(user, resource, time)


@pytest.mark.parametrize("seed", range(90))
def test_whole_batches(seed):
    events = random_events(seed, 220, late=seed % 2, **SITES[seed % 3])
    pipeline, site = Pipeline(NAMES), Site()
    for event in events:
        site.take(event)
    assert_alike(site, fed(pipeline, events), pipeline.report())
    assert pipeline.report().counts.get("repeated", 0) == sum(not t for _, t in site.with_id)


@pytest.mark.parametrize("seed", range(12))
def test_large_pages_and_wide_histories(seed):
    chance, site, pipeline = random.Random(seed), Site(), Pipeline(NAMES)
    events = random_events(seed, 260, late=seed % 2, users=3, resources=25, removals=0.004)
    for place, each in enumerate(events):
        if each["type"] == "post":
            events[place] = {**each, "tags": [*map(str, chance.sample(range(400), 25))]}
        elif each["type"] == "interaction" and chance.random() < 0.5:
            events[place] = view(each["time"], each["user"], "user", owner=str(chance.randrange(3)))
        site.take(events[place])
    assert_alike(site, fed(pipeline, events), pipeline.report())
    for _ in range(5):
        assert_same_answers(site, pipeline, chance)


@pytest.mark.parametrize("seed", range(100, 148))
def test_single_events_live_queries_evictions_and_restarts(seed):
    events = random_events(seed, 180, late=seed % 4, **SITES[seed % 3])
    chance, store, site = random.Random(seed), MemoryStore(), Site()
    pipeline, predictions = Pipeline(NAMES, store=store, cache_mb=0.01), []
    for event in events:
        predictions += pipeline.feed([event])
        site.take(event)
        if chance.random() < 0.3:
            assert_same_answers(site, pipeline, chance)
        if chance.random() < 0.1:
            if chance.random() < 0.5:
                pipeline.commit()
            else:
                pipeline.close()
                site.end_run()
            Pipeline(chance.sample(NAMES, 1), store=store).commit()  # another line-up in between
            pipeline = Pipeline(NAMES, store=store, cache_mb=chance.choice([0.01, 100]))
            site.start_run()
    assert_alike(site, predictions, pipeline.report())


@pytest.mark.parametrize("seed", range(200, 236))
def test_events_from_the_scored_time_on_are_not_late(seed):
    events = random_events(seed, 220, late=True, **SITES[seed % 3])
    chance, pipeline, site, predictions = random.Random(seed), Pipeline(NAMES), Site(), []
    for start in range(0, len(events), size := chance.choice([1, 7, 50])):
        batch = sorted(events[start : start + size], key=lambda event: event["time"])
        scored_from = site.watermark - chance.choice([0, 20, 60, math.inf])
        block = Block.of([parse_event(event) for event in batch])
        predictions += pipeline.take(block, scored_from=scored_from).rows()
        for event in batch:
            site.take(event, scored_from)
        if chance.random() < 0.3:
            assert_same_answers(site, pipeline, chance)
    assert_alike(site, predictions, pipeline.report())


@pytest.mark.parametrize("seed", range(3))
def test_late_overlapping_and_repeated_files(tmp_path, seed):
    events = random_events(seed, 400, late=True, resources=12, removals=0.01)
    first, second, third, last = events[:110], events[90:210], events[190:300], events[300:]
    site, options = Site(), ("--state", "s", "--predictions", "p", "--recommenders", SIX)
    for files in [first], [third], [second, first], [last, third]:
        paths = [write_events(tmp_path / f"{n}.jsonl", file) for n, file in enumerate(files)]
        totals = run_json("replay", *paths, *options, cwd=tmp_path)
        site.replay(*files)
    assert [(line["time"], line["suggested"]) for line in read_lines(tmp_path / "p")] == [
        (each.post["time"], {name: tags[:5] for name, tags in each.lists.items()})
        for each in site.scored
    ]
    assert totals["posts"] == sum(each.counted for each in site.scored)


@pytest.mark.parametrize("seed", range(20))
def test_the_order_of_arrival_leaves_the_same_posts(seed):
    """This needs no transcription. Erasures, ids and ties are left out, as arrival decides them."""
    chance = random.Random(seed)
    events = [
        {**event, "time": event["time"] + number / 1000}
        for number, event in enumerate(random_events(seed, 200, users=5, resources=8))
        if event["type"] not in ("erase", "interaction") and "id" not in event
    ]
    views = [e for e in random_events(seed, 200, users=5, resources=8) if "page" in e]
    events += [{**view, "user": "viewer"} for view in views[::9] if "id" not in view]
    names = *NAMES, "mp", "mp-u+mp-r", "mp-u-recent", "girptm", "bll-ac", "folkrank:refresh=1"
    answers = []
    for batches in (
        [sorted(events, key=lambda e: e["time"])],
        ascending(chance.sample(events, len(events))),
    ):
        pipeline = Pipeline(names)
        for batch in batches:
            pipeline.feed(batch)
        time = max(event["time"] for event in events) + 5
        answers.append(
            [
                pipeline.suggest(user, "1", recommender=name, k=10, time=time)
                for user in ("0", "1", "2", "viewer")
                for name in names
            ]
        )
    assert answers[0] == answers[1]
    assert any(answers[0])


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


@pytest.mark.parametrize("decay", [0.5, 1.2])
def test_long_histories_rank_like_the_full_sum(decay):
    pipeline, chance, posts, now = Pipeline([f"bll:d={decay}"]), random.Random(1), {}, 1e9
    for step in range(2500):
        now += chance.choice([1, 60, 86400]) * chance.random()
        tags = {f"t{int(300 ** chance.random())}" for _ in range(3)}
        # Twins tie exactly; near twins differ by one old use, which a summary may round away.
        tags |= {"twin a", "twin b", "near b"} if step % 3 == 0 else set()
        tags |= {"near a"} if step % 3 == 0 and step else set()
        made = {"type": "post", "time": now, "user": "u", "resource": step, "tags": sorted(tags)}
        [prediction] = pipeline.feed([made])
        if step % 23 == 0:
            terms = {}
            for time, earlier in posts.values():
                for tag in earlier:
                    terms.setdefault(tag, []).append((now - time) ** -decay)
            sums = {tag: math.fsum(each) for tag, each in terms.items()}
            assert [*prediction.suggested.values()] == [transcription.ranked(sums)[:10]]
        posts[step] = now, tags
        if step % 400 == 399:
            pipeline.feed([{"type": "delete", "time": now, "user": "u", "resource": step // 2}])
            del posts[step // 2]
