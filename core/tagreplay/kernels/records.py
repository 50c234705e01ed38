"""Records with named fields: C structures for the interpreter, structured dtypes for Numba."""

import ctypes
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Annotated, Any, Protocol, TypeVar, cast, get_args

import numpy as np
from numpy.typing import NDArray

R = TypeVar("R")
Bool = Annotated[bool, ctypes.c_bool]
U1 = Annotated[int, ctypes.c_uint8]
I1 = Annotated[int, ctypes.c_int8]
I4 = Annotated[int, ctypes.c_int32]
I8 = Annotated[int, ctypes.c_int64]
F4 = Annotated[float, ctypes.c_float]
F8 = Annotated[float, ctypes.c_double]
Callback = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)
_C_TYPES: dict[np.dtype[Any], Any] = {}


class Row(Protocol[R]):
    """Numbers or records that lie side by side. A record is a reference into the row."""

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[R]: ...
    def __getitem__(self, index: int) -> R: ...
    def __setitem__(self, index: int, value: R) -> None: ...


def record(fields: type[R]) -> type[R]:
    """Make a class a record, whose fields are annotated with `I4`, `F8` and their like."""
    layout = [(name, _c_type(kind)) for name, kind in fields.__annotations__.items()]
    return type(fields.__name__, (ctypes.Structure,), {"_fields_": layout})


def fixed(kind: Any, length: int) -> Any:
    """The layout of a field that is a row, as in `Annotated[Row[int], fixed(I4, 10)]`."""
    return _c_type(kind) * length


def dtype_of(kind: Any) -> np.dtype[Any]:
    dtype: np.dtype[Any] = np.dtype(_c_type(kind))
    _C_TYPES[dtype] = _c_type(kind)
    return dtype


def as_array(row: Row[Any]) -> NDArray[Any]:
    """The same memory for NumPy. Outside kernels only."""
    return np.frombuffer(cast("Any", row), _dtype(cast("Any", row)._type_))


def as_row(array: NDArray[Any]) -> Row[Any]:
    """The same memory for the interpreter, which is slow with NumPy's single elements."""
    return view(array.dtype, array.ctypes.data, len(array)) if array.ndim == 1 else array


# The compiler has its own form of each function below.


def view(dtype: np.dtype[Any], address: int, length: int) -> Row[Any]:
    return _row_at(dtype, length)(address)


def record_at(dtype: np.dtype[Any], address: int) -> Any:
    return _C_TYPES[dtype].from_address(address)


def as_matrix(row: Row[float], columns: int) -> NDArray[np.float64]:
    return np.frombuffer(cast("Any", row)).reshape(-1, columns)


def every(size: int) -> Iterable[Any]:
    """The indexes below `size`. The interpreter gets them all at once, as one slice."""
    return (slice(size),)


def bit_length(number: int) -> int:
    return number.bit_length()


def square_root(numbers: Any) -> Any:
    """Numba's own may set `errno`, which keeps a loop from being vectorised."""
    return np.sqrt(numbers)


def move_bytes(target: int, source: int, size: int) -> None:
    ctypes.memmove(target, source, size)


def clear_bytes(address: int, size: int) -> None:
    ctypes.memset(address, 0, size)


def prefetch(row: Row[Any], index: int) -> None:
    """Have the processor fetch an item while it goes on. It need not exist."""


def call_back(address: int, request: int, value: int) -> None:
    Callback(address)(request, value)


def _c_type(kind: Any) -> Any:
    return get_args(kind)[1] if get_args(kind) else kind


@lru_cache(1 << 13)
def _row_at(dtype: np.dtype[Any], length: int) -> Callable[[int], Row[Any]]:
    kind = _C_TYPES.get(dtype) or np.ctypeslib.as_ctypes_type(dtype)
    return (kind * length).from_address  # type: ignore[no-any-return]


_dtype = lru_cache(None)(np.dtype)
