"""`--state`: crashes, repeats, later files and erasure, on RocksDB."""

import gzip
import json
import random
import signal
import time

import pytest

from support import SIX, event, post, random_events, run, run_json, view, wait_for, write_events
from tagreplay import Pipeline, Post
from tagreplay.blocks import Block
from tagreplay_consumers.reports.predictions import PredictionsFile
from tagreplay_producers.intake import Intake
from tagreplay_streams.embedded.replay import Replay
from tagreplay_streams.store import RocksStore


@pytest.fixture
def replay(tmp_path):
    """Replay into a named state, and return the totals and the predictions file."""

    def replay(name, *files):
        out = tmp_path / f"{name}.jsonl"
        totals = run_json("replay", *files, *options(tmp_path, name))
        return totals, out.read_bytes()

    return replay


def options(folder, name):
    return (
        "--state",
        folder / name,
        "--predictions",
        folder / f"{name}.jsonl",
        "--recommenders",
        SIX,
    )


@pytest.fixture
def traffic(tmp_path):
    events = random_events(1, 6000, users=40, resources=300, removals=0.003)
    return write_events(tmp_path / "traffic.jsonl", events)


def test_sigkill_at_random_moments(tmp_path, traffic, replay, start):
    unbroken = replay("unbroken", traffic)
    chance, out, sizes = random.Random(1), tmp_path / "killed.jsonl", set()
    pace = "--speed", 15_000, "--commit-interval", 0.03
    for attempt in range(16):
        before = out.stat().st_size if out.exists() else 0
        process = start("replay", traffic, *options(tmp_path, "killed"), *pace)
        if attempt % 4:  # the others die while starting, opening the state or reading
            wait_for(lambda: (out.exists() and out.stat().st_size > before) or process.poll() == 0)  # noqa: B023
        time.sleep(chance.uniform(0, 0.25 if attempt % 4 else 0.7))
        process.kill()
        assert process.wait() in (0, -signal.SIGKILL), process.stderr.read()
        sizes.add(out.stat().st_size if out.exists() else 0)
    assert len(sizes) > 5
    assert replay("killed", traffic) == unbroken


class Crash(BaseException):
    pass


class FailingStore(RocksStore):
    def __init__(self, directory, writes):
        super().__init__(directory)
        self.writes = writes

    def write(self, changes):
        self.writes -= 1
        if self.writes == 0:
            raise Crash
        super().write(changes)


def test_crash_before_every_commit(tmp_path, monkeypatch):
    path = write_events(tmp_path / "in.jsonl", random_events(4, 90, resources=20, removals=0.04))

    def attempt(name, writes):
        store = FailingStore(tmp_path / name, writes)
        try:
            pipeline = Pipeline(SIX.split(","), store=store)
        except Crash:
            return None
        try:
            out = tmp_path / f"{name}.jsonl"
            file = PredictionsFile(out, pipeline.state, 5, continuing=True)
            replay = Replay(pipeline, [file], commit_interval=0)
            monkeypatch.setattr(type(replay._commits), "due", True)
            report = replay.run(Block.joined([*Intake().read([path]).blocks()]).pieces(4))
            pipeline.engine.seal()
            pipeline.commit(purge=True)
        except Crash:
            return None
        finally:
            store.close()
        return report, out.read_bytes()

    unbroken, writes = attempt("unbroken", -1), 1
    while attempt(f"s{writes}", writes) is None:
        assert attempt(f"s{writes}", -1) == unbroken
        writes += 1
    assert writes > 15


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_stops_cleanly_and_a_second_process_is_refused(
    tmp_path, traffic, replay, start, stop
):
    out = tmp_path / "stopped.jsonl"
    process = start("replay", traffic, *options(tmp_path, "stopped"), "--speed", 1000, "--json")
    wait_for(lambda: out.exists() and out.stat().st_size)
    second = run("replay", traffic, *options(tmp_path, "stopped"), status=1)
    assert "in use by another process" in second.stderr
    process.send_signal(stop)
    stdout, stderr = process.communicate(timeout=30)
    assert process.returncode == 130
    assert "continues from here" in stderr
    assert 0 < json.loads(stdout)["events"] < 6000
    assert replay("stopped", traffic) == replay("unbroken", traffic)


def test_same_grown_recompressed_and_later_files(tmp_path, replay):
    events = random_events(5, 900, resources=80, removals=0)
    events[100:100] = [view(events[100]["time"], "u0", "tag", tags=["twice"])] * 2
    whole = replay("whole", write_events(tmp_path / "all.jsonl", events))

    # The first file ends between two identical lines, the second within a timestamp.
    cut = next(n for n in range(600, 900) if events[n]["time"] == events[n - 1]["time"])
    log = write_events(tmp_path / "log.jsonl", events[:101])
    first = replay("parts", log)
    assert replay("parts", log) == first
    grown = tmp_path / "log.1.gz"
    grown.write_bytes(gzip.compress(write_events(log, events[:cut]).read_bytes()))
    replay("parts", grown)
    assert replay("parts", grown, write_events(log, events[cut:])) == whole


def test_an_older_file_is_learned_as_late_and_only_once(tmp_path, replay):
    replay("s", write_events(tmp_path / "new.jsonl", [post(100, "a", "r1", "new")]))
    old = write_events(tmp_path / "old.jsonl", [post(50, "a", "r2", "old")])
    replay("s", old)
    totals, lines = replay("s", old, write_events(tmp_path / "next", [post(200, "a", "r3", "x")]))
    assert (totals["events"], totals["posts"], totals["late"]) == (3, 2, 1)
    assert json.loads(lines.splitlines()[-1])["suggested"]["bll"] == ["new", "old"]


def test_blocks_out_of_order_are_known_again_after_a_restart(tmp_path):
    """`--follow` gives such blocks when lines come late."""
    blocks = [Block.of([Post(time, "a", str(time), ("x",))]) for time in (50, 90, 10, 60)]
    for skipped in 0, 4:
        with Pipeline("bll", store=RocksStore(tmp_path)) as pipeline:
            replay = Replay(pipeline, commit_interval=3600)
            assert replay.run(blocks).counts["events"] == 4
            assert replay.repeats.skipped == skipped


def test_a_foreign_predictions_file_is_not_overwritten(tmp_path, replay):
    path = write_events(tmp_path / "in.jsonl", [post(1, "a", "r", "x")])
    replay("s", path)
    (tmp_path / "s.jsonl").write_text("precious\n" * 50)
    assert "not this state's" in run("replay", path, *options(tmp_path, "s"), status=1).stderr
    assert (tmp_path / "s.jsonl").read_text() == "precious\n" * 50


def test_erasure_reaches_the_disk_and_old_files_do_not_undo_it(tmp_path, replay):
    def on_disk():
        return b"".join(p.read_bytes() for p in (tmp_path / "s").rglob("*") if p.is_file())

    history = [post(1, "zq7vxk", "r", "w9jy3f"), view(2, "a", "user", owner="zq7vxk")]
    replay("s", write_events(tmp_path / "1", [*history, post(3, "a", "r", "web")]))
    assert b"zq7vxk" in on_disk()
    replay("s", write_events(tmp_path / "2", [event("erase", 4, "zq7vxk")]))
    totals, _ = replay(
        "s", tmp_path / "1", write_events(tmp_path / "3", [post(3, "zq7vxk", "q", "w9jy3f")])
    )
    assert (totals["posts"], totals["erased"]) == (1, 1)
    assert b"zq7vxk" not in on_disk()
    assert b"w9jy3f" not in on_disk()
