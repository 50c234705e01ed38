"""A small network with a linear path, which gives each candidate a probability.

It reads a sheet. The first row has what all candidates share: the query's context, and the user's
habits. Each further row has a candidate's evidence. In a lesson the last column holds the number
of true tags, and then whether each candidate was one.
"""

import math
import random
from array import array
from functools import cached_property

import numpy as np
from msgspec import Struct

from tagreplay.kernels import Floats, Kernel, helper
from tagreplay.matrices import Matrix, every, product
from tagreplay.recommenders.learned import pool as p
from tagreplay.recommenders.learned.pool import COLUMNS, FOLLOWED, UNITS, Pool

_RATE = 0.12
_EPSILON = 3.0  # the sum of squares starts here, which keeps the first steps small
_SHARED = p.SHARED + FOLLOWED + 2
_OUTPUT = COLUMNS + _SHARED  # the weights' rows: a candidate's inputs, the shared ones, the output
_LINEAR, _ONE = UNITS - 1, p.ONE // p.ROOM
_FLOORS = np.array([0.0] * _LINEAR + [-math.inf])
_TRUSTED = (
    *(p.BLL, p.PREVIOUS, p.RECENCY, p.SIMILAR),
    *(p.RESOURCE_SHARE, p.LR_T, p.TITLE_WORD, p.WORD_BEST),
)

# Habits are fading sums: of each followed column over the candidates and over the chosen ones, and
# of the posts, their tags, and those tags that no source offered.
_MEMORY = 0.9
_POSTS, _TAGS, _UNOFFERED = range(2 * FOLLOWED, 2 * FOLLOWED + 3)
# So that no one user can steer the weights, each has credit for some steps. It comes back with
# other users' lessons and with the seconds. The habits end with it, as of the last lesson.
_CREDIT, _SHARE, _PACE = 32, 0.25, 10
_SPENT, _OFFERED, _TIME, HABITS = range(_UNOFFERED + 1, _UNOFFERED + 5)


class Network(Struct, array_like=True, dict=True):
    """Trained by AdaGrad on the logistic loss."""

    values: bytearray = bytearray()  # the weights, and their summed squared gradients
    offered: int = 0  # the number of lessons, whether it took them or not

    @cached_property
    def _arrays(self) -> Matrix:
        """An untrained network is a linear model that trusts the plainest evidence."""
        if self.values:
            return np.frombuffer(self.values).reshape(2, -1, UNITS)
        # Unlike NumPy's generators, this one's `random` is the same in every release.
        chance, arrays = random.Random(1), np.full((2, _OUTPUT + 1, UNITS), _EPSILON)
        weights = arrays[0]
        weights.flat = [0.6 * (chance.random() - 0.5) for _ in range(weights.size)]
        weights[_OUTPUT] *= 0.3
        weights[:, _LINEAR] = 0
        weights[[column // p.ROOM for column in _TRUSTED] + [_OUTPUT], _LINEAR] = 1
        weights[_ONE, _LINEAR] = -3.5
        self.values = bytearray(arrays.tobytes())
        return np.frombuffer(self.values).reshape(arrays.shape)

    def predict(self, pool: Pool, size: int, habits: bytearray) -> tuple[list[float], float]:
        """The chances of the sheet's candidates, and how many true tags are expected elsewhere."""
        chances, sums = array("d", bytes(8 * size)), memoryview(habits).cast("d")
        unoffered = _PREDICT.sized(100)(self._arrays, pool.sheet, pool.layers, sums, chances)
        return chances.tolist(), unoffered

    def train(self, pool: Pool, lesson: bytes, habits: bytearray, time: float) -> None:
        """Bring the user's habits up to date, and take one step if the user has credit left."""
        cells = memoryview(lesson).cast("d")
        pool.flat_sheet[: len(cells)] = cells
        size, sums = len(cells) // (COLUMNS + 1) - 1, memoryview(habits).cast("d")
        earned = (self.offered - sums[_OFFERED]) * _SHARE + (time - sums[_TIME]) / _PACE
        spent = max(sums[_SPENT] - earned, 0) if sums[_SPENT] else 0
        taken = spent + 1 <= _CREDIT
        self.offered += 1
        sums[_SPENT], sums[_OFFERED], sums[_TIME] = spent + taken, self.offered, time
        _TRAIN.sized(200)(self._arrays, pool.sheet, pool.layers, sums, size, taken)


@helper
def _forward(weights: Matrix, sheet: Matrix, layers: Matrix, size: int) -> None:
    """Leaves the units' values in the first layer, and the log odds in the third."""
    units, shared, odds = layers[0, :size], layers[1, :1], layers[2, :size, :1]
    product(shared, sheet[:1, :_SHARED], weights[COLUMNS:_OUTPUT])
    product(units, sheet[1 : size + 1, :COLUMNS], weights[:COLUMNS])
    for row in every(size):
        for unit in every(UNITS):
            units[row, unit] = np.maximum(units[row, unit] + shared[0, unit], _FLOORS[unit])
    product(odds, units, weights[_OUTPUT:].T)


@helper
def _chance(odds: float) -> float:
    return 1 / (1 + math.exp(min(-float(odds), 500.0)))


def _predict(
    arrays: Matrix, sheet: Matrix, layers: Matrix, habits: Floats, chances: Floats
) -> float:
    for column in range(FOLLOWED):
        sheet[0, p.SHARED + column] = (habits[FOLLOWED + column] + 0.3) / (habits[column] + 1)
    unoffered = (habits[_UNOFFERED] + 0.8) / (habits[_POSTS] + 1)
    sheet[0, p.SHARED + FOLLOWED] = (habits[_TAGS] + 3) / (habits[_POSTS] + 1) / 5
    sheet[0, p.SHARED + FOLLOWED + 1] = unoffered / 3
    _forward(arrays[0], sheet, layers, len(chances))
    for row in range(len(chances)):
        chances[row] = _chance(layers[2, row, 0])
    return unoffered


def _train(
    arrays: Matrix, sheet: Matrix, layers: Matrix, habits: Floats, size: int, taken: bool
) -> None:
    _notice(sheet, size, layers[0, :2, :COLUMNS], habits)
    if not taken:
        return
    weights, squares = arrays[0], arrays[1]
    units, passed, gradient = layers[0, :size], layers[1, :size], layers[3, : _OUTPUT + 1]
    errors = layers[2, :size, :1]
    _forward(weights, sheet, layers, size)
    for row in range(size):
        errors[row, 0] = _chance(errors[row, 0]) - sheet[1 + row, COLUMNS]
    product(passed, errors, weights[_OUTPUT:])
    for row in every(size):
        for unit in every(_LINEAR):
            passed[row, unit] *= units[row, unit] > 0
    product(gradient[:COLUMNS], sheet[1 : size + 1, :COLUMNS].T, passed)
    product(gradient[COLUMNS:_OUTPUT], sheet[:1, :_SHARED].T, gradient[_ONE : _ONE + 1])
    product(gradient[_OUTPUT:], errors.T, units)
    gradient[_OUTPUT, _LINEAR] = 0.0  # the linear path passes through unscaled
    for row in every(_OUTPUT + 1):
        for unit in every(UNITS):
            squares[row, unit] += gradient[row, unit] * gradient[row, unit]
            weights[row, unit] -= _RATE * gradient[row, unit] / np.sqrt(squares[row, unit])


@helper
def _notice(sheet: Matrix, size: int, sums: Matrix, habits: Floats) -> None:
    for cell in range(_SPENT):
        habits[cell] *= _MEMORY
    habits[_POSTS] += 1
    habits[_TAGS] += sheet[0, COLUMNS]
    habits[_UNOFFERED] += sheet[0, COLUMNS]
    evidence, hits = sheet[1 : size + 1, :COLUMNS], sheet[1 : size + 1, COLUMNS:]
    product(sums[:1], sheet[1 : size + 1, _ONE : _ONE + 1].T, evidence)
    product(sums[1:2], hits.T, evidence)
    habits[_UNOFFERED] -= sums[1, _ONE]
    for column in range(FOLLOWED):
        habits[column] += sums[0, column]
        habits[FOLLOWED + column] += sums[1, column]


_PREDICT, _TRAIN = Kernel(_predict), Kernel(_train)
