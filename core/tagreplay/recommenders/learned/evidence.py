"""What each source says for each tag. All of it is a function of the stored state alone."""

from collections.abc import Mapping
from itertools import islice
from math import log, log1p

from tagreplay import candidates
from tagreplay.indexes import Histories, Index
from tagreplay.indexes.counts import Cooccurrence, SiteCounts, Spellings, UserCounts, WordCounts
from tagreplay.indexes.timelines import Entry, Timelines, Trends
from tagreplay.ranking import by_score
from tagreplay.recommenders.base import Query
from tagreplay.recommenders.bll import Bll
from tagreplay.recommenders.last_requests import LrN, LrT
from tagreplay.tallies import Tally
from tagreplay.words import phrases, stem, words

INDEXES: tuple[type[Index], ...] = (
    *candidates.INDEXES,
    *(Histories, Timelines, UserCounts, SiteCounts, Trends, Cooccurrence, WordCounts, Spellings),
)
SOURCES = "history", "resource", "interactions", "cooccurrence", "site", "titles"
# Each column holds a number from 0 to about 1 for each candidate.
COLUMNS = (
    *("bll", "own_share", "activation", "recency", "freshness", "previous", "similar", "run"),
    *("resource_share", "resource_count", "resource_latest", "resource_peers"),
    *("lr_t", "lr_n", "with_resource", "with_previous", "with_title", "site", "trend"),
    *("in_title", "title_phrase", "title_word", "word_best", "word_sum", "word_self"),
    *("own_count", "new_word", "word_lift", "own_spelling", "best_peer", "own_link", "title_part"),
)
CONTEXT = 8
_TAIL = 24  # of the user's posts
_PEERS = 12  # of the resource's
Column = Mapping[str, float]


class Evidence:
    """The candidates for a query, their `columns`, and the `context` that all of them share."""

    def __init__(self, query: Query, without: str, extra: tuple[str, ...] = ()) -> None:
        self.query = query
        self.columns: dict[str, Column] = {}
        self.context = [0.0] * CONTEXT
        self._found = set(extra)
        self._index = query.folksonomy.index
        self._own = Tally() if without == "history" else self._index(UserCounts).tallies[query.user]
        self.posts: list[Entry] = []
        self._rows: list[tuple[str, Tally, float]] = []
        self._leading: dict[str, float] = {}  # the resource's leading tags
        if without != "resource":
            self._resource()
        if without != "history":
            self._history()
        if without != "interactions":
            self._interactions()
        if without != "titles":
            self._title()
        if without != "cooccurrence":
            self._cooccurrence()
        if without != "site":
            self._found.update(self._index(Trends).trends[""].tally.top(4))
            self._found.update(self._index(SiteCounts).tallies[""].top(8 if self.context[7] else 2))
        self.tags = sorted(self._found)
        self._fill(site=without != "site")

    def _resource(self) -> None:
        query = self.query
        resource = query.folksonomy.resources[query.resource or ""]
        if not resource.posts or not (counts := query.resource_counts()):
            return
        current = resource.cloud().current
        size = max(len(current), 1)
        peers: dict[str, float] = {}
        best: dict[str, float] = {}
        own, total = self._own.counts, 0.01
        for _, tags in current[-_PEERS:]:
            # A post counts by how much of it is in the user's own vocabulary.
            weight = (sum(map(own.__contains__, tags)) + 0.1) / (len(tags) + 1)
            total += weight
            for tag in tags:
                peers[tag] = peers.get(tag, 0) + weight
                if weight > best.get(tag, 0):
                    best[tag] = weight
        leaders = by_score(counts if len(counts) < 200 else {t: counts[t] for t in peers}, 14)
        self._found.update(leaders, by_score(peers, 12), islice(sorted(peers.keys() & own), 16))
        self._leading = {tag: counts[tag] / size for tag in leaders}
        self._counts, self._size = counts, size
        self.columns["resource_latest"] = dict.fromkeys(current[-1][1] if current else (), 1.0)
        self.columns["resource_peers"] = {tag: weight / total for tag, weight in peers.items()}
        self.columns["best_peer"] = best
        # The user's own spelling of a resource's tag.
        spellings = self._index(Spellings).tallies
        spelled = {
            other: share
            for tag, share in reversed(self._leading.items())
            for other in spellings[stem(tag)].counts
            if other != tag and other in own
        }
        self.columns["own_spelling"] = spelled
        self._found.update(spelled)
        self.context[0:3] = 1, log1p(size) / 3, log1p(len(counts)) / 4

    def _history(self) -> None:
        query, leading = self.query, self._leading
        self.posts = posts = self._index(Timelines).timelines[query.user].posts[: -_TAIL - 1 : -1]
        if not posts:
            return
        active = query.ask(Bll())[:10]
        activation: dict[str, float] = {}
        recency: dict[str, float] = {}
        freshness: dict[str, float] = {}
        similar: dict[str, float] = {}
        total = likeness = 0.0
        for place, (time, resource, tags) in enumerate(posts):
            age = max(query.time - time, 0) + 10
            weight, step = age**-0.5, 0.2 * 0.8**place
            total += weight
            for tag in tags:
                if tag in activation:
                    activation[tag] += weight
                    recency[tag] += step
                else:
                    activation[tag], recency[tag], freshness[tag] = weight, step, (10 / age) ** 0.2
            if leading and (like := self._likeness(resource, tags)):
                likeness += like
                for tag in tags:
                    similar[tag] = similar.get(tag, 0) + like
        previous = posts[0][2]
        self._found.update(active, previous[:12], by_score(recency, 8), self._own.top(8))
        self._found.update(by_score(similar, 8))
        self.columns |= {
            "bll": {tag: rank**-0.5 for rank, tag in enumerate(active, 1)},
            "activation": {tag: value / total for tag, value in activation.items()},
            "recency": recency,
            "freshness": freshness,
            "previous": dict.fromkeys(previous, 1.0),
            "run": dict.fromkeys(set(previous).intersection(posts[1][2]), 1.0) if posts[1:] else {},
            "similar": {tag: value / (likeness + 0.1) for tag, value in similar.items()},
        }
        overlap = sum(leading.get(tag, 0) for tag in previous) / len(previous)
        gap = max(query.time - posts[0][0], 0)
        self.context[3:7] = (
            log1p(self._own.posts) / 6,
            1 - log1p(gap) / 16,
            overlap,
            min(likeness, 1),
        )

    def _likeness(self, resource: str, tags: tuple[str, ...]) -> float:
        """How much an earlier post's resource resembles this one, by their tags."""
        others = self.query.folksonomy.resources[resource]
        known = others.cloud().counts() if len(others.posts) > 1 else tags
        shared = sum([share for tag, share in self._leading.items() if tag in known])
        return (shared / sum(self._leading.values())) ** 2

    def _interactions(self) -> None:
        for name, recommender in (("lr_t", LrT()), ("lr_n", LrN())):
            tags = self.query.ask(recommender)[:6]
            self._found.update(tags)
            self.columns[name] = {tag: rank**-0.5 for rank, tag in enumerate(tags, 1)}

    def _title(self) -> None:
        query = self.query
        terms = words(query.folksonomy.cleaner, query.title, query.resource)
        if not terms:
            return
        stems = list(dict.fromkeys(map(stem, terms)))
        spellings, tallies = self._index(Spellings).tallies, self._index(WordCounts).tallies
        for name, keys in (("title_word", stems), ("title_phrase", phrases(terms))):
            self.columns[name] = {tag: 1.0 for key in keys for tag in spellings[key].top(2)}
            self._found.update(self.columns[name])
        self.columns["in_title"] = dict.fromkeys(terms, 1.0)
        # How often a word in the title became the tag itself.
        self.columns["word_self"] = {
            tag: (row.counts.get(tag, 0) + 0.3) / (row.posts + 1)
            for tag in self.columns["title_word"]
            for row in (tallies[stem(tag)],)
        }
        # A word that is no tag yet is a candidate while it is rare.
        unknown = [term for term in terms if not spellings[stem(term)].posts]
        rare = {term: 1 / (1 + tallies[stem(term)].posts) for term in unknown}
        self.columns["new_word"] = rare
        self._found.update(by_score(rare, 3))
        best: dict[str, float] = {}
        for key in stems:
            if (row := tallies[key]).posts:
                self._rows.append(("word", row, 1 / (row.posts + 1.5)))
                for tag in row.top(8):
                    best[tag] = best.get(tag, 0) + row.counts[tag] / (row.posts + 1.5)
        self._found.update(by_score(best, 20))
        self._title_leading = {tag: best[tag] / 3 for tag in by_score(best, 3)}
        self._title_leading |= self.columns["word_self"]
        self._title_leading |= dict.fromkeys(self.columns["title_phrase"], 0.7)
        self._stems = stems
        self.context[7] = 0.5 + len(stems) / 16

    def _cooccurrence(self) -> None:
        rows = self._index(Cooccurrence).tallies
        linked: dict[str, float] = {}
        titled = getattr(self, "_title_leading", {})
        for name, seeds in (
            ("with_resource", dict(islice(self._leading.items(), 4))),
            ("with_previous", dict.fromkeys(self.posts[0][2][:3] if self.posts else (), 1.0)),
            ("with_title", {tag: titled[tag] for tag in by_score(titled, 4)}),
        ):
            total = max(sum(seeds.values()), 1)
            for seed, weight in seeds.items():
                row = rows[seed]
                self._rows.append((name, row, weight / total / (row.posts + 2)))
                if name != "with_previous":
                    self._found.update(row.top(5))
                if name == "with_resource":
                    # Among the tags that go with this one, those of the user's vocabulary.
                    own = self._own.counts
                    for tag in [tag for tag in row.top(30) if tag in own]:
                        value = weight / total * row.counts[tag] / (row.posts + 2)
                        linked[tag] = linked.get(tag, 0) + value * own[tag] / (own[tag] + 2)
        self.columns["own_link"] = linked
        self._found.update(by_score(linked, 6))

    def _fill(self, *, site: bool) -> None:
        """The columns that are looked up for the candidates, once those are known."""
        tags, columns = self.tags, self.columns
        wanted, every = self._found, self._index(SiteCounts).tallies[""]
        lift: dict[str, float] = {}
        columns["word_lift"] = lift
        if self.context[7]:
            parts = [part for part in self._stems if len(part) > 2]
            columns["title_part"] = {
                tag: min(sum([len(part) for part in parts if part in tag]) / len(tag), 1)
                for tag in tags
            }
        for name, row, weight in self._rows:
            counts = row.counts
            sums: dict[str, float] = columns.setdefault("word_sum" if name == "word" else name, {})  # type: ignore[assignment]
            best: dict[str, float] = columns.setdefault("word_best", {})  # type: ignore[assignment]
            for tag in counts.keys() & wanted:
                value = counts[tag] * weight
                if name == "word":
                    best[tag] = max(best.get(tag, 0), value)
                    value /= 3
                    surprise = counts[tag] / (row.posts * every.counts[tag] / every.posts + 0.7)
                    if surprise > 1:
                        lift[tag] = lift.get(tag, 0) + log(surprise) / 6
                sums[tag] = sums.get(tag, 0) + value
        own = self._own
        columns["own_share"] = {t: own.counts[t] / (own.posts + 1) for t in tags if t in own.counts}
        columns["own_count"] = {t: 0.3 + log1p(own.counts[t]) / 6 for t in columns["own_share"]}
        if self._leading:
            counts = self._counts
            columns["resource_share"] = {t: counts[t] / self._size for t in tags if t in counts}
            columns["resource_count"] = {t: log1p(counts[t]) / 3 for t in columns["resource_share"]}
        if site:
            trend = self._index(Trends).trends[""].tally
            scale = log1p(every.posts) or 1
            columns["site"] = {t: log1p(every.counts.get(t, 0)) / scale for t in tags}
            columns["trend"] = {t: trend.counts.get(t, 0) / (trend.posts + 5) for t in tags}
