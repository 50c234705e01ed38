"""From records to events, without a broker: Debezium's forms, privacy and Avro."""

import io
import json
import threading
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from uuid import UUID

import fastavro
import pytest
from msgspec import structs

from bridging import BOOKMARKS, bookmark, change, encoded
from change_streams import CREATED, Site, source
from tagreplay import Delete, InputError, Membership, Post
from tagreplay.errors import BusError
from tagreplay_streams.bridge.mapping.avro import Registry
from tagreplay_streams.bridge.mapping.expressions import Expression
from tagreplay_streams.bridge.mapping.mapper import Mapper
from tagreplay_streams.bridge.mapping.settings import SourceTopic

TOASTED = "__debezium_unavailable_value"
POSTED = Post(100, "7", "r", ("a", "b"), private=False)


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


def test_a_flag_that_is_not_mapped_still_makes_a_post_private(after, caplog):
    unmapped = source()
    del unmapped["fields"]["private"]
    assert after(CREATED, settings=unmapped) == ("a b", True)
    unshared = change("c", 100, None, bookmark(shared=False))
    assert after(unshared, settings=unmapped) == ("a b", False)
    assert "private by 'shared'" in caplog.text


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
