"""The predictions file, which a state keeps exact across restarts."""

import hashlib
import math
import os
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

import numpy as np
import orjson
from msgspec import Struct

from tagreplay.errors import StateError
from tagreplay.predictions import Predictions
from tagreplay.state.tables import State, Table

_TAIL = 4096
_ENDINGS = np.array([b"}}\n", b'},"private":true}\n'], object)


class _Extent(Struct):
    """How much of which file the state accounts for."""

    path: str = ""
    length: int = 0
    tail: bytes = b""  # a hash of the last bytes, by which a moved file is recognised


def json_lines(predictions: Predictions, k: int) -> bytes:
    """A line for each post. Lists are most of it, so they are joined from tags encoded once."""
    count, labels = len(predictions), predictions.labels
    names, tags, lists = predictions.local_tags(k)
    first = np.array([*map(orjson.dumps, names), b""], object)  # so that padding, -1, is nothing
    further = np.append(b"," + first[:-1], first[-1:])
    suggested = np.empty((count, len(labels), lists.shape[2] + 2), object)
    suggested[..., 0] = [
        b"," * (n > 0) + orjson.dumps(each) + b":[" for n, each in enumerate(labels)
    ]
    suggested[..., 1] = first[lists[..., 0]]
    suggested[..., 2:-1] = further[lists[..., 1:]]
    suggested[..., -1] = b"]"

    true = [names[tag] for tag in tags.tolist()]
    times = (int(time) if time.is_integer() else time for time in predictions.times.tolist())
    spans = pairwise(predictions.tag_starts.tolist())
    lines = np.empty((count, math.prod(suggested.shape[1:]) + 3), object)
    lines[:, 0] = [
        orjson.dumps({"time": time, "user": user, "resource": resource, "tags": true[a:b]})[:-1]
        for time, user, resource, (a, b) in zip(
            times, predictions.users, predictions.resources, spans, strict=True
        )
    ]
    lines[:, 1] = b',"suggested":{'
    lines[:, 2:-1] = suggested.reshape(lines[:, 2:-1].shape)
    lines[:, -1] = _ENDINGS.take(predictions.private)
    return b"".join(lines.ravel().tolist())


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

    def write(self, predictions: Predictions) -> None:
        if predictions:
            self.write_lines([json_lines(predictions, self._k)])

    def lines(self, predictions: Predictions) -> list[bytes]:
        """For a caller that must put the posts in another order, and then calls `write_lines`."""
        return json_lines(predictions, self._k).splitlines(keepends=True)

    def write_lines(self, lines: Iterable[bytes]) -> None:
        self._file.writelines(lines)
        self._file.flush()

    def sync(self) -> None:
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
