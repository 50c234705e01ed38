"""Whole-array steps for kernels, which give the same bits interpreted, compiled, and on any CPU.

The products are kept out of line: given a constant width, LLVM unrolls what it would vectorise.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagreplay.kernels.functions import compiled_from, inlined, never_inlined
from tagreplay.kernels.records import F8, I4, Row, as_array, record

Matrix = NDArray[np.float64]


@record
class Cell:
    """A sparse matrix is a row of these."""

    value: F8
    row: I4
    column: I4


def _is_used(matrix: Matrix, row: Any) -> bool:
    used = False
    for column in range(matrix.shape[1]):
        used |= matrix[row, column] != 0
    return used


@inlined
@compiled_from(_is_used)
def is_used(matrix: Matrix, row: Any) -> bool:
    """Whether a row from `every` is more than zeros."""
    return bool(matrix[row].any())


@inlined
def _add_multiple(out: Matrix, row: int, factor: float, right: Matrix, inner: int) -> None:
    if out.shape[1] == 1:  # the loop would cost more than its work
        out[row, 0] += factor * right[inner, 0]
    else:
        for column in range(out.shape[1]):
            out[row, column] += factor * right[inner, column]


def _product(out: Matrix, left: Matrix, right: Matrix) -> None:
    for row in range(len(out)):
        if out.shape[1] == 1:
            total = 0.0
            for inner in range(len(right)):
                total += left[row, inner] * right[inner, 0]
            out[row, 0] = total
        else:
            for column in range(out.shape[1]):
                out[row, column] = 0.0
            for inner in range(len(right)):
                _add_multiple(out, row, left[row, inner], right, inner)


@never_inlined
@compiled_from(_product)
def product(out: Matrix, left: Matrix, right: Matrix) -> None:
    """`left @ right`, summed in order. BLAS's order depends on the processor."""
    terms = np.multiply(left.T[:, :, None], right[:, None], order="C")
    # NumPy sums pairwise only along an array's last axis.
    out[:] = terms.sum(0) if out.size > 1 else sum(terms)


def _add_product(out: Matrix, cells: Row[Cell], right: Matrix) -> None:
    for cell in cells:
        _add_multiple(out, cell.row, cell.value, right, cell.column)


@never_inlined
@compiled_from(_add_product)
def add_product(out: Matrix, cells: Row[Cell], right: Matrix) -> None:
    """`out += cells @ right`."""
    left = as_array(cells)
    np.add.at(out, left["row"], left["value"][:, None] * right[left["column"]])


def _add_transposed_product(out: Matrix, cells: Row[Cell], right: Matrix) -> None:
    for cell in cells:
        _add_multiple(out, cell.column, cell.value, right, cell.row)


@never_inlined
@compiled_from(_add_transposed_product)
def add_transposed_product(out: Matrix, cells: Row[Cell], right: Matrix) -> None:
    """`out += cells.T @ right`."""
    left = as_array(cells)
    np.add.at(out, left["column"], left["value"][:, None] * right[left["row"]])


def _add_cells(cells: Row[Cell], size: int, row: int, values: Row[float], width: int) -> int:
    for column in range(width):
        cell = cells[size]  # it stays only if it is not 0: no branch
        cell.value, cell.row, cell.column = values[column], row, column
        size += values[column] != 0
    return size


@inlined
@compiled_from(_add_cells)
def add_cells(cells: Row[Cell], size: int, row: int, values: Row[float], width: int) -> int:
    """Add the first `width` values as a row to so many cells. Returns their new number."""
    for column, value in enumerate(values[:width]):  # type: ignore[index,arg-type,var-annotated]
        if value:
            cells[size] = value, row, column  # type: ignore[assignment]
            size += 1
    return size


def _copy_part(target: Any, source: Any, start: int) -> None:
    for place in range(len(target)):
        target[place] = source[start + place]


@compiled_from(_copy_part)
def copy_part(target: Any, source: Any, start: int) -> None:
    """Fill a row with another's items from `start` on."""
    as_array(target)[:] = as_array(source)[start : start + len(target)]


def _dot(one: Row[int], other: Row[int]) -> int:
    total = 0
    for place in range(len(one)):
        total += np.int64(one[place]) * other[place]  # type: ignore[assignment]
    return total


@compiled_from(_dot)
def dot(one: Row[int], other: Row[int]) -> int:
    """The inner product of integers. The other row may be longer."""
    return int(as_array(one).astype(np.int64) @ as_array(other)[: len(one)])


def _add_row(target: Row[int], source: Row[int], factor: int) -> None:
    for place in range(len(source)):
        target[place] += factor * source[place]


@compiled_from(_add_row)
def add_row(target: Row[int], source: Row[int], factor: int) -> None:
    """`target += factor * source`, for integers. The source may be shorter."""
    as_array(target)[: len(source)] += factor * as_array(source).astype(np.int32)
