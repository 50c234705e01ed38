"""Start-up, skewed sites, larger input, and kills."""

import os
import random
import sys
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np

from inputs import write_jsonl
from measure import command, compile_engine, row, start
from tagreplay import Interaction, Pipeline, Post, kernels
from tagreplay.events import json_lines
from tagreplay_producers.synthetic import synthetic_traffic
from tagreplay_streams.store import RocksStore

REOPEN = """
import sys
from tagreplay import Pipeline
from tagreplay_streams.store import RocksStore
assert Pipeline(["lr-t+bll"], store=RocksStore(sys.argv[1])).suggest("u0")
"""


def start_up(folder, posts, seed):
    """Whole processes on small jobs."""
    row("`--help`", f"{command('--help').seconds:.2f} s")
    small = write_jsonl(folder / "small.jsonl", 1000, seed)
    cold = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "nothing-compiled")}
    row("1,000 posts, nothing compiled", f"{command('replay', small, env=cold).seconds:.2f} s")
    row("`demo`, nothing compiled", f"{command('demo', env=cold).seconds:.2f} s")
    row("5,000 posts, compiling", f"{command('demo', '--size', 5000, env=cold).seconds:.2f} s")
    row("1,000 posts, compiled", f"{command('replay', small, env=cold).seconds:.2f} s")


def growth(folder, posts, seed):
    """`lr-t+bll` on unsorted input at two sizes, ten times apart, and reopening the state."""
    compile_engine()
    for size in posts, 10 * posts:
        with (folder / "in").open("wb") as file:
            file.writelines(map(json_lines, synthetic_traffic(size, seed)))
        state = folder / f"state-{size}"
        cost = command("replay", folder / "in", "--recommenders", "lr-t+bll", "--state", state)
        reopening = command("-c", REOPEN, state, program=[sys.executable])
        first = f"first suggestion after {reopening.seconds:.1f} s"
        row(f"{size:,} posts", f"{cost.seconds:.1f} s", f"{cost.megabytes:.0f} MB", first)


def endurance(folder, posts, seed):
    """Memory of the default line-up over 20 paced minutes, with a cache that fills early."""
    path, speed = write_jsonl(folder / "in", posts, seed), 6 * 365 * 86_400 / 1200
    process = start("replay", path, "--state", folder / "state", "--speed", speed, "--cache-mb", 64)
    threading.Thread(target=process.communicate).start()
    samples = []
    with suppress(FileNotFoundError, ProcessLookupError):
        while process.returncode is None:
            pages = Path(f"/proc/{process.pid}/statm").read_text().split()[1]
            samples.append(int(pages) * os.sysconf("SC_PAGESIZE") >> 20)
            time.sleep(1)
    if process.wait():
        sys.exit(f"failed with status {process.returncode}")
    tenths = np.array_split(samples, 10)
    row(f"highest MB in each tenth of {len(samples)} s", *(str(part.max()) for part in tenths))


def skew(folder, posts, seed):
    """The default line-up's mean time for a post, while a history of each size grows by a tenth."""
    chance = random.Random(seed)
    kernels.compile_now()

    def tags():
        return tuple(f"t{int(50_000 ** chance.random())}" for _ in range(4))

    cases = {
        "one user's posts": (200_000, lambda n: [Post(n * 60.0, "u", f"r{n}", tags())]),
        "two tags' joint uses": (
            100_000,
            lambda n: [Post(n * 60.0, "u", f"r{n}", ("a", "b", *tags()))],
        ),
        "one resource's taggers": (
            50_000,
            lambda n: [
                *[Interaction(n * 60.0 - 9, f"u{n}", "resource", resource="r")] * (n >= history),
                Post(n * 60.0, f"u{n}", "r", tags()),
            ],
        ),
        "one user page's tags": (
            50_000,
            lambda n: [
                Interaction(n * 60.0 - 9, f"v{n % 50}", "user", owner="u"),
                Post(n * 60.0, f"v{n % 50}" if n >= history else "u", f"r{n}", (f"new{n}",)),
            ],
        ),
    }
    for name, (largest, events) in cases.items():
        costs = []
        for history in largest // 10, largest:
            with closing(RocksStore()) as store:
                # The history is learned under a cheap line-up, and indexed on reopening.
                cheap = Pipeline(["lr-n"], store=store)
                cheap.step([event for n in range(history) for event in events(n)])
                cheap.commit()
                pipeline, seconds = Pipeline(store=store), []
                for n in range(history, history + 200 + history // 10):
                    batch, started = events(n), time.process_time()
                    pipeline.step(batch)
                    seconds.append(time.process_time() - started)
            costs.append(np.mean(seconds[200:]) * 1e6)
        ratio = f"{costs[1] / costs[0]:.1f}x"
        row(f"{name}: {largest:,}", f"{costs[1]:.0f} µs", f"{ratio} that at a tenth")


def kills(folder, posts, seed):
    """100 SIGKILLs at random moments of one run of the default line-up."""
    path, chance = write_jsonl(folder / "in", posts // 30, seed), random.Random(seed)

    def arguments(name):
        return "replay", path, "--state", folder / name, "--predictions", folder / f"{name}.jsonl"

    def result(name):
        with (folder / "totals").open("wb") as totals:
            command(*arguments(name), "--json", stdout=totals)
        return (folder / "totals").read_bytes(), (folder / f"{name}.jsonl").read_bytes()

    out, sizes = folder / "killed.jsonl", set()
    for attempt in range(100):
        before = out.stat().st_mtime_ns if out.exists() else 0
        process = start(*arguments("killed"), "--speed", 150_000, "--commit-interval", 0.02)
        # One in five dies while it starts, and the others once they have opened their output.
        while (
            attempt % 5
            and process.poll() is None
            and not (out.exists() and out.stat().st_mtime_ns > before)
        ):
            time.sleep(0.01)
        time.sleep(chance.uniform(0, 0.6))
        process.kill()
        process.communicate()
        sizes.add(out.stat().st_size if out.exists() else 0)
    same = result("killed") == result("unbroken")
    row("100 kills", f"at {len(sizes)} lengths of output", "identical" if same else "DIFFERENT")
    if not same:
        sys.exit(1)
