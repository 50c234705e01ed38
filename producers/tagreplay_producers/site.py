"""Site profiles: which page a request shows, and which requests are no interactions."""

import re
import tomllib
from collections.abc import Iterable
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qs, unquote, unquote_plus, urlsplit

import msgspec
from msgspec import Struct

from tagreplay.errors import SettingsError, quoted
from tagreplay.events import MAX_TAG, MAX_TAGS, MAX_TEXT, Interaction, Page, Request
from tagreplay_producers.weblogs.routes import UNMATCHED, Fields, Route, Routes

BUILT_IN = Path(__file__).with_name("sites")
_CACHED_PAGES, _CACHED_LENGTH = 1 << 16, 512
# A page's kind and its fields, in the order of Interaction's.
_Page = tuple[Any, ...]


class _RouteEntry(Struct, forbid_unknown_fields=True):
    page: Page
    paths: list[str]
    parameters: dict[str, str] = {}


class _Profile(Struct, forbid_unknown_fields=True):
    route: list[_RouteEntry] = []
    hosts: list[str] = []
    drop: dict[str, list[str]] = {}
    tag_separator: str = r"\+|%20"
    query_tags: str | None = None
    ignored_terms: str | None = None


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}


class Site:
    """Turns a request into an interaction, or into the reason why it is none.

    >>> site = Site.load("bibsonomy")
    >>> site(Request(0, "u", "/user/x/c%2B%2B+books")).tags
    ('c++', 'books')
    >>> site(Request(0, "u", "/json/tag/web"))
    'export'
    """

    def __init__(self, text: str) -> None:
        self._text = text
        profile = msgspec.convert(tomllib.loads(text), _Profile)
        self._hosts = tuple(f".{host.lower()}" for host in profile.hosts)
        self._tag_separator = re.compile(profile.tag_separator)
        self._query_tags = re.compile(profile.query_tags) if profile.query_tags else None
        self._ignored = re.compile(profile.ignored_terms) if profile.ignored_terms else None
        self._reads_terms = bool(self._query_tags or self._ignored)
        self._routes = Routes(
            profile.drop,
            [Route(e.page, path, e.parameters) for e in profile.route for path in e.paths],
        )
        self._pages: dict[str, _Page | str] = {}
        self._search = lru_cache(1 << 12)(self._find_search)
        self._is_bot = lru_cache(1 << 14)(self._find_bot)

    def __reduce__(self) -> tuple[Any, ...]:
        return Site, (self._text,)

    @classmethod
    def load(cls, name: str | Path) -> Self:
        """A built-in profile by name, or a TOML file."""
        path = built_in().get(str(name).lower(), Path(name))
        if not path.is_file():
            raise SettingsError(
                f"site {quoted(str(name))} is neither a file nor one of {', '.join(built_in())}"
            )
        try:
            return cls(path.read_text("utf-8-sig"))
        except re.error as error:
            raise SettingsError(f"{name}: pattern {error.pattern!r}: {error}") from None
        except RecursionError:
            raise SettingsError(f"{name}: its values or patterns are nested too deeply") from None
        except (OSError, ValueError, msgspec.ValidationError) as error:
            raise SettingsError(f"{name}: {error}") from None

    def __call__(self, request: Request) -> Interaction | str:
        return self.route([request])[0]

    def route(self, requests: Iterable[Request]) -> list[Interaction | str]:
        """The result of each request. Logs go through here by the million."""
        results: list[Any] = []
        add, known, is_bot = results.append, self._pages.get, self._is_bot
        human = None
        for request in requests:
            agent, user, status = request.agent, request.user, request.status
            if agent and agent != human:
                if is_bot(agent):
                    add("bot")
                    continue
                human = agent
            if not user or user == "-":
                add("anonymous")
            # 304 is a page shown from the browser's cache.
            elif status != 200 and not 200 <= status < 300 and status != 304:
                add("redirect" if 300 <= status < 400 else "failed")
            elif request.method != "GET" and request.method.upper() != "GET":
                add("not a GET")
            else:
                page = known(request.url) or self._find_page(request.url)
                if request.referer or request.id:
                    add(self._with_referer(request, page))
                else:
                    add(page if type(page) is str else Interaction(request.time, user, *page))
        return results

    def _with_referer(self, request: Request, page: _Page | str) -> Interaction | str:
        referer = request.referer
        search = self._search(referer) if referer and "q=" in referer else None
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
        found = self._routes.find(url)
        page = found if isinstance(found, str) else self._decoded(url, found[0], found[1])
        if len(url) <= _CACHED_LENGTH:
            if len(self._pages) >= _CACHED_PAGES:
                self._pages.clear()
            self._pages[url] = page
        return page

    def _decoded(self, url: str, page: Page, fields: Fields) -> _Page | str:
        text, owner, resource, concept, group, query = fields
        tags = tuple(filter(None, self._tag_separator.split(text))) if text else None
        if "%" in url:
            tags = tags and tuple(map(unquote, tags))
            owner, resource, concept, group = (name and unquote(name) for name in fields[1:5])
            query = query and unquote_plus(query)
        elif query:
            query = query.replace("+", " ")
        if self._reads_terms and (tags or query):
            tags, query = self._sorted_terms(tags, query)
            if page in ("tag", "search"):
                page, query = ("tag", query) if tags else ("search", query or "")
        if tags and len(url) > MAX_TAGS and (len(tags) > MAX_TAGS or max(map(len, tags)) > MAX_TAG):
            return "too many or too long tags"
        return page, tags, owner, resource, concept, group, query

    def _sorted_terms(
        self, tags: tuple[str, ...] | None, query: str | None
    ) -> tuple[tuple[str, ...] | None, str | None]:
        """Move the tags that a search names out of its query, and leave out its operators."""
        ignored = self._ignored.fullmatch if self._ignored else lambda term: None
        found, words = [tag for tag in tags or () if not ignored(tag)], []
        for word in (query or "").split():
            if named := self._query_tags and self._query_tags.fullmatch(word):
                found += filter(None, named[named.lastindex or 0].split(","))
            elif not ignored(word):
                words.append(word)
        return tuple(found) or None, " ".join(words) or None

    def _find_search(self, referer: str) -> str | None:
        """The `q` of a referer on another site."""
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
