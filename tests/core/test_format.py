"""The stored format. To pin a new version: python tests/test_format.py"""

import json
from unittest.mock import patch

from tagreplay.manifest import FORMAT

from support import DATA, SIX, event, post, view
from tagreplay import Pipeline
from tagreplay.events import parse_event
from tagreplay.state.tables import MemoryStore
from tagreplay_producers.ordering.traffic import Traffic
from tagreplay_streams.embedded.replay import Replay

PINNED = DATA / "states"
LINE_UP = [*SIX.split(","), "folkrank", "learned"]
EVENTS = [
    post(10, "a", "r1", "web", title="Web pages", id="1"),
    post(20, "b", "r1", "css", private=True),
    event("concept", 30, "a", concept="c", tags=["web"]),
    event("membership", 40, "a", group="g"),
    post(50, "a", "r1", "html"),
    event("delete", 60, "b", resource="r1"),
    event("spam", 70, "spammer"),
    event("erase", 80, "gone"),
    view(90, "b", "user", owner="a", query="sql"),
    post(100, "a", "r2", "html"),
]
# These hold the network's arithmetic, whose last bits depend on the C library.
COMPUTED = b"weights/", b"index:associations:habits", b"moment/"


def replayed(store, events):
    traffic = Traffic()
    traffic.add("pinned", [parse_event(each) for each in events])
    with patch("secrets.token_bytes", bytes), Pipeline(LINE_UP, store=store) as pipeline:
        report = Replay(pipeline).run(traffic.blocks())
        return report, {name: pipeline.suggest("b", "r1", recommender=name) for name in LINE_UP}


def pinned(path):
    store = MemoryStore()
    store.write(
        (k.encode("latin-1"), bytes.fromhex(v)) for k, v in json.loads(path.read_text()).items()
    )
    return store


def comparable(store):
    return {k: len(v) if k.startswith(COMPUTED) else v for k, v in store.entries.items()}


def test_the_format_has_not_changed_under_its_number():
    replayed(store := MemoryStore(), EVENTS)
    assert comparable(store) == comparable(pinned(PINNED / f"format-{FORMAT}.json"))


def test_every_format_opens_whole_and_continues():
    longer = [*EVENTS, post(110, "b", "r3", "sql html")]
    expected = replayed(MemoryStore(), longer)
    for number in range(1, FORMAT + 1):
        assert replayed(pinned(PINNED / f"format-{number}.json"), longer) == expected


if __name__ == "__main__":
    replayed(fresh := MemoryStore(), EVENTS)
    with (PINNED / f"format-{FORMAT}.json").open("x") as file:
        entries = {
            key.decode("latin-1"): value.hex() for key, value in sorted(fresh.entries.items())
        }
        json.dump(entries, file, indent=0)
