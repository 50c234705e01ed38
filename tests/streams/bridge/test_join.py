"""Posts that are made of several rows, and what an erasure leaves of rows."""

import tomllib

import pytest

from bridging import BOOKMARKS, bookmark, change
from change_streams import CREATED, Site, source
from support import ROOT
from tagreplay import Erase, SettingsError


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


def test_a_late_rename_outlasts_the_snapshot_of_its_tag():
    write = table_of(site := shipped("linkding"), "bookmarks_")
    write("userprofile", "r", 900, id=40, user_id=7, enable_sharing=True)
    write("bookmark", "r", 900, id=1, url="r", owner_id=7, shared=True, date_added=100_000_000)
    write("bookmark_tags", "r", 900, id=1, bookmark_id=1, tag_id=1)
    write("userprofile", "u", 2000, id=40, user_id=7, enable_sharing=True)
    assert site.post() == ("", True)
    write("tag", "r", 900, id=1, name="old", owner_id=7)
    write("tag", "u", 903, id=1, name="new", owner_id=7)
    assert site.post() == ("new", True)


@pytest.mark.parametrize("together", [True, False])
def test_a_tag_made_just_after_an_erasure_counts(together):
    write = table_of(site := shipped("linkding"), "bookmarks_")
    write("userprofile", "c", 90, id=40, user_id=7, enable_sharing=True)
    write("tag", "c", 199.5, id=1, name="bread", owner_id=7)
    if together:
        write("tag", "c", 200.5, id=2, name="oven", owner_id=7)
    site.join.events([*site.merge.release(200), Erase(200, "7")], 150)
    if not together:
        write("tag", "c", 200.5, id=2, name="oven", owner_id=7)
    write("bookmark", "c", 400, id=2, url="r", owner_id=7, shared=True, date_added=400_000_000)
    for tag in 1, 2:
        write("bookmark_tags", "c", 400, id=tag, bookmark_id=2, tag_id=tag)
    assert site.post() == ("oven", True)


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
