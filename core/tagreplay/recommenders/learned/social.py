"""Evidence from other users' posts."""

from itertools import islice
from math import log1p

from tagreplay.indexes.counts import Cooccurrence, SiteCounts, Spellings
from tagreplay.indexes.timelines import Trends
from tagreplay.ranking import by_score
from tagreplay.recommenders.learned.evidence import Evidence
from tagreplay.tallies import Tally
from tagreplay.words import stem

_PEERS = 12  # the resource's latest posts
_MOST_READ = 200  # of a resource's distinct tags


def resource(evidence: Evidence) -> None:
    query, own, columns = evidence.query, evidence.own.counts, evidence.columns
    if not (counts := query.resource_counts()):
        return
    current = query.folksonomy.resources[query.resource or ""].cloud().current
    size, total = max(len(current), 1), 0.01
    peers: dict[str, float] = {}
    best: dict[str, float] = {}
    for _, tags in current[-_PEERS:]:
        # A post counts by how much of it is in the user's own vocabulary.
        weight = (sum(map(own.__contains__, tags)) + 0.1) / (len(tags) + 1)
        total += weight
        for tag in tags:
            peers[tag] = peers.get(tag, 0) + weight
            if weight > best.get(tag, 0):
                best[tag] = weight
    read = counts if len(counts) <= _MOST_READ or not peers else {t: counts[t] for t in peers}
    leading = evidence.resource_tags = {tag: counts[tag] / size for tag in by_score(read, 14)}
    spellings = evidence.index(Spellings).tallies
    spelled = columns["own_spelling"] = {
        other: share
        for tag, share in reversed(leading.items())
        for other in spellings[stem(tag)].counts
        if other != tag and other in own
    }
    evidence.found.update(
        leading, by_score(peers, 12), sorted(peers.keys() & own.keys())[:16], spelled
    )
    columns["resource_latest"] = dict.fromkeys(current[-1][1] if current else (), 1.0)
    columns["peers"], columns["best_peer"] = {t: w / total for t, w in peers.items()}, best
    evidence.context |= {"tagged": 1, "taggers": log1p(size) / 3, "variety": log1p(len(counts)) / 4}

    def look_up() -> None:
        tags = counts.keys() & evidence.found
        columns["resource_share"] = {tag: counts[tag] / size for tag in tags}
        columns["resource_count"] = {tag: log1p(counts[tag]) / 3 for tag in tags}

    evidence.lookups.append(look_up)


def cooccurrence(evidence: Evidence) -> None:
    own, linked = evidence.own.counts, dict[str, float]()
    for row, weight in _companions(evidence, "with_resource", evidence.resource_tags):
        for tag in filter(own.__contains__, row.top(30)):
            linked[tag] = linked.get(tag, 0) + weight * row.counts[tag] * own[tag] / (own[tag] + 2)
    evidence.columns["own_link"] = linked
    evidence.found.update(by_score(linked, 6))
    _companions(evidence, "with_title", evidence.title_tags)


def _companions(
    evidence: Evidence, name: str, seeds: dict[str, float]
) -> list[tuple[Tally, float]]:
    """Add the tags that go with the first four seeds, and return the seeds' weighted tallies."""
    if not seeds:
        return []
    first, tallies = dict(islice(seeds.items(), 4)), evidence.index(Cooccurrence).tallies
    total = max(sum(first.values()), 1)
    rows = [(tallies[seed], w / total / (tallies[seed].posts + 2)) for seed, w in first.items()]
    evidence.found.update(*(row.top(5) for row, _ in rows))

    def look_up() -> None:
        sums: dict[str, float] = {}
        for row, weight in rows:
            counts = row.counts
            for tag in counts.keys() & evidence.found:
                sums[tag] = sums.get(tag, 0) + counts[tag] * weight
        evidence.columns[name] = sums

    evidence.lookups.append(look_up)
    return rows


def site(evidence: Evidence) -> None:
    every, trend = evidence.index(SiteCounts).tallies[""], evidence.index(Trends).trends[""].tally
    evidence.found.update(trend.top(4), every.top(8 if evidence.context["title"] else 2))

    def look_up() -> None:
        scale, found = log1p(every.posts) or 1, evidence.found
        evidence.columns["site"] = {tag: log1p(every.counts.get(tag, 0)) / scale for tag in found}
        recent = trend.counts.keys() & found
        evidence.columns["trend"] = {tag: trend.counts[tag] / (trend.posts + 5) for tag in recent}

    evidence.lookups.append(look_up)
