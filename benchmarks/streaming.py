"""The Kafka pipeline beside its peers, on one broker. The broker's CPU time is left out."""

import os
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import numpy as np

from inputs import write_jsonl
from measure import command, finish, row, start
from tagreplay.envelopes import Metrics
from tagreplay_producers.bus.clients import Reader

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from brokers import OUTSIDE, Server, Topics

PEER = [os.environ.get("PEERS_PYTHON", sys.executable), str(Path(__file__).with_name("peers.py"))]
WORKER = "worker", "--recommenders", "lr-t+bll", "--until-end"


@contextmanager
def broker(folder):
    """noida-db: Tansu takes seconds to form a group, and has wrong end offsets for batches."""
    if OUTSIDE:
        yield OUTSIDE
    else:
        with closing(Server("noida", folder / "broker")) as server:
            yield server.address


def sample(folder, posts, seed):
    """A quarter of the traffic: the file, and its number of events."""
    command("demo")  # leaves the compiled code on disk
    path = write_jsonl(folder / "events.jsonl", posts // 4, seed)
    return path, path.read_bytes().count(b"\n")


def rate(work, events, cost, *more):
    row(work, f"{events:,} events", f"{events / cost.cpu_seconds:,.0f} per CPU-second", *more)
    return events / cost.cpu_seconds


def peers(folder, posts, seed):
    """Whole processes. The peers and the bridge get one event a record; the worker, envelopes."""
    path, events = sample(folder, posts, seed)
    with broker(folder) as address:
        plain, own = Topics(address), Topics(address)
        rate("`produce --plain`", events, command("produce", path, "--plain", *plain.options))
        rate("`produce`", events, command("produce", path, *own.options))
        views = sum(b'"interaction"' in line for line in path.read_bytes().splitlines())
        rates = {}
        for name, count in (("quix", views), ("faust", views // 8)):
            source = address, plain.broker.topic("requests"), count, folder / name
            program = PEER if name == "quix" else [sys.executable, PEER[1]]
            rates[name] = rate(f"{name} counter", count, command(name, *source, program=program))
        for name, arguments in (
            ("`worker`", (*WORKER, "--state", folder / "state", *own.options)),
            ("`bridge`", ("bridge", "--until-end", *plain.options)),
        ):
            cost = command(*arguments)
            ratios = (f"{events / cost.cpu_seconds / r:.1f}x {peer}" for peer, r in rates.items())
            rate(name, events, cost, *ratios)


def partitions(folder, posts, seed):
    """One worker's cost by partition count, and two workers against one."""
    path, events = sample(folder, posts, seed)
    with broker(folder) as address:
        for count, workers in ((1, 1), (2, 1), (4, 1), (8, 1), (16, 1), (2, 2)):
            topics = Topics(address)
            command("produce", path, "--partitions", count, *topics.options)
            started = [start(*WORKER, *topics.options) for _ in range(workers)]
            costs = [finish(process) for process in started]
            cpu = sum(cost.cpu_seconds for cost in costs)
            seconds = f"{max(cost.seconds for cost in costs):.1f} s"
            row(
                f"{count} partitions",
                f"{workers} workers",
                seconds,
                f"{events / cpu:,.0f} per CPU-second",
            )


def latency(folder, posts, seed):
    """From the sending of a post to reading a metrics record that covers it, at 5,000 events/s."""
    path, events = sample(folder, posts // 3, seed)
    lines = path.read_bytes().splitlines()
    first, last = (msgspec.json.decode(line)["time"] for line in (lines[0], lines[-1]))
    speed = (last - first) / (events / 5000)
    with broker(folder) as address:
        topics = Topics(address)
        started = [
            start("produce", path, "--partitions", 4, "--speed", speed, *topics.options),
            start(*WORKER, *topics.options),
        ]
        while not topics.count("metrics"):
            time.sleep(0.1)
        seen, deadline = [], time.time() + 120
        with closing(Reader(topics.broker)) as reader:
            reader.follow({(topics.broker.topic("metrics"), 0): 0})
            while not seen or not seen[-1][1].final:
                if time.time() > deadline:
                    sys.exit("the pipeline did not finish")
                for records in reader.poll(1).values():
                    seen += [
                        (time.time(), msgspec.json.decode(r.value, type=Metrics)) for r in records
                    ]
        for process in started:
            finish(process)
    # Each record counts with its oldest post. The first seconds, in which the worker joins its
    # group and catches up, are left out.
    seen = [pair for pair in seen if pair[1].sent]  # the others cover no new post
    delays = [(now - metrics.sent) * 1000 for now, metrics in seen if now > seen[0][0] + 5]
    median, p99 = np.percentile(delays, [50, 99])
    row("post to metric", f"{len(delays)} records", f"median {median:.0f} ms", f"p99 {p99:.0f} ms")
