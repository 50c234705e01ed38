"""Numeric loops that are compiled once they have run long enough to repay it.

Loading Numba takes longer than a small replay, so a kernel starts out interpreted. Kernels use
only arithmetic that gives the same bits either way.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")

BUDGET = 200_000  # loop steps: about what loading the compiled code costs


class Kernel(Generic[P, R]):
    """`function`, which may call the `helpers`."""

    def __init__(self, function: Callable[P, R], *helpers: Callable[..., object]) -> None:
        self._function, self._helpers = function, helpers
        self._steps = 0
        self._compiled: Callable[P, R] | None = None

    def sized(self, steps: int) -> Callable[P, R]:
        """The function to call for a job of about this many steps."""
        if self._compiled is None:
            self._steps += steps
            if self._steps < BUDGET:
                return self._function
            self._compiled = self._compile()
        return self._compiled

    def _compile(self) -> Callable[P, R]:
        from numba import njit
        from numba.extending import register_jitable

        for helper in self._helpers:
            register_jitable(inline="always")(helper)  # a call would count array references
        compiled: Any = njit(self._function, error_model="numpy")
        with suppress(RuntimeError):  # there is no folder to keep the compiled code in
            compiled.enable_caching()
        return compiled  # type: ignore[no-any-return]
