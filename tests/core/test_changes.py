"""Late changes, re-exports, repeats, spam flags and limits: one example of each rule."""

import pytest

from support import event, fed, post, run, view
from tagreplay import Pipeline
from tagreplay.blocks import Block
from tagreplay.events import parse_event
from tagreplay.state.tables import MemoryStore
from tagreplay_streams.store import RocksStore

NAMES = "bll", "lr-t", "lr-n", "mp-r"


def after(*runs):
    """A pipeline that has taken each list of events in a run of its own."""
    store = MemoryStore()
    for events in runs:
        with Pipeline(NAMES, store=store) as pipeline:
            fed(pipeline, events)
    return Pipeline(NAMES, store=store)


def tags(pipeline, name, user="bob", k=10):
    return pipeline.suggest(user, "r", recommender=name, k=k)


def delete(time, user="ann", **more):
    return event("delete", time, user, resource="r", **more)


@pytest.mark.parametrize(
    ("newer", "public", "own"),
    [
        (post(20, "ann", "r", "new"), ["new"], ["new"]),
        (post(20, "ann", "r", "new", append=True), ["new", "old"], ["new", "old"]),
        (post(20, "ann", "r", "old", private=True), [], ["old"]),
        (delete(20), [], []),
    ],
)
def test_an_older_change_never_undoes_a_newer_one(newer, public, own):
    pipeline = after([newer], [post(10, "ann", "r", "old", private=False)])
    assert (tags(pipeline, "mp-r"), tags(pipeline, "bll", "ann")) == (public, own)
    assert pipeline.report().counts["late"] == 1


def test_late_tags_keep_their_own_time():
    pipeline = after([post(100, "ann", "r1", "recent"), post(200, "bob", "r1", "x")])
    assert pipeline.feed([post(10, "ann", "r2", "ancient")]) == []
    assert tags(pipeline, "bll", "ann") == ["recent", "ancient"]


def test_a_view_yields_as_of_its_own_time_from_what_is_known_now():
    late = [
        post(10, "ann", "r", "seen"),
        event("concept", 10, "ann", concept="c", tags=["filed"]),
        event("membership", 10, "ann", group="g"),
        post(30, "ann", "r", "unseen"),
        event("concept", 30, "ann", concept="c", tags=["later"]),
    ]
    views = [
        view(20, "bob", "user", owner="ann"),
        view(20, "bob", "concept", concept="c", group="g"),
    ]
    assert tags(after([*views, post(40, "cat", "s", "x")], late), "lr-t") == ["filed", "seen"]


def test_a_late_view_is_in_no_recent_window():
    late = [view(1, "bob", "search", query="ancient"), view(990, "bob", "search", query="recent")]
    pipeline = after([post(1000, "bob", "r", "x")], late)
    assert (tags(pipeline, "lr-t"), tags(pipeline, "lr-n")) == (["recent"], ["ancient", "recent"])


def test_a_late_erasure_applies_at_the_watermark():
    pipeline = after([post(50, "ann", "r", "x")], [event("erase", 10, "ann")])
    pipeline.feed([post(40, "ann", "r", "blocked"), post(60, "ann", "s", "back")])
    assert tags(pipeline, "bll", "ann") == ["back"]
    pipeline.feed([event("erase", 10, "ann")])  # the old file again
    assert tags(pipeline, "bll", "ann") == ["back"]


def test_a_post_from_the_scored_time_on_is_scored_as_of_the_watermark():
    pipeline = after([post(95, "ann", "r1", "seen"), post(100, "ann", "r2", "open")])
    block = Block.of(map(parse_event, [post(39, "bob", "r3", "x"), post(40, "ann", "r3", "y")]))
    [prediction] = pipeline.take(block, scored_from=40).rows()
    assert (prediction.time, prediction.suggested["bll"]) == (40, ["seen"])
    assert pipeline.report().counts["late"] == 1


def test_the_later_modification_wins_and_its_tags_date_from_the_post():
    old, new = (post(10, "ann", "r", tag, modified=n) for tag, n in (("old", 500), ("new", 600)))
    for exports in (old, new), (new, old):
        pipeline = after([post(20, "ann", "s", "between")], *([each] for each in exports))
        assert tags(pipeline, "bll", "ann") == ["between", "new"]


@pytest.mark.parametrize(
    ("runs", "is_public"),
    [
        ([[(True, None)], [(False, None)]], False),
        ([[(False, None)], [(True, None)]], False),
        ([[(True, None), (False, None)]], True),
        ([[(True, 20)], [(False, 20)]], False),
        ([[(True, 20)], [(False, 21)]], True),
        ([[(False, 21)], [(True, 20)]], True),
    ],
)
def test_where_no_time_orders_two_runs_private_wins(runs, is_public):
    exports = [[post(10, "ann", "r", "x", private=p, modified=m) for p, m in each] for each in runs]
    assert tags(after(*exports), "mp-r") == ["x"] * is_public


def test_each_export_of_a_bookmark_counts(tmp_path):
    for modified, private in enumerate([1, 0, 1], 11):
        (tmp_path / "ann.html").write_text(
            "<!DOCTYPE NETSCAPE-Bookmark-file-1><DL><DT>"
            f'<A HREF="r" ADD_DATE="1700000000" LAST_MODIFIED="17000000{modified}" '
            f'PRIVATE="{private}" TAGS="x">Title</A></DL>'
        )
        run("replay", "ann.html", "--state", "s", "--recommenders", "mp-r", cwd=tmp_path)
        with Pipeline(["mp-r"], store=RocksStore(tmp_path / "s")) as pipeline:
            assert tags(pipeline, "mp-r") == ([] if private else ["x"])


@pytest.mark.parametrize(
    ("events", "expected", "repeated"),
    [
        ([post(2, "ann", "r", "a")], ["a"], 1),
        ([post(2, "bob", "r", "b")], ["a", "b"], 0),
        ([post(2, "ann", "r", "b")], ["b"], 0),
        ([post(2, "ann", "r", "b"), post(3, "ann", "r", "a")], ["a"], 0),
        ([post(2, "ann", "r", "b"), post(1, "ann", "r", "a")], ["b"], 1),
        ([post(3, "ann", "r", "b"), post(2, "ann", "r", "c"), post(4, "ann", "r", "c")], ["c"], 0),
        ([post(2, "ann", "r", "a", private=True)], [], 0),
        ([delete(2)], [], 0),
        ([event("spam", 2, "ann")], [], 0),
        ([event("erase", 2, "ann")], [], 0),
    ],
    ids=[
        *("retried", "another user", "edited", "edited back", "the old one again"),
        *("the latest by time", "private", "deleted", "spam", "erased"),
    ],
)
def test_only_the_same_event_repeats_an_id(events, expected, repeated):
    pipeline = after([{**each, "id": 7} for each in (post(1, "ann", "r", "a"), *events)])
    assert tags(pipeline, "mp-r", "cat") == expected
    assert pipeline.report().counts.get("repeated", 0) == repeated


@pytest.mark.parametrize(
    "withdrawal",
    [
        post(2, "ann", "r", "a", private=True),
        delete(2),
        *(event(k, 2, "ann") for k in ("spam", "erase")),
    ],
)
def test_a_withdrawal_counts_again_at_another_time(withdrawal):
    undoing = [event("spam", 3, "ann", spam=False), post(4, "ann", "r", "a", private=False)]
    pipeline = after([{**withdrawal, "id": 7}, *undoing, {**withdrawal, "id": 7}])
    assert tags(pipeline, "mp-r") == ["a"]
    pipeline.feed([{**withdrawal, "id": 7, "time": 5}])
    assert tags(pipeline, "mp-r") == []


def test_a_flag_hides_posts_and_concepts_until_it_is_lifted():
    pipeline = after(
        [
            post(1, "eve", "r", "before"),
            event("concept", 1, "eve", concept="c", tags=["filed"]),
            view(2, "eve", "search", query="dropped"),
            event("spam", 3, "eve"),
            post(4, "eve", "r", "during", append=True),
            post(4, "eve", "s", "unscored"),
            view(5, "eve", "search", query="ignored"),
            view(6, "bob", "concept", concept="c"),
        ]
    )
    assert [tags(pipeline, name, user) for name in NAMES for user in ("bob", "eve")] == [[]] * 8
    pipeline.feed([event("spam", 7, "eve", spam=False), post(8, "eve", "t", "after")])
    assert (tags(pipeline, "mp-r"), tags(pipeline, "lr-t")) == (["before", "during"], ["filed"])
    assert tags(pipeline, "bll", "eve") == ["after", "during", "unscored", "before"]
    assert tags(pipeline, "lr-t", "eve") == []
    assert (pipeline.report().posts, pipeline.report().counts["spam"]) == (1, 3)


@pytest.mark.parametrize(
    ("flags", "hidden"),
    [
        ([(2, True), (3, False)], False),
        ([(3, False), (2, True)], False),
        ([(3, True), (2, False)], True),
        ([(2, True), (2, False)], True),
        ([(2, False), (2, True)], True),
    ],
)
@pytest.mark.parametrize("time", [1, 9], ids=["in time", "late"])
def test_the_latest_flag_holds(flags, hidden, time):
    events = [event("spam", at, "eve", spam=spam) for at, spam in flags]
    assert tags(after([post(time, "eve", "r", "x"), *events]), "mp-r") == ["x"] * (not hidden)


@pytest.mark.parametrize("order", [1, -1])
def test_a_flag_outlasts_an_erasure(order):
    removals = [[event("spam", 1, "eve")], [event("erase", 2, "eve")]][::order]
    assert tags(after(*removals, [post(3, "eve", "r", "viagra")]), "mp-r") == []


def test_an_append_that_has_no_room_adds_no_tags():
    many = " ".join(f"t{number}" for number in range(999))
    pipeline = after([post(1, "ann", "r", many), post(2, "ann", "r", "a b", append=True)])
    assert len(tags(pipeline, "mp-r", k=2000)) == 999
    pipeline.feed([post(3, "ann", "r", "a t1", append=True)])
    assert len(tags(pipeline, "mp-r", k=2000)) == 1000
    pipeline.feed([post(4, "ann", "r", "b", append=True, private=True)])
    assert (tags(pipeline, "mp-r"), tags(pipeline, "bll", "ann", 2)) == ([], ["a", "t0"])
    assert pipeline.report().counts["overfull"] == 2


def test_a_window_keeps_the_latest_thousand_views():
    views = [view(n // 2 / 100, "bob", "tag", tags=[f"{n:04}"]) for n in range(1201)]
    pipeline = after(views[:600], views[700:], views[600:700])
    assert tags(pipeline, "lr-t", k=2) == ["0201", "0202"]
    pipeline.feed([view(0, "bob", "tag", tags=["0000"])])
    assert tags(pipeline, "lr-t", k=2) == ["0201", "0202"]
