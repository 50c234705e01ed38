"""What is particular to the learned ranker. The contract suite covers the rest."""

import os
import random

import pytest

from support import post, random_events, results, run, run_json, shared, view, write_events
from tagreplay import Pipeline
from tagreplay.state import MemoryStore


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
