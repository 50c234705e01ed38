"""What the external sort holds: blocks in memory, and pages of them in MessagePack."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from tagreplay.blocks import Block
from tagreplay_producers.packed_blocks import PackedBlock

E = TypeVar("E")
_BATCH_BYTES = 1 << 20
_STEP = 8  # events that are measured at once
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(PackedBlock).decode


def batched(events: Iterator[E]) -> Iterator[list[E]]:
    """Lists of about a page's worth of events, however large each is."""
    batch: list[E] = []
    size = 0
    while step := list(islice(events, _STEP)):
        batch += step
        size += len(_encode(step))
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class Page(Struct, frozen=True):
    """A block in one piece, which costs little to store or to hand to another process."""

    data: bytes
    events: int
    first_time: float
    last_time: float

    @staticmethod
    def of(block: Block) -> "Page":
        first, last = block.times.min(initial=np.inf), block.times.max(initial=-np.inf)
        return Page(_encode(PackedBlock.of(block)), len(block), float(first), float(last))

    def block(self) -> Block:
        return unpacked(self.data)


def unpacked(data: bytes | memoryview) -> Block:
    return _decode(data).block()


@dataclass(frozen=True)
class SourcedBlock:
    """A block, and the number of each event's source."""

    block: Block
    sources: NDArray[np.uint32]

    @staticmethod
    def of(block: Block, source: int) -> "SourcedBlock":
        return SourcedBlock(block, np.full(len(block), source, np.uint32))

    @staticmethod
    def joined(parts: Sequence["SourcedBlock"]) -> "SourcedBlock":
        block = Block.joined([part.block for part in parts])
        return SourcedBlock(block, np.concatenate([part.sources for part in parts]))

    def __len__(self) -> int:
        return len(self.sources)

    def part(self, start: int, end: int) -> "SourcedBlock":
        return SourcedBlock(self.block.part(start, end), self.sources[start:end])

    def in_time_order(self) -> "SourcedBlock":
        """Events of equal times keep their order."""
        times = self.block.times
        if (times[1:] >= times[:-1]).all():
            return self
        order = times.argsort(kind="stable")
        return SourcedBlock(self.block.take(order), self.sources[order])
