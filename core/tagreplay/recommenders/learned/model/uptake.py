"""How often each tag was taken as a candidate, against how often the model expected it.

Some tags are seldom what the evidence suggests, and others are given with little of it.
"""

import math

from tagreplay.kernels import F4, Row, helper, hint, record
from tagreplay.kernels.records import prefetch
from tagreplay.recommenders.learned.features import UPTAKE
from tagreplay.recommenders.learned.sheets import Sheet, evidence
from tagreplay.state.arrays import rows
from tagreplay.state.memory import Memory

_MEMORY = 0.998  # of the sums, each time that the tag is a candidate


@record
class Uptake:
    taken: F4
    expected: F4


UPTAKES = rows("uptakes", Uptake)  # by `model_key`, then by tag


@helper
def measure_uptake(memory: Memory, model: int, sheet: Sheet) -> None:
    """This feature changes with every lesson, so it is set just before the network reads it."""
    uptakes = UPTAKES.get(memory, model)
    _prefetch(uptakes, sheet)
    for cell in evidence(memory, sheet):
        if cell.column == UPTAKE:
            tag, cell.value = sheet.tags[cell.row], 0.0
            if tag < len(uptakes):
                cell.value = math.log((uptakes[tag].taken + 1.0) / (uptakes[tag].expected + 1.0))


@hint
def _prefetch(uptakes: Row[Uptake], sheet: Sheet) -> None:
    for row in range(sheet.size):
        prefetch(uptakes, sheet.tags[row])


@helper
def count_uptake(
    memory: Memory, model: int, sheet: Sheet, chances: Row[float], hits: Row[float]
) -> None:
    for row in range(sheet.size):
        tag, known = sheet.tags[row], UPTAKES.head(memory, model).length
        if tag >= known:
            UPTAKES.insert(memory, model, known, tag + 1 - known)
        uptake = UPTAKES.item(memory, model, tag)
        uptake.taken = _MEMORY * uptake.taken + hits[row]
        uptake.expected = _MEMORY * uptake.expected + chances[row]
