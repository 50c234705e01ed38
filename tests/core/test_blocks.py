"""Events as columns."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from any_events import event_lists
from tagreplay import Concept, Interaction, Post
from tagreplay.blocks import KINDS, Block, content_hashes


def assert_holds(block, events):
    assert repr(block.events) == repr(events)  # which tells True from 1.0
    assert [block.event(place) for place in range(len(block))] == events
    assert block.fingerprints.tolist() == content_hashes(events).tolist()
    assert block.tag_starts.dtype == np.int32
    for column in (*block.texts.values(), block.tags):
        assert column.codes.dtype == np.int32
        assert set(column.codes.tolist()) - {-1} == set(range(len(column.names)))


@given(event_lists, event_lists, st.data())
def test_a_block_is_cut_and_joined_as_a_list_is(first, second, data):
    assert_holds(Block.of(first), first)
    block, events = Block.joined([Block.of(first), Block.of(second)]), first + second
    assert_holds(block, events)
    start, end = data.draw(st.tuples(st.integers(0, 25), st.integers(0, 25)))
    assert_holds(block.part(start, end), events[start:end])
    places = data.draw(st.permutations(range(len(events))))[:end]
    assert_holds(block.take(np.array(places, int)), [events[place] for place in places])
    assert_holds(block.only(block.is_view), [e for e in events if type(e) is Interaction])


def test_a_concept_page_is_no_concept():
    block = Block.of([Interaction(1.0, "u", "concept", concept="c"), Concept(1.0, "u", "c", ())])
    assert block.kinds.tolist() == [5, 8]
    assert KINDS[5] == KINDS[8] == "concept"


def test_pieces_are_bounded_in_events_and_bytes_but_keep_a_timestamp_whole():
    times = [0, 1, 2, 2, 3, 4, 5, 6, 7]
    posts = [Post(float(time), "u", "r", ("x" * 1000,) * (time in (4, 5))) for time in times]
    pieces = list(Block.of(posts).pieces(3, 1000))
    assert [piece.times.tolist() for piece in pieces] == [[0, 1, 2, 2], [3, 4], [5], [6, 7]]
    assert all(a.times[-1] < b.times[0] for a, b in pairwise(pieces))
