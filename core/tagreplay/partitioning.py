"""Which partition a user belongs to."""

import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagreplay.texts import Texts


def partition_of(user: str, partitions: int) -> int:
    return zlib.crc32(user.encode()) % partitions


def partitions_of(users: Texts, partitions: int) -> NDArray[np.int64]:
    """`partition_of` each row."""
    checksums = map(zlib.crc32, map(str.encode, users.names))
    return (np.fromiter(checksums, np.int64, len(users.names)) % partitions).take(users.codes)


@dataclass(frozen=True)
class Partition:
    """One of the partitions of an events topic."""

    number: int
    count: int
    secret: str  # the same for all of them, for as long as the topic lasts

    def owns(self, user: str) -> bool:
        return partition_of(user, self.count) == self.number
