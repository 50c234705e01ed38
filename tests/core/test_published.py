"""The published recommenders against their formulas, written out plainly."""

import math
from collections import Counter

import numpy as np
import pytest

import transcription
from support import fed, random_events
from tagreplay import Pipeline


def norm(scores):
    total = sum(scores.values())
    return Counter({tag: value / total for tag, value in scores.items()})


def formulas(posts, user, resource, time):
    standing = {key: versions[-1] for key, versions in posts.items() if versions[-1].tags}
    public = {key: set(post.tags) for key, post in standing.items() if not post.private}
    own = [post.tags for key, post in standing.items() if key[0] == user]
    n_u = Counter(tag for tags in own for tag in tags)
    n_r = Counter(tag for tag, _ in transcription.assignments(posts, time, user, None, resource))
    bll = norm({t: sum((time - tags[t]) ** -0.5 for tags in own if t in tags) for t in n_u})

    def jaccard(a, b):
        both = sum(a in tags and b in tags for tags in public.values())
        return both and both / sum(a in tags or b in tags for tags in public.values())

    ac = norm({t: bll[t] + sum(s * jaccard(t, j) for j, s in norm(n_r).items()) for t in bll})
    return {
        "mp": Counter(tag for tags in public.values() for tag in tags),
        "mp-u": n_u,
        "mp-r": n_r,
        "mp-u+mp-r": norm(n_u) + norm(n_r),
        "bll-ac": ac,
        "bll-ac+mp-r": ac + norm(n_r),
        "cf-ut:refresh=1:neighbours=2": neighbours(public, user, resource, by_tag=True),
        "cf-ur:refresh=1:neighbours=2": neighbours(public, user, resource, by_tag=False),
        "folkrank:refresh=1": folkrank(public, user, resource),
    }


def neighbours(public, user, resource, by_tag):
    def vector(name):
        mine = [(item, tags) for (owner, item), tags in public.items() if owner == name]
        return Counter(x for item, tags in mine for x in (tags if by_tag else [item]))

    def cosine(a, b):
        size = math.hypot(*a.values()) * math.hypot(*b.values())
        return round(sum(a[x] * b[x] for x in a) / (size or 1), 12)

    cosines = {u: cosine(vector(user), vector(u)) for u, r in public if r == resource and u != user}
    if not cosines or not vector(user):
        return None
    scores, floor = Counter(), sorted(cosines.values())[-2:][0]
    for other, value in cosines.items():
        scores.update(dict.fromkeys(public[other, resource], (value + 1e-9) * (value >= floor)))
    return +scores


def folkrank(public, user, resource):
    facts = [((0, u), (1, r), (2, t)) for (u, r), tags in public.items() for t in tags]
    nodes = sorted({node for fact in facts for node in fact})
    links, kinds = np.zeros((len(nodes), len(nodes))), np.array([kind for kind, _ in nodes])
    for fact in facts:
        places = [nodes.index(node) for node in fact]
        links[np.ix_(places, places)] += 1 - np.eye(3)

    def run(preferred):
        sizes = np.bincount(kinds)[kinds]
        preference = 1 + sizes * np.array([node in preferred for node in nodes])
        preference = preference / np.bincount(kinds, preference)[kinds]
        weights = 1 / sizes
        for _ in range(10):
            weights = 0.7 * links @ (weights / links.sum(0)) + 0.3 * preference
        return weights

    gains = run({(0, user), (1, resource)}) - run(())
    return {
        name: g for (kind, name), g in zip(nodes, gains, strict=True) if kind == 2 and g > 1e-12
    }


@pytest.mark.parametrize("seed", range(25))
def test_rankings_follow_the_formulas(seed):
    events = random_events(seed, 400, late=seed % 2, users=6, resources=12, removals=0.004)
    site = transcription.Site()
    for event in events:
        site.take(event)
    site.move_to(time := site.watermark + 10)
    posts = transcription.all_versions(transcription.visible(site.events, time))
    for name, scores in formulas(posts, "0", "0", time).items():
        pipeline = Pipeline([name])
        fed(pipeline, events)
        found = pipeline.suggest("0", "0", k=10, time=time)
        if scores is not None:
            best = sorted(scores.values(), reverse=True)[:10]
            assert [scores[tag] for tag in found] == pytest.approx(best), name


def test_girp_and_the_recent_window():
    days = [(0, ["old", "both"]), (40, ["both"]), (50, ["new"])]
    pipeline = Pipeline(["girp", "mp-u-recent"])
    pipeline.feed(
        {"type": "post", "time": d * 86400, "user": "u", "resource": d, "tags": t} for d, t in days
    )
    # both: 2/4 · ln 4 · (ln 3)^-ln 4 = 0.61; new: 1/4 · ln 2 · (ln 2)^-ln 2 = 0.22; old: 0.2204.
    assert pipeline.suggest("u", recommender="girp") == ["both", "new", "old"]
    assert pipeline.suggest("u", recommender="mp-u-recent") == ["both", "new"]
