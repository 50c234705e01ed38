"""Linear terms beside the network, one set for the site and one for each user.

A set weighs each feature twice: as it is, and relative to the highest among the candidates.
"""

from tagreplay.kernels import F8, Row, helper
from tagreplay.kernels.matrices import Cell, Matrix
from tagreplay.kernels.records import as_matrix, every
from tagreplay.recommenders.learned.model.network import LINEAR, SLOPES, descend
from tagreplay.recommenders.learned.sheets import FEATURE_COUNT
from tagreplay.state.arrays import Rows
from tagreplay.state.memory import Memory, Scratch, scratch

ABSOLUTE, RELATIVE, KINDS = 0, 1, 2
CAUTION = 30.0  # where the sums of squared gradients start: a few posts say little
_COUNT = FEATURE_COUNT * KINDS
_SMALL = 0.02  # keeps the best of weak evidence weak
_SCALES: Scratch[float] = scratch(F8, FEATURE_COUNT)
_GRADIENT: Scratch[float] = scratch(F8, _COUNT)


@helper
def set_slopes(memory: Memory, evidence: Row[Cell], site: Row[float], own: Row[float]) -> None:
    """Fold both sets, of which either may be empty, into one weight for each feature."""
    scales, slopes = as_matrix(_SCALES.row(memory), 1), as_matrix(SLOPES.row(memory), 1)
    _SCALES.clear(memory, 0, FEATURE_COUNT)
    highest = _SCALES.row(memory)
    for cell in evidence:
        highest[cell.column] = max(highest[cell.column], abs(cell.value))
    for feature in every(FEATURE_COUNT):
        scales[feature, 0] = 1 / (scales[feature, 0] + _SMALL)
        slopes[feature, 0] = 0.0
    for row in (site, own):
        if len(row):
            terms = as_matrix(row, KINDS)
            for feature in every(FEATURE_COUNT):
                relative = terms[feature, RELATIVE] * scales[feature, 0]
                slopes[feature, 0] += terms[feature, ABSOLUTE] + relative


@helper
def train_terms(memory: Memory, table: Rows[float], key: int, network: Matrix, rate: float) -> None:
    """One step, from the network's gradient for the evidence that `set_slopes` last saw."""
    gradient, scales = as_matrix(_GRADIENT.row(memory), KINDS), as_matrix(_SCALES.row(memory), 1)
    for feature in every(FEATURE_COUNT):
        gradient[feature, ABSOLUTE] = network[feature, LINEAR]
        gradient[feature, RELATIVE] = network[feature, LINEAR] * scales[feature, 0]
    if not table.head(memory, key).length:
        as_matrix(table.renew(memory, key, 2 * _COUNT), _COUNT)[1] = CAUTION
    trained = as_matrix(table.edit(memory, key, 0, 2 * _COUNT), _COUNT)
    descend(trained, as_matrix(_GRADIENT.row(memory), _COUNT), rate)
