"""The command as users meet it: output, settings and bad input."""

import gzip
import json
import os
import pty
import re
from urllib.request import urlopen

import pytest

from support import post, read_lines, run, run_json, served_at, view, wait_for, write_events
from tagreplay.state.tables import DEFAULT_CACHE_MB
from tagreplay_cli.settings import Settings

POSTS = [post(n, "someone", f"r{n}", "Web css") for n in range(1, 5)]
LOG = '192.0.2.1 - a [01/Jan/2006:00:00:00 +0000] "GET /tag/web HTTP/1.1" 200 1 "-" "Firefox/1"\n'


@pytest.fixture
def posts(tmp_path):
    return write_events(tmp_path / "posts.jsonl", POSTS)


def test_demo_is_seeded_and_labelled(tmp_path):
    first = run_json("demo", "--size", 200, env={**os.environ, "TMPDIR": str(tmp_path)})
    assert first["synthetic"]
    assert not list(tmp_path.iterdir())
    assert first == run_json("demo", "--size", 200, "--speed", 1e7)
    assert first != run_json("demo", "--size", 200, "--seed", 2)
    assert "Synthetic" in run("demo", "--size", 20).stdout


def test_synthetic_and_real_traffic_never_share_a_state(tmp_path, posts):
    run("replay", posts, "--state", tmp_path / "s")
    assert "real traffic" in run("demo", "--state", tmp_path / "s", status=1).stderr


def test_a_terminal_shows_running_f(start):
    screen, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    start("demo", "--size", 300, "--speed", 50_000, stderr=terminal, env=environment)
    os.close(terminal)
    shown = b""
    while not re.search(rb"\d+%.*F@5 bll 0\.\d+", shown):
        shown += os.read(screen, 4096)
    os.close(screen)
    assert "━".encode() in shown


def test_settings_come_from_option_then_environment_then_file(tmp_path, posts):
    config = tmp_path / "settings.toml"
    config.write_text('k = 2\nrecommenders = ["lr-n"]\nwindow = "1h"\n[synonyms]\ncss = "style"\n')
    environment = {**os.environ, "TAGREPLAY_K": "3", "TAGREPLAY_WINDOW": "2h"}
    options = "--config", config, "--window", "3h", "--predictions", tmp_path / "out"
    result = run_json("replay", posts, *options, env=environment)
    assert (result["k"], result["window_seconds"], *result["recommenders"]) == (3, 10800, "lr-n")
    assert read_lines(tmp_path / "out")[0]["tags"] == ["web", "style"]
    config.write_text("colour = 1")
    assert "'colour'" in run("replay", posts, "--config", config, status=2).stderr


def test_excluded_users_from_a_list_or_a_file(tmp_path):
    path = write_events(tmp_path / "in", [post(1, user, "r", "x") for user in "abcd"])
    (tmp_path / "spammers.txt").write_text("\ufeffa\r\n\r\nb\r\n")
    assert run_json("replay", path, "--exclude-users", f"c,{tmp_path}/spammers.txt")["posts"] == 1


def test_standard_input(posts):
    assert run_json("replay", "-", input=posts.read_text()) == run_json("replay", posts)


def test_bad_lines_are_counted_shown_and_written(tmp_path, posts):
    hostile = json.dumps(post("\x1b]0;owned\x07", "a", "r", "x"))
    posts.write_text(posts.read_text() + '\n{"type": "post", \n' + hostile)
    done = run("replay", posts, "--json", "--rejects", tmp_path / "rejects.jsonl")
    assert (json.loads(done.stdout)["posts"], json.loads(done.stdout)["rejected"]) == (4, 2)
    assert f"{posts}:6: not JSON" in done.stderr
    assert f"{posts}:7: time" in done.stderr
    assert "\x1b" not in done.stderr
    rejects = read_lines(tmp_path / "rejects.jsonl")
    assert [(r["line"], r["text"]) for r in rejects] == [(6, '{"type": "post", '), (7, hostile)]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", [], "holds no posts"),
        (json.dumps(view(1, "a", "tag", tags=[])).encode(), [], "holds no posts"),
        (json.dumps(post(1, "a", "r", "")).encode(), [], "1 posts without tags"),
        (bytes(range(256)) * 9, [], "not recognised"),
        (json.dumps(POSTS[0]).encode() + b"\nx\ny\n", [], "mostly unreadable"),
        (gzip.compress(os.urandom(9000).hex().encode())[:5000], [], "cut short"),
        (LOG.encode(), [], "--site"),
        (LOG.encode(), ["--site", "nowhere"], "bibsonomy"),
        (LOG.encode(), ["--format", "tagrec"], "mostly unreadable"),
        (b"", ["--predictions", "in"], "is an input"),
        (b"", ["--window", "soon"], "not a duration"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_input_ends_with_a_message_and_no_table(tmp_path, content, options, message):
    (tmp_path / "in").write_bytes(content)
    done = run("replay", "in", *options, status=1, cwd=tmp_path)
    assert message in done.stderr
    assert not done.stdout
    assert (tmp_path / "in").read_bytes() == content


@pytest.fixture
def metrics_address(tmp_path, start):
    path = write_events(tmp_path / "in", [*POSTS, post(1e6, "someone", "last", "x")])
    process = start("replay", path, "--port", 0, "--speed", 1000, "--max-idle", 100)
    return served_at(process)


def test_metrics_hold_no_user_or_tag(metrics_address):
    def scrape():
        text = urlopen(f"http://{metrics_address}/metrics").read().decode()
        return text if "tagreplay_scored_posts 4.0" in text else None

    text = wait_for(scrape)
    assert 'tagreplay_f{k="5",recommender="bll",scope="total"} 0.75' in text
    assert "someone" not in text
    assert "css" not in text


def test_prometheus_scrapes_a_replay(metrics_address, prometheus):
    query = prometheus(metrics_address)
    found = wait_for(lambda: query('tagreplay_recall{k="5",recommender="bll",scope="window"}'))
    assert found[0]["value"][1] == "0.75"


def test_the_commands_and_the_library_have_one_size_of_cache():
    assert Settings().cache_mb == DEFAULT_CACHE_MB
