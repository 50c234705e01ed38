"""The predictions file, which a state keeps exact across restarts."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import orjson
from msgspec import Struct

from tagreplay.errors import StateError
from tagreplay.predictions import Prediction
from tagreplay.state.tables import State, Table

_TAIL = 4096


class _Extent(Struct):
    """How much of which file the state accounts for."""

    path: str = ""
    length: int = 0
    tail: bytes = b""  # a hash of the last bytes, by which a moved file is recognised


def prediction_line(prediction: Prediction, k: int) -> bytes:
    time = prediction.time
    line = {
        "time": int(time) if time.is_integer() else time,
        "user": prediction.user,
        "resource": prediction.resource,
        "tags": prediction.tags,
        "suggested": {label: tags[:k] for label, tags in prediction.suggested.items()},
    }
    if prediction.private:
        line["private"] = True
    return orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)


class PredictionsFile:
    """Continues the state's file, less any lines that a crash left uncommitted.

    With `continuing` false, the state is new and the file is overwritten.
    """

    def __init__(self, path: Path, state: State, k: int, *, continuing: bool) -> None:
        self._k = k
        self._path = str(path.resolve())
        self._extents: Table[str, _Extent] = state.table("predictions", _Extent, _Extent)
        self._regular = path.is_file() or not path.exists()
        self._file = path.open("a+b" if self._regular else "wb")
        if self._regular:
            self._file.truncate(self._kept_length(path) if continuing else 0)
            self._file.seek(0, os.SEEK_END)

    def write(self, predictions: Sequence[Prediction]) -> None:
        self._file.write(b"".join([prediction_line(each, self._k) for each in predictions]))
        self._file.flush()

    def stage(self) -> None:
        if self._regular:
            os.fsync(self._file.fileno())
            length = self._file.tell()
            self._extents.put("", _Extent(self._path, length, self._tail(length)))

    def close(self) -> None:
        self._file.close()

    def _kept_length(self, path: Path) -> int:
        extent, size = self._extents[""], self._file.tell()
        if size == 0:
            return 0
        known = extent.length > 0 or extent.path == self._path
        if known and size >= extent.length and self._tail(extent.length) == extent.tail:
            return extent.length
        self._file.close()
        raise StateError(
            f"{path} is not this state's predictions file, and would be overwritten: "
            "remove it, or name another"
        )

    def _tail(self, length: int) -> bytes:
        size = min(length, _TAIL)
        return hashlib.sha256(os.pread(self._file.fileno(), size, length - size)).digest()
