"""Why the learned ranker suggests a tag, in plain words."""

from tagreplay.kernels import Floats, Kernel
from tagreplay.recommenders.base import Query
from tagreplay.recommenders.last_requests import ago, viewing_reason
from tagreplay.recommenders.learned import pool as p
from tagreplay.recommenders.learned.evidence import VIEWS

# For each column: how strongly a value of 1 speaks for a tag, and the words for it.
_REASONS = {
    p.TITLE_PHRASE: (0.9, "it is in the title"),
    p.TITLE_WORD: (0.7, "it is in the title"),
    p.IN_TITLE: (0.5, "it is in the title"),
    p.RESOURCE_SHARE: (1.0, "others gave it to this resource"),
    p.LR_T: (0.8, "you came across it"),
    p.LR_N: (0.2, "you came across it"),
    p.PREVIOUS: (0.45, "you used it"),
    p.OWN_SHARE: (1.0, "you often use it"),
    p.FRESHNESS: (0.5, "you used it lately"),
    p.OWN_COUNT: (0.2, "you have used it before"),
    p.SIMILAR: (0.6, "you gave it to similar resources"),
    p.AGREEING: (1.0, "someone who tags like you chose it"),
    p.WORD_BEST: (0.8, "posts with similar titles have it"),
    p.WITH_RESOURCE: (0.5, "it goes with this resource's tags"),
    p.WITH_TITLE: (0.5, "it goes with the title's tags"),
    p.TREND: (0.5, "it is popular now"),
    p.SITE: (0.01, "others use it"),
}
_STRENGTHS = tuple(_REASONS.get(n * p.ROOM, (0.0,))[0] for n in range(p.COLUMNS))


def reason(query: Query, tag: str, evidence: Floats, previous_time: float) -> str:
    column = _STRONGEST.sized(5)(evidence)
    words = _REASONS[column][1]
    if column == p.PREVIOUS:
        return f"{words} {ago(query.time - previous_time)}"
    if column in (p.LR_T, p.LR_N):
        windows, user, time = query.folksonomy.windows, query.user, query.time
        views = (
            windows.within(user, time, 60) if column == p.LR_T else windows.last(user, time, VIEWS)
        )
        return viewing_reason(query, views, tag) or words
    return words


def _strongest(evidence: Floats) -> int:
    strongest, column = 0.0, p.SITE
    for number in range(p.COLUMNS):
        if evidence[number] * _STRENGTHS[number] > strongest:
            strongest, column = evidence[number] * _STRENGTHS[number], number * p.ROOM
    return column


_STRONGEST = Kernel(_strongest)
