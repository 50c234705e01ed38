"""Plain functions that are interpreted for a small job, and compiled by Numba for a large one.

They allocate nothing, and use only arithmetic that gives the same bits either way.
"""

from tagreplay.kernels.functions import (
    Kernel,
    compile_now,
    compiled_from,
    expect,
    helper,
    helpers,
    hint,
    inlined,
)
from tagreplay.kernels.records import F4, F8, I1, I4, I8, U1, Bool, Row, fixed, record

__all__ = [
    "F4",
    "F8",
    "I1",
    "I4",
    "I8",
    "U1",
    "Bool",
    "Kernel",
    "Row",
    "compile_now",
    "compiled_from",
    "expect",
    "fixed",
    "helper",
    "helpers",
    "hint",
    "inlined",
    "record",
]
