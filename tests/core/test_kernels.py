"""Compiled code, and the structures behind the recommenders."""

import math
import random

import numpy as np
import pytest
from tagreplay.tallies import Tally

import transcription
from support import post, titled_events
from tagreplay import Pipeline, kernels


def test_the_suite_checks_bounds():
    from numba import njit

    with pytest.raises(IndexError):
        njit(lambda cells: cells[3])(np.zeros(3))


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
        monkeypatch.setattr(kernels.functions, "BUDGET", budget)
        with Pipeline(["bll+mp-r", "learned"]) as pipeline:
            predictions = pipeline.feed([*crowded_posts(60), *titled_events(4, 1500)])
            found.append((predictions, [pipeline.advise(user, user, "1 2") for user in "0123"]))
    assert found[0] == found[1]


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
