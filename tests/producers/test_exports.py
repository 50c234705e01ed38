"""Bookmark exports, and BibSonomy's dumps."""

import json

import pytest

from folders import Folder
from tagreplay import InputError, Interaction, Post

BOOKMARKS = """<!DOCTYPE NETSCAPE-Bookmark-file-1><TITLE>Bookmarks</TITLE>
<DL><p><DT><H3 ADD_DATE="1">Folder</H3>
<DT><A HREF="/a?x&copy=1&amp;y" ADD_DATE="1600000000" PRIVATE="1" TAGS="a b,c">Q &amp; A</A>
<DD>See <a href="/other">this</a> on <script>
<dt><a href="/b" add_date="1600000001000" private="0" tags="linkding:archived">B</a>
<DT><A HREF="/c" ADD_DATE="1600000002000000">
<DT><A HREF="/undated">D</A>
</DL><p>"""
SHARED, OWN, URL = "a" * 32, "b" * 32, "c" * 32


@pytest.fixture
def read(tmp_path):
    return Folder(tmp_path)


def test_netscape(read):
    assert read({"kim.html": BOOKMARKS}) == [
        Post(1600000000, "kim", "/a?x&copy=1&y", ("a b", "c"), "Q & A", private=True),
        Post(1600000001, "kim", "/b", (), "B", private=False),
        Post(1600000002, "kim", "/c", ()),
    ]
    assert [(reject.line, reject.cause) for reject in read.rejects] == [(7, "there is no time")]


def test_a_modification_time_is_kept_if_it_is_later(read):
    link = '<DT><A HREF="/a" ADD_DATE="1600000000" LAST_MODIFIED="{}" TAGS="x"></A>\n'.format
    row = "kim,/a,2020-09-13T12:26:40Z,x;y,{}\n".format
    times = "1600000001000", "1600000000", "0", ""
    for text in (
        "".join(map(link, times)),
        "user,url,added,tags,Updated At\n" + "".join(map(row, times)),
    ):
        found = read({"kim": text})
        assert [each.modified for each in found] == [1600000001, None, None, None]


def test_an_open_comment_hides_no_bookmarks_silently(read):
    with pytest.raises(InputError, match=r"a:4: .*never closed"):
        read({"a": BOOKMARKS.replace("See", "<!--")})


def test_pinboard(read):
    link = {"href": "/a", "description": "A", "time": "1970-01-01T00:00:05Z", "shared": "no"}
    assert read({"a.json": json.dumps([link | {"tags": "x,y z"}])}, default_user="me") == [
        Post(5, "me", "/a", ("x,y", "z"), "A", private=True)
    ]


def test_requests_find_the_posts_of_a_dump(read):
    bibtex = ["11", *[r"\N"] * 27, SHARED, OWN, "", "Two\r\\\nlines\\\tand \\\\", "an author"]
    request = '::1 - 3 [01/Jan/1970:00:00:09 +0000] "GET {} HTTP/1.1" 200 1\n'.format
    files = {
        "access.log": request(f"/bibtex/2{OWN}/2") + request(f"/editPublication?hash={OWN}&user=2"),
        "bibtex": "\t".join(bibtex) + "\n",
        "bookmark": f"10\t{URL}\thttp://a.example/\tA page\t\\N\t1970-01-01 00:00:01\n",
        "tas": "".join(
            f"{row}\t1970-01-01 00:00:01\n"
            for row in ("1\tx\t10\t1", "1\tNULL\t10\t1", "2\ty\t11\t2", "4\tz\t12\t1")
        ),
    }
    assert read(files) == [
        Post(1, "1", URL, ("NULL", "x"), "A page", append=True),
        Post(1, "2", SHARED, ("y",), "Two\r\nlines\tand \\", append=True),
        Post(1, "4", "12", ("z",), append=True),
        Interaction(9, "3", "detail", owner="2", resource=SHARED),
        Interaction(9, "3", "copy", owner="2", resource=SHARED),
    ]
    assert "1 rows are in neither" in read.notes[0]


@pytest.mark.parametrize("row", ["1;x;10;1;1970-01-02;", '"1"\t"x"\t"10"\t"1"\t"2 Jan 1970"'])
def test_tas_after_a_spreadsheet_saved_it(read, row):
    assert read({"tas": row}) == [Post(86400, "1", "10", ("x",), append=True)]
