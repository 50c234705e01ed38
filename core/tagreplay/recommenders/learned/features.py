"""From evidence and a user's habits to the network's inputs."""

from itertools import chain, repeat

import numpy as np

from tagreplay.recommenders.learned.evidence import COLUMNS, CONTEXT, Evidence
from tagreplay.recommenders.learned.network import Floats

# A habit is how far the user follows one column, from the running sums of its value over the
# candidates and over those that were chosen.
_FOLLOWED = [
    COLUMNS.index(name)
    for name in ("bll", "previous", "resource_share", "similar", "lr_t", "title_word", "new_word")
]
_MEMORY = 0.9
_COUNT = len(_FOLLOWED)
_HABITS = 2 * _COUNT + 3  # then the posts, their tags, and those of them that no source offered
WIDTH = 2 * len(COLUMNS) + len(CONTEXT) + 2 * _COUNT + 3

PRIOR = np.zeros(WIDTH, np.float32)
PRIOR[[*_FOLLOWED[:-1], COLUMNS.index("word_best"), COLUMNS.index("recency"), -1]] = (
    *[1.0] * 8,
    -3.5,
)


def inputs(evidence: Evidence, habits: list[float]) -> Floats:
    tags, columns, zeros = evidence.tags, evidence.columns, repeat(0.0)
    size, width = len(tags), len(COLUMNS)
    present = [place for place, name in enumerate(COLUMNS) if columns.get(name)]
    values = chain.from_iterable([map(columns[COLUMNS[p]].get, tags, zeros) for p in present])
    rows = np.zeros((WIDTH, size), np.float32)
    rows[present] = np.fromiter(values, np.float32, len(present) * size).reshape(-1, size)
    np.sqrt(rows[:width], out=rows[width : 2 * width])
    habits = habits or [0.0] * _HABITS
    follows = [(habits[n + _COUNT] + 0.3) / (habits[n] + 1) for n in range(_COUNT)]
    posts, chosen, _ = habits[-3:]
    shared = (
        *evidence.context.values(),
        *follows,
        (chosen + 3) / (posts + 1) / 5,
        unoffered(habits) / 3,
        1,
    )
    rows[-len(shared) :] = np.array(shared, np.float32)[:, None]
    start = 2 * width
    rows[start : start + _COUNT] = rows[_FOLLOWED] * rows[-_COUNT - 3 : -3]
    return np.ascontiguousarray(rows.T)


def unoffered(habits: list[float]) -> float:
    """How many of the user's tags are expected to be among no candidates."""
    return (habits[-1] + 0.8) / (habits[-3] + 1) if habits else 0.8


def updated_habits(habits: list[float], rows: Floats, hits: Floats, chosen: int) -> list[float]:
    followed = rows[:, _FOLLOWED]
    news = *followed.sum(0).tolist(), *(hits @ followed).tolist(), 1, chosen, chosen - hits.sum()
    return [float(_MEMORY * old + new) for old, new in zip(habits or repeat(0), news, strict=False)]
