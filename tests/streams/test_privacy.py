"""Private posts and erasure in a server and on Kafka, with the default line-up."""

import pytest

from brokers import Topics
from calling import Client, stored
from support import (
    event,
    finish,
    named,
    results,
    run,
    titled_events,
    view,
    with_private_posts,
    write_events,
)
from tagreplay.recommenders import DEFAULT_LINE_UP


def erasable():
    """A site on which one user's name and own words start with zqx, and that user's erasure."""
    events = named(titled_events(3, 400, users=4, resources=10, removals=0), "0", "zqx")
    return events, event("erase", events[-1]["time"] + 1, "zqx")


def test_a_server_tells_others_nothing_of_private_posts(start):
    everything, public = with_private_posts(1, 600)
    # The last event is private, so it alone closes the timestamp before it.
    end = everything[-1]["time"]
    last = event("post", end + 1, "1", resource="new", tags=["1", "2"])
    secret = event("post", end + 2, "0", resource="new", tags=["secret"], private=True)
    lists, scores = [], []
    for events in [*everything, last, secret], [*public, last]:
        site = Client(start("serve", "--port", 0))
        site.events(*events)
        found = [
            suggestion
            for user in "123"
            for resource in ("0", "1", "new")
            for name in DEFAULT_LINE_UP
            for suggestion in site.get(
                "/v1/suggest", user=user, resource=resource, title="1 secret", recommender=name
            )["tags"]
        ]
        others = [site.get("/v1/similar-users", user=user) for user in "123"]
        lists.append(([(each["tag"], each["reason"]) for each in found], others))
        scores.append([each["score"] for each in found])
    assert lists[0] == lists[1]
    assert len(scores[0]) > 50
    assert scores[0] == pytest.approx(scores[1], rel=1e-6)  # the clock has moved on a little


def test_workers_tell_others_nothing_of_private_posts(tmp_path, topics):
    found = []
    for events in with_private_posts(2, 1500):
        options = Topics(topics.options[1]).options
        run("produce", write_events(tmp_path / "in", events), "--partitions", 2, *options)
        run("worker", "--until-end", *options)
        _, lines = results(tmp_path, "monitor", "--until-end", *options)
        found.append([line for line in lines if line["user"] != "0"])
    assert found[0] == found[1]
    assert sum(bool(line["suggested"]["learned"]) for line in found[0]) > 50


def test_a_server_keeps_nothing_of_an_erased_user(tmp_path, start):
    (events, erasure), state = erasable(), tmp_path / "state"
    for batch, kept in (
        (events, True),
        ([view(erasure["time"], "zqx", "tag", tags=["zqx"]), erasure], False),
    ):
        site = Client(start("serve", "--port", 0, "--state", state))
        site.events(*batch)
        assert site.tags("1", resource="1")
        site.process.terminate()
        finish(site.process)
        assert (b"zqx" in stored(state)) == kept


def test_workers_keep_nothing_of_an_erased_user(tmp_path, topics):
    events, erasure = erasable()
    folders = "--state", tmp_path / "kept/state", "--snapshots", tmp_path / "kept/snapshots"
    for batch, kept in (events, True), ([erasure], False):
        run("produce", write_events(tmp_path / "in", batch), "--partitions", 2, *topics.options)
        run("worker", "--until-end", *folders, *topics.options)
        databases = [*(tmp_path / "kept").rglob("rocksdb")]
        assert len(databases) >= 3  # each partition's, and the evaluator's
        assert any(b"zqx" in stored(each.parent) for each in databases) == kept
