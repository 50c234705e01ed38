"""Declaring kernels and their helpers, and deciding when compiled code pays."""

import hashlib
import inspect
import logging
import os
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
Function = Callable[..., Any]

BUDGET = 20.0  # seconds of interpreting that are worth a compilation
_SOONER = 130  # code that is on disk is loaded that much more quickly
SOURCES: dict[Function, Function] = {}  # what each helper is compiled from
INLINED: set[Function] = set()
NEVER_INLINED: set[Function] = set()
CONSTANTS: list[str] = []  # names whose order gives the numbers that are compiled in
_spent = _work = 0.0  # seconds of interpreting: so far, and with what is expected


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let kernels call this function."""
    SOURCES.setdefault(function, function)
    return function


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A helper whose call would cost more than its work."""
    INLINED.add(function)
    return helper(function)


def never_inlined(function: Callable[P, R]) -> Callable[P, R]:
    """A helper that is best compiled alone, as when copies of it would slow the compiler down."""
    NEVER_INLINED.add(function)
    return helper(function)


def helpers(kind: type[R]) -> type[R]:
    """Let kernels call the methods of this named tuple."""
    for member in vars(kind).values():
        if inspect.isfunction(member) and member.__module__ == kind.__module__:
            helper(member)
    return kind


def compiled_from(loops: Callable[P, object]) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """For a helper that NumPy does for the interpreter, and `loops` in compiled code."""

    def declare(function: Callable[P, R]) -> Callable[P, R]:
        SOURCES[function] = loops
        return function

    return declare


def hint(function: Callable[P, None]) -> Callable[P, None]:
    """A helper that only prefetches what is about to be read. The interpreter skips it."""
    skipped: Any = wraps(function)(lambda *_: None)
    return inlined(compiled_from(function)(skipped))


def expect(seconds: float) -> None:
    """Announce work that would take the interpreter about this long."""
    global _work
    _work = max(_work, _spent + seconds)


def spend(seconds: float) -> None:
    """Note time that was spent interpreting."""
    global _spent
    _spent += seconds
    expect(0)


def compile_now() -> None:
    """Use compiled code from here on: a server must not stall for it later."""
    expect(BUDGET)


class Kernel(Generic[R]):
    """A function that Python calls. It calls only helpers. A `long` one lets other threads run."""

    def __init__(self, function: Callable[..., R], *, long: bool = False) -> None:
        self.interpreted, self._long = helper(function), long
        self._compiled: Callable[..., R] | None = None

    @property
    def on_disk(self) -> bool:
        return _on_disk(self._name())

    def compiled(self) -> Callable[..., R] | None:
        """The compiled function, once the work so far repays it."""
        if _work < BUDGET and not (_work >= BUDGET / _SOONER and self.on_disk):
            return None
        if self._compiled is None:
            from tagreplay.kernels.compiler import compile_kernel

            if not self.on_disk:
                _announce()
            self._compiled = compile_kernel(self.interpreted, self._name(), nogil=self._long)
        return self._compiled

    @cache  # noqa: B019
    def _name(self) -> str:
        """Numba's cache notices changes to one file only, so the name covers all others."""
        return f"{self.interpreted.__name__.strip('_')}_{_digest()}"


@cache
def _digest() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    settings = [*CONSTANTS, os.environ.get("NUMBA_BOUNDSCHECK", "")]
    compiled = [text for text in map(Path.read_bytes, files) if b"tagreplay.kernels" in text]
    return hashlib.sha256(b"".join([*compiled, repr(settings).encode()])).hexdigest()[:12]


@cache
def _on_disk(name: str) -> bool:
    """Whether Numba has kept the code in one of its usual places."""
    user = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba")  # noqa: PTH111
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    folders = [Path(chosen)] if chosen else [Path(__file__).with_name("__pycache__"), user]
    return any(any(folder.rglob(f"*.{name}-*.nbi")) for folder in folders)


@cache
def _announce() -> None:
    logging.getLogger(__name__).warning(
        "Compiling the engine, which takes about half a minute. Later runs skip this."
    )
