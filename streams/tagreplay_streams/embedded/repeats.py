"""Which events a state has taken, from files or over HTTP. It is a replay's input position."""

from functools import lru_cache

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from tagreplay.blocks import Block, Fingerprints, content_hashes
from tagreplay.events import Post
from tagreplay.pipeline import Pipeline
from tagreplay.state.migrations.fingerprints import migrated_segments
from tagreplay.state.tables import Table

Span = tuple[float, float]  # the least and the greatest event time
_FULL_SEGMENT = 8192  # fingerprints: a smaller one goes on growing at the next commit
_LARGEST_SEGMENT = 1 << 18
_UNREAD = "modified", "body", "segments", "suggested", "categories"  # by format 1


class Repeats:
    """Every event's fingerprint, in sorted segments: no input is too old to check.

    It checks against earlier runs, and adds this run's to each of the pipeline's commits.
    """

    def __init__(self, pipeline: Pipeline) -> None:
        table = pipeline.state.table
        self._spans: Table[int, Span | None] = table("fingerprint-spans", Span | None, lambda: None)
        self._segments: Table[int, bytes] = table("fingerprints", bytes, bytes, 1, fleeting=True)
        earlier = sorted((number, span) for number, span in self._spans.stored() if span)
        self._earlier = np.array([span for _, span in earlier]).reshape(-1, 2)
        self._segment = lru_cache(4)(self._segments.read)
        self._number = len(earlier)  # of the growing segment
        self._growing: list[Fingerprints] = []
        self._span: Span = (np.inf, -np.inf)
        self._changed = False
        self._pipeline = pipeline
        self._migrated, self._migrated_at = migrated_segments(pipeline.state)[""]
        self.skipped = 0
        pipeline.before_commit.append(self._store)

    def seen(
        self, times: NDArray[np.float64], fingerprints: Fingerprints, segments: int | None = None
    ) -> NDArray[np.bool_]:
        """Whether an earlier run took each of these events, by the first so many segments."""
        seen, spans = np.zeros(len(times), bool), self._earlier[:segments]
        if len(times):
            near = (spans[:, 0] <= times.max()) & (spans[:, 1] >= times.min())
            for number in near.nonzero()[0].tolist():
                segment = np.frombuffer(self._segment(number), np.uint64)
                seen |= segment[segment.searchsorted(fingerprints) % len(segment)] == fingerprints
                if seen.all():
                    break
        return seen

    def unseen(self, block: Block) -> Block:
        seen = self.seen(block.times, block.fingerprints)
        if self._migrated:
            changed = np.fmax(block.times, modified := block.numbers["modified"])
            given = [~np.isnan(modified), *(block.texts[f].codes >= 0 for f in _UNREAD[1:])]
            if (doubtful := np.any(given, 0) & (changed <= self._migrated_at)).any():
                seen[doubtful] |= self._seen_in_format_1(block.only(doubtful))
        self.skipped += int(seen.sum())
        return block.only(~seen)

    def record(self, times: NDArray[np.float64], fingerprints: Fingerprints) -> None:
        if len(times):
            least, greatest = self._span
            self._span = min(least, float(times.min())), max(greatest, float(times.max()))
            self._growing.append(fingerprints.copy())  # a slice would keep its whole array
            self._changed = True
            if sum(map(len, self._growing)) >= _LARGEST_SEGMENT:
                self._store()

    def _seen_in_format_1(self, block: Block) -> NDArray[np.bool_]:
        """It did not read some fields. A post that has turned private again must not pass."""
        posts, is_public = block.events_of(Post), self._pipeline.engine.is_public
        bare = content_hashes([structs.replace(post, **dict.fromkeys(_UNREAD)) for post in posts])
        fingerprints = block.fingerprints - content_hashes(posts) + bare
        hides = [bool(post.private) and is_public(post.user, post.resource) for post in posts]
        seen = self.seen(block.times, fingerprints, self._migrated)
        seen[hides] = False
        return seen

    def _store(self) -> None:
        if not self._changed:
            return
        segment = np.sort(np.concatenate(self._growing))
        self._segments.put(self._number, segment.tobytes())
        self._spans.put(self._number, self._span)
        self._growing, self._changed = [segment], False
        if len(segment) >= _FULL_SEGMENT:
            self._number, self._growing, self._span = self._number + 1, [], (np.inf, -np.inf)
