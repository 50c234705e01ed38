"""An external sort by time, in bounded memory."""

import os
import tempfile
from collections.abc import Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagreplay_producers.kafka.envelopes import packed_array

T = TypeVar("T")
# What travels with each record: its time, its place in the input, and two numbers of the caller's.
KEY = np.dtype([("time", "f8"), ("place", "f8"), ("mark", "u8"), ("source", "u8")])
Keys = NDArray[np.void]

_RUN_RECORDS = 1 << 18
_RUN_BYTES = 1 << 25
_PAGE = 1024
_BLOCK = 8192
_split = msgspec.msgpack.Decoder(list[msgspec.Raw]).decode


class _Page(NamedTuple):
    first_time: float
    offset: int
    records: int
    size: int


class ExternalSort(Generic[T]):
    """Takes MessagePack arrays of records in any order, and gives the records back in time order.

    They go to an unnamed temporary file in runs of pages. Few pages of a run overlap in time, so
    merging holds few at once. Equal times keep their input order.
    """

    def __init__(self, kind: Any) -> None:
        self._decode = msgspec.msgpack.Decoder(list[kind]).decode
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._pages: list[_Page] = []
        self._run: list[tuple[bytes, Keys]] = []
        self._records = self._bytes = 0  # of the run
        self.count = 0

    def add(self, packed: bytes, times: ArrayLike, marks: ArrayLike = 0, source: int = 0) -> None:
        if not (count := np.size(times)):
            return
        keys = np.empty(count, KEY)
        keys["time"], keys["mark"], keys["source"] = times, marks, source
        keys["place"] = np.arange(self.count, self.count + count)
        self.count += count
        self._run.append((packed, keys))
        self._records, self._bytes = self._records + count, self._bytes + len(packed)
        if self._records >= _RUN_RECORDS or self._bytes >= _RUN_BYTES:
            self._spill()

    def blocks(self) -> Iterator[tuple[list[T], Keys]]:
        """The records with their keys, in blocks that never split a timestamp."""
        self._spill()
        pages = sorted(self._pages)
        items: list[T] = []
        parts: list[Keys] = []
        enough = _BLOCK
        for page, following in zip(pages, [*pages[1:], None], strict=False):
            data = memoryview(os.pread(self._file.fileno(), page.size, page.offset))
            parts.append(np.frombuffer(data, KEY, page.records))
            items += self._decode(data[page.records * KEY.itemsize :])
            if following and len(items) < enough:
                continue
            items, keys = _sorted(items, _joined(parts))
            # No page that is still unread holds anything before the next page's first time.
            end = int(keys["time"].searchsorted(following.first_time)) if following else len(keys)
            block, items, parts = items, items[end:], [keys[end:]]
            del block[end:]
            if block:
                yield block, keys[:end]
            enough = max(_BLOCK, 2 * len(items))

    def close(self) -> None:
        self._file.close()

    def _spill(self) -> None:
        for packed, keys in self._run if _serve_as_pages(self._run) else _paged(self._run):
            size = keys.nbytes + len(packed)
            self._pages.append(_Page(keys["time"].min(), self._file.tell(), len(keys), size))
            self._file.writelines([keys.tobytes(), packed])
        self._file.flush()
        self._run, self._records, self._bytes = [], 0, 0


def _serve_as_pages(run: list[tuple[bytes, Keys]]) -> bool:
    """Whether the arrays are short, and only neighbours overlap: so it is with a log."""
    firsts = np.array([keys["time"].min() for _, keys in run])
    lasts = np.maximum.accumulate([keys["time"].max() for _, keys in run])
    return all(len(keys) <= 8 * _PAGE for _, keys in run) and bool(all(firsts[2:] >= lasts[:-2]))


def _paged(run: list[tuple[bytes, Keys]]) -> Iterator[tuple[bytes, Keys]]:
    records: list[Any] = []
    for packed, _ in run:
        records += _split(packed)
    records, keys = _sorted(records, _joined([keys for _, keys in run]))
    for start in range(0, len(records), _PAGE):
        yield packed_array(records[start : start + _PAGE]), keys[start : start + _PAGE]


def _joined(parts: list[Keys]) -> Keys:
    return np.frombuffer(b"".join(parts), KEY)  # type: ignore[arg-type]


def _sorted(items: list[T], keys: Keys) -> tuple[list[T], Keys]:
    times, places = keys["time"], keys["place"]
    if (times[1:] >= times[:-1]).all() and (places[1:] > places[:-1]).all():
        return items, keys
    # Time and place as one complex number: unlike lexsort, this merges what is already in order.
    order = keys.view(np.complex128)[::2].argsort(kind="stable")
    return np.fromiter(items, object, len(items))[order].tolist(), keys.take(order)
