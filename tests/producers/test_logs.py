"""Logs in any format, and where their user comes from."""

import gzip
import json

import pytest

from folders import Folder
from tagreplay import Interaction, SettingsError

VIEW = Interaction(1705147200, "kim", "search", query="web")
WHEN, URL = "13/Jan/2024:13:00:00 +0100", "/search/web?page=2"
COMBINED = f'192.0.2.1 - kim [{WHEN}] "GET {URL} HTTP/1.1" 200 5 "-" "Firefox/1"'
CADDY = {
    "level": "info",
    "ts": VIEW.time,
    "request": {"method": "GET", "uri": URL, "headers": {"Cookie": ["a=b; id=kim"]}},
    "user_id": "kim",
    "status": 200,
    "resp_headers": {"X-User": ["kim"]},
}
TRAEFIK = {
    "ClientUsername": "kim",
    "DownstreamStatus": 200,
    "RequestMethod": "GET",
    "RequestPath": URL,
    "StartUTC": "2024-01-13T12:00:00.000000000Z",
    "request_X-User": "kim",
    "time": "2024-01-13T12:00:09Z",
}
NGINX = {"time_local": WHEN, "remote_user": "kim", "request": f"GET {URL} HTTP/2", "status": "200"}


@pytest.fixture
def read(tmp_path):
    return Folder(tmp_path)


@pytest.mark.parametrize(
    ("line", "log_format", "user_field"),
    [
        (f"example.org:443 {COMBINED}", None, None),
        (f'{COMBINED} "198.51.100.7"', None, None),
        (COMBINED.replace("192.0.2.1 - kim", "kim - -"), None, "%h"),
        (
            COMBINED,
            r'LogFormat "%h %l %u %t \"%r\" %>s %O \"%{Referer}i\" \"%{User-agent}i\"" c',
            None,
        ),
        (
            f'[{WHEN}] "GET {URL} HTTP/1.1" 200 10.0.0.1:80, 10.0.0.2:80 "kim"',
            "log_format m '[$time_local] \"$request\" '\n '$status $upstream_addr \"$http_x_u\"';",
            "$http_x_u",
        ),
        (
            f"2024-01-13 12:00:00.000\t{URL}\tkim",
            r"%{%F %T}t.%{msec_frac}t\t%U%q\t%{id}C",
            "cookie:id",
        ),
        (
            f"{WHEN} GET {URL} HTTP/1.1 a=b; id=kim",
            "$time_local $request $http_cookie",
            "cookie:id",
        ),
        (f"{VIEW.time}.000|h{URL}|kim", "$msec|$host$uri$is_args$args|${remote_user}", None),
        (
            json.dumps({"level": "info", "ts": 1, "msg": "up"}) + "\n" + json.dumps(CADDY),
            None,
            None,
        ),
        (json.dumps(CADDY), None, "cookie:id"),
        (json.dumps(CADDY), None, "%{X-User}o"),
        (json.dumps(TRAEFIK), None, None),
        (json.dumps(TRAEFIK), None, "http_x_user"),
        (json.dumps(NGINX), None, None),
    ],
    ids=lambda value: "",
)
@pytest.mark.parametrize("end", ["\n", ""], ids=["whole", "no line end"])
def test_one_view_in_every_format(read, line, log_format, user_field, end):
    assert read({"a": line + end}, log_format=log_format, user_field=user_field) == [VIEW]
    assert not read.rejects


def test_an_odd_line_changes_nothing_about_its_neighbours(read):
    lines = [COMBINED.replace("kim", f"u{number}") + "\n" for number in range(900)]
    clean = read({"a": "".join(lines)})
    lines[400:400] = [COMBINED[:70] + "\n", "\n", COMBINED.replace("web", "x" * 9000) + "\n"]
    assert read({"a": "".join(lines)}) == clean
    assert (len(clean), [reject.line for reject in read.rejects]) == (900, [401, 403])


def test_rotated_files_that_overlap_count_each_line_once(read):
    lines = [COMBINED.replace("kim", user) + "\n" for user in "abbcd"]
    files = {"log": "".join(lines[1:]), "log.1.gz": gzip.compress("".join(lines[:4]).encode())}
    assert sorted(view.user for view in read(files)) == list("abbcd")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"user_field": "cookie:id"}, "no field 'http_cookie'.*remote_addr"),
        ({"log_format": "%h %l %u %{x}i"}, "needs a time"),
        ({"log_format": "%h%u"}, "nothing separates"),
        ({"user_pattern": "("}, "--user-pattern"),
    ],
)
def test_bad_settings(read, options, message):
    with pytest.raises(SettingsError, match=message):
        read({"a": COMBINED}, **options)
