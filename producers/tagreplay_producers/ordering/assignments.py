"""Joining rows of single tag assignments into posts."""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, groupby, islice
from operator import attrgetter
from typing import cast

import msgspec
import numpy as np

from tagreplay.blocks import Block
from tagreplay.events import MAX_TAGS, Post
from tagreplay_producers.ordering.external_sort import ExternalSort
from tagreplay_producers.ordering.pages import Page, batched

GAP = 600
_IN_MEMORY = 16  # batches, or about 250,000 rows
_time, _time_and_tags = attrgetter("time"), attrgetter("time", "tags")


def join_assignments(rows: Iterable[Post]) -> Iterator[Post]:
    """One post, at its last row's time, per run of a user's rows on one resource.

    A run ends at a gap of over ten minutes. Every post appends, so that a later run, in this file
    or a later one, adds its tags as an edit.
    """
    runs: OrderedDict[tuple[str, str], list[Post]] = OrderedDict()  # by their last row's time
    for time, rows_of_time in groupby(_in_time_order(iter(rows)), _time):
        while runs and next(iter(runs.values()))[-1].time < time - GAP:
            yield from _joined(runs.popitem(last=False)[1])
        for row in rows_of_time:
            runs.setdefault(key := (row.user, row.resource), []).append(row)
            runs.move_to_end(key)
    for run in runs.values():
        yield from _joined(run)


def _in_time_order(rows: Iterator[Post]) -> Iterator[Post]:
    batches = batched(rows)
    held = list(islice(batches, _IN_MEMORY))
    if len(held) < _IN_MEMORY:
        yield from sorted(chain.from_iterable(held), key=_time)
        return
    batches, held = chain(iter(held), batches), []  # so that the first batches can be freed
    with closing(ExternalSort()) as sort:
        for batch in batches:
            sort.add(Page.of(Block.of(batch, np.zeros(len(batch), np.uint64))))
        for merged in sort.blocks():
            yield from cast(list[Post], merged.block.events)


def _joined(run: list[Post]) -> Iterator[Post]:
    # Rows of one time are sorted, so that the post does not depend on the order of the file.
    run.sort(key=_time_and_tags)
    tags = tuple(dict.fromkeys([tag for row in run for tag in row.tags]))
    private = any(row.private for row in run) or run[-1].private
    for start in range(0, len(tags) or 1, MAX_TAGS):
        part = tags[start : start + MAX_TAGS]
        yield msgspec.structs.replace(run[-1], tags=part, private=private, append=True)
