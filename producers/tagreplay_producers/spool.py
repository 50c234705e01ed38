"""An external sort by time, in bounded memory."""

import os
import tempfile
from collections.abc import Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagreplay.envelopes import packed_array

T = TypeVar("T")
# What travels with each record: its time, its place in the input, and two numbers of the caller's.
KEY = np.dtype([("time", "f8"), ("place", "i8"), ("mark", "u8"), ("source", "u8")])
Keys = NDArray[np.void]

_RUN_RECORDS = 1 << 19
# Input that comes in order needs no long runs, and short ones stay in the processor's cache.
_ORDERED_RUN_RECORDS = 1 << 14
_RUN_BYTES = 1 << 27
_PAGE = 2048
_BLOCK = 8192


class _Page(NamedTuple):
    first_time: float
    offset: int
    records: int
    size: int


class Spool(Generic[T]):
    """Takes MessagePack records in any order, and gives them back decoded, in time order.

    Sorted runs go to an unnamed temporary file in pages. Equal times keep their input order.
    """

    def __init__(self, kind: Any) -> None:
        self._decode = msgspec.msgpack.Decoder(list[kind]).decode
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._pages: list[_Page] = []
        self._records: list[bytes] = []
        self._keys: list[Keys] = []
        self._bytes = 0
        self._ordered = True  # whether all in hand is later than the middle of the last run
        self._middle = -np.inf
        self.count = 0

    def add(
        self, records: list[bytes], times: ArrayLike, marks: ArrayLike = 0, source: int = 0
    ) -> None:
        keys = np.empty(len(records), KEY)
        keys["time"], keys["mark"], keys["source"] = times, marks, source
        keys["place"] = np.arange(self.count, self.count + len(records))
        self.count += len(records)
        self._records += records
        self._keys.append(keys)
        self._bytes += sum(map(len, records))
        self._ordered &= bool((keys["time"] >= self._middle).all())
        enough = min(_ORDERED_RUN_RECORDS, _RUN_RECORDS) if self._ordered else _RUN_RECORDS
        if len(self._records) >= enough or self._bytes >= _RUN_BYTES:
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
            if end:
                yield items[:end], keys[:end]
            items, parts = items[end:], [keys[end:]]
            enough = max(_BLOCK, 2 * len(items))

    def close(self) -> None:
        self._file.close()

    def _spill(self) -> None:
        if not self._records:
            return
        records, keys = _sorted(self._records, _joined(self._keys))
        for start in range(0, len(records), _PAGE):
            page = records[start : start + _PAGE]
            data = keys[start : start + _PAGE].tobytes() + packed_array(page)
            self._pages.append(_Page(keys["time"][start], self._file.tell(), len(page), len(data)))
            self._file.write(data)
        self._file.flush()
        self._ordered, self._middle = True, keys["time"][len(keys) // 2]
        self._records, self._keys, self._bytes = [], [], 0


def _joined(parts: list[Keys]) -> Keys:
    return np.frombuffer(b"".join(parts), KEY)  # type: ignore[arg-type]


def _sorted(items: list[T], keys: Keys) -> tuple[list[T], Keys]:
    times, places = keys["time"], keys["place"]
    if (times[1:] >= times[:-1]).all() and (places[1:] > places[:-1]).all():
        return items, keys
    order = np.lexsort((places, times))
    return [items[place] for place in order.tolist()], keys.take(order)
