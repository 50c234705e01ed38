"""Numeric loops that are compiled once they have run long enough to repay it.

Loading Numba takes longer than a small replay, so kernels start out interpreted. They allocate
nothing, and use only arithmetic that gives the same bits either way.
"""

import hashlib
import inspect
import logging
import os
from array import array
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
# The interpreter indexes these several times faster than NumPy's arrays.
Ints: TypeAlias = "memoryview[int] | array[int]"
Floats: TypeAlias = "memoryview[float] | array[float]"

# In interpreted steps, of about a microsecond each. Code that is on disk is loaded sooner.
BUDGET = 2_500_000
_SOONER = 16
_OPTIONS: Any = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_helpers: dict[Callable[..., object], Callable[..., object]] = {}  # what each is compiled from
_steps = 0


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call this function."""
    _helpers[function] = function
    return function


def compiled_from(loops: Callable[P, object]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """For a helper that NumPy does for the interpreter, and `loops` in compiled code."""

    def declare(function: Callable[P, R]) -> Callable[P, R]:
        _helpers[function] = loops
        return function

    return declare


def compile_now() -> None:
    """Use compiled code from here on: a server must not stall for it later."""
    global _steps
    _steps = BUDGET


class Kernel(Generic[P, R]):
    def __init__(self, function: Callable[P, R]) -> None:
        self._function = function
        self._compiled: Callable[P, R] | None = None

    def sized(self, steps: int) -> Callable[P, R]:
        """The function to call for a job of about this many steps."""
        global _steps
        if _steps < BUDGET:
            _steps += steps * (_SOONER if _on_disk(self._function) else 1)
            if _steps < BUDGET:
                return self._function
        if self._compiled is None:
            if not _on_disk(self._function):
                _announce()
            self._compiled = _compile(self._function)
        return self._compiled


def _compile(function: Callable[P, R]) -> Callable[P, R]:
    from numba import njit

    _register_helpers()
    # Numba's cache notices changes to the kernel's own file only, so its name covers the others.
    function.__qualname__ += f"_{_digest()}"
    compiled: Any = njit(function, **_OPTIONS)
    with suppress(RuntimeError):  # there is no folder to keep the compiled code in
        compiled.enable_caching()
    return compiled  # type: ignore[no-any-return]


@cache
def _register_helpers() -> None:
    from numba.extending import overload

    for function, source in _helpers.items():
        overload(function, _OPTIONS, strict=False)(_always(source))


def _always(source: Callable[..., object]) -> Callable[..., object]:
    return lambda *types: source


@cache
def _digest() -> str:
    files = sorted({*map(inspect.getfile, _helpers)})
    return hashlib.sha256(b"".join(Path(file).read_bytes() for file in files)).hexdigest()[:12]


@cache
def _on_disk(function: Callable[..., object]) -> bool:
    """Whether Numba has kept its code in one of the usual places."""
    source = Path(inspect.getfile(function))
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or source.with_name("__pycache__"))
    return any(folder.rglob(f"{source.stem}.{function.__name__}_{_digest()}-*.nbi"))


@cache
def _announce() -> None:
    logging.getLogger(__name__).warning("Compiling the recommenders. Later runs skip this.")
