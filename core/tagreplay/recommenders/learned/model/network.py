"""A small network with a linear path, trained by AdaGrad on the logistic loss.

Its weights have a row for each input: the candidate's features, then what all candidates share, and
last a row for the output. The last unit is the linear path. `SLOPES` are added to its weights.
"""

import math

import numpy as np

from tagreplay.kernels import F8, Row, helper
from tagreplay.kernels.functions import never_inlined
from tagreplay.kernels.matrices import (
    Cell,
    Matrix,
    add_product,
    add_transposed_product,
    is_used,
    product,
)
from tagreplay.kernels.records import as_matrix, every, square_root
from tagreplay.recommenders.learned.features import FEATURES, ONE, TRAITS
from tagreplay.recommenders.learned.pool import MOST_CANDIDATES
from tagreplay.recommenders.learned.sheets import FEATURE_COUNT
from tagreplay.state.memory import Memory, Scratch, scratch

UNITS = 32
LINEAR = UNITS - 1
FOLLOWED = tuple(number for number, each in enumerate(FEATURES) if each.followed)
SHARED_INPUTS = [*TRAITS, *(f"habit: {FEATURES[n].name}" for n in FOLLOWED), "tags", "unoffered"]
INPUTS = [*(each.name for each in FEATURES), *SHARED_INPUTS, "output"]
SHARED_COUNT, OUTPUT = len(SHARED_INPUTS), len(INPUTS) - 1
WEIGHT_COUNT = len(INPUTS) * UNITS
EPSILON = 2.0  # a sum of squared gradients starts here, which keeps the first steps small
_FLOORS = np.array([0.0] * LINEAR + [-math.inf])

SHARED: Scratch[float] = scratch(F8, SHARED_COUNT)  # what all candidates share
SLOPES: Scratch[float] = scratch(F8, FEATURE_COUNT)
_BIAS: Scratch[float] = scratch(F8, UNITS)  # what the shared inputs add to each unit
_UNITS: Scratch[float] = scratch(F8, MOST_CANDIDATES * UNITS)
_PASSED: Scratch[float] = scratch(F8, MOST_CANDIDATES * UNITS)
CHANCES: Scratch[float] = scratch(F8, MOST_CANDIDATES)
_GRADIENT: Scratch[float] = scratch(F8, WEIGHT_COUNT)


@helper
def predict(memory: Memory, weights: Matrix, evidence: Row[Cell], size: int) -> None:
    """Put each candidate's probability into `CHANCES`, given `SHARED` and `SLOPES`."""
    units = as_matrix(_UNITS.first(memory, size * UNITS), UNITS)
    bias, chances = as_matrix(_BIAS.row(memory), UNITS), CHANCES.first(memory, size)
    product(bias, as_matrix(SHARED.row(memory), SHARED_COUNT), weights[FEATURE_COUNT:OUTPUT])
    _UNITS.clear(memory, 0, size * UNITS)
    add_product(units, evidence, weights)
    add_product(units[:, LINEAR:], evidence, as_matrix(SLOPES.row(memory), 1))
    for row in every(size):
        for unit in every(UNITS):
            units[row, unit] = np.maximum(units[row, unit] + bias[0, unit], _FLOORS[unit])
    product(as_matrix(chances, 1), units, weights[OUTPUT:].T)
    for row in range(size):
        chances[row] = 1 / (1 + math.exp(min(-chances[row], 500.0)))


@helper
def gradient_at(memory: Memory, weights: Matrix, evidence: Row[Cell], hits: Row[float]) -> Matrix:
    """The gradient of the loss of what `predict` last gave."""
    size, errors = len(hits), CHANCES.first(memory, len(hits))
    for row in range(size):
        errors[row] -= hits[row]
    units = as_matrix(_UNITS.first(memory, size * UNITS), UNITS)
    passed = as_matrix(_PASSED.first(memory, size * UNITS), UNITS)
    gradient, shared = as_matrix(_GRADIENT.row(memory), UNITS), as_matrix(SHARED.row(memory), 1)
    product(passed, as_matrix(errors, 1), weights[OUTPUT:])
    for row in every(size):
        for unit in every(LINEAR):
            passed[row, unit] *= units[row, unit] > 0
    _GRADIENT.clear(memory, 0, FEATURE_COUNT * UNITS)
    add_transposed_product(gradient, evidence, passed)
    product(gradient[FEATURE_COUNT:OUTPUT], shared, gradient[ONE : ONE + 1])
    product(gradient[OUTPUT:], as_matrix(errors, size), units)
    gradient[OUTPUT, LINEAR] = 0.0  # the linear path passes through unscaled
    return gradient


@never_inlined
def descend(trained: Matrix, gradient: Matrix, rate: float) -> None:
    """One step of AdaGrad. `trained` holds weights, then the sums of their squared gradients."""
    weights, squares = trained[: len(gradient)], trained[len(gradient) :]
    for row in every(len(gradient)):
        if is_used(gradient, row):
            for unit in every(gradient.shape[1]):
                squares[row, unit] += gradient[row, unit] * gradient[row, unit]
                weights[row, unit] -= rate * gradient[row, unit] / square_root(squares[row, unit])
