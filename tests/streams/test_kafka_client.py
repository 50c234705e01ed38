"""A worker's Kafka client: its readiness, and its thread."""

import sys

from brokers import Topics
from calling import Client
from support import finish, post, run, run_json, wait_for, write_events

# aiokafka's fetcher has no locks: a seek from elsewhere may delete the buffer that it is draining.
SEEKING = """
import asyncio, sys
from aiokafka.consumer.fetcher import Fetcher
from tagreplay_cli.main import main
from tagreplay_streams.worker.service import Worker

seek, take, dropped = Fetcher.seek_to, Worker._take, []

def seek_to(fetcher, *arguments):
    if fetcher._loop is not asyncio.get_running_loop():
        print("a seek from another thread", file=sys.stderr)
    seek(fetcher, *arguments)

async def take_all_but_the_first(worker, message):
    await take(worker, message) if dropped else dropped.append(message)

Fetcher.seek_to, Worker._take = seek_to, take_all_but_the_first
main()
"""
IMPATIENT = """
from tagreplay_cli.main import main
from tagreplay_streams.worker import backend

backend._APPLY_SECONDS = 1
main()
"""


def test_every_seek_is_on_the_fetchers_thread(tmp_path, topics, start):
    """A worker seeks when it is given a partition, and when a rebalance has dropped a record."""
    run("produce", write_events(tmp_path / "in", [post(1, "ann", "r", "x")]), *topics.options)
    worker = "worker", "--recommenders", "bll", "--until-end", *topics.options
    assert "another thread" not in finish(start(*worker, program=[sys.executable, "-c", SEEKING]))
    assert run_json("monitor", "--until-end", *topics.options)["posts"] == 1


def test_a_worker_is_unready_while_the_brokers_are_away(tmp_path, faulty, start):
    topics = Topics(faulty.address)
    run("produce", write_events(tmp_path / "1", [post(1, "ann", "r", "x")]), *topics.options)
    command = "worker", "--port", 0, "--recommenders", "bll", *topics.options
    worker = Client(start(*command, program=[sys.executable, "-c", IMPATIENT]))
    wait_for(lambda: worker.send("GET", "/readyz")[0] == 200)
    faulty.close()
    try:
        wait_for(lambda: worker.send("GET", "/readyz")[0] == 503, 20)
        assert worker.send("GET", "/healthz")[0] == 200
        status, answer = worker.send("POST", "/v1/events", post(3, "bob", "r", "x"))[:2]
        assert (status, "do not answer" in str(answer)) == (503, True)
    finally:
        faulty.start()
    wait_for(lambda: worker.send("GET", "/readyz")[0] == 200)
    run("produce", write_events(tmp_path / "2", [post(2, "ann", "s", "y")]), *topics.options)
    wait_for(lambda: "y" in worker.tags("ann"))
