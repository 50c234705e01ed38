"""The merge into time order, and pacing."""

import json
import random
import tracemalloc
from collections import Counter
from itertools import pairwise
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

import any_events
from tagreplay import Post, Spam
from tagreplay.blocks import Block
from tagreplay_producers.files import source as source_module
from tagreplay_producers.intake import Intake
from tagreplay_producers.ordering import assignments, external_sort
from tagreplay_producers.ordering.traffic import Traffic
from tagreplay_producers.pacing import Pacer

events = st.builds(Spam, st.integers(0, 12).map(float), st.sampled_from("abc"))


def blocks_of(*sources):
    small = {"_RUN_BYTES": 2500, "_SMALL_PAGE": 0, "_OVERLAP": 2, "_LEAST_SHARE": 1}
    with patch.multiple(external_sort, _PAGE_EVENTS=3, BLOCK_EVENTS=4, **small):
        traffic = Traffic()
        for number, source in enumerate(sources):
            for start in range(0, len(source), 5):
                traffic.add(str(number), source[start : start + 5])
        return list(traffic.blocks())


@given(st.lists(events | any_events.events, max_size=60), st.sampled_from([0, 1, -1]))
def test_one_source_is_sorted_stably_and_no_timestamp_is_split(source, direction):
    source.sort(key=lambda event: direction * event.time)
    blocks = blocks_of(source)
    assert [e for block in blocks for e in block.events] == sorted(source, key=lambda e: e.time)
    assert all(a.times[-1] < b.times[0] for a, b in pairwise(blocks))


@given(st.lists(events, max_size=40), st.lists(events, max_size=40))
def test_overlapping_sources_count_each_occurrence_once(first, second):
    blocks = blocks_of(first, second)
    assert Counter(e for block in blocks for e in block.events) == Counter(first) | Counter(second)
    assert len({mark for block in blocks for mark in block.fingerprints}) == sum(map(len, blocks))


@pytest.mark.parametrize("layout", ["lines", "shuffled lines", "array"])
def test_large_events_are_never_all_in_memory(tmp_path, layout):
    def record(time):
        tags = [f"{time}.{place}".ljust(1000, "x") for place in range(100)]
        return json.dumps(
            {"type": "post", "time": time, "user": "u", "resource": "r", "tags": tags}
        )

    times = random.Random(0).sample(range(600), 600) if "shuffled" in layout else range(600)
    text = (
        f"[{','.join(map(record, times))}]" if layout == "array" else "\n".join(map(record, times))
    )
    (path := tmp_path / "events").write_text(text)
    small = {"_RUN_BYTES": 1 << 22, "_PAGE_BYTES": 1 << 17, "BLOCK_BYTES": 1 << 20}
    with patch.multiple(external_sort, **small), patch.object(source_module, "_CHUNK", 1 << 17):
        tracemalloc.start()
        found = [time for block in Intake().read([path]).blocks() for time in block.times]
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert found == list(range(600))
    assert peak < len(text) / 2


def joined(rows):
    blocks = (Block.of(rows[start : start + 50]) for start in range(0, len(rows), 50))
    return [post for block in assignments.join_assignments(blocks) for post in block.events]


def test_assignments_are_joined_until_a_gap():
    rows = [(1300, "r", "d"), (600, "r", "c"), (5, "s", "e"), (0, "r", "b"), (0, "r", "a")]
    posts = joined([Post(time, "u", to, (tag,)) for time, to, tag in rows])
    found = [(post.time, post.resource, "".join(post.tags)) for post in posts]
    assert found == [(5, "s", "e"), (600, "r", "abc"), (1300, "r", "d")]


def test_runs_of_assignments_are_joined_across_the_sorts_blocks(monkeypatch):
    chance = random.Random(1)
    rows = [
        Post(
            chance.randrange(300) * 100.0,
            chance.choice("uv"),
            chance.choice("rstuvwxyz"),
            tuple(chance.sample("abcdef", chance.randrange(3))),
            private=chance.choice([None] * 5 + [True, False]),
        )
        for _ in range(1000)
    ]
    at_once = joined(rows)
    for name in "BLOCK_EVENTS", "_PAGE_EVENTS", "_LEAST_SHARE":
        monkeypatch.setattr(external_sort, name, 8)
    assert joined(rows) == at_once
    assert 100 < len(at_once) < 500


def test_pacing_does_not_drift_and_caps_idle_gaps():
    now = 0.0

    def oversleep(seconds):
        nonlocal now
        now += seconds + 0.004

    times = [*range(0, 360_000, 360), 10**7]
    blocks = blocks_of([Spam(float(time), "a") for time in times])
    released, pacer = [], Pacer(3600, 2, lambda: now, oversleep)
    for block in pacer.pace(blocks):
        released += [now] * len(block)
        now += 0.001
    due = [time / 3600 for time in times[:-1]]
    assert released == pytest.approx([*due, due[-1] + 2], abs=0.03)
