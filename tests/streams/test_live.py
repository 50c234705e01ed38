"""Live time, repeats and floods, on `serve` and on a worker behind the bridge."""

import time

import pytest

from calling import Client, now, serve, stored
from support import event, finish, post, run, run_json, view, wait_for, write_events
from tagreplay import Delete, Interaction
from tagreplay.live_time import Incoming, SiteClock
from tagreplay_consumers.web.quota import BURST, PER_SECOND, Quota
from tagreplay_consumers.web.replies import RefusalError

SEARCH = {"type": "interaction", "user": "eve", "page": "search", "query": "x"}


class Embedded:
    def __init__(self, request, history):
        self._start = request.getfixturevalue("start")
        self._state = "--state", request.getfixturevalue("tmp_path") / "state"
        run("replay", history, "--recommenders", "bll,lr-t+bll", *self._state)
        self.site = serve(self._start, *self._state)

    def restart(self):
        self.site.process.kill()
        self.site.process.wait()
        self.site = serve(self._start, *self._state)


class OnKafka:
    def __init__(self, request, history):
        self._start = request.getfixturevalue("start")
        self._options = request.getfixturevalue("topics").options
        run("produce", history, "--partitions", 2, *self._options)
        self._bridge = self._start("bridge", *self._options)
        worker = "worker", "--port", 0, "--recommenders", "bll,lr-t+bll"
        self.site = Client(self._start(*worker, *self._options))
        wait_for(lambda: self.site.send("GET", "/readyz")[0] == 200)

    def restart(self):
        self._bridge.terminate()
        finish(self._bridge)
        self._bridge = self._start("bridge", *self._options)


@pytest.mark.parametrize("mode", [Embedded, OnKafka])
def test_live_time(request, tmp_path, mode):
    history = [post(1000, "ann", "old", "web"), view(2000, "ann", "search", query="divorce")]
    live = mode(request, write_events(tmp_path / "history", history))

    def scored_and_late(*events):
        def counts():
            totals = live.site.get("/v1/dashboard")["totals"]
            return totals["posts"], totals["late"]

        before = counts()
        for each in events:
            live.site.events(each)
        return tuple(new - old for new, old in zip(counts(), before, strict=True))

    # A server answers as of the clock, so the search is long past.
    assert live.site.tags("ann") == ["web"]
    wait_for(lambda: (live.site.get("/v1/dashboard")["totals"] or {}).get("events") == 2)
    # Lateness goes on from where the files ended. Neither a visitor nor one event moves it.
    assert scored_and_late(post(1900, "ann", "a", "x"), post(1950, "ann", "b", "x")) == (1, 1)
    token = live.site.ok("POST", "/v1/tokens", {"user": "eve"})["token"]
    live.site.ok("POST", "/v1/events", [SEARCH, SEARCH], token=token)
    assert scored_and_late(post(1e9, "bob", "a", "x"), post(2001, "ann", "c", "x")) == (2, 0)
    assert scored_and_late(post(5000, "ann", "d", "x"), post(5001, "ann", "e", "x")) == (2, 0)
    live.restart()
    assert scored_and_late(post(4900, "ann", "f", "x"), post(4950, "ann", "g", "x")) == (1, 1)

    status, problem, _ = live.site.send("POST", "/v1/events", {**SEARCH, "time": time.time() + 900})
    assert (status, "--timezone" in problem["error"]) == (400, True)
    # The site stamps in whole seconds, and the server more finely.
    for number in range(3):
        live.site.events(now("cem", f"r{number}", "secret"))
        live.site.events(event("delete", int(time.time()), "cem", resource=f"r{number}"))
        assert live.site.tags("cem") == []
        assert scored_and_late(post(int(time.time()), "ann", f"s{number}", "x")) == (1, 0)


def test_where_a_live_event_is_placed():
    stamps = ()
    for clock in 10.25, 10.5, 11.5:
        placed, stamps = Incoming(Delete(clock, "a", "r"), False).placed(0, stamps)
        assert placed == clock

    def place(event, timed=True):
        return Incoming(event, timed, received=11.75).placed(30, stamps)[0]

    assert 10.5 < place(Delete(10, "a", "r")) < 10.501
    assert [place(Delete(given, "a", "r")) for given in (9, 10.1, 12, 40)] == [9, 10.1, 12, 40]
    assert place(Interaction(40, "a", "tag", ())) == 11.75
    assert 30 < place(Delete(11.75, "a", "r"), timed=False) < 30.001
    assert SiteClock().after([140, 150], now=100).reached == 100


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_serve_and_replay_know_each_others_events(tmp_path, start, ending):
    state, engine = ("--state", tmp_path / "state"), ("--recommenders", "bll,lr-t+bll")
    request = event("request", 1001, "ann", url="/tag/twice")
    taken = [post(1000, "ann", "r", "divorce"), request, request]
    site = serve(start, *state, "--site", "bibsonomy")
    site.events(now("bob", "r", "x"))
    taken.append(post(int(time.time()), "bob", "s", "moved"))
    for each in taken:
        site.events(each)
    getattr(site.process, ending)()
    site.process.wait()

    later = post(1002, "cem", "r", "x")
    export = write_events(tmp_path / "export", [*taken, request, later])
    assert run_json("replay", export, *state, *engine, "--site", "bibsonomy")["events"] == 5 + 2
    site = serve(start, *state)
    site.events(later, taken[0])
    figures = site.get("/v1/dashboard")
    assert figures["totals"]["events"] == 7
    assert figures["left_out"]["dropped: already in the state"] == 2


def test_a_state_without_posts_keeps_opt_outs_and_takes_erasures(tmp_path, start):
    state = "--state", tmp_path / "state"
    site = serve(start, *state)
    site.ok("PUT", "/v1/opt-out", {"user": "bob", "opt_out": True})
    site.ok("POST", "/v1/clicks", {"user": "zqxclicker"})
    for user in "zqxclicker", "ann":
        site.process.terminate()
        finish(site.process)
        assert b"zqx" in stored(tmp_path / "state")
        run("replay", write_events(tmp_path / "in", [event("erase", 5, user)]), *state)
        assert b"zqx" not in stored(tmp_path / "state")
        site = serve(start, *state)
        assert site.get("/v1/opt-out", user="bob")["opt_out"]
        site.events({**SEARCH, "user": "ann", "query": "zqxsecret"})


def test_a_flood_stops_only_its_own_user(start):
    site = serve(start)
    eve, ann = (site.ok("POST", "/v1/tokens", {"user": user})["token"] for user in ("eve", "ann"))
    sent = [site.send("POST", "/v1/events", [SEARCH] * 1000, token=eve)[0] for _ in range(6)]
    assert sent == [200] * 5 + [429]
    site.ok("POST", "/v1/events", now("ann", "r", "x"), token=ann)
    site.events(*[SEARCH] * 1000)
    site.ok("GET", "/v1/suggest", token=eve, user="eve")


def test_a_quota_fills_again_and_outlasts_a_sweep():
    quota = Quota()
    quota.spend("eve", BURST, now=0)
    for number in range(3000):
        quota.spend(str(number), 1, now=number / 3000)
    with pytest.raises(RefusalError, match="wait 1 s"):
        quota.spend("eve", 2 * PER_SECOND, now=1)
    quota.spend("eve", 2 * PER_SECOND, now=2)
