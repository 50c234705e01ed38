"""Which partition a user belongs to."""

import zlib
from functools import lru_cache


@lru_cache(1 << 17)
def partition_of(user: str, partitions: int) -> int:
    return zlib.crc32(user.encode()) % partitions
