"""The bridge: merging, dead letters, and the whole way from plain topics to results."""

import json
import math

import pytest

from bridging import BOOKMARKS, bookmark, bridge, change, encoded
from support import ROOT, SIX, finish, post, random_events, results, run, view, write_events
from tagreplay import Erase, Spam
from tagreplay.live_time import Incoming
from tagreplay_streams.bridge import inbox
from tagreplay_streams.bridge.merge import Mark, Merge
from tagreplay_streams.bridge.service import BridgeSettings, Status, run_through_outages

A, B = ("a", 0), ("b", 0)


@pytest.fixture
def merge():
    merge = Merge(lateness=5)
    merge.lanes = {place: Mark(0) for place in (A, B)}

    def step(busy, **arrivals):
        for topic, times in arrivals.items():
            for time in times:
                lane = merge.lanes[topic, 0]
                merge.add((topic, 0), [Spam(time, "u")], [lane.read], stamped=[1e9])
                lane.read += 1
        return [event.time for event in merge.release(merge.horizon(busy, now=1e9))]

    return step


def test_a_backlog_holds_the_other_topic_and_an_idle_one_does_not(merge):
    assert merge([A, B], a=[100, 200, 300, 301]) == []
    assert merge([A, B], b=[12, 10, 150, 151]) == [10, 12, 100]
    assert merge([A]) == [150, 151, 200]
    assert merge([]) == [300, 301]


def test_one_far_future_timestamp_waits_and_a_late_event_does_not(merge):
    assert merge([A], a=[10, 20, 9e8, 30, 40]) == [10, 20]
    assert merge([]) == [30, 40]
    assert merge([A], a=[15, 50, 60, 70]) == [15, 50]


def test_plain_then_bridge_through_kills_equals_the_embedded_run(tmp_path, topics, start):
    events = random_events(9, 6000, users=40, resources=400, removals=0.003)
    path = write_events(tmp_path / "in", events)
    produce = "produce", path, "--plain", "--partitions", 3, *topics.options
    bridge = "bridge", "--partitions", 4, "--lateness", 20, "--until-end", *topics.options
    for _ in range(2):
        started = [start(*produce, "--speed", 6000), start(*bridge)]
        topics.await_more("events", 40)
        for process in started:
            process.kill()
    last = start(*bridge)
    run(*produce)
    finish(last)
    assert topics.count("requests") + topics.count("posts") == len(events)
    assert {json.loads(r.value)["type"] for r in topics.read("requests")} == {"interaction"}

    run("worker", "--recommenders", SIX, "--until-end", *topics.options)
    found = results(tmp_path, "monitor", "--until-end", *topics.options)
    expected = results(tmp_path, "replay", path, "--recommenders", SIX)
    for _, lines in found, expected:
        lines.sort(key=lambda line: (line["time"], line["user"]))
    assert found == expected


def test_an_idle_bridge_after_produce_starts_again(tmp_path, topics):
    run("produce", write_events(tmp_path / "in", [post(1, "a", "r", "x")]), *topics.options)
    for _ in range(2):
        run_through_outages(BridgeSettings(topics.broker, {}), status := Status(), lambda: True)
        assert status.events == 1
    run("produce", write_events(tmp_path / "in", [post(2, "a", "s", "x")]), *topics.options)


def test_dead_letters_are_fed_in_again_and_undo_nothing_newer(topics):
    topics.broker.create({"in": 1})
    rows = [bookmark(id=n, url=f"r{n}", tags=None, labels="x") for n in range(3)]
    changes = [change("c", 100, None, row) for row in rows]
    changes.append(change("u", 160, None, rows[1] | {"shared": False, "label": "y"}))
    topics.write("in", [*map(encoded, changes), b"{oops"])
    wrong, mended = ({**BOOKMARKS["fields"], "tags": tags} for tags in ("label", "labels"))
    assert bridge(topics, BOOKMARKS | {"fields": wrong}).rejected == 4
    for letters in 5, 6:
        assert bridge(topics, BOOKMARKS | {"fields": mended}, retry=True).rejected == 4
        found = [(event.resource, event.private) for event in topics.events()]
        assert found == [("r1", True), ("r0", False), ("r2", False)]
        assert topics.count("dead-letters") == letters


@pytest.mark.parametrize("seen", [True, False])
def test_an_erased_row_stays_erased_over_a_restart(topics, seen):
    topics.broker.create({"in": 1, "inbox": 1})
    topics.write("in", [encoded(change("c", 100, None, bookmark()))] * seen)
    topics.write("inbox", [inbox.encode(Incoming(Erase(200, "7"), True))])
    bridge(topics, BOOKMARKS)
    new = bookmark(id=2, url="new", created=310)
    changes = change("u", 300, None, bookmark(tags="c")), change("c", 310, None, new)
    topics.write("in", map(encoded, changes))
    assert bridge(topics, BOOKMARKS).dropped["erased"] == 1
    assert [event.time for event in topics.events()] == [*[100] * seen, 200, 310]


def test_a_check_shows_the_latest_records_and_writes_nothing(tmp_path, topics):
    topics.broker.create({"in": 1})
    topics.write("in", map(encoded, [b"old", post(1, "a", "r", "x"), b"{oops"]))
    (tmp_path / "settings").write_text(f'[[sources]]\ntopic = "{topics.broker.topic("in")}"')
    done = run("bridge", "--config", tmp_path / "settings", "--check", 2, *topics.options, status=1)
    good, bad = map(json.loads, done.stdout.splitlines())
    assert (good["offset"], good["event"]) == (1, post(1, "a", "r", "x"))
    assert bad["dead_letter"].startswith("not JSON")
    own = [name for name in topics.broker.partition_counts() if topics.broker.prefix in name]
    assert own == [topics.broker.topic("in")]


def test_a_check_shows_joined_posts_and_names_misspelt_columns(tmp_path, topics):
    saved = {"owner_id": 7, "title": "Rye", "description": None, "shared": True, "date_added": 0}
    tables = {
        "userprofile": [(1, {"user_id": user, "enable_sharing": True}) for user in (7, 8)],
        "tag": [(2, {"name": name, "owner_id": 7}) for name in ("bread", "oven", "unused")],
        "bookmark": [(100, {"url": "r", **saved}), (200, {"url": "s", **saved})],
        "bookmark_tags": [(200, {"bookmark_id": 1, "tag_id": tag}) for tag in (0, 1)],
    }
    topics.broker.create(dict.fromkeys(tables, 1))
    for table, rows in tables.items():
        changes = (change("c", at, None, {"id": n, **row}) for n, (at, row) in enumerate(rows))
        topics.write(table, map(encoded, changes))
    shipped = (ROOT / "deploy/bridge/linkding.toml").read_text()
    right, config = (
        shipped.replace("linkding.public.bookmarks_", topics.broker.prefix),
        tmp_path / "c",
    )
    check = "bridge", "--config", config, "--check", 1, *topics.options

    config.write_text(right)
    *records, last = map(json.loads, run(*check).stdout.splitlines())
    assert len(records) == 4
    joined = post(200, "7", "s", "bread oven", title="Rye", private=False, append=True)
    assert last == {"writes": joined}

    config.write_text(right.replace('"title"', '"titel"').replace("!shared", "!public"))
    said = run(*check, status=1).stderr
    assert "`title` reads 'titel', which no record has (nearest: 'title')" in said
    assert "`private` reads 'public'" in said
    assert said.count("which no record has") == 2


def test_foreign_topic_with_bad_late_and_redelivered_records(tmp_path, topics):
    topics.broker.create({"theirs": 2})
    config = tmp_path / "settings.toml"
    config.write_text(f'[[sources]]\ntopic = "{topics.broker.topic("theirs")}"')
    bridge = "bridge", "--config", config, "--until-end", *topics.options
    first = post(100, "a", "r1", "x", id="1")
    topics.write(
        "theirs", map(encoded, [first, b"{oops", first, post(math.pow(2, 32), "a", "r", "x")])
    )
    run(*bridge)
    later = [post(30, "a", "r2", "late"), view(150, "a", "tag", tags=[]), post(200, "a", "r3", "x")]
    topics.write("theirs", map(encoded, later))
    run(*bridge)
    run("worker", "--until-end", *topics.options)

    totals, lines = results(tmp_path, "monitor", "--until-end", *topics.options)
    counts = [totals[name] for name in ("events", "posts", "late", "repeated", "rejected")]
    assert counts == [4, 2, 1, 1, 2]
    assert lines[-1]["suggested"]["bll"] == ["x", "late"]
    letters = [json.loads(record.value) for record in topics.read("dead-letters")]
    assert [(letter["offset"], letter["cause"][:8]) for letter in letters] == [
        (1, "not JSON"),
        (3, "time 429"),
    ]
    assert topics.count("theirs") == 7
