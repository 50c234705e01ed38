"""Who can read what the commands and the library write, and what a killed process leaves."""

import os
import subprocess
import tempfile

import pytest

from calling import stored
from support import event, post, random_events, run, wait_for, write_events
from tagreplay import Pipeline
from tagreplay.private_files import scratch_folder
from tagreplay_streams import store
from tagreplay_streams.backups import copy_state
from tagreplay_streams.store import RocksStore


@pytest.fixture(autouse=True)
def _generous_umask():
    before = os.umask(0)
    yield
    os.umask(before)


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def exposed(path):
    """The files that others can reach and read."""
    if not path.stat().st_mode & 0o077:
        return []
    return [path] if path.is_file() else [file for each in path.iterdir() for file in exposed(each)]


def test_outputs_are_private_even_if_they_existed(tmp_path):
    events = write_events(tmp_path / "in", random_events(1, 200))
    (out := tmp_path / "out").mkdir()
    for name in "state", "study", "holdout":
        (out / name).mkdir()
    for name in "predictions", "rejects", "events", "study/report.html", "holdout/bll.result":
        (out / name).touch()
    given = events, "--recommenders", "bll"
    run("replay", *given, "--state=state", "--predictions=predictions", cwd=out)
    run("convert", events, "--output=events", "--rejects=rejects", cwd=out)
    run("study", *given, "--output=study", cwd=out)
    run("holdout", *given, "--output=holdout", cwd=out)
    assert exposed(out) == []


def test_the_library_closes_a_state_and_its_copies_to_others(tmp_path, monkeypatch):
    (tmp_path / "state/rocksdb").mkdir(parents=True)
    (tmp_path / "volume").mkdir()
    monkeypatch.setattr(store, "_LARGEST_BATCH", 1 << 14)

    def changes():
        for number in range(100):
            yield b"%03d" % number, b"secret"
        assert (tmp_path / "state/incoming.sst").exists()
        assert exposed(tmp_path) == []

    state = RocksStore(tmp_path / "state")
    state.write(changes())
    state.copy_to(tmp_path / "snapshot")
    state.close()
    copy_state(tmp_path / "state", tmp_path / "backup")
    copy_state(tmp_path / "backup", tmp_path / "volume")
    assert exposed(tmp_path) == []


def test_erasure_reaches_a_temporary_state(temporary):
    pipeline = Pipeline(["bll"], store=(state := RocksStore()))
    pipeline.feed([post(1, "ann", "r", "zqsecret"), post(2, "bob", "r", "web")])
    pipeline.commit()
    state._db.flush()  # as it would once its buffer is full
    assert b"zqsecret" in stored(state.directory)
    pipeline.feed([event("erase", 3, "ann"), post(4, "bob", "s", "web")])
    pipeline.engine.purge()
    assert b"zqsecret" not in stored(state.directory)
    pipeline.close()
    assert not any(temporary.iterdir())


def test_the_next_run_removes_what_a_killed_one_left_and_nothing_else(temporary, start):
    (temporary / "tagreplay-study").mkdir()
    killed, running = (start("convert", "-", stdin=subprocess.PIPE) for _ in range(2))
    wait_for(lambda: len(list(temporary.glob("*/pipe0"))) == 2)
    killed.kill()
    killed.wait()
    run("recommenders")
    assert len(list(temporary.iterdir())) == 2
    line = '{"type":"post","time":1,"user":"u","resource":"r","tags":["a"]}\n'
    running.stdin.write(line)
    running.stdin.close()
    running.stdin = None
    assert running.stdout.read() == line
    assert running.wait() == 0
    assert [path.name for path in temporary.iterdir()] == ["tagreplay-study"]


def test_a_scratch_folder_outlasts_a_sweep_by_its_own_process(temporary):
    with scratch_folder() as first, scratch_folder() as second:
        assert {*temporary.iterdir()} == {first, second}
