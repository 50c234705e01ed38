"""Backups, a full disk and damaged state: never a wrong number."""

import resource
import shutil
from contextlib import closing

import pytest

from support import post, random_events, read_lines, run, run_json, wait_for, write_events
from tagreplay import Pipeline, StateError
from tagreplay.state.tables import MemoryStore
from tagreplay_streams.store import RocksStore


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """An input, the state that it leaves, and its totals and predictions."""
    folder = tmp_path_factory.mktemp("finished")
    path = write_events(folder / "in", random_events(1, 4000, users=30, resources=300, removals=0))
    totals = run_json("replay", path, "--state", folder / "s", "--predictions", folder / "out")
    return path, folder / "s", (totals, (folder / "out").read_bytes())


def test_a_backup_taken_while_running_continues_exactly(tmp_path, finished, start):
    path, _, expected = finished
    out, state = tmp_path / "out", tmp_path / "s"
    pace = "--speed", 3000, "--commit-interval", 0.05
    process = start("replay", path, "--state", state, "--predictions", out, *pace)
    wait_for(lambda: out.exists() and out.stat().st_size > 20_000)
    run("state", "backup", state, tmp_path / "backup")
    assert process.poll() is None
    process.kill()
    process.wait()
    assert 0 < run_json("state", "info", tmp_path / "backup")["counts"]["events"] < 4000
    assert "not empty" in run("state", "restore", tmp_path / "backup", state, status=1).stderr
    run("state", "restore", tmp_path / "backup", tmp_path / "new")
    totals = run_json("replay", path, "--state", tmp_path / "new", "--predictions", out)
    assert (totals, out.read_bytes()) == expected


@pytest.mark.parametrize("with_predictions", [True, False])
def test_running_out_of_space_loses_and_doubles_nothing(tmp_path, finished, with_predictions):
    path, _, expected = finished
    size, out = 500_000, tmp_path / "out"
    command = "replay", path, "--state", tmp_path / "s", "--commit-interval", 0, "--cache-mb", 1
    command += "--speed", 20_000  # many commits make the state's log outgrow the input
    # The predictions are made to fill up first in one case, and the state does in the other.
    command += ("--predictions", "/dev/full") if with_predictions else ()
    limit = resource.RLIM_INFINITY if with_predictions else size
    failed = run(
        *command,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert "No space left" in failed.stderr or "too large" in failed.stderr
    totals = run_json("replay", path, "--state", tmp_path / "s", "--predictions", out)
    assert totals == expected[0]
    assert expected[1].endswith(out.read_bytes())


def test_a_large_commit_is_whole_or_absent_and_its_loss_is_noticed(tmp_path, tmp_path_factory):
    def changes(value, count=5000):
        yield b"first", None
        yield from ((b"k%05d" % number, value * 1000) for number in range(count))

    def failing():
        yield from changes(b"c")
        raise OSError("no space left")

    with closing(RocksStore(tmp_path)) as store:
        store.write([(b"first", b"1")])
        store.write(changes(b"a"))
        before = shutil.copytree(tmp_path, tmp_path_factory.mktemp("before") / "state")
        store.write(changes(b"b"))
        with pytest.raises(StateError, match="no space left"):
            store.write(failing())
    with closing(RocksStore(tmp_path)) as store:
        assert list(store.scan(b"")) == list(changes(b"b"))[1:]
    assert not (tmp_path / "incoming.sst").exists()
    shutil.copy(tmp_path / "written", before)
    with pytest.raises(StateError, match="last commits are missing"):
        RocksStore(before)


def test_nothing_is_stored_after_a_commit_has_failed():
    class Full(MemoryStore):
        def write(self, changes):
            changes = list(changes)
            if any(b"r3" in (value or b"") for _, value in changes):
                raise StateError("full")
            super().write(changes)

    store = Full()
    with closing(Pipeline(["bll"], store=store)) as pipeline:
        pipeline.feed([post(1, "u", "r1", "a"), post(2, "u", "r2", "b")])
        pipeline.commit()
        stored = dict(store.entries)
        pipeline.feed([post(3, "u", "r3", "c")])
        with pytest.raises(StateError, match="full"):
            pipeline.commit()
        with pytest.raises(StateError, match="reopen"):
            pipeline.engine.commit()
    assert store.entries == stored


def largest(state):
    return max((f for f in state.glob("rocksdb/0*")), key=lambda file: file.stat().st_size)


def overwrite_middle(file):
    data = file.read_bytes()
    file.write_bytes(data[: len(data) // 3] + bytes(len(data) // 3) + data[len(data) // 3 * 2 :])


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: largest(state).unlink(),
        lambda state: largest(state).write_bytes(largest(state).read_bytes()[:1000]),
        lambda state: overwrite_middle(largest(state)),
        lambda state: (state / "rocksdb/CURRENT").unlink(),
        lambda state: next(state.glob("rocksdb/MANIFEST*")).write_bytes(b""),
        lambda state: shutil.rmtree(state / "rocksdb"),
    ],
    ids=["removed", "cut short", "overwritten", "no CURRENT", "no manifest", "no database"],
)
def test_damaged_state_is_refused_every_time(tmp_path, finished, damage):
    damage(state := shutil.copytree(finished[1], tmp_path / "s"))
    # New posts, as pages are read only when they are needed.
    later = [{**each, "time": each["time"] + 1e6} for each in read_lines(finished[0])]
    path = write_events(tmp_path / "later", later)
    for _ in range(2):
        done = run("replay", path, "--state", state, status=1)
        assert f"the state {state}" in done.stderr
        assert not done.stdout
