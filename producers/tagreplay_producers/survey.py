"""What some traffic holds: its counts, its users and its span of time."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from tagreplay.blocks import Block
from tagreplay.events import Event, Interaction, Post
from tagreplay.text.cleaning import Cleaner
from tagreplay.times import format_time

_FIRST = 5


@dataclass
class Activity:
    """Who did one kind of thing, and when."""

    users: set[str] = field(default_factory=set)
    first: float | None = None
    last: float | None = None

    def note(self, event: Event) -> None:
        self.users.add(event.user)
        self.first = event.time if self.first is None else self.first
        self.last = event.time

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
            self.first += block.events[: _FIRST - len(self.first)]
            for event in block.events:
                self.types[type(event).__name__.lower()] += 1
                self.everything.note(event)
                if type(event) is Interaction:
                    self.viewing.note(event)
                elif type(event) is Post:
                    self._note_post(event, cleaner.tags(event.tags), excluded)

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
        self.posting.note(post)
        self.private += bool(post.private)
        if post.user in excluded:
            self.unscored["by excluded users"] += 1
        elif not tags:
            self.unscored["without tags"] += 1
        else:
            self.tags.update(tags)
