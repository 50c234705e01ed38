"""The merge into time order, and pacing."""

from collections import Counter
from itertools import pairwise
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tagreplay import Spam
from tagreplay_producers.ordering import external_sort
from tagreplay_producers.ordering.traffic import Traffic
from tagreplay_producers.pacing import Pacer

events = st.builds(Spam, st.integers(0, 12).map(float), st.sampled_from("abc"))


def blocks_of(*sources):
    with patch.multiple(external_sort, _RUN_RECORDS=7, _PAGE=3, _BLOCK=4):
        traffic = Traffic()
        for number, source in enumerate(sources):
            for start in range(0, len(source), 5):
                traffic.add(str(number), source[start : start + 5])
        return list(traffic.blocks())


@given(st.lists(events, max_size=60))
def test_one_source_is_sorted_stably_and_no_timestamp_is_split(source):
    blocks = blocks_of(source)
    assert [e for block in blocks for e in block.events] == sorted(source, key=lambda e: e.time)
    assert all(a.times[-1] < b.times[0] for a, b in pairwise(blocks))


@given(st.lists(events, max_size=40), st.lists(events, max_size=40))
def test_overlapping_sources_count_each_occurrence_once(first, second):
    blocks = blocks_of(first, second)
    assert Counter(e for block in blocks for e in block.events) == Counter(first) | Counter(second)
    assert len({mark for block in blocks for mark in block.fingerprints}) == sum(map(len, blocks))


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
