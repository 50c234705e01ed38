"""Reading on several cores gives what one core gives."""

import gzip
import os
import subprocess
import sys
from contextlib import closing
from functools import partial
from itertools import count, islice

import pytest

from folders import Folder
from tagreplay import InputError
from tagreplay_producers.files import processes, source
from tagreplay_producers.files.processes import Child, Cores

LINE = '::1 - {user} [01/Jan/2020:00:{n:02}:00 +0000] "GET /tag/t{n} HTTP/1.1" {status} 1\n'
LOG = "".join(
    LINE.format(user="uv-"[n % 3], n=n * 7 % 60, status=("x", 200, 200, 302, 200)[n % 5])
    for n in range(300)
)
EVENTS = "".join(f'{{"type": "spam", "time": {n % 9}, "user": {n or "{"}}}\n' for n in range(200))


@pytest.fixture
def spread(monkeypatch):
    """Call it to have a child from the first task on. It returns the tasks that the child got."""
    given = []
    submit = Child.submit

    def waiting_for_the_start(child, function, task):
        call = submit(child, function, task)
        if function not in dict(given):
            call.result()
        given.append((function, task))
        return call

    def spread():
        monkeypatch.setattr(processes, "_ALONE", 1)
        monkeypatch.setattr(processes, "_cores", lambda: 2)
        monkeypatch.setattr(Child, "submit", waiting_for_the_start)
        return given

    monkeypatch.setattr(source, "_CHUNK", 500)
    return spread


def test_events_rejects_and_counts_are_the_same(tmp_path, spread):
    read = Folder(tmp_path)
    files = {"a": LOG + "x" * 2 * source.MAX_LINE + "\n" + LOG, "b": gzip.compress(EVENTS.encode())}

    def outcome():
        events, traffic = read(files), read.traffic
        marks = [mark for block in traffic.blocks() for mark in block.fingerprints]
        return events, marks, read.rejects, list(traffic.dropped.items()), traffic.rejected

    alone = outcome()
    given = spread()
    assert outcome() == alone
    assert len(given) > 8
    assert [reject.line for reject in read.rejects][59:62] == [296, 301, 302]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(EVENTS.encode() * 20)[:-20], "cut short"),
        (EVENTS + '{"type": "spam", "time": "1/2/2020", "user": 1}\n' + EVENTS, "a:201: time"),
    ],
    ids=["truncated", "ambiguous"],
)
def test_a_fatal_fault_comes_after_the_same_rejects(tmp_path, spread, content, message):
    read, rejects = Folder(tmp_path), []
    for prepare in (lambda: None), spread:
        prepare()
        with pytest.raises(InputError, match=message):
            read({"a": content})
        rejects.append(read.rejects)
    assert rejects[0] == rejects[1]


def double_or_die(parent, number):
    if number == 3 and os.getpid() != parent:
        os._exit(1)
    return 2 * number


def test_the_tasks_of_a_child_that_dies_are_done_here(spread):
    given = spread()
    with closing(Cores()) as cores:
        doubled = cores.map(partial(double_or_die, os.getpid()), count())
        assert list(islice(doubled, 50)) == list(range(0, 100, 2))
    assert 3 in [task for _, task in given]


def test_a_child_needs_no_main_guard_and_ends_with_a_killed_parent(tmp_path):
    (script := tmp_path / "script.py").write_text(
        "import os\n"
        "from tagreplay_producers.files.processes import Child\n"
        "import subprocess; subprocess.DEVNULL = None\n"  # so that the child shares the pipe
        "print((child := Child()).submit(abs, -7).result(), flush=True)\n"
        "os.kill(os.getpid(), 9)\n"
    )
    # The pipe ends only when the child has, too.
    done = subprocess.run([sys.executable, script], stdout=subprocess.PIPE, timeout=60)
    assert (done.stdout, done.returncode) == (b"7\n", -9)
