"""A sheet is the evidence for one query's candidates, as the network reads it."""

from typing import Annotated

from tagreplay.kernels import F8, I4, I8, Row, fixed, helper, record
from tagreplay.kernels.matrices import Matrix, copy_row
from tagreplay.kernels.records import as_matrix
from tagreplay.recommenders.context import Context
from tagreplay.recommenders.learned.evidence import gather
from tagreplay.recommenders.learned.features import FEATURES, TRAITS
from tagreplay.recommenders.learned.pool import MOST_CANDIDATES, POOL, candidates, place
from tagreplay.state.memory import Memory, Scratch, scratch

FEATURE_COUNT, TRAIT_COUNT = len(FEATURES), len(TRAITS)
_KEPT = 256  # sheets


@record
class Sheet:
    serial: I8  # of the question
    sources: I4
    size: I4
    tags: Annotated[Row[int], fixed(I4, MOST_CANDIDATES)]
    traits: Annotated[Row[float], fixed(F8, TRAIT_COUNT)]
    values: Annotated[Row[float], fixed(F8, MOST_CANDIDATES * FEATURE_COUNT)]


@record
class Ring:
    latest: I8


_SHEETS: Scratch[Sheet] = scratch(Sheet, _KEPT)
_RING: Scratch[Ring] = scratch(Ring)


@helper
def evidence(sheet: Sheet) -> Matrix:
    """A row for each candidate."""
    return as_matrix(sheet.values, FEATURE_COUNT)[: sheet.size]


@helper
def latest_sheet(memory: Memory) -> Sheet:
    return _SHEETS.row(memory)[_RING.one(memory).latest]


@helper
def sheet_for(memory: Memory, asked: Context, sources: int) -> Sheet:
    """The latest sheets are kept, so that a post's lesson seldom needs a second search."""
    sheets, ring = _SHEETS.row(memory), _RING.one(memory)
    for back in range(_KEPT):
        sheet = sheets[(ring.latest - back) % _KEPT]
        if sheet.serial == asked.serial and sheet.sources == sources:
            return sheet
        if sheet.serial < asked.serial:
            break
    gather(memory, asked, sources)
    ring.latest = (ring.latest + 1) % _KEPT
    sheet, tags = sheets[ring.latest], candidates(memory)
    sheet.serial, sheet.sources, sheet.size = asked.serial, sources, len(tags)
    copy_row(sheet.traits, 0, POOL.one(memory).traits, TRAIT_COUNT)
    for row in range(len(tags)):
        sheet.tags[row] = tags[row]
        copy_row(sheet.values, row * FEATURE_COUNT, place(memory, tags[row]).values, FEATURE_COUNT)
    return sheet
