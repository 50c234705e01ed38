"""A site's limits on what is suggested. They are settings of a run, and not stored."""

import numpy as np
from msgspec import Struct

from tagreplay.errors import SettingsError
from tagreplay.folksonomy.view import Folksonomy
from tagreplay.kernels import F8, I8, U1, Bool, Row, helper, inlined, record
from tagreplay.kernels.records import as_array
from tagreplay.ranking import MOST_RANKED, Ranked
from tagreplay.recommenders.learned.words import SPELLING, spelling
from tagreplay.state.memory import MOST_KEYS, Memory, Scratch, scratch


class Limits(Struct, frozen=True):
    """Tags are suggested only if in `vocabulary`, not `blocked`, and from `min_score` up.

    >>> from tagreplay import Pipeline, Post
    >>> pipeline = Pipeline(["bll"], limits=Limits(blocked=frozenset({"NSFW"})))
    >>> _ = pipeline.feed([Post(1, "u", "r", ("nsfw", "web"))])
    >>> pipeline.suggest("u")
    ['web']
    """

    vocabulary: frozenset[str] | None = None
    blocked: frozenset[str] = frozenset()
    min_score: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.min_score <= 1:
            raise SettingsError("the least score is from 0 to 1")
        if isinstance(self.vocabulary, str) or isinstance(self.blocked, str):
            raise SettingsError("a vocabulary and blocked tags are sets of tags, not one text")


@record
class Rule:
    min_score: F8
    longest: I8  # of a list whose scores are the reciprocals of its ranks
    marked: I8  # tags
    listed: I8  # in `_VOCABULARY`
    closed: Bool  # whether the marked tags are the allowed ones, and not the forbidden


RULE: Scratch[Rule] = scratch(Rule)
_MARKED: Scratch[int] = scratch(U1, MOST_KEYS)
_VOCABULARY: Scratch[Ranked] = scratch(Ranked, MOST_KEYS // 16)  # by stem, which is the score


class Filter:
    """`Limits` with their tags cleaned, for Python and for the kernels."""

    def __init__(self, limits: Limits, folksonomy: Folksonomy) -> None:
        """It holds until another is made, or names leave the vocabulary."""
        clean, memory = folksonomy.cleaner.tags, folksonomy.memory.record
        self.limits, self.closed = limits, limits.vocabulary is not None
        self._clean = folksonomy.cleaner.tag
        blocked = set(clean(limits.blocked))
        self.marked = set(clean(limits.vocabulary or ())) - blocked if self.closed else blocked
        self.longest = int(1 / max(limits.min_score, 1 / MOST_RANKED))
        rule, marks = RULE.one(memory), as_array(_MARKED.row(memory))
        rule.min_score, rule.longest, rule.closed = limits.min_score, self.longest, self.closed
        marks[marks[: len(folksonomy.tags) + 1].nonzero()] = 0
        names = sorted(self.marked)
        marks[ids := folksonomy.tags.add(names)] = 1
        rule.marked, rule.listed = len(names), len(names) if self.closed else 0
        stems = np.frombuffer(b"".join(map(spelling, names[: rule.listed])), SPELLING)["stem"]
        listed, order = as_array(vocabulary(memory)), stems.argsort(kind="stable")
        listed["score"], listed["tag"] = stems[order], ids[order]

    def allows(self, tag: str) -> bool:
        """A plug-in's tag may not have been cleaned."""
        return (tag in self.marked or self._clean(tag) in self.marked) == self.closed


@inlined
def allowed(memory: Memory, tag: int) -> bool:
    rule = RULE.one(memory)
    return (rule.marked > 0 and _MARKED.row(memory)[tag] != 0) == rule.closed


@helper
def vocabulary(memory: Memory) -> Row[Ranked]:
    """The tags of a controlled vocabulary, whether anyone has used them or not."""
    return _VOCABULARY.first(memory, RULE.one(memory).listed)


@helper
def listed_with_stem(memory: Memory, stem: int) -> Row[Ranked]:
    """The vocabulary's first such tag, or none."""
    tags, low, high = vocabulary(memory), 0, RULE.one(memory).listed
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if tags[middle].score < stem else (low, middle)
    return _VOCABULARY.part(memory, low, int(low < len(tags) and tags[low].score == stem))
