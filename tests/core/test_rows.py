"""Rows against plain lists, through growth, removals, eviction and reopening."""

import random
from array import array
from collections import Counter

import pytest

from tagreplay.codes import KINDS
from tagreplay.rows import Rows, tallies, timelines
from tagreplay.state.tables import MemoryStore, State


def listed(row):
    post, posts = timelines.latest(row, 0), []
    for _ in range(row[timelines.POSTS]):
        tags = tuple(row[cell] for cell in timelines.tag_cells(row, post))
        posts.append((row[post + timelines.TIME], row[post + timelines.NAME], tags))
        post = timelines.before(row, post)
    return posts[::-1]


@pytest.mark.parametrize("seed", range(8))
def test_tallies_and_timelines_hold_what_was_added_and_not_removed(seed):
    chance, store = random.Random(seed), MemoryStore()
    state = State(store)
    rows, posts = state.attach("rows", Rows), {key: [] for key in range(16, 96, 16)}

    def change(key, post, step):
        time, name, tags = post
        rows.run(timelines.list_post, key, time, name, array("q", tags), step)
        rows.run(tallies.count_post, key + 1, tags, range(len(tags)), step)

    for number in range(1200):
        key = chance.choice(list(posts))
        own = posts[key]
        if own and chance.random() < 0.4:
            change(key, own.pop(chance.randrange(len(own))), -1)
        else:
            # Few distinct hashes, so that tags pass each other in the table.
            tags = {KINDS * 7 * int(90 ** chance.random()) for _ in range(4)}
            own.append((chance.randrange(50), number, tuple(tags)))
            change(key, own[-1], 1)
        if chance.random() < 0.03:
            state.commit()
            rows.shed(chance.random())
        elif chance.random() < 0.01:
            state.commit()
            state = State(store)
            rows = state.attach("rows", Rows)
        if own and chance.random() < 0.5:
            assert listed(rows.read(key)) == sorted(own)
            row, counts = rows.read(key + 1), Counter(tag for *_, tags in own for tag in tags)
            leaders = [(row[cell], row[cell + 1]) for cell in tallies.leaders(row, 0, 16)]
            assert leaders == sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:16]
            assert all(tallies.count_of(row, 0, tag) == counts[tag] for tag in range(16, 9999, 16))

    for key, own in posts.items():
        for post in own:
            change(key, post, -1)
    state.commit()
    assert store.entries == {}
