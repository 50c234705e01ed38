"""What the dashboard's feed shows of a post's suggestions."""

import pytest

from support import event, post, view
from tagreplay import Pipeline
from tagreplay.blocks import Block
from tagreplay.events import parse_event

NAMES = "bll", "lr-t", "mp", "learned-full"


def take(pipeline, *events):
    return pipeline.take(Block.of(map(parse_event, events)))


def test_it_leaves_out_what_may_come_from_private_posts_and_views():
    found = take(
        Pipeline(NAMES),
        post(1, "bob", "elsewhere", "common known sought"),
        post(1, "bob", "r", "given"),
        post(2, "ann", "r1", "hidden known given chosen entitled own", private=True),
        post(3, "ann", "r2", "own"),
        view(4, "ann", "search", query="unheard sought given"),
        post(5, "ann", "r", "chosen", title="Entitled"),
    )
    assert [each.time for each in found.feed] == [1, 1, 3, 5]
    made, shown = found.rows()[-1], found.feed[-1]
    assert {"hidden", "known"} < {*made.suggested["bll"]}
    assert shown.suggested["bll"] == ["own", "chosen", "entitled", "given"]
    assert shown.suggested["lr-t"] == ["given"]
    assert shown.suggested["mp"] == ["common", "given", "own"]
    assert not {"hidden", "known", "unheard", "sought"} & {*shown.suggested["learned-full"]}


@pytest.mark.parametrize(
    ("earlier", "explained"),
    [
        (post(1, "ann", "r1", "web"), True),
        (post(1, "ann", "r1", "web", private=True), False),
        (view(1, "ann", "search", query="web"), False),
    ],
)
def test_a_reason_tells_of_no_view_and_no_private_post(earlier, explained):
    shown = take(Pipeline(["learned"]), earlier, post(2, "ann", "r2", "web")).feed[-1]
    assert shown.suggested == {"learned": ["web"]}
    assert any(shown.reasons.get("learned", ())) == explained


@pytest.mark.parametrize(
    ("change", "cleared"),
    [
        (post(3, "cat", "r", "divorce", private=True), True),
        (post(1.5, "cat", "r", "divorce", private=True), True),
        (event("delete", 3, "cat", resource="r"), True),
        (event("spam", 3, "cat"), True),
        (event("erase", 3, "cat"), True),
        (post(3, "cat", "new", "x", private=True), False),
        (event("delete", 3, "cat", resource="never"), False),
    ],
)
def test_it_is_emptied_when_something_public_is_withdrawn(change, cleared):
    pipeline = Pipeline(["mp-r"])
    found = take(pipeline, post(1, "cat", "r", "divorce"), post(2, "bob", "r", "law"))
    assert found.feed[-1].suggested == {"mp-r": ["divorce"]}
    # A post of the same timestamp is still offered the tag.
    found = take(pipeline, change, post(3, "dan", "r", "law"))
    assert found.feed_cleared == cleared
    assert any("divorce" in each.suggested["mp-r"] for each in found.feed) != cleared
    assert [each.user for each in take(pipeline, post(4, "eve", "r", "law")).feed] == ["eve"]


def test_a_large_page_that_was_viewed_stays_out_of_the_feed():
    pipeline, tags = Pipeline(["lr-t"]), " ".join(f"t{n:03}" for n in range(200))
    pipeline.feed([post(1, "v", "r1", tags), view(2, "u", "user", owner="v")])
    predictions = pipeline.take(Block.of([parse_event(post(3, "u", "r2", "t001"))]))
    assert predictions.rows()[0].suggested["lr-t"][:2] == ["t000", "t001"]
    assert predictions.feed[0].suggested == {"lr-t": ["t001"]}
    assert "user's page" in pipeline.advise("u")[0].reason
