"""The URLs that a site profile has no route for, by their shape."""

import re
from collections import Counter

import msgspec

from tagreplay.events import Interaction, Request
from tagreplay_producers.site import Site
from tagreplay_producers.weblogs.routes import UNMATCHED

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
