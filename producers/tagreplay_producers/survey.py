"""What some traffic holds: its counts, and which URLs its site profile has no route for."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from tagreplay.blocks import Block
from tagreplay.cleaning import Cleaner
from tagreplay.events import Event, Interaction, Post, Request
from tagreplay.times import format_time
from tagreplay_producers.routes import UNMATCHED
from tagreplay_producers.site import Site

_FIRST = 5
_SHAPES_KEPT = 20_000
_EXTENSION = re.compile(r"\.[a-zA-Z][a-zA-Z0-9]{0,4}$")
_ASSET = re.compile(r"\.(png|jpe?g|gif|svg|webp|ico|css|js|map|woff2?|ttf|eot)$", re.IGNORECASE)
_NUMBER, _HASH = re.compile(r"\d+"), re.compile(r"[0-9a-fA-F-]{16,}")


def url_shape(url: str) -> str:
    """A URL without what varies between pages of one kind.

    >>> url_shape("/blog/tags/go?page=2"), url_shape("/t/12/a.html"), url_shape("/about")
    ('/blog/tags/*?page', '/t/{number}/*.html', '/about')
    """
    path, _, query = url.partition("?")
    if _ASSET.search(path):
        return "(images, styles, scripts and fonts)"
    segments = [
        "{number}" if _NUMBER.fullmatch(each) else "{hash}" if _HASH.fullmatch(each) else each[:40]
        for each in path.rstrip("/").split("/")[:8]
    ]
    if len(segments) > 2 and not segments[-1].startswith("{"):
        extension = _EXTENSION.search(path)
        segments[-1] = "*" + (extension[0] if extension else "")
    names = sorted({pair.partition("=")[0][:40] for pair in query.split("&") if pair})[:8]
    return ("/".join(segments) or "/") + ("?" + "&".join(names) if names else "")


class Unmatched:
    """A site profile that also counts the shapes of the URLs that it has no route for."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self.requests = 0
        self.shapes: Counter[str] = Counter()
        self.examples: dict[str, str] = {}

    def __call__(self, request: Request) -> Interaction | str:
        self.requests += 1
        result = found = self._site(request)
        if result == "anonymous":  # their URLs tell as much about the site
            found = self._site(msgspec.structs.replace(request, user="anyone"))
        if found == UNMATCHED:
            shape = url_shape(request.url)
            self.shapes[shape] += 1
            self.examples.setdefault(shape, request.url[:100])
            if len(self.shapes) > _SHAPES_KEPT:
                self.shapes = Counter(dict(self.shapes.most_common(_SHAPES_KEPT // 2)))
                self.examples = {shape: self.examples[shape] for shape in self.shapes}
        return result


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
