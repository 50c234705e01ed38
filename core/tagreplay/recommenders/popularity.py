"""Most popular tags (Jäschke et al., 2008; Yin et al., 2011), and GIRP (Zhang et al., 2012)."""

from bisect import bisect_left
from collections import Counter
from itertools import chain
from math import log
from operator import itemgetter
from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from tagreplay.indexes import Index
from tagreplay.indexes.counts import SiteCounts, UserCounts
from tagreplay.indexes.timelines import Timelines
from tagreplay.ranking import by_score
from tagreplay.recommenders.base import Query, Recommender
from tagreplay.times import DAY


class Mp(Recommender, frozen=True):
    """The site's most used tags."""

    name: ClassVar[str] = "mp"
    indexes: ClassVar[tuple[type[Index], ...]] = (SiteCounts,)
    because: ClassVar[str] = "it is popular on this site"

    def suggest(self, query: Query) -> list[str]:
        return query.folksonomy.index(SiteCounts).tallies[""].top(query.limit)


class MpU(Recommender, frozen=True):
    """The user's most used tags."""

    name: ClassVar[str] = "mp-u"
    indexes: ClassVar[tuple[type[Index], ...]] = (UserCounts,)
    because: ClassVar[str] = "you often use it"

    def suggest(self, query: Query) -> list[str]:
        return query.folksonomy.index(UserCounts).tallies[query.user].top(query.limit)


class MpR(Recommender, frozen=True):
    """The resource's most used tags.

    With `ties=latest`, equal counts rank the tag that came last first, much as in TagRec.
    """

    name: ClassVar[str] = "mp-r"
    because: ClassVar[str] = "others gave it to this resource"

    ties: Literal["tag", "latest"] = "tag"

    def suggest(self, query: Query) -> list[str]:
        counts = query.resource_counts()
        if self.ties == "tag" or not counts:
            return by_score(counts, query.limit)
        since = query.folksonomy.resources[query.resource or ""].cloud().since
        return sorted(counts, key=lambda t: (-counts[t], -since.get(t, 0), t))[: query.limit]


class MpUMpR(Recommender, frozen=True):
    """The mean of a tag's shares of the user's and of the resource's assignments."""

    name: ClassVar[str] = "mp-u+mp-r"
    indexes: ClassVar[tuple[type[Index], ...]] = (UserCounts,)
    because: ClassVar[str] = "it is popular with you or on this resource"

    def suggest(self, query: Query) -> list[str]:
        own, shares = (
            query.folksonomy.index(UserCounts).tallies[query.user],
            query.resource_shares(),
        )
        total = sum(own.counts.values()) or 1
        contenders = chain(own.top(query.limit), shares)
        scores = {tag: own.counts.get(tag, 0) / total + shares.get(tag, 0) for tag in contenders}
        return by_score(scores, query.limit)


class MpRecent(Recommender, frozen=True):
    """The most used tags of the user's posts in the last `window` seconds."""

    name: ClassVar[str] = "mp-u-recent"
    indexes: ClassVar[tuple[type[Index], ...]] = (Timelines,)
    because: ClassVar[str] = "you have used it lately"

    window: Annotated[float, Meta(gt=0)] = 30 * DAY

    def suggest(self, query: Query) -> list[str]:
        posts = query.folksonomy.index(Timelines).timelines[query.user]
        recent = posts[bisect_left(posts, query.time - self.window, key=itemgetter(0)) :]
        return by_score(Counter(chain.from_iterable(map(itemgetter(2), recent))), query.limit)


class Girp(Recommender, frozen=True):
    """A tag's share of the user's assignments, times F · L^-F.

    F and L are ln(m + 1 - position) of its first and last use among the user's m posts, from 0.
    """

    name: ClassVar[str] = "girp"
    indexes: ClassVar[tuple[type[Index], ...]] = (Timelines, UserCounts)
    because: ClassVar[str] = "you have used it often and lately"

    def suggest(self, query: Query) -> list[str]:
        return by_score(self._scores(query), query.limit)

    def _scores(self, query: Query) -> dict[str, float]:
        posts = query.folksonomy.index(Timelines).timelines[query.user]
        counts = query.folksonomy.index(UserCounts).tallies[query.user].counts
        spans = [(log(len(posts) + 1 - place), post[2]) for place, post in enumerate(posts)]
        last = {tag: span for span, tags in spans for tag in tags}
        first = {tag: span for span, tags in reversed(spans) for tag in tags}
        total = sum(counts.values())
        return {tag: counts[tag] / total * f * last[tag] ** -f for tag, f in first.items()}


class GirpTm(Girp, frozen=True):
    """GIRP's score plus the tag's share of the resource's assignments."""

    name: ClassVar[str] = "girptm"
    because: ClassVar[str] = "you have used it lately, or others gave it to this resource"

    def suggest(self, query: Query) -> list[str]:
        scores = self._scores(query)
        scores |= {
            tag: scores.get(tag, 0) + share for tag, share in query.resource_shares().items()
        }
        return by_score(scores, query.limit)
