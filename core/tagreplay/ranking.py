"""Turning scores into rankings. Ties always rank by tag, in code point order."""

from collections.abc import Callable, Iterable, Iterator, Mapping


def by_score(scores: Mapping[str, float], limit: int) -> list[str]:
    """The best tags.

    >>> by_score({"web": 1, "css": 1, "html": 2}, 2)
    ['html', 'css']
    """
    tags = sorted(scores)
    tags.sort(key=scores.__getitem__, reverse=True)
    return tags[:limit]


def by_estimate(
    estimates: Iterable[tuple[str, float]],
    limit: int,
    error: float,
    evidence: Callable[[str], object],
    exact: Callable[[str], float],
) -> list[str]:
    """The best tags by `exact` score, which is computed only to settle near ties.

    `estimates` come best first, and are in the right order unless within a factor `1 - error`
    of each other. Tags with equal `evidence` have equal scores.
    """
    ranked: list[str] = []
    for run in _runs(estimates, error):
        if len(run) > 1:
            run = _settle(run, evidence, exact)
        ranked += run
        if len(ranked) >= limit:
            break
    return ranked[:limit]


def _settle(
    run: list[str], evidence: Callable[[str], object], exact: Callable[[str], float]
) -> list[str]:
    facts = list(map(evidence, run))
    if facts.count(facts[0]) == len(facts):
        return sorted(run)
    return by_score({tag: exact(tag) for tag in run}, len(run))


def _runs(scores: Iterable[tuple[str, float]], error: float) -> Iterator[list[str]]:
    """Split descending scores wherever neighbours differ by more than `error`."""
    run: list[str] = []
    floor, factor = 0.0, 1 - error
    for tag, score in scores:
        if score < floor:
            yield run
            run = []
        run.append(tag)
        floor = score * factor
    yield run
