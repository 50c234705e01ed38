"""Scored posts as columns: what is left of a prediction once it has been compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np
from numpy.typing import NDArray

from tagreplay.evaluation.metrics import Outcomes, Sizes, outcomes
from tagreplay.predictions import Predictions
from tagreplay.times import HOUR


@dataclass(frozen=True, slots=True, eq=False)
class Scored:
    hours: NDArray[np.int32]  # of event time
    users: NDArray[np.int32]
    sizes: Sizes
    known: NDArray[np.bool_]  # whether the user had posted before
    outcomes: dict[str, Outcomes]  # by label; 0 where that recommender was not running

    @classmethod
    def of(cls, steps: Sequence[Predictions], users: Sequence[int]) -> Self:
        """Score the posts of some steps, given the number of each post's user."""
        parts, start = [], 0
        for labels, alike in groupby(steps, lambda step: step.labels):
            group = list(alike)
            starts = np.concatenate([step.tag_starts[:-1] for step in group])
            ends = np.concatenate([step.tag_starts[1:] for step in group])
            sizes = (ends - starts).astype(np.uint16)
            lists = np.concatenate([step.lists for step in group])
            found = outcomes(lists, np.concatenate([step.tags for step in group]), sizes)
            part = cls(
                (np.concatenate([step.times for step in group]) // HOUR).astype(np.int32),
                np.array(users[start : start + len(sizes)], np.int32),
                sizes,
                np.concatenate([step.known for step in group]),
                dict(zip(labels, found.T, strict=True)),
            )
            parts.append(part)
            start += len(part)
        return cls.joined(parts)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if not parts:
            numbers = np.zeros(0, np.int32)
            return cls(numbers, numbers, np.zeros(0, np.uint16), np.zeros(0, np.bool_), {})
        labels = sorted({label for part in parts for label in part.outcomes})
        return cls(
            np.concatenate([part.hours for part in parts]),
            np.concatenate([part.users for part in parts]),
            np.concatenate([part.sizes for part in parts]),
            np.concatenate([part.known for part in parts]),
            {label: np.concatenate([part._of(label) for part in parts]) for label in labels},
        )

    def __len__(self) -> int:
        return len(self.hours)

    def __getitem__(self, rows: slice | NDArray[np.intp]) -> Self:
        found = {label: column[rows] for label, column in self.outcomes.items()}
        return type(self)(
            self.hours[rows], self.users[rows], self.sizes[rows], self.known[rows], found
        )

    def only(self, kept: NDArray[np.bool_]) -> Self:
        return self if kept.all() else self[np.flatnonzero(kept)]

    def _of(self, label: str) -> Outcomes:
        return self.outcomes[label] if label in self.outcomes else np.zeros(len(self), np.uint16)
