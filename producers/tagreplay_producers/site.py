"""Site profiles: which page a request shows, and which requests are no interactions."""

import re
import tomllib
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qs, unquote, unquote_plus, urlsplit

import msgspec
from msgspec import Struct

from tagreplay.errors import SettingsError, quoted
from tagreplay.events import MAX_TAG, MAX_TAGS, MAX_TEXT, PAGE_FIELDS, Interaction, Page, Request

BUILT_IN = Path(__file__).with_name("sites")
UNMATCHED = "no route"
_FIELDS = ("tags", "owner", "resource", "concept", "group", "query")
_PLACEHOLDER = re.compile(r"\{([a-z_]+)\}")
_ORIGIN = re.compile(r"https?://[^/]*")
# A page's kind and its fields, in the order of Interaction's.
_Page = tuple[Any, ...]


class _RouteEntry(Struct, forbid_unknown_fields=True):
    page: Page
    paths: list[str]
    parameters: dict[str, str] = {}


class _Profile(Struct, forbid_unknown_fields=True):
    route: list[_RouteEntry]
    hosts: list[str] = []
    drop: dict[str, list[str]] = {}
    tag_separator: str = r"\+|%20"


class _Route:
    def __init__(self, page: Page, path: str, parameters: dict[str, str]) -> None:
        self.page = page
        self.path = _pattern(f"(?:{path})/?", "[^/]+")
        self.parameters = {name: _pattern(value, ".+") for name, value in parameters.items()}
        named = {name for p in (self.path, *self.parameters.values()) for name in p.groupindex}
        if unknown := named - set(_FIELDS):
            raise ValueError(f"route {path}: {unknown.pop()} is not one of {', '.join(_FIELDS)}")
        if missing := set(PAGE_FIELDS[page]) - named:
            raise ValueError(f"route {path}: a {page} page needs {{{missing.pop()}}}")

    def fields(self, path: re.Match[str], query: str) -> dict[str, str] | None:
        """The page's fields, still percent-encoded, if the parameters fit too."""
        fields = path.groupdict()
        if self.parameters:
            given = dict(pair.partition("=")[::2] for pair in query.split("&"))
            for name, pattern in self.parameters.items():
                match = pattern.fullmatch(given.get(name, ""))
                if match is None:
                    return None
                fields |= match.groupdict()
        return fields if all(map(fields.get, PAGE_FIELDS[self.page])) else None


class Site:
    """Turns a request into an interaction, or into the reason why it is none.

    >>> site = Site.load("bibsonomy")
    >>> site(Request(0, "u", "/user/x/c%2B%2B+books")).tags
    ('c++', 'books')
    >>> site(Request(0, "u", "/json/tag/web"))
    'export'
    """

    def __init__(self, text: str) -> None:
        profile = msgspec.convert(tomllib.loads(text), _Profile)
        self._hosts = tuple(f".{host.lower()}" for host in profile.hosts)
        self._tag_separator = re.compile(profile.tag_separator)
        self._drops = [
            (reason, re.compile("|".join(rf"(?:{each})(?:\?.*)?" for each in patterns)))
            for reason, patterns in profile.drop.items()
        ]
        self._routes = [
            _Route(entry.page, path, entry.parameters)
            for entry in profile.route
            for path in entry.paths
        ]
        self._page = lru_cache(1 << 16)(self._find_page)
        self._search = lru_cache(1 << 12)(self._find_search)
        self._is_bot = lru_cache(1 << 14)(self._find_bot)

    @classmethod
    def load(cls, name: str | Path) -> Self:
        """A built-in profile by name, or a TOML file."""
        built_in = {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}
        path = built_in.get(str(name).lower(), Path(name))
        if not path.is_file():
            raise SettingsError(
                f"site {quoted(str(name))} is neither a file nor one of {', '.join(built_in)}"
            )
        try:
            return cls(path.read_text("utf-8-sig"))
        except re.error as error:
            raise SettingsError(f"{name}: pattern {error.pattern!r}: {error}") from None
        except (OSError, ValueError, msgspec.ValidationError) as error:
            raise SettingsError(f"{name}: {error}") from None

    def __call__(self, request: Request) -> Interaction | str:
        if request.agent and self._is_bot(request.agent):
            return "bot"
        if not request.user or request.user == "-":
            return "anonymous"
        # 304 is a page shown from the browser's cache.
        if not 200 <= request.status < 300 and request.status != 304:
            return "redirect" if 300 <= request.status < 400 else "failed"
        if request.method != "GET" and request.method.upper() != "GET":
            return "not a GET"
        page = self._page(request.url)
        search = self._search(request.referer) if request.referer else None
        if isinstance(page, str):
            if page != UNMATCHED or not search:
                return page
            return Interaction(request.time, request.user, "search", query=search, id=request.id)
        view = Interaction(request.time, request.user, *page, request.id)  # type: ignore[call-arg]
        if search:
            query = f"{view.query} {search}"[:MAX_TEXT] if view.query else search
            return msgspec.structs.replace(view, query=query)
        return view

    def _find_page(self, url: str) -> _Page | str:
        if origin := _ORIGIN.match(url):
            url = url[origin.end() :]
        url = url.partition("#")[0]
        for reason, pattern in self._drops:
            if pattern.fullmatch(url):
                return reason
        path, _, query = url.partition("?")
        for route in self._routes:
            match = route.path.fullmatch(path)
            if match and (fields := route.fields(match, query)):
                return self._decoded(route.page, fields)
        return UNMATCHED

    def _decoded(self, page: Page, fields: dict[str, str]) -> _Page | str:
        tags = None
        if text := fields.get("tags"):
            tags = tuple(map(unquote, filter(None, self._tag_separator.split(text))))
            if len(tags) > MAX_TAGS or max(map(len, tags), default=0) > MAX_TAG:
                return "too many or too long tags"
        names = [unquote(text) if (text := fields.get(name)) else None for name in _FIELDS[1:-1]]
        return page, tags, *names, unquote_plus(text) if (text := fields.get("query")) else None

    def _find_search(self, referer: str) -> str | None:
        """The `q` of a referer on another site."""
        if "q=" not in referer:
            return None
        try:
            parts = urlsplit(referer)
        except ValueError:
            return None
        if not parts.hostname or f".{parts.hostname}".endswith(self._hosts):
            return None
        return parse_qs(parts.query).get("q", [""])[0] or None

    @cached_property
    def _crawlers(self) -> Any:
        from crawlerdetect import CrawlerDetect

        return CrawlerDetect()

    def _find_bot(self, agent: str) -> bool:
        return bool(self._crawlers.is_crawler(agent[:512]))


def _pattern(text: str, anything: str) -> re.Pattern[str]:
    """A regular expression, in which `{name}` is short for a group that matches anything."""
    return re.compile(_PLACEHOLDER.sub(rf"(?P<\1>{anything})", text))
