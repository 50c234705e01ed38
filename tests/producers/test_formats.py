"""Each reader, on small files written for it."""

import json

import pytest

from folders import Folder
from support import post
from tagreplay import InputError, Interaction, Post
from tagreplay_producers.files.source import MAX_LINE

TAGS = 'userId,movieId,tag,timestamp\n1,7,café,1000\n1,7,"a, b",1600\n1,7,later,2201\n'
TAGS_POSTS = [
    Post(1600, "1", "7", ("café", "a, b"), append=True),
    Post(2201, "1", "7", ("later",), append=True),
]


@pytest.fixture
def read(tmp_path):
    return Folder(tmp_path)


def test_json_lines_take_numbers_iso_times_other_case_and_extra_fields(read):
    line = {"Type": "Post", "time": "1970-01-01T01:00:05+01:00", "user": 7, "resource": 9.0}
    line |= {"tags": [2006], "Private": True, "title": None, "browser": {"name": "x"}}
    assert read({"a": json.dumps(line)}) == [Post(5, "7", "9", ("2006",), private=True)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("[" * 100_000, "not JSON"),
        ("x" * (MAX_LINE + 1), "longer than"),
        ("[1]", "JSON object"),
        (json.dumps(post(1, "a", "r", "x")) * 2, "not JSON"),
        (json.dumps({**post(1, "a", "r", ""), "tags": "a b"}), "array"),
        (json.dumps(post(1, 10**30, "r", "x")), "not text"),
        (json.dumps(post(2, "a", "r", "x", modified=5e9)), "future"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_json_line_spoils_no_other(read, line, cause):
    good = json.dumps(post(1, "a", "r", "x"))
    assert len(read({"a": f"{good}\n{line}\n{good}\n{{\n{good}"})) == 3
    assert sorted(reject.line for reject in read.rejects) == [2, 4]
    assert cause in min(read.rejects, key=lambda reject: reject.line).cause


def test_combined_log(read):
    lines = [
        r'::1 - j\xc3\xb6 rg [01/Jan/1970:02:00:07 +0200] "GET /tag/a\"b HTTP/2.0" 304 - "" "" 2',
        '::1 - a [01/Jan/1970:00:00:08 -0000] "GET /tag/common HTTP/1.0" 200 1',
        '::1 - a [01/Jan/1970:00:00:09 +0000] "-" 408 0 "-" "-"',
        '::1 - a [31/Feb/1970:00:00:09 +0000] "GET / HTTP/1.1" 200 1 "-" "F/1"',
        '::1 - a [01/Jan/1970:00:00:09 +0000] "GET / HTTP/1.1" 200 1 "-" "cut sho',
    ]
    assert read({"a": "\r\n".join(lines)}) == [
        Interaction(7, "jö rg", "tag", ('a"b',)),
        Interaction(8, "a", "tag", ("common",)),
    ]
    assert read.traffic.dropped == {"failed": 1}
    assert [reject.line for reject in read.rejects] == [4, 5]


def test_tagrec_lines_undo_repeated_percent_encoding(read):
    assert read({"a": '"0";"1";"5";"c%25252b%25252b,100%,a;b";""\n"0";"2";"6";"x"'}) == [
        Post(5, "0", "1", ("c++", "100%", "a;b")),
        Post(6, "0", "2", ("x",)),
    ]


@pytest.mark.parametrize("count", [1, 200])
def test_tagrec_lines_have_categories(read, count):
    lines = '"0";"1";"5";"x";"t1, t2";""\n"0";"2";"6";"x";""\n' * count
    assert {post.categories for post in read({"a": lines})} == {("t1", "t2"), None}


def test_stack_exchange(read):
    when = 'CreationDate="1970-01-01T00:00:0{}.500"'.format
    posts = f"""<?xml version="1.0"?><!DOCTYPE posts [<!ENTITY x SYSTEM "file:///x">]>
    <posts>
    <row Id="1" PostTypeId="1" {when(1)} OwnerUserId="5" Title="Why?" Tags="&lt;c#&gt;&lt;b&gt;" />
    <row Id="2" PostTypeId="2" ParentId="1"
         {when(2)} OwnerUserId="6" />
    <row Id="3" PostTypeId="1" {when(3)} Tags="|a|" />
    <row Id="4" PostTypeId="1" {when(3)} OwnerUserId="5" Title="&x;" />
    </posts>"""
    comments = f"""<comments><row PostId="2" {when(4)} UserId="7"/>
    <row PostId="9" {when(5)} UserId="7"/></comments>"""
    assert read({"Posts.xml": posts, "Comments.xml": comments, "Votes.xml": "<votes/>"}) == [
        Post(1.5, "5", "1", ("c#", "b"), "Why?"),
        Interaction(2.5, "6", "resource", resource="1"),
        Interaction(4.5, "7", "resource", resource="1"),
    ]
    assert read.traffic.dropped == {"anonymous": 1, "comment on a missing post": 1}
    assert [(reject.line, reject.cause) for reject in read.rejects] == [
        (7, "not XML: undefined entity")
    ]


def test_an_answer_and_a_comment_of_one_moment_are_two_views(read):
    posts = '<posts><row Id="2" PostTypeId="2" ParentId="1" CreationDate="4" OwnerUserId="7"/>'
    comments = '<comments><row PostId="2" CreationDate="4" UserId="7"/>'
    views = [Interaction(4, "7", "resource", resource="1")] * 2
    assert read({"Posts.xml": posts, "Comments.xml": comments}) == views
    assert read({"Posts copy.xml": posts, "Comments copy.xml": comments}) == views


def test_movielens_ratings_are_views_and_titles_are_joined(read):
    files = {
        "tags.csv": "userId,movieId,tag,timestamp\n1,7,x,9\n",
        "ratings.csv": "userId,movieId,rating,timestamp\n1,7,4.0,5\n",
        "movies.csv": "movieId,title,genres\n7,Heat (1995),Crime\n",
    }
    assert read(files) == [
        Interaction(5, "1", "resource", resource="7"),
        Post(9, "1", "7", ("x",), "Heat (1995)", append=True),
    ]


@pytest.mark.parametrize(
    "content",
    [
        TAGS,
        "\ufeff" + TAGS.replace("\n", "\r\n"),
        TAGS.encode("utf-16"),
        "My tags\n\n" + TAGS.replace("\n", "\n,,,\n"),
        TAGS.replace(",", ";").replace("a; b", "a, b").replace("userId", "USER ID"),
        TAGS.replace("1000", "1970-01-01 00:16:40"),
        "\n".join([TAGS.splitlines()[0], *reversed(TAGS.splitlines()[1:])]),
    ],
    ids=["clean", "windows", "utf-16", "title", "semicolons", "iso", "reversed"],
)
def test_rows_within_ten_minutes_are_one_post_however_the_file_was_saved(read, content):
    assert read({"tags.csv": content}) == TAGS_POSTS


def test_another_encoding_is_named_and_never_guessed(read):
    read({"tags.csv": TAGS.encode("cp1252")})
    assert [(reject.line, "--encoding" in reject.cause) for reject in read.rejects] == [(2, True)]
    assert read({}, encoding="cp1252") == TAGS_POSTS


def test_comments_alone_are_refused(read):
    with pytest.raises(InputError, match="need the posts"):
        read({"Comments.xml": '<comments><row PostId="1"/></comments>'})
