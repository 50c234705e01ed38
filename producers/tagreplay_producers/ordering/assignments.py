"""Joining rows of single tag assignments into posts."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagreplay.blocks import Block
from tagreplay.events import MAX_TAGS, Post
from tagreplay_producers.ordering.external_sort import ExternalSort
from tagreplay_producers.ordering.pages import Page

GAP = 600
Places = NDArray[np.intp]


def join_assignments(rows: Iterable[Block]) -> Iterator[Block]:
    """One post, at its last row's time, per run of a user's rows on one resource.

    A run ends at a gap of over ten minutes. Every post appends, so that a later run, in this file
    or a later one, adds its tags as an edit.
    """
    with closing(ExternalSort()) as sort:
        for block in rows:
            sort.add(Page.of(block))
        held: list[Block] = []
        for merged in sort.blocks():
            held.append(merged.block)
            # The first holds the runs that were open. However many, they are seldom sorted again.
            if len(held) > 1 and sum(map(len, held)) >= 2 * len(held[0]):
                posts, still_open = _joined(Block.joined(held), merged.block.times[-1] - GAP)
                held = [still_open]
                yield posts
        if len(rest := Block.joined(held)):
            yield _joined(rest, math.inf)[0]


def _joined(rows: Block, before: float) -> tuple[Block, Block]:
    """The posts of the runs that end before a time, as they end, and the other runs' rows."""
    rows = rows.compacted()
    keys = rows.texts["user"].codes.astype(np.int64) << 32 | rows.texts["resource"].codes
    # Rows of one time are sorted, so that the post does not depend on the order of the file.
    order = np.lexsort((_tag_order(rows), rows.times, keys))
    keys, times = keys[order], rows.times[order]
    is_first = np.append(True, (keys[1:] != keys[:-1]) | (times[:-1] < times[1:] - GAP))
    ends = np.maximum.reduceat(order, is_first.nonzero()[0])[is_first.cumsum() - 1]
    done = (rows.times[ends] < before).nonzero()[0]
    done = done[ends[done].argsort(kind="stable")]
    still_open = np.ones(len(rows), bool)
    still_open[order[done]] = False
    return _posts(rows.take(order[done]), is_first[done]), rows.only(still_open)


def _posts(rows: Block, is_first: NDArray[np.bool_]) -> Block:
    """Each run's last row with all its tags, or several if they are too many for one post."""
    firsts = is_first.nonzero()[0]
    lasts = np.append(firsts, len(rows))[1:] - 1
    runs = (is_first.cumsum() - 1).repeat(rows.tag_counts)
    distinct = np.sort(np.unique(runs << 32 | rows.tags.codes, return_index=True)[1])
    counts = np.bincount(runs[distinct], minlength=len(firsts))
    parts = np.maximum(-(-counts // MAX_TAGS), 1)
    sizes = np.full(parts.sum(), MAX_TAGS)
    sizes[parts.cumsum() - 1] = counts - (parts - 1) * MAX_TAGS
    posts = rows.take(lasts.repeat(parts))
    hidden = np.logical_or.reduceat(rows.numbers["private"] == 1, firsts).repeat(parts)
    flags = {
        "private": np.where(hidden, 1, posts.numbers["private"]),
        "append": np.ones(len(posts)),
    }
    return replace(
        posts,
        numbers=posts.numbers | flags,
        tags=rows.tags.take(distinct),
        tag_starts=np.append(0, sizes.cumsum()).astype(np.int32),
    )


def _tag_order(rows: Block) -> Places:
    """Numbers that sort the rows as their tuples of tags do."""
    order, tagged = np.zeros(len(rows), np.intp), rows.tag_counts > 0
    order[tagged] = _ranks(rows.tags.names)[rows.tags.codes[rows.tag_starts[:-1][tagged]]] << 32
    if (several := rows.tag_counts > 1).any():
        order[several] += _ranks([post.tags for post in rows.only(several).events_of(Post)])
    return order


def _ranks(values: Sequence[Any]) -> Places:
    ranks = {value: rank for rank, value in enumerate(sorted(values), 1)}
    return np.fromiter(map(ranks.__getitem__, values), np.intp, len(values))
