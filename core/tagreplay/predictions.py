"""Scored posts on their way from the engine to the evaluation: as columns, and as objects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, count, pairwise
from typing import Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

MAX_K = 10  # the length of a full list
FEED_LENGTH = 20  # the dashboard shows this many posts, so a step need offer no more


class Prediction(Struct, array_like=True, tag=0, gc=False):
    """A scored post: its cleaned tags, and each recommender's ranking, up to ten long."""

    time: float
    user: str
    resource: str
    tags: tuple[str, ...]
    suggested: dict[str, list[str]]
    private: bool = False
    known: bool = False  # whether the user had posted before
    reasons: dict[str, list[str]] = {}  # for the first tags, from recommenders that record them


@dataclass(frozen=True, slots=True, eq=False)
class Predictions:
    """One step's scored posts. Each has at least one tag, and neither its tags nor a list repeat.

    >>> post = Prediction(1.0, "ann", "r", ("web",), {"bll": ["css", "web"]})
    >>> predictions = Predictions.of(["bll"], [post])
    >>> predictions.tags, predictions.lists[0, 0, :3], predictions.rows() == [post]
    (array([0], dtype=int32), array([ 1,  0, -1], dtype=int32), True)
    """

    labels: Sequence[str]
    places: NDArray[np.int64]  # of the posts among the step's events
    times: NDArray[np.float64]
    users: list[str]
    resources: list[str]
    private: NDArray[np.bool_]
    known: NDArray[np.bool_]
    tags: NDArray[np.int32]  # post i has tags[tag_starts[i] : tag_starts[i + 1]]
    tag_starts: NDArray[np.int32]
    lists: NDArray[np.int32]  # by post, label and rank, padded with -1
    names: Mapping[int, str]  # of the tag ids; may be slow, so scoring does without it
    # Users who were erased or flagged, each after how many of these posts. Their posts up to
    # there leave the totals.
    withdrawals: list[tuple[int, str]] = field(default_factory=list)
    feed: list[Prediction] = field(default_factory=list)  # what anyone may see, oldest first
    feed_cleared: bool = False  # whether the feed is emptied before it gets those

    @classmethod
    def of(
        cls,
        labels: Sequence[str],
        posts: Sequence[Prediction] = (),
        places: Sequence[int] | None = None,
        withdrawals: Sequence[tuple[int, str]] = (),
        feed: Sequence[Prediction] = (),
        feed_cleared: bool = False,
    ) -> Self:
        """The columns of posts that have a list for every label."""
        ids: dict[str, int] = {}
        tags = [ids.setdefault(tag, len(ids)) for post in posts for tag in post.tags]
        lists: list[int] = []
        for post in posts:
            for label in labels:
                ranking = post.suggested[label]
                lists += [ids.setdefault(tag, len(ids)) for tag in ranking]
                lists += [-1] * (MAX_K - len(ranking))
        return cls(
            list(labels),
            np.array(range(len(posts)) if places is None else places, np.int64),
            np.array([post.time for post in posts], np.float64),
            [post.user for post in posts],
            [post.resource for post in posts],
            np.array([post.private for post in posts], np.bool_),
            np.array([post.known for post in posts], np.bool_),
            np.array(tags, np.int32),
            np.array([0, *accumulate(len(post.tags) for post in posts)], np.int32),
            np.array(lists, np.int32).reshape(len(posts), len(labels), MAX_K),
            dict(zip(count(), ids)),
            list(withdrawals),
            list(feed),
            feed_cleared,
        )

    def __len__(self) -> int:
        return len(self.users)

    def pieces(self, size: int) -> list[Self]:
        """One or more, of at most `size` posts. In turn, they have the effect of the whole."""
        if len(self) <= size:
            return [self]
        return [self._part(start, start + size) for start in range(0, len(self), size)]

    def local_tags(self, k: int = MAX_K) -> tuple[list[str], NDArray[np.intp], NDArray[np.intp]]:
        """The names in use, and `tags` and the lists' first k as places among them."""
        lists = self.lists[..., :k]
        used = np.concatenate([[-1], self.tags, lists.ravel()])
        ids, places = np.unique(used, return_inverse=True)
        tags, listed = np.split(places[1:] - 1, [len(self.tags)])
        return [self.names[tag] for tag in ids[1:].tolist()], tags, listed.reshape(lists.shape)

    def rows(self) -> list[Prediction]:
        names, starts = self.names, self.tag_starts.tolist()
        tags = [names[tag] for tag in self.tags.tolist()]
        suggested = [
            {
                label: [names[tag] for tag in ranking if tag >= 0]
                for label, ranking in zip(self.labels, rankings, strict=True)
            }
            for rankings in self.lists.tolist()
        ]
        return list(
            map(
                Prediction,
                self.times.tolist(),
                self.users,
                self.resources,
                [tuple(tags[start:end]) for start, end in pairwise(starts)],
                suggested,
                self.private.tolist(),
                self.known.tolist(),
            )
        )

    def _part(self, start: int, end: int) -> Self:
        rows, starts, last = slice(start, end), self.tag_starts[start : end + 1], end >= len(self)
        return type(self)(
            self.labels,
            self.places[rows],
            self.times[rows],
            self.users[rows],
            self.resources[rows],
            self.private[rows],
            self.known[rows],
            self.tags[starts[0] : starts[-1]],
            starts - starts[0],
            self.lists[rows],
            self.names,
            [(n - start, user) for n, user in self.withdrawals if n >= start and (last or n < end)],
            self.feed if last else [],
            self.feed_cleared,
        )
