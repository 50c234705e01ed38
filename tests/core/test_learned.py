"""What is particular to the learned ranker. The contract suite covers the rest."""

import math
import os
import random

import pytest

from support import post, random_events, results, run, run_json, shared, view, write_events
from tagreplay import Pipeline, kernels
from tagreplay.state.tables import MemoryStore


def searching_users(count):
    """Users who tag with what they just searched for, four times in five."""
    chance = random.Random(1)
    for number in range(count):
        user, word = f"u{number % 20}", f"w{number}"
        yield view(number * 100, user, "search", query=word)
        yield post(number * 100 + 30, user, number, word if chance.random() < 0.8 else f"x{number}")


def test_it_learns_a_calibrated_probability_and_a_short_list_and_says_why():
    pipeline = Pipeline(["learned-full", "learned"])
    pipeline.feed([*searching_users(600), view(1e5, "u1", "search", query="rust")])
    [suggestion] = pipeline.advise("u1", time=1e5 + 30)
    assert (suggestion.tag, suggestion.reason) == ("rust", "you searched for this a moment ago")
    assert suggestion.score == pytest.approx(0.8, abs=0.15)
    full = pipeline.suggest("u1", recommender="learned-full", time=1e5 + 30)
    assert (full[0], len(full)) == ("rust", 5)


def test_private_posts_train_nothing_and_weights_outlive_another_line_up():
    def weights(store):
        return {key: value for key, value in store.entries.items() if key.startswith(b"weights/")}

    public, private = MemoryStore(), MemoryStore()
    with Pipeline(["learned"], store=public) as pipeline:
        pipeline.feed(searching_users(30))
    with Pipeline(["learned"], store=private) as pipeline:
        pipeline.feed({**event, "private": True} for event in searching_users(30))
    trained = weights(public)
    Pipeline(["bll"], store=public).close()
    assert weights(public) == trained != weights(private) == {}


def titled_events(seed, count):
    chance = random.Random(seed)
    events = random_events(seed, count, users=8, resources=60, removals=0.003)
    for each in events:
        if each["type"] == "post":
            each["title"] = " ".join(f"t{chance.randrange(30)}s" for _ in range(3)) + " t 1"
    return events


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
        monkeypatch.setattr(kernels, "BUDGET", budget)
        with Pipeline(["learned"], store=(store := MemoryStore())) as pipeline:
            predictions = pipeline.feed([*crowded_posts(60), *titled_events(4, 1500)])
        found.append((predictions, store.entries[b"weights/\xa2/0"]))
    assert found[0] == found[1]


def test_evicting_and_rebuilding_its_index_change_no_probability():
    events, store = titled_events(5, 900), MemoryStore()
    whole, evicting = Pipeline(["learned"]), Pipeline(["learned"], store=store, cache_mb=0.2)
    for start in range(0, len(events), 20):
        assert evicting.feed(events[start : start + 20]) == whole.feed(events[start : start + 20])
    evicting.commit()
    # Habits are kept, as they are no function of the posts.
    habits = {key: value for key, value in store.entries.items() if b"habits/" in key}
    Pipeline(["bll"], store=store).commit()
    store.write(habits.items())
    rebuilt = Pipeline(["learned"], store=store)
    for user in range(8):
        question = f"u{user}", f"r{user}", "t1 t2s"
        assert rebuilt.advise(*question, prefix="t") == whole.advise(*question, prefix="t") != []


def test_partitions_train_alone_on_kafka_and_embedded_and_hashing_does_not_matter(tmp_path, topics):
    path = write_events(
        tmp_path / "in", random_events(2, 3000, users=30, resources=200, removals=0.003)
    )
    run("produce", path, "--partitions", 3, *topics.options)
    run("worker", "--until-end", *topics.options, env={**os.environ, "PYTHONHASHSEED": "1"})
    found = results(tmp_path, "monitor", "--until-end", *topics.options)
    assert found == results(tmp_path, "replay", path, "--partitions", 3)
    assert found != results(tmp_path, "replay", path)


def test_it_doubles_the_papers_f_on_real_questions():
    folder = shared("data/stackexchange-cardano")
    found = run_json("replay", folder, "--preset", "paper")["recommenders"]
    assert found["learned"]["f"] > 2 * found["lr-t+bll"]["f"]
