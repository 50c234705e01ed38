"""The contract that every recommender keeps."""

import gc

import pytest

from support import event, post, random_events, view
from tagreplay import Pipeline, SettingsError
from tagreplay.recommenders import BUILT_IN
from tagreplay.state.tables import MemoryStore

# Those on a schedule refresh every few seconds here, as the tests' events span minutes.
NAMES = [name + ":refresh=3" * hasattr(kind, "refresh") for name, kind in BUILT_IN.items()]
every_recommender = pytest.mark.parametrize("name", NAMES)


def lists(name, events):
    return [(p.user, p.suggested[name]) for p in Pipeline([name]).feed(events)]


def snooping(time, user):
    """Every way in which `user` could come across the post of `owner` on `r0`."""
    return [
        view(time, user, "user", owner="owner"),
        view(time, user, "resource", resource="r0"),
        view(time, user, "detail", owner="owner", resource="r0"),
    ]


@every_recommender
def test_deterministic_distinct_and_short(name):
    events = random_events(1, 400, resources=30)
    found = lists(name, events)
    assert found == lists(name, events)
    assert any(tags for _, tags in found)
    assert all(len(set(tags)) == len(tags) <= 10 for _, tags in found)


@every_recommender
def test_answers_before_any_event(name):
    assert Pipeline([name]).advise("u", "r", prefix="a", chosen=["b"]) == []


@every_recommender
def test_sees_neither_the_post_nor_anything_later(name):
    events = random_events(2, 400, resources=30)
    for cut in (events[150]["time"], events[300]["time"]):
        changed = [
            {**e, "tags": ["future"]} if e["time"] >= cut and e.get("tags") else e for e in events
        ]
        before, after = (
            [p.suggested for p in Pipeline([name]).feed(each) if p.time <= cut]
            for each in (events, changed)
        )
        assert before == after


@every_recommender
@pytest.mark.parametrize(
    "hiding",
    [
        [],
        [post(30, "owner", "r0", "secret t0", private=True)],
        [event("spam", 30, "owner")],
        [event("erase", 30, "owner")],
    ],
    ids=["private", "turned private", "spam", "erased"],
)
def test_hidden_posts_reach_nobody_else(name, hiding):
    events = [
        post(5, "other", "r1", "t0", title="same words"),
        post(10, "owner", "r0", "secret t0", title="same words", private=not hiding),
        *snooping(20, "other"),
        *hiding,
        post(40, "other", "r0", "t1", title="same words"),
        post(41, "third", "r0", "t1", title="same words"),
    ]
    assert not any("secret" in tags for _, tags in lists(name, events))


@every_recommender
def test_erasure_leaves_no_trace_in_the_store(name):
    store = MemoryStore()
    with Pipeline([name], store=store) as pipeline:
        pipeline.feed(
            [
                post(1, "owner", "r0", "secret t0", title="secret"),
                post(2, "owner", "r1", "secret", private=True, id="owner-1"),
                event("concept", 3, "owner", concept="c", tags=["secret"]),
                view(3, "owner", "search", query="secret"),
                *snooping(4, "other"),
                post(5, "other", "r0", "t1"),
                event("erase", 6, "owner"),
            ]
        )
    stored = b"".join(key + value for key, value in store.entries.items())
    assert b"other" in stored
    assert b"secret" not in stored
    assert b"\xa5owner" not in stored


@every_recommender
def test_order_within_a_timestamp_and_live_queries_change_nothing(name):
    events = [e for e in random_events(6, 300, resources=30) if "id" not in e]
    # The sort is stable, so the changes to one post keep their order.
    reordered = sorted(events, key=lambda e: (e["time"], -int(e["user"][1:])))
    pipeline, found = Pipeline([name]), []
    for each in reordered:
        found += pipeline.feed([each])
        advice = pipeline.advise("u0", "r1", prefix="T1", chosen=["t1"])
        assert all(s.tag.startswith("t1") and s.tag != "t1" and s.reason for s in advice)
    expected = Pipeline([name]).feed(events)
    assert sorted(found, key=lambda p: (p.time, p.user)) == sorted(
        expected, key=lambda p: (p.time, p.user)
    )


@every_recommender
def test_leaves_no_cycles(name):
    """The command all but turns the garbage collector off."""
    events, pipeline = random_events(3, 400, resources=30), Pipeline([name])
    pipeline.feed(events[:200])
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        pipeline.feed(events[200:230])
        gc.collect()
        # Other tests' threads leave garbage too.
        assert not [each for each in gc.garbage if type(each).__module__.startswith("tagreplay.")]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


@every_recommender
def test_survives_save_and_load(name):
    events, store, found = random_events(3, 300, resources=30), MemoryStore(), []
    for start in range(0, len(events), 37):
        pipeline = Pipeline([name], store=store)
        found += [(p.user, p.suggested[name]) for p in pipeline.feed(events[start : start + 37])]
        pipeline.commit()
    assert found == lists(name, events)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("best", "try bll"), ("bll:n=3", "its parameters: d"), ("lr-n:n=0", ">= 1")],
)
def test_bad_names_and_parameters(name, cause):
    with pytest.raises(SettingsError, match=cause):
        Pipeline([name])
