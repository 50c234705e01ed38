"""Sections 4.4 and 5 of Zoller et al. (2017): tune on the first half, test on the second."""

import math
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, get_args

import numpy as np
from numpy.typing import NDArray

from tagreplay.engine import Prediction, Withdrawal
from tagreplay.errors import InputError
from tagreplay.events import Interaction, Page
from tagreplay.recommenders import Query, Recommender
from tagreplay.recommenders.bll import Bll
from tagreplay.recommenders.last_requests import LrN, LrNBll, LrT, LrTBll
from tagreplay.times import DAY, HOUR, format_duration
from tagreplay_consumers.studies.corpus import Corpus, standing_posts
from tagreplay_consumers.studies.findings import Findings, Plot, Section

COUNTS = range(1, 11)
MINUTES = 60, 120, 180, 240, 300
WINDOWS = (*MINUTES, 600, 1800, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY)
ALPHA = 0.01
Mask = NDArray[np.bool_]
_TESTS = "p is Wilcoxon's signed-rank test against bll. At 0.01, + marks posts and * users."


class _Circumstances(Recommender, frozen=True):
    """No recommender: it notes whether the resource is known, and the user's last page view."""

    name: ClassVar[str] = "circumstances"

    def suggest(self, query: Query) -> list[str]:
        posts = query.folksonomy.resources[query.resource or ""].posts.values()
        notes = ["known" if any(post.exists for post in posts) else "new"]
        if views := query.folksonomy.windows.last(query.user, query.time, 1):
            notes += repr(query.time - views[-1].time), max(view.page for view in views)
        return notes


class Study:
    def __init__(
        self, corpus: Corpus, others: Mapping[str, Recommender], watch: Callable[[int, int], None]
    ) -> None:
        self._others = {label: each for label, each in others.items() if label != "bll"}
        self._survey(corpus)
        total = len(self._counted)
        self.first = np.arange(total) < total // 2
        self._users, self._pages = np.zeros(total, object), np.full(total, "", object)
        self._known_user, self._known_resource = np.zeros(total, bool), np.zeros(total, bool)
        self._ages = np.full(total, math.inf)  # of the user's last interaction
        self._f: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(total))
        self._strict: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(total))
        self._run(corpus, watch)

    def _survey(self, corpus: Corpus) -> None:
        """A pass without recommenders: the statistics, and which posts stay in the totals."""
        engine, self._views = corpus.engine({}), 0
        scored: list[str] = []
        withdrawn: dict[str, int] = {}
        for block in corpus.blocks():
            self._views += [*map(type, block.events)].count(Interaction)
            for output in engine.step(block.events):
                if isinstance(output, Withdrawal):
                    withdrawn[output.user] = len(scored)
                else:
                    scored.append(output.user)
        counted = (n for n, user in enumerate(scored) if n >= withdrawn.get(user, 0))
        self._counted = {number: place for place, number in enumerate(counted)}
        if len(self._counted) < 2:
            raise InputError("a study needs at least two posts with tags")
        posts = list(standing_posts(engine))
        self._statistics = {
            "users": len({post.user for post in posts}),
            "posts": len(posts),
            "resources": len({post.resource for post in posts}),
            "tags": len({tag for post in posts for tag in post.tags}),
            "assignments": sum(len(post.tags) for post in posts),
            "interactions": self._views,
        }

    def _run(self, corpus: Corpus, watch: Callable[[int, int], None]) -> None:
        """One pass. The whole grid runs on the first half, and only its winners on the second."""
        grid: dict[str, Recommender] = {}
        for n in COUNTS if self._views else ():
            grid |= {f"lr-n {n}": LrN(n), f"lr-n+bll {n}": LrNBll(n)}
        for t in WINDOWS if self._views else ():
            grid |= {f"lr-t {t}": LrT(t), f"lr-t+bll {t}": LrTBll(t)}
        running = {"bll": Bll(), "": _Circumstances(), **grid, **self._others}
        engine, number, done, tuned = corpus.engine(running), 0, 0, False
        for block in corpus.blocks():
            for output in engine.step(block.events):
                if isinstance(output, Prediction):
                    if number in self._counted:
                        self._record(self._counted[number], output)
                        done += 1
                    number += 1
            watch(done, len(self._counted))
            if not tuned and done >= self.first.sum():
                tuned = True
                self.n = max(COUNTS, key=lambda n: self._tuning(f"lr-n {n}", math.inf))
                self.t = max(WINDOWS, key=lambda t: self._tuning(f"lr-t {t}", t))
                kept = {f"{name} {self.n}" for name in ("lr-n", "lr-n+bll")}
                kept |= {f"{name} {t}" for name in ("lr-t", "lr-t+bll") for t in (self.t, *MINUTES)}
                for label in grid.keys() - kept:
                    del running[label]

    def _record(self, place: int, prediction: Prediction) -> None:
        resource, *view = prediction.suggested.pop("")
        self._users[place], self._known_user[place] = prediction.user, prediction.known
        self._known_resource[place] = resource == "known"
        if view:
            self._ages[place], self._pages[place] = float(view[0]), view[1]
        true = set(prediction.tags)
        for label, ranking in prediction.suggested.items():
            if hits := len(true.intersection(top := ranking[:5])):
                self._f[label][place] = 2 * hits / (len(top) + len(true))
                self._strict[label][place] = 2 * hits / (5 + len(true))

    def _applies(self, window: float) -> Mask:
        return self._ages <= min(window, sys.float_info.max)  # no interaction is infinitely old

    def _tuning(self, label: str, window: float) -> float:
        return _mean(self._f[label][self.first & self._applies(window)]) or 0

    def findings(self) -> Findings:
        second, others = ~self.first, {label: label for label in self._others}
        sections = [
            Section("statistics", "Table 1: the data", "After cleaning.", [self._statistics])
        ]
        facts: dict[str, Any] = {"posts": len(self.first), "n": None, "t": None}
        notes = ["The input has no interactions, so Last Requests is neither tuned nor compared."]
        if self._views:
            facts |= {"n": self.n, "t": self.t}
            notes = [f"The first half chose n = {self.n} and t = {format_duration(self.t)}."]
            others = {"lr-t+bll": f"lr-t+bll {self.t}", "lr-n+bll": f"lr-n+bll {self.n}"} | {
                label: label for label in others if label not in ("lr-t+bll", "lr-n+bll")
            }
            sections += self._last_requests()
        groups = {
            "new users": ~self._known_user,
            "known users": self._known_user,
            "new resources": ~self._known_resource,
            "known resources": self._known_resource,
        }
        novelty = [{"group": n, **self._means(second & m, others)} for n, m in groups.items()]
        whole = self._compared(second, others)
        sections.append(Section("overall", "Table 3: the whole second half", _TESTS, whole))
        sections.append(
            Section("novelty", "F@5 for the new and the known", "Second half.", novelty)
        )
        return Findings("Study", facts, sections, notes)

    def _last_requests(self) -> list[Section]:
        first, second = self.first, ~self.first

        def pair(kind: str, value: int) -> dict[str, str]:
            return {name: f"{name} {value}" for name in (kind, f"{kind}+bll")}

        def by_window(half: Mask, windows: tuple[int, ...]) -> list[dict[str, Any]]:
            return [
                {"t": format_duration(t), **self._means(half & self._applies(t), pair("lr-t", t))}
                for t in windows
            ]

        any_view = self._applies(math.inf)
        counts = [{"n": n, **self._means(first & any_view, pair("lr-n", n))} for n in COUNTS]
        applicable = [
            {"half": name, "heuristic": kind, **row}
            for name, half in (("first", first), ("second", second))
            for kind, value, mask in (
                ("lr-n", self.n, any_view),
                ("lr-t", self.t, self._applies(self.t)),
            )
            for row in self._compared(half & mask, pair(kind, value))
        ]
        recent = second & self._applies(self.t)
        pages = [
            {"page": page, **self._means(recent & (self._pages == page), pair("lr-t", self.t))}
            for page in get_args(Page)
        ]
        by_n, by_t = Plot("n", ["bll", "lr-n", "lr-n+bll"]), Plot("t", ["bll", "lr-t", "lr-t+bll"])
        where = "on the posts that have an interaction within reach."
        last = "Second half, by the last page that the user saw within t."
        return [
            Section("tuning_n", "Tuning n", f"First half, {where}", counts, by_n, False),
            Section(
                "tuning_t",
                "Tuning t",
                f"First half, {where}",
                by_window(first, WINDOWS),
                by_t,
                False,
            ),
            Section("applicable", "Table 2: where each heuristic applies", _TESTS, applicable),
            Section(
                "windows",
                "Figure 1",
                f"Second half, {where}",
                by_window(second, MINUTES),
                by_t,
                False,
            ),
            Section("pages", "F@5 by kind of page", last, [row for row in pages if row["posts"]]),
        ]

    def _size(self, mask: Mask) -> dict[str, Any]:
        return {"posts": int(mask.sum()), "users": len(set(self._users[mask]))}

    def _means(self, mask: Mask, labels: dict[str, str]) -> dict[str, Any]:
        names = {"bll": "bll", **labels}
        return self._size(mask) | {name: _mean(self._f[key][mask]) for name, key in names.items()}

    def _compared(self, mask: Mask, labels: dict[str, str]) -> list[dict[str, Any]]:
        users = np.unique(self._users[mask], return_inverse=True)[1]
        rows = []
        for name, key in {"bll": "bll", **labels}.items():
            gains = self._f[key][mask] - self._f["bll"][mask]
            by_post, by_user = (
                _wilcoxon(gains),
                _wilcoxon(np.bincount(users, gains) / np.bincount(users)),
            )
            marks = [
                mark for mark, p in (("*", by_user), ("+", by_post)) if p is not None and p < ALPHA
            ]
            rows.append(
                {"recommender": name, **self._size(mask)}
                | {"f": _mean(self._f[key][mask]), "f_strict": _mean(self._strict[key][mask])}
                | {"p_posts": by_post, "p_users": by_user, "significant": "".join(marks)}
            )
        return rows


def _mean(values: NDArray[np.float64]) -> float | None:
    return float(values.mean()) if len(values) else None


def _wilcoxon(gains: NDArray[np.float64]) -> float | None:
    from scipy.stats import wilcoxon

    gains = gains.round(12)  # equal differences must tie
    return float(wilcoxon(gains).pvalue) if gains.any() else None
