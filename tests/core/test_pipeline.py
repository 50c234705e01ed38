"""The pipeline: its arguments, the views that wait, the checkpoint, and erasure from the log."""

from contextlib import closing
from typing import ClassVar

import pytest

from support import event, post, random_events, view
from tagreplay import Pipeline, Recommender, SettingsError, StateError
from tagreplay.blocks import Block
from tagreplay.events import parse_event
from tagreplay.experiments.impressions import Answer, Click, Trial
from tagreplay.state.tables import MemoryStore
from tagreplay_producers.site import Site


def test_a_bare_string_is_one_name():
    pipeline = Pipeline("lr-t+bll", exclude_users="alice")
    scored = pipeline.feed([post(1, "alice", "r", "x"), post(2, "a", "r", "web w")])
    assert [(each.user, list(each.suggested)) for each in scored] == [("a", ["lr-t+bll"])]
    assert [each.tag for each in pipeline.advise("a", chosen="web")] == ["w"]


def test_one_calls_events_are_sorted_and_ties_keep_their_order():
    pipeline = Pipeline("bll")
    rows = [post(3, "a", "s", "x"), post(1, "a", "r", "z"), post(1, "a", "r", "edited")]
    scored = pipeline.feed(rows)
    assert [(each.time, each.suggested["bll"]) for each in scored] == [(1, []), (3, ["edited"])]
    assert "late" not in pipeline.report().counts


def test_views_that_wait_change_no_answer():
    events = [*map(parse_event, random_events(2, 600, late=True))]
    waiting, prompt = (Pipeline(["lr-n", "lr-t+bll"]) for _ in range(2))
    for number, each in enumerate(events):
        assert waiting.feed([each]) == prompt.take(Block.of([each])).rows()
        if number % 7 == 0:
            assert waiting.suggest(each.user) == prompt.suggest(each.user)
        if number % 11 == 0:
            assert waiting.report() == prompt.report()


def test_a_commit_covers_views_that_wait():
    store = MemoryStore()
    pipeline = Pipeline("lr-t", store=store)
    pipeline.feed([view(1, "a", "tag", tags=["seen"])])
    pipeline.commit()
    assert Pipeline("lr-t", store=store).suggest("a") == ["seen"]


@pytest.mark.parametrize(("failing", "stored"), [("before_commit", 0), ("after_commit", 1)])
def test_the_state_is_written_between_a_modes_two_steps(failing, stored):
    def fail():
        raise OSError("full")

    store = MemoryStore()
    with closing(Pipeline("bll", store=store)) as pipeline:
        getattr(pipeline, failing).append(fail)
        pipeline.feed([post(1, "a", "r", "x")])
        with pytest.raises(OSError, match="full"):
            pipeline.commit()
        with pytest.raises(StateError, match="reopen"):
            pipeline.feed([view(2, "a", "tag", tags=["x"])])
    assert Pipeline("bll", store=store).report().posts == stored


def trial(user, resource, *tags):
    return Trial(5, user, resource, "bll", "bll", False, {"bll": Answer(list(tags), 1)})


def left_after_erasing(user, entries, site=None, first=()):
    pipeline = Pipeline("bll", site=site)
    pipeline.feed([post(1, user, "r", "web own user"), post(2, "bob", "r", "web"), *first])
    for entry in entries:
        (pipeline.log.click if isinstance(entry, Click) else pipeline.log.begin)(entry)
    pipeline.feed([event("erase", 9, user)])
    return pipeline.log.read(0, 100)


@pytest.mark.parametrize("name", ["li", "42", "tag"])
def test_erasure_takes_the_entries_by_or_about_the_user_and_no_others(name):
    about = [
        Click(name),
        trial(name, "r"),
        trial("bob", "r", "web", "own"),
        Click("bob", href=f"https://example.org/user/{name}/web"),
        Click("bob", href=f"/posts?author={name}&page=2"),
        Click("bob", href=f"/app#/@{name}"),
        Click("bob", href="/about", page=f"/users/{name}"),
        Click("bob", href="/tag/web+Own"),
        Click("bob", href="/?q=web%20own"),
        Click("bob", tag="OWN"),
    ]
    others = [
        trial("bob", name, "web", name, "owner"),
        Click(f"{name}x"),
        Click("bob", href="/item/42?page=42", title="42", path="ul > li.tag", position=42),
        Click("bob", href=f"/user/{name}-2", title=f"{name} things of my own"),
        Click("bob", href=f"/tag/{name}", tag=name),
        Click("bob", href="http://[broken/user/ann"),
    ]
    assert left_after_erasing(name, [*about, *others]) == others


def test_the_site_profile_says_whom_a_link_is_about():
    about, other = (Click("bob", href=f"/url/{'a' * 32}/{owner}") for owner in ("42", "43"))
    assert left_after_erasing("42", [about, other], Site.load("bibsonomy")) == [other]


def test_erasure_finds_the_tags_of_a_user_who_was_flagged_first():
    flagged = [event("spam", 3, "eve"), post(4, "bob", "s", "web")]
    assert left_after_erasing("eve", [trial("bob", "r", "own")], first=flagged) == []


def test_the_library_leaves_no_erased_name_in_the_log():
    with Pipeline("bll", store=(store := MemoryStore())) as pipeline:
        pipeline.log.click(Click("zqxname"))
        pipeline.log.begin(trial("zqxname", "r"))
    with Pipeline("bll", store=store) as pipeline:
        pipeline.feed([event("erase", 1, "zqxname")])
    assert b"zqx" not in b"".join(key + value for key, value in store.entries.items())


def test_a_purge_reaches_an_erasure_that_is_the_latest_event():
    pipeline = Pipeline(["bll"], store=(store := MemoryStore()))
    pipeline.feed([post(1, "someone", "r", "peculiar"), event("erase", 2, "someone")])
    pipeline.commit(purge=True)
    stored = b"".join(store.entries.values())
    assert b"someone" not in stored
    assert b"peculiar" not in stored


def test_questions_take_the_spellings_that_events_and_line_ups_do():
    pipeline, start = Pipeline("lr-t+bll:window=5m", window="30d"), 1_710_000_000
    pipeline.feed([post(start - n, "u", f"r{n}", "old") for n in (900, 901)])
    pipeline.feed([post(start, "u", "r", "new")])
    for time in start + 1, (start + 1) * 1000, "2024-03-09T16:00:01Z":
        assert pipeline.suggest("u", recommender="LR-T+BLL:window=5m", time=time) == ["new", "old"]
    assert pipeline.suggest("u", time="2025-01-01") == ["old", "new"]
    assert pipeline.report().window_seconds == 30 * 86_400


@pytest.mark.parametrize("answer", ["abc", None])
def test_a_caught_failure_does_not_pass_for_a_commit(answer):
    class Careless(Recommender, frozen=True):
        name: ClassVar = "careless"

        def suggest(self, query):
            return answer

    with (
        pytest.raises(StateError, match="is lost"),
        Pipeline([Careless()]) as pipeline,
        pytest.raises(SettingsError, match="not a list"),
    ):
        pipeline.feed([post(1, "u", "r", "a")])


def test_blocks_that_are_read_ahead_give_the_same_lists_through_purges():
    events = random_events(5, 1500, removals=0.05)
    blocks = list(Block.of(map(parse_event, events)).pieces(40))
    found = []
    for ahead in False, True:
        pipeline = Pipeline(["lr-t+bll", "learned"])
        found.append([])
        meanwhile = pipeline.evaluator.catch_up
        for block in pipeline.engine.read_ahead(blocks, meanwhile) if ahead else blocks:
            found[-1] += pipeline.take(block).rows()
            pipeline.commit(purge=True)
    assert found[0] == found[1] != []
