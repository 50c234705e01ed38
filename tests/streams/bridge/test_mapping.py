"""From records to events, without a broker: Debezium's forms, privacy, joins and Avro."""

import io
import json
import math
import threading
import tomllib
from collections import Counter
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from uuid import UUID

import fastavro
import pytest
from msgspec import structs

from bridging import BOOKMARKS, bookmark, change, encoded
from support import ROOT
from tagreplay import Delete, Erase, InputError, Membership, Pipeline, Post, SettingsError
from tagreplay.errors import BusError
from tagreplay_streams.bridge.mapping.avro import Registry
from tagreplay_streams.bridge.mapping.expressions import Expression
from tagreplay_streams.bridge.mapping.join import Join
from tagreplay_streams.bridge.mapping.mapper import Mapper, PrivateRecordError
from tagreplay_streams.bridge.mapping.rows import Rows
from tagreplay_streams.bridge.mapping.settings import SourceTopic, read_sources
from tagreplay_streams.bridge.merge import Mark, Merge

TOASTED = "__debezium_unavailable_value"
POSTED = Post(100, "7", "r", ("a", "b"), private=False)


class Site:
    """The mappers, the merge and the join, in front of an engine."""

    def __init__(self, *sources):
        named = [{"topic": "t" * size, **each} for size, each in enumerate(sources, 1)]
        sources = read_sources(named)
        self.mappers = {each.topic.rpartition(".")[2]: Mapper(each, None) for each in sources}
        self.merge, self.letters, self.dropped, self.rows = Merge(5), [], Counter(), Rows()
        self.merge.lanes = {(topic, 0): Mark(0) for topic in self.mappers}
        self.merge.has_rows = True
        self.join = Join(self.rows, self.dropped, lambda _, cause: self.letters.append(cause))
        self.pipeline = Pipeline(["bll"])

    def write(self, *values, topic="t", key=None, stamp=1000, headers=()):
        lane = self.merge.lanes[topic, 0]
        for value in values:
            record = SimpleNamespace(value=encoded(value), key=encoded(key), headers=headers)
            record.timestamp, record.partition, record.offset = stamp * 1000, 0, lane.read
            try:
                items = self.mappers[topic].items(record, lane.previous, 1e9)
            except InputError as error:
                self.letters.append(str(error))
                items = [error.item] if isinstance(error, PrivateRecordError) else []
            if not isinstance(items, str):
                self.merge.add((topic, 0), items, [lane.read] * len(items), [stamp] * len(items))
            lane.read += 1
        return self

    def release(self, horizon=math.inf):
        reached = self.merge.time
        events = self.join.events(self.merge.release(horizon), reached)
        self.pipeline.feed(events)
        return events

    def post(self, user="7", resource="r"):
        """Its tags and whether it is public, in the end."""
        self.release()
        post = self.pipeline.engine.query(user).folksonomy.post(user, resource)
        return (" ".join(sorted(post.tags)), post.public) if post and post.exists else None


def source(fields=(), **more):
    return {**BOOKMARKS, "fields": BOOKMARKS["fields"] | dict(fields), **more}


@pytest.fixture(params=["together", "one by one"])
def after(request):
    """The post that some records leave, however they fall into releases."""

    def after(*values, settings=BOOKMARKS):
        site = Site(settings)
        for value in values:
            site.write(value)
            if request.param == "one by one":
                site.release()
        return site.post()

    return after


CREATED = change("c", 100, None, bookmark())


@pytest.mark.parametrize(
    ("expression", "public", "private", "unreadable"),
    [
        (
            "!x",
            [True, 1, "t", "1", "Y", "true"],
            [False, 0, "f", "0", "no"],
            [None, "", 2, "?", []],
        ),
        ("!x.y.z", [{"y": {"z": 1}}], [{"y": {"z": False}}], [{"y": 1}]),
        ("x", [False, 0, "F"], [True, 1], [None, "friends", TOASTED]),
        ("x == `false`", [True, 1, "t"], [False, 0, "f"], [None, 7]),
        ("x == 'private'", ["public"], ["private"], [None, 3, "PRIVATE", "private "]),
        ("x > `1`", [0, 1.0], [2], ["2", None]),
        ("x != null", [None], ["2025-01-01"], []),
        ("x || `false`", [None, 0], [1], ["?"]),
        ("!x || y", [1], [0], ["?"]),
        ("contains(x, 'p')", [["q"]], [["p"]], [None]),
        ("!from_json(x).open", ['{"open": 1}'], ['{"open": false}'], ["{", "{}", None]),
    ],
)
def test_privacy_is_read_as_databases_write_it(expression, public, private, unreadable):
    flag = Expression(expression).flag
    for values, expected in (public, False), (private, True), (unreadable, None):
        assert [flag({"x": value, "y": 0}) for value in values] == [expected] * len(values)
    assert flag({"misspelt": 1}) is (False if expression == "x || `false`" else None)


@pytest.mark.parametrize("shared", [0, "f", None, "friends"])
def test_only_a_readable_yes_is_public(after, shared):
    row = bookmark(shared=shared)
    assert after(change("c", 100, None, row)) == ("a b", False)
    assert after(CREATED, change("u", 160, None, row)) == ("a b", False)
    assert after(row, settings=source(debezium=False)) == ("a b", False)


@pytest.mark.parametrize("debezium", [False, True])
@pytest.mark.parametrize(
    ("mapping", "columns"),
    [
        ({"private": "is_lockd || `false`"}, {"is_locked": True}),
        ({"private": "not_null(isLocked, `false`)"}, {"is_locked": True}),
        ({"private": "locked || `false`"}, {"is_private": True}),
        ({"private": "meta.lockd_at != null"}, {"meta": {"locked_at": 5}}),
        ({"private": "from_json(meta).lockd || `false`"}, {"meta": '{"locked": true}'}),
        ({"private": "to_string(acess) == 'own'"}, {"access": "own"}),
        ({"hidden": "is_lockd"}, {"is_locked": True}),
        ({"where": "!is_lockd"}, {"is_locked": True}),
        ({"where": "acess != 'own'"}, {"access": "own"}),
    ],
)
def test_a_misspelt_column_makes_nothing_public(caplog, debezium, mapping, columns):
    fields, row = dict(mapping), bookmark(**columns)
    where = fields.pop("where", None)
    site = Site(source(fields, debezium=debezium, where=where))
    assert site.write(change("c", 100, None, row) if debezium else row).post() == ("a b", False)
    assert "has no column" in caplog.text


def test_a_flag_may_be_absent_from_an_event_but_not_from_a_table(after):
    optional = {"private": "locked || `false`"}
    assert after(bookmark(), settings=source(optional, debezium=False)) == ("a b", True)
    assert after(CREATED, settings=source(optional)) == ("a b", False)
    null = change("c", 100, None, bookmark(locked=None))
    assert after(null, settings=source(optional)) == ("a b", True)


@pytest.mark.parametrize(
    ("edit", "result"),
    [({}, ("a b", True)), ({"shared": False}, ("a b", False)), ({"gone": True}, None)],
)
def test_an_unchanged_large_column_hides_no_change_beside_it(after, edit, result):
    where = "!gone && (meta.listed || `false`)"
    settings = source({"private": "!shared || contains(tags, '.')"}, where=where)
    created = change("c", 100, None, bookmark(meta={"listed": True}))
    update = change("u", 160, None, bookmark(tags=TOASTED, meta=TOASTED, **edit))
    assert after(created, update, settings=settings) == result


def test_a_change_from_the_future_cannot_outrank_later_ones(after):
    plain = {"type": "post", "time": 100, "user": "7", "resource": "r", "tags": ["a"]}
    private = plain | {"time": 160, "private": True}
    assert after(plain | {"modified": 2e9, "private": False}, private, settings={}) == ("a", False)


def test_where_knows_the_same_flags(after):
    assert (
        after(change("c", 100, None, bookmark(shared="f")), settings=source(where="shared")) is None
    )


@pytest.mark.parametrize(
    ("edit", "result"),
    [
        ({"tags": "c"}, ("c", True)),
        ({"tags": None, "shared": False}, ("", False)),
        ({"tags": TOASTED}, ("a b", True)),
        ({"tags": [TOASTED], "url": TOASTED, "shared": False}, ("a b", False)),
        ({"tags": '["slow food", "x"]'}, ("slow food x", True)),
        ({"tags": {"no": "list"}, "shared": False}, ("a b", False)),
        ({"url": "other"}, None),
        ({"kind": "note"}, None),
    ],
)
@pytest.mark.parametrize("before", [None, bookmark()])
def test_edits(after, before, edit, result):
    settings = source({"id": "id"}, where="kind != 'note'")
    assert after(CREATED, change("u", 160, before, bookmark(**edit)), settings=settings) == result


def test_a_malformed_event_that_turns_private_still_does(after):
    plain = {"type": "post", "time": 100, "user": 7, "resource": "r", "tags": ["a"]}
    for edit in {"tags": 5, "private": True}, {"private": "perhaps"}:
        assert after(plain, plain | {"time": 160} | edit, settings={}) == ("a", False)


def test_changes_apply_in_the_rows_order_whatever_their_times(after):
    hidden = bookmark(shared=False)
    assert after(change("c", 90, None, bookmark()), change("u", 91, None, hidden)) == ("a b", False)
    assert after(change("c", 90, None, bookmark()), change("d", 91, bookmark())) is None
    edited = change("u", 160, None, bookmark(tags="c"))
    assert after(CREATED, edited, change("r", 900, None, hidden)) == ("a b", False)


def test_a_row_that_comes_back_or_gets_a_new_key_exists(after):
    gone, settings = change("d", 160, bookmark()), source({"id": "id"})
    for row in bookmark(id=2), bookmark():
        assert after(CREATED, gone, None, change("c", 160, None, row), settings=settings)


def test_a_delete_without_the_full_old_row():
    partial = change("d", 160, bookmark(owner=0, url="", tags="", created=0, shared=False))
    site = Site(source({"resource": "id"})).write(CREATED).write(partial, None, key={"id": 1})
    assert site.release() == [structs.replace(POSTED, resource="1"), Delete(160, "7", "1")]
    unseen = Site(source({"resource": "id"})).write(partial, key={"id": 1})
    assert unseen.release() == []
    assert "replica identity" in unseen.letters[0]
    assert Site(BOOKMARKS).write(change("d", 9, bookmark())).release() == [Delete(9, "7", "r")]


def test_new_rows_with_one_key_are_all_kept():
    site = Site(BOOKMARKS).write(CREATED, change("c", 100, None, bookmark(url="s")))
    assert [site.post(resource=url) for url in "rs"] == [("a b", True)] * 2
    site.write(change("u", 160, bookmark(), bookmark(shared=False)))
    assert [site.post(resource=url) for url in "rs"] == [("a b", False), ("a b", True)]


def test_tombstones():
    assert Site(BOOKMARKS).write(CREATED).write(None, key={"id": 1}).post() is None
    plain = Site(source(debezium=False)).write(bookmark()).write(None, key={"id": 1})
    assert plain.post() == ("a b", True)
    assert plain.write(None, key={"owner": 7, "url": "r"}).post() is None
    assert (
        Site(source(debezium=False, key="id")).write(bookmark()).write(None, key=1).post() is None
    )


def test_a_filtered_row_and_an_update_of_other_columns_give_nothing():
    note = bookmark(id=2, kind="note")
    site = Site(source(where="kind != 'note'")).write(CREATED, change("c", 110, None, note))
    site.write(change("u", 160, note, note | {"tags": "z"}), change("d", 161, note))
    assert site.write(change("u", 170, None, bookmark(views=9))).release() == [POSTED]
    assert site.dropped == {"filtered out": 3}


def test_flattened_changes(after):
    settings, wrapped = source(debezium=False), {"schema": {}, "payload": bookmark()}
    assert after(wrapped, settings=settings) == ("a b", True)
    assert after(wrapped, bookmark(__deleted="true"), settings=settings) is None
    assert after(bookmark(__op="c"), {"id": 1, "__deleted": True}, settings=settings) is None
    inside = {name: f"payload.{path}" for name, path in settings["fields"].items()}
    inside["private"] = "!payload.shared"
    assert after(wrapped, settings=source(inside, debezium=False)) == ("a b", True)


def test_odd_records_do_not_stop_the_bridge():
    site = Site(source(debezium=False, key="id"))
    assert site.write(bookmark(), stamp=1.7e12, headers=[("__op", None)]).post() == ("a b", True)
    site = Site(source({"resource": "floor(to_number(url))"}, debezium=False))
    assert (site.write(bookmark(url="inf"), bookmark(url="nan")).release(), len(site.letters)) == (
        [],
        2,
    )


def test_further_post_fields():
    more = {"body": "text", "hidden": "own", "segments": "{client: app}", "suggested": "shown"}
    row = bookmark(text="About", own=".x .y", app="ios", shown='{"old": ["a", "c"]}')
    fields = {"body": "About", "hidden": (".x", ".y"), "segments": {"client": "ios"}}
    expected = [structs.replace(POSTED, **fields, suggested={"old": ("a", "c")})]
    assert Site(source(more)).write(change("c", 100, None, row)).release() == expected
    assert Site(source(more, debezium=False)).write(row).release() == expected


def test_memberships():
    fields, row = {"user": "u", "group": "g", "time": "at"}, {"id": 1, "u": 7, "g": "x", "at": 5}
    site = Site({"debezium": True, "type": "membership", "fields": fields})
    site.write(change("c", 5, None, row), change("d", 9, {"id": 1}))
    assert site.release() == [Membership(5, "7", "x"), Membership(9, "7", "x", member=False)]
    [joined] = site.write(change("c", 9, None, row | {"id": 2})).release()
    assert joined.member
    assert joined.time > 9


def test_a_table_with_a_row_for_each_tag():
    site = Site(source({"tags": "[tags]", "append": "`true`"}))
    rows = [bookmark(id=n, tags=tag, created=100 + n / 1000) for n, tag in enumerate("abc")]
    site.write(*(change("c", 100, None, row) for row in rows))
    assert site.release(100.001) == []
    assert [(post.time, post.tags) for post in site.release(103)] == [(100, ("a", "b", "c"))]
    assert site.write(change("d", 160, rows[2])).post() == ("a b", True)
    assert site.write(change("d", 170, rows[0]), change("d", 170, {"id": 1})).post() is None


def shipped(name):
    return Site(*tomllib.loads((ROOT / f"deploy/bridge/{name}.toml").read_text())["sources"])


def table_of(site, prefix=""):
    def write(table, op, time, **row):
        value = change(op, time, row) if op == "d" else change(op, time, None, row)
        site.write(value, topic=prefix + table, key={"id": row["id"]})

    return write


def test_linkding():
    write = table_of(site := shipped("linkding"), "bookmarks_")
    saved = {"owner_id": 7, "title": "Rye", "description": "", "shared": True}
    first = {**saved, "id": 1, "url": "r", "date_added": "1970-01-01T00:01:40.000000Z"}
    write("bookmark", "r", 900, **first)
    write("bookmark_tags", "r", 901, id=1, bookmark_id=1, tag_id=1)
    write("tag", "r", 902, id=1, name="bread", owner_id=7)
    write("userprofile", "r", 903, id=40, user_id=7, enable_sharing=True)
    # It writes a new bookmark's rows one by one, outside any transaction.
    write("bookmark", "c", 1000.01, **first | {"id": 2, "url": "s"})
    write("tag", "c", 1000.02, id=2, name="oven", owner_id=7)
    write("bookmark_tags", "c", 1000.03, id=2, bookmark_id=2, tag_id=1)
    write("bookmark_tags", "c", 1000.04, id=3, bookmark_id=2, tag_id=2)
    assert [(post.time, post.tags, post.private) for post in site.release()] == [
        (100, ("bread",), False),
        (1000.01, ("bread", "oven"), False),
    ]
    write("bookmark_tags", "d", 1100, id=2, bookmark_id=0, tag_id=0)
    write("tag", "u", 1101, id=2, name="stove", owner_id=7)
    assert site.post(resource="s") == ("stove", True)
    write("userprofile", "u", 1200, id=40, user_id=7, enable_sharing=False)
    assert [site.post(resource=url) for url in "rs"] == [("bread", False), ("stove", False)]
    write("bookmark", "d", 1300, id=1, url="", owner_id=0)
    assert site.post() is None

    site.join.events([Erase(1400, "7")], 1300)
    assert not any(b"stove" in row or b"Rye" in row for row in site.rows.take_writes().values())
    write("bookmark", "d", 1401, **first | {"id": 2, "url": "s"})
    assert (site.release(), site.letters) == ([], [])


def test_discourse():
    write = table_of(site := shipped("discourse"))
    write("categories", "r", 1, id=1, read_restricted=False)
    write("categories", "r", 1, id=2, read_restricted=True)
    write("tags", "r", 1, id=1, name="help")
    topic = {"user_id": 7, "title": "Why?", "created_at": 5_000_000, "deleted_at": None}
    topic |= {"archetype": "regular", "visible": True, "category_id": 1, "excerpt": None}
    message = {"archetype": "private_message", "category_id": None}
    kinds = {}, {"category_id": 2}, {"category_id": 99}, {"visible": False}, message
    for number, more in enumerate(kinds):
        write("topic_tags", "c", 10 + number, id=number, topic_id=number, tag_id=1)
        write("topics", "c", 10 + number, id=number, **topic | more)
    assert [site.post(resource=str(n)) for n in range(5)] == [("help", n == 0) for n in range(5)]
    write("topics", "u", 20, id=0, **topic, views=3)
    assert site.release() == []
    write("topics", "u", 30, id=0, **topic | {"deleted_at": 30_000_000})
    assert site.post(resource="0") is None
    write("topics", "u", 40, id=0, **topic)
    assert site.post(resource="0") == ("help", True)


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ([{"type": "post", "fields": {"user": "u"}}], "or a source of type tagging"),
        ([{"type": "tagging", "fields": {"post": "p", "name": "n"}}], "without the field `tags`"),
        ([{"type": "tag", "fields": {"label": "n"}}], "has no field `label`"),
        ([source({"audience": "a"})], "needs a source of type audience"),
        ([BOOKMARKS, {"type": "audience", "fields": {"private": "p"}}], "no source has the field"),
        ([source({"privat": "p"})], "has no field `privat`. The nearest is `private`"),
    ],
)
def test_an_unknown_field_or_a_join_that_lacks_a_part_is_refused(sources, message):
    with pytest.raises(SettingsError, match=message):
        Site(*sources)


def test_avro_with_a_registry():
    types = {
        "owner": {"type": "string", "logicalType": "uuid"},
        "url": {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 2},
        "created": {"type": "long", "logicalType": "timestamp-millis"},
        "tags": "string",
        "shared": "int",
    }
    fields = [{"name": name, "type": kind} for name, kind in types.items()]
    schema = {"type": "record", "name": "Row", "fields": fields}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            known = {"/schemas/ids/1": 200, "/schemas/ids/3": 503}.get(self.path, 404)
            self.send_response(known if self.headers["Authorization"] == "Basic dTpwdw==" else 401)
            self.end_headers()
            missing = {"error_code": 40403 if self.path.startswith("/schemas") else 404}
            self.wfile.write(encoded({"schema": json.dumps(schema)} if known == 200 else missing))

    row = bookmark(owner=UUID(int=7), url=Decimal(10**20), created=5000, shared=1)
    fastavro.schemaless_writer(body := io.BytesIO(), schema, row)
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

        def avro(number, data=body.getvalue(), path=""):  # noqa: B008
            decode = Registry(f"http://u:pw@127.0.0.1:{server.server_port}{path}").decode
            mapper = Mapper(
                SourceTopic("t", **source(debezium=False, format="avro")), lambda: decode
            )
            record = SimpleNamespace(value=number.to_bytes(5) + data, timestamp=0)
            return mapper.items(record, None, 1e9)

        assert avro(1) == [Post(5, str(UUID(int=7)), str(10**20), ("a", "b"), private=False)]
        with pytest.raises(InputError, match="not Avro of schema 1"):
            avro(1, b"\x02")
        with pytest.raises(InputError, match="no schema 2"):
            avro(2)
        with pytest.raises(BusError, match="check the path"):
            avro(1, path="/wrong")
        with pytest.raises(BusError, match="503") as failure:
            avro(3)
        assert "pw" not in str(failure.value)
        server.shutdown()


def test_a_silent_database_holds_back_none_of_its_snapshot():
    site = Site(BOOKMARKS)
    rows = [bookmark(id=day, url=f"r{day}", created=day * 86400) for day in (1, 2, 9)]
    site.write(*(change("r", 1e7, after=row) for row in rows), stamp=1e7)
    assert len(site.release(site.merge.horizon(busy=[], now=1e7))) == 3


def erased(site, time=200):
    site.release()
    site.pipeline.feed(site.join.events([Erase(time, "7")], site.merge.time))
    return site


@pytest.mark.parametrize("seen", [True, False])
@pytest.mark.parametrize("time", ["created", "changed"])
def test_no_change_brings_an_erased_row_back(seen, time):
    site = erased(Site(source({"time": time}, where="!gone")).write(*[CREATED] * seen))
    site.rows.take_writes()
    for at, edit in enumerate([{}, {"gone": True}, {"owner": 8}, {"tags": 5, "shared": 0}], 300):
        site.write(change("u", at, None, bookmark(changed=at, **edit)))
    old = bookmark(changed=100)
    site.write(change("r", 310, None, old), change("d", 311, old))
    site.write(change("c", 311, None, old | {"id": 2}), change("d", 312, old | {"id": 3}))
    assert site.release() == []
    assert not any(b"user" in row for row in site.rows.take_writes().values())


def test_rows_made_after_an_erasure_count_even_if_it_comes_again():
    site = erased(Site(BOOKMARKS).write(CREATED))
    new = bookmark(created=300, tags="c")
    assert site.write(change("c", 300, None, new)).post() == ("c", True)
    erased(site).write(change("u", 310, None, new | {"shared": False}))
    assert site.post() == ("c", False)


def test_an_erased_user_of_a_join_starts_afresh():
    write = table_of(site := shipped("linkding"), "bookmarks_")
    saved = {"owner_id": 7, "title": "Rye", "shared": True, "date_added": 100_000_000}
    write("userprofile", "c", 90, id=40, user_id=7, enable_sharing=True)
    write("tag", "c", 90, id=1, name="bread", owner_id=7)
    write("bookmark", "c", 100, id=1, url="r", **saved)
    erased(site).rows.take_writes()
    write("bookmark", "u", 300, id=1, url="r", **saved)
    write("bookmark_tags", "c", 301, id=1, bookmark_id=1, tag_id=1)
    write("tag", "u", 302, id=1, name="bread", owner_id=7)
    write("tag", "r", 303, id=9, name="bread", owner_id=7)
    assert (site.release(), +site.dropped) == ([], {"erased": 4})
    assert not any(b"bread" in row or b"Rye" in row for row in site.rows.take_writes().values())
    write("bookmark", "c", 400, id=2, url="s", **saved | {"date_added": 400_000_000})
    write("tag", "c", 400, id=2, name="oven", owner_id=7)
    write("bookmark_tags", "c", 400, id=2, bookmark_id=2, tag_id=2)
    assert (site.post(), site.post(resource="s")) == (None, ("oven", True))
