"""Evidence from the words of the title and of the address."""

from math import log
from os.path import commonprefix

from tagreplay.indexes.counts import SiteCounts, Spellings, WordCounts
from tagreplay.ranking import by_score
from tagreplay.recommenders.learned.evidence import Evidence
from tagreplay.tallies import Tally
from tagreplay.words import opening, phrases, stem, words


def titles(evidence: Evidence) -> None:
    query, columns = evidence.query, evidence.columns
    terms = words(query.folksonomy.cleaner, query.title, query.resource)
    if not terms:
        return
    stems = list(dict.fromkeys(map(stem, terms)))
    spellings, tallies = evidence.index(Spellings).tallies, evidence.index(WordCounts).tallies
    for name, keys in (("title_word", stems), ("title_phrase", phrases(terms))):
        columns[name] = {tag: 1.0 for key in keys for tag in spellings[key].top(2)}
    opened: dict[str, float] = {}
    for term in terms:
        for tag in spellings[opening(term)].top(4):
            common = len(commonprefix((stem(term), stem(tag))))  # noqa: RUF071
            fit = common / len(stem(term)) * (common / len(stem(tag))) ** 0.3
            opened[tag] = max(opened.get(tag, 0), fit)
    # How often a word in a title became the tag itself.
    became = {
        tag: (tallies[stem(tag)].counts.get(tag, 0) + 0.3) / (tallies[stem(tag)].posts + 1)
        for tag in columns["title_word"]
    }
    # A word that is no tag yet is a candidate while it is rare.
    rare = {t: 1 / (1 + tallies[stem(t)].posts) for t in terms if not spellings[stem(t)].posts}
    rows = [tallies[key] for key in stems if tallies[key].posts]
    followed: dict[str, float] = {}
    for row in rows:
        for tag in row.top(8):
            followed[tag] = followed.get(tag, 0) + row.counts[tag] / (row.posts + 1.5)
    best = by_score(followed, 20)
    evidence.found.update(
        became, columns["title_phrase"], best, by_score(opened, 8), by_score(rare, 3)
    )
    columns |= {"in_title": dict.fromkeys(terms, 1.0), "title_opening": opened}
    columns |= {"word_self": became, "new_word": rare}
    likely = {tag: followed[tag] / 3 for tag in best[:3]} | became
    likely |= dict.fromkeys(columns["title_phrase"], 0.7)
    evidence.title_tags = {tag: likely[tag] for tag in by_score(likely, 4)}
    evidence.context["title"] = 0.5 + len(stems) / 16
    evidence.lookups.append(lambda: _look_up(evidence, rows))


def _look_up(evidence: Evidence, rows: list[Tally]) -> None:
    """How often each candidate followed the words, and how much more often than by chance."""
    every = evidence.index(SiteCounts).tallies[""]
    best: dict[str, float] = {}
    sums: dict[str, float] = {}
    lift: dict[str, float] = {}
    for row in rows:
        counts, size, share = row.counts, row.posts + 1.5, row.posts / every.posts
        for tag in counts.keys() & evidence.found:
            value = counts[tag] / size
            sums[tag] = sums.get(tag, 0) + value / 3
            if value > best.get(tag, 0):
                best[tag] = value
            if (surprise := counts[tag] / (share * every.counts[tag] + 0.7)) > 1:
                lift[tag] = lift.get(tag, 0) + log(surprise) / 6
    evidence.columns |= {"word_best": best, "word_sum": sums, "word_lift": lift}
