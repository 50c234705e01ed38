"""What some traffic holds: its counts, its users and its span of time."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import cast

from tagreplay.blocks import KIND_OF, TYPES, Block
from tagreplay.events import Event, Post
from tagreplay.text.cleaning import Cleaner
from tagreplay.times import format_time

_FIRST = 5


@dataclass
class Activity:
    """Who did one kind of thing, and when."""

    users: set[str] = field(default_factory=set)
    first: float | None = None
    last: float | None = None

    def note(self, block: Block) -> None:
        if len(block):
            self.users.update(block.texts["user"].names)
            self.first = float(block.times[0]) if self.first is None else self.first
            self.last = float(block.times[-1])

    def span(self) -> str:
        if self.first is None or self.last is None:
            return "none"
        return f"{format_time(self.first)} to {format_time(self.last)} UTC"


class Survey:
    def __init__(self, blocks: Iterable[Block], cleaner: Cleaner, excluded: set[str]) -> None:
        self.first: list[Event] = []
        self.types: Counter[str] = Counter()
        self.unscored: Counter[str] = Counter()
        self.everything, self.posting, self.viewing = Activity(), Activity(), Activity()
        self.tags: set[str] = set()
        self.private = 0
        for block in blocks:
            self.first += block.part(0, _FIRST - len(self.first)).events
            for kind, count in Counter(block.kinds.tolist()).items():
                self.types[TYPES[kind].__name__.lower()] += count
            self.everything.note(block)
            self.viewing.note(block.only(block.is_view))
            self.posting.note(posts := block.only(block.kinds == KIND_OF[Post]))
            for post in cast(list[Post], posts.events):
                self._note_post(post, cleaner.tags(post.tags), excluded)

    def mismatches(self) -> list[str]:
        """Why the views could never help to suggest tags for the posts."""
        posts, views = self.posting, self.viewing
        if posts.first is None or posts.last is None or views.first is None or views.last is None:
            return []
        found = []
        if not posts.users & views.users:
            found.append(
                f"No user of the views has a post: views are by users like {min(views.users)!r}, "
                f"posts by users like {min(posts.users)!r}. --user-field chooses a log's user."
            )
        if views.last < posts.first or posts.last < views.first:
            found.append(
                f"The views ({views.span()}) and the posts ({posts.span()}) do not overlap in "
                "time. Check the files and --timezone."
            )
        return found

    def _note_post(self, post: Post, tags: tuple[str, ...], excluded: set[str]) -> None:
        self.private += bool(post.private)
        if post.user in excluded:
            self.unscored["by excluded users"] += 1
        elif not tags:
            self.unscored["without tags"] += 1
        else:
            self.tags.update(tags)
