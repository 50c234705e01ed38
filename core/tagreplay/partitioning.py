"""Which partition a user belongs to."""

import zlib
from dataclasses import dataclass
from functools import lru_cache


@lru_cache(1 << 17)
def partition_of(user: str, partitions: int) -> int:
    return zlib.crc32(user.encode()) % partitions


@dataclass(frozen=True)
class Partition:
    """One of the partitions of an events topic."""

    number: int
    count: int
    secret: str  # the same for all of them, for as long as the topic lasts

    def owns(self, user: str) -> bool:
        return partition_of(user, self.count) == self.number
