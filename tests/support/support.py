"""Events to test with, and ways to run the command."""

import json
import random
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests/data"
SIX = "bll,lr-t,lr-n,lr-t+bll,lr-n+bll,bll+mp-r"
COMMAND = [sys.executable, "-m", "tagreplay_cli"]


def shared(name):
    """Outside data, which is no part of the project: a test that needs it skips without it."""
    path = ROOT.parent / "shared" / name
    if not path.exists():
        pytest.skip(f"../shared/{name} is not here")
    return path


def post(time, user, resource, tags, **more):
    fields = {"time": time, "user": user, "resource": resource, "tags": tags.split()}
    return {"type": "post", **fields, **more}


def view(time, user, page, **more):
    return {"type": "interaction", "time": time, "user": user, "page": page, **more}


def event(kind, time, user, **more):
    return {"type": kind, "time": time, "user": user, **more}


def random_events(seed, count, *, late=False, users=4, resources=5, removals=0.02):
    """A small crowded site, where every type of event meets every other, often in one second."""
    chance = random.Random(seed)
    names = [f"u{number}" for number in range(users)]
    time, events = 1000.0, []
    for _ in range(count):
        time += chance.choice([0, 0, chance.uniform(0, 5), chance.uniform(0, 40)])
        user, owner = chance.choice(names), chance.choice(names)
        resource, concept = f"r{chance.randrange(resources)}", chance.choice("xy")
        tags = [f"t{int(40 * chance.random() ** 2)}" for _ in range(chance.randrange(6))]
        kind = chance.random()
        if kind < removals:
            made = event(chance.choice(["spam", "erase", "erase"]), time, user)
        elif kind < 0.35:
            more = chance.choice([{"private": True}, {"private": False}, {"append": True}, {}, {}])
            made = post(time, user, resource, " ".join(tags), **more)
        elif kind < 0.43:
            made = event("delete", time, user, resource=resource)
        elif kind < 0.47:
            made = event("concept", time, user, concept=concept, tags=tags)
        elif kind < 0.52:
            made = event("membership", time, user, group="g", member=chance.random() < 0.7)
        else:
            page, fields = chance.choice(
                [
                    ("tag", {"tags": tags}),
                    ("user", {"owner": owner}),
                    ("user", {"owner": owner}),
                    ("resource", {"resource": resource}),
                    ("detail", {"owner": owner, "resource": resource}),
                    ("copy", {"owner": owner, "resource": resource}),
                    ("concept", {"concept": concept}),
                    ("concept", {"concept": concept, "owner": owner}),
                    ("concept", {"concept": concept, "group": "g"}),
                    ("search", {"query": ""}),
                ]
            )
            if page == "search" or chance.random() < 0.15:
                fields["query"] = " ".join(["the", *tags])
            made = view(time, user, page, **fields)
        if late and chance.random() < 0.08:
            made["time"] -= chance.uniform(0, 100)
        if chance.random() < 0.1:
            made["id"] = str(len(events))
        events.append(made)
        if chance.random() < 0.3 and "id" in (again := chance.choice(events)):
            events.append(again if late else {**again, "time": time})
    return events


def write_events(path, events):
    path.write_text("".join(json.dumps(each) + "\n" for each in events))
    return path


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def run(*arguments, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=120, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return done


def run_json(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def finish(process, status=0):
    """Wait for a started command, and return what it wrote to standard error."""
    _, errors = process.communicate(timeout=120)
    assert "Traceback" not in errors, errors
    assert process.returncode == status, errors
    return errors


def served_at(process):
    """The address on which a started command says that it serves."""
    while not (found := re.search(r"http://(127\.0\.0\.1:\d+)", line := process.stderr.readline())):
        assert line, "the command has ended"
    return found[1]


def results(folder, *arguments):
    """The totals and the predictions file of `replay` or `monitor`."""
    totals = run_json(*arguments, "--predictions", folder / "predictions.jsonl")
    return totals, read_lines(folder / "predictions.jsonl")
