"""The stored format. To pin it anew: PYTHONPATH=tests/support python tests/core/test_format.py"""

import gzip
from unittest.mock import patch

import msgspec
import numpy as np
import pytest

from pins import pin_path, read_pin, store_of
from support import SIX, event, post, view
from tagreplay import Pipeline, StateError
from tagreplay.events import parse_event
from tagreplay.kernels.records import as_array
from tagreplay.state.arrays import STORED, Column
from tagreplay.state.memory import CHUNK
from tagreplay.state.pages import PagedMemory
from tagreplay.state.schema import FORMAT, stored_manifest
from tagreplay.state.tables import MemoryStore, State
from tagreplay_producers.ordering.traffic import Traffic
from tagreplay_streams.embedded.replay import Replay

LINE_UP = [*SIX.split(","), "folkrank", "bll-ac", "learned"]
EVENTS = [
    post(10, "a", "r1", "web", title="Web pages", id="1"),
    post(20, "b", "r1", "css", private=True),
    event("concept", 30, "a", concept="c", tags=["web"]),
    event("membership", 40, "a", group="g"),
    post(50, "a", "r1", "html", append=True),
    event("delete", 60, "b", resource="r1"),
    event("spam", 70, "spammer"),
    event("erase", 80, "gone"),
    view(90, "b", "user", owner="a", query="sql"),
    post(95, "b", "r2", "web css", title="Web styles"),
    post(100, "a", "r2", "html"),
]


def replayed(store, events):
    traffic = Traffic()
    traffic.add("pinned", [parse_event(each) for each in events])
    with patch("secrets.token_bytes", bytes), Pipeline(LINE_UP, store=store) as pipeline:
        report = Replay(pipeline).run(traffic.blocks())
        return report, {name: pipeline.suggest("b", "r1", recommender=name) for name in LINE_UP}


def tables(store):
    return {key: value for key, value in store.entries.items() if not key.startswith(b"pages/")}


def numbers(store, array):
    """An array's fields, wherever in the pages they lie."""
    memory, found = PagedMemory(store, "pages"), {}
    memory.place(stored_manifest(State(store))[""].directories)
    for key in (chunk * CHUNK + n for chunk in memory.chunks(array) for n in range(CHUNK)):
        values = array.get(memory.record, key)
        if type(array) is Column:
            values = np.frombuffer(values, array.dtype)
        else:
            found[key, "count", 0] = array.head(memory.record, key).count
            values = as_array(values) if len(values) else np.zeros(0, array.dtype)
        for field in array.dtype.names or [None]:
            column = values[field] if field else values
            found |= {(key, field, n): value for n, value in enumerate(column.ravel().tolist())}
    return {place: value for place, value in found.items() if value}


def test_the_format_has_not_changed_under_its_number():
    replayed(store := MemoryStore(), EVENTS)
    pinned = store_of(read_pin(FORMAT))
    assert tables(store) == tables(pinned)
    for name, array in STORED.items():
        # The last bits of what is computed depend on the C library. Integers must be equal.
        expected = {
            place: pytest.approx(value) if type(value) is float else value
            for place, value in numbers(pinned, array).items()
        }
        assert numbers(store, array) == expected, name


def test_the_pinned_state_continues():
    longer = [*EVENTS, post(110, "b", "r3", "sql html")]
    assert replayed(store_of(read_pin(FORMAT)), longer) == replayed(MemoryStore(), longer)


def test_a_state_with_other_records_is_refused():
    state = State(store := store_of(read_pin(FORMAT)))
    stored_manifest(state).edit("").sizes["assignments"] += 8
    state.commit()
    with pytest.raises(StateError, match="unreleased version"):
        Pipeline(store=store)


if __name__ == "__main__":
    replayed(fresh := MemoryStore(), EVENTS)
    data = msgspec.msgpack.encode(dict(sorted(fresh.entries.items())))
    pin_path(FORMAT).write_bytes(gzip.compress(data, mtime=0))
