"""Evidence from the user's own posts and page views."""

from itertools import islice
from math import log1p

from tagreplay.indexes.timelines import Entry, Timelines
from tagreplay.ranking import by_score
from tagreplay.recommenders.bll import Bll
from tagreplay.recommenders.last_requests import LrN, LrT
from tagreplay.recommenders.learned.evidence import Evidence

_STEPS = [0.2 * 0.8**place for place in range(24)]  # the weights of the user's latest posts
_MOST_PEERS = 200


def history(evidence: Evidence) -> None:
    query, own, columns = evidence.query, evidence.own, evidence.columns
    posts = evidence.index(Timelines).timelines[query.user].posts[: -len(_STEPS) - 1 : -1]
    if not posts:
        return
    recency: dict[str, float] = {}
    freshness: dict[str, float] = {}
    for step, (time, _, tags) in zip(_STEPS, posts, strict=False):
        fresh = (1 + max(query.time - time, 0) / 10) ** -0.2
        for tag in tags:
            if tag in recency:
                recency[tag] += step
            else:
                recency[tag], freshness[tag] = step, fresh
    active, (time, _, previous) = query.ask(Bll()), posts[0]
    evidence.found.update(active, previous[:12], by_score(recency, 8), own.top(8))
    columns["bll"], columns["previous"] = _by_rank(active), dict.fromkeys(previous, 1.0)
    columns["recency"], columns["freshness"] = recency, freshness
    evidence.context["experience"] = log1p(own.posts) / 6
    evidence.context["haste"] = 1 - log1p(max(query.time - time, 0)) / 16
    if evidence.resource_tags:
        _shared_past(evidence, posts)

    def look_up() -> None:
        counts = {tag: own.counts[tag] for tag in own.counts.keys() & evidence.found}
        columns["own_share"] = {tag: count / (own.posts + 1) for tag, count in counts.items()}
        columns["own_count"] = {tag: 0.3 + log1p(count) / 6 for tag, count in counts.items()}

    evidence.lookups.append(look_up)


def _shared_past(evidence: Evidence, posts: list[Entry]) -> None:
    """What the user did on resources that share tags or taggers with this one."""
    query, leading = evidence.query, evidence.resource_tags
    resources, whole = query.folksonomy.resources, sum(leading.values())
    peers = dict(islice(reversed(resources[query.resource or ""].posts.items()), _MOST_PEERS))
    similar: dict[str, float] = {}
    declined: dict[str, float] = {}
    trust: dict[str, float] = {}
    likeness = 0.0
    for _, resource, tags in posts:
        earlier = resources[resource]
        known = earlier.cloud().counts() if len(earlier.posts) > 1 else tags
        if shared := [*filter(known.__contains__, leading)]:
            like = (sum(map(leading.__getitem__, shared)) / whole) ** 2
            likeness += like
            for tag in tags:
                similar[tag] = similar.get(tag, 0) + like
            for tag in shared:
                if tag not in tags:
                    declined[tag] = declined.get(tag, 0) + 0.2
        for peer in earlier.posts.keys() & peers.keys():
            if peer != query.user and (theirs := earlier.posts[peer]).public:
                same = len(set(tags).intersection(theirs.tags))
                trust[peer] = trust.get(peer, 0) + (same / (len(tags + theirs.tags) - same)) ** 2
    agreeing = {
        tag: weight / (weight + 1)
        for weight, peer in sorted(zip(trust.values(), trust, strict=True))
        if peers[peer].public
        for tag in peers[peer].tags
    }
    evidence.found.update(by_score(similar, 8), by_score(agreeing, 10))
    evidence.columns["similar"] = {tag: value / (likeness + 0.1) for tag, value in similar.items()}
    evidence.columns["agreeing"], evidence.columns["declined"] = agreeing, declined
    previous = posts[0][2]
    evidence.context["overlap"] = sum(leading.get(tag, 0) for tag in previous) / len(previous)
    evidence.context["likeness"] = min(likeness, 1)


def interactions(evidence: Evidence) -> None:
    for name, recommender in (("lr_t", LrT()), ("lr_n", LrN())):
        tags = evidence.query.ask(recommender)[:6]
        evidence.found.update(tags)
        evidence.columns[name] = _by_rank(tags)


def _by_rank(tags: list[str]) -> dict[str, float]:
    return {tag: rank**-0.5 for rank, tag in enumerate(tags, 1)}
