"""States that earlier runs wrote, kept as their records."""

import gzip

import msgspec

from support import DATA
from tagreplay.state.tables import MemoryStore


def pin_path(name):
    return DATA / f"states/format-{name}.msgpack.gz"


def read_pin(name):
    return msgspec.msgpack.decode(gzip.decompress(pin_path(name).read_bytes()))


def store_of(records, kind=MemoryStore):
    store = kind()
    store.write(sorted(records.items()))
    return store
