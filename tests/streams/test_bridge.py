"""The bridge: mapping, merging, and the whole way from plain topics to results."""

import io
import json
import math
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import fastavro
import pytest

from support import SIX, finish, post, random_events, results, run, view, write_events
from tagreplay import Delete, InputError, Post, Spam
from tagreplay.errors import BusError
from tagreplay_producers.kafka.clients import Writer
from tagreplay_producers.kafka.envelopes import decode_envelope
from tagreplay_streams.bridge.avro import Registry
from tagreplay_streams.bridge.mapping import Mapper, SourceTopic
from tagreplay_streams.bridge.merge import Lane, Merge
from tagreplay_streams.bridge.service import Bridge

ROW = {"owner": {"id": 7}, "url": "r", "tags": "a,b", "created": 5000}
FIELDS = {"user": "owner.id", "resource": "url", "tags": "tags", "time": "created"}
TABLE = {"type": "post", "fields": FIELDS, "time_unit": "ms", "tag_separator": ","}
A, B = ("a", 0), ("b", 0)


def encoded(value):
    return value if value is None or isinstance(value, bytes) else json.dumps(value).encode()


def mapped(value, key=None, decode=None, **source):
    record = SimpleNamespace(value=encoded(value), key=encoded(key), timestamp=99_000)
    return Mapper(SourceTopic("t", **TABLE, **source), lambda: decode).events(record, 42.0, 1e9)


def change(op, before=None, after=None):
    return {"op": op, "before": before, "after": after, "source": {"ts_ms": 9000}}


def test_fields_are_mapped_and_filtered():
    assert mapped(ROW) == [Post(5, "7", "r", ("a", "b"))]
    assert mapped(ROW, where="url == 'other'") == "filtered out"


@pytest.mark.parametrize(
    ("value", "events"),
    [
        (change("c", after=ROW), [Post(5, "7", "r", ("a", "b"))]),
        ({"schema": {}, "payload": change("r", after=ROW)}, [Post(5, "7", "r", ("a", "b"))]),
        (change("u", None, {**ROW, "tags": "c"}), [Post(9, "7", "r", ("c",))]),
        (
            change("u", ROW, {**ROW, "url": "s"}),
            [Delete(9, "7", "r"), Post(9, "7", "s", ("a", "b"))],
        ),
        (change("d", ROW), [Delete(9, "7", "r")]),
    ],
)
def test_debezium_changes(value, events):
    assert mapped(value, debezium=True) == events


def test_debezium_deletes_that_name_no_post():
    with pytest.raises(InputError, match="replica identity"):
        mapped(change("d", {"id": 1}), debezium=True)
    assert mapped(None, key={"id": 1}, debezium=True) == "tombstone"
    assert mapped(None, key=ROW, debezium=True) == [Delete(42, "7", "r")]


def test_avro_with_a_registry():
    owner = {"type": "record", "name": "Owner", "fields": [{"name": "id", "type": "long"}]}
    moment = {"type": "long", "logicalType": "timestamp-millis"}
    types = {"owner": owner, "url": "string", "tags": "string", "created": moment}
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    schema = {"type": "record", "name": "Row", "fields": fields}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            known = {"/schemas/ids/1": 200, "/schemas/ids/3": 503}.get(self.path, 404)
            self.send_response(known if self.headers["Authorization"] == "Basic dTpwdw==" else 401)
            self.end_headers()
            self.wfile.write(encoded({"schema": json.dumps(schema)}))

    fastavro.schemaless_writer(body := io.BytesIO(), schema, ROW)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        decode = Registry(f"http://u:pw@127.0.0.1:{server.server_port}").decode

        def avro(number, data=body.getvalue()):  # noqa: B008
            return mapped(number.to_bytes(5) + data, decode=decode, format="avro")

        assert avro(1) == [Post(5, "7", "r", ("a", "b"))]
        with pytest.raises(InputError, match="not Avro of schema 1"):
            avro(1, b"\x02")
        with pytest.raises(InputError, match="no schema 2"):
            avro(2)
        with pytest.raises(BusError, match="503") as failure:
            avro(3)
        assert "pw" not in str(failure.value)
        server.shutdown()


@pytest.fixture
def merge():
    merge = Merge(lateness=5)
    merge.lanes = {place: Lane(0, None, 0) for place in (A, B)}

    def step(busy, **arrivals):
        for topic, times in arrivals.items():
            for time in times:
                lane = merge.lanes[topic, 0]
                merge.add((topic, 0), lane.read, [Spam(time, "u")], stamped=1e9)
                lane.read += 1
        return [event.time for event in merge.release(merge.horizon(busy, now=1e9))]

    return step


def test_a_backlog_holds_the_other_topic_and_an_idle_one_does_not(merge):
    assert merge([A, B], a=[100, 200, 300, 301]) == []
    assert merge([A, B], b=[12, 10, 150, 151]) == [10, 12, 100]
    assert merge([A]) == [150, 151, 200]
    assert merge([]) == [300, 301]


def test_one_far_future_timestamp_waits_and_a_late_event_does_not(merge):
    assert merge([A], a=[10, 20, 9e8, 30, 40]) == [10, 20]
    assert merge([]) == [30, 40]
    assert merge([A], a=[15, 50, 60, 70]) == [15, 50]


def test_plain_then_bridge_through_kills_equals_the_embedded_run(tmp_path, topics, start):
    events = random_events(9, 6000, users=40, resources=400, removals=0.003)
    path = write_events(tmp_path / "in", events)
    produce = "produce", path, "--plain", "--partitions", 3, *topics.options
    bridge = "bridge", "--partitions", 4, "--lateness", 20, "--until-end", *topics.options
    for _ in range(2):
        started = [start(*produce, "--speed", 6000), start(*bridge)]
        topics.await_more("events", 40)
        for process in started:
            process.kill()
    last = start(*bridge)
    run(*produce)
    finish(last)
    assert topics.count("requests") + topics.count("posts") == len(events)
    assert {json.loads(r.value)["type"] for r in topics.read("requests")} == {"interaction"}

    run("worker", "--recommenders", SIX, "--until-end", *topics.options)
    found = results(tmp_path, "monitor", "--until-end", *topics.options)
    expected = results(tmp_path, "replay", path, "--recommenders", SIX)
    for _, lines in found, expected:
        lines.sort(key=lambda line: (line["time"], line["user"]))
    assert found == expected


def test_a_release_that_reached_only_some_partitions_is_made_again(tmp_path, topics, monkeypatch):
    topics.broker.create({"in": 2})
    topics.write("in", [encoded(post(time, "a", time, "x")) for time in (1, 4, 3, 50, 60)])
    topics.write("in", [encoded(post(time, "b", time, "x")) for time in (2, 70, 80)], partition=1)
    name, send = topics.broker.topic("in"), Writer.send

    def bridge():
        mappers = {name: Mapper(SourceTopic(name), None)}
        with closing(Bridge(topics.broker, 2, mappers, None, 5)) as running:
            running.run(bool, until_end=True)

    def crash(writer, place, *rest, **more):
        if place == (topics.broker.topic("events"), 1):
            writer.flush()
            raise KeyboardInterrupt
        send(writer, place, *rest, **more)

    with monkeypatch.context() as patch:
        patch.setattr(Writer, "send", crash)
        with pytest.raises(KeyboardInterrupt):
            bridge()
    topics.write("in", [encoded(post(0, "late", "r", "x"))])
    bridge()
    logs = [[], []]
    for record in topics.read("events"):
        logs[record.partition] += decode_envelope(record.value).block.events
    assert logs[0] == logs[1]
    assert sorted(event.time for event in logs[0]) == [0, 1, 2, 3, 4, 50, 60, 70, 80]


def test_an_idle_bridge_after_produce_starts_again(tmp_path, topics):
    run("produce", write_events(tmp_path / "in", [post(1, "a", "r", "x")]), *topics.options)
    for _ in range(2):
        with closing(Bridge(topics.broker, None, {}, None, 5)) as bridge:
            bridge.run(stopped=lambda: True)
        assert bridge.events == 1


def test_foreign_topic_with_bad_late_and_redelivered_records(tmp_path, topics):
    topics.broker.create({"theirs": 2})
    config = tmp_path / "settings.toml"
    config.write_text(f'[[sources]]\ntopic = "{topics.broker.topic("theirs")}"')
    bridge = "bridge", "--config", config, "--until-end", *topics.options
    first = post(100, "a", "r1", "x", id="1")
    topics.write(
        "theirs", map(encoded, [first, b"{oops", first, post(math.pow(2, 32), "a", "r", "x")])
    )
    run(*bridge)
    later = [post(30, "a", "r2", "late"), view(150, "a", "tag", tags=[]), post(200, "a", "r3", "x")]
    topics.write("theirs", map(encoded, later))
    run(*bridge)
    run("worker", "--until-end", *topics.options)

    totals, lines = results(tmp_path, "monitor", "--until-end", *topics.options)
    counts = [totals[name] for name in ("events", "posts", "late", "repeated", "rejected")]
    assert counts == [4, 2, 1, 1, 2]
    assert lines[-1]["suggested"]["bll"] == ["x", "late"]
    letters = [json.loads(record.value) for record in topics.read("dead-letters")]
    assert [(letter["offset"], letter["cause"][:8]) for letter in letters] == [
        (1, "not JSON"),
        (3, "time 429"),
    ]
    assert topics.count("theirs") == 7
