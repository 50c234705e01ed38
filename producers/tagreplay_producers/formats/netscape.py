"""Netscape bookmark files, as Delicious, Shaarli, linkding and browsers export them."""

import re
from html.parser import HTMLParser
from pathlib import PurePath
from typing import Any

from tagreplay_producers.files.source import MAX_LINE, Source
from tagreplay_producers.formats.base import Batches
from tagreplay_producers.tabular.rows import Rows
from tagreplay_producers.tabular.tables import Table, read_tables

_MARK = re.compile(r"<!DOCTYPE\s+NETSCAPE-Bookmark|<DT>\s*<A\s[^<>]*ADD_DATE=", re.IGNORECASE)
# Exporters leave the `&` of a URL bare, and `&copy=1` must not turn into a copyright sign.
_BARE_AMPERSAND = re.compile(r"&(?![a-zA-Z]\w{0,30};|#\d{1,7};|#[xX]\w{1,6};)")
_COLUMNS = ["user", "href", "adddate", "modified", "tags", "title", "private"]
_ARCHIVED = "linkding:archived"  # a flag that linkding exports among the tags


def recognises(source: Source) -> bool:
    text = "\n".join(source.head).lstrip()
    return text.startswith("<") and bool(_MARK.search(text))


def read(sources: list[Source]) -> Batches:
    return read_tables([Table(source, _COLUMNS, _rows(source), ",") for source in sources])


def exporter(source: Source) -> str:
    """An export names no user, so each file is one, called after it."""
    user = source.options.default_user or PurePath(source.name).name.partition(".")[0] or "me"
    source.details.append(f"the user is {user!r}; --default-user names another")
    return user


class _Links(HTMLParser):
    CDATA_CONTENT_ELEMENTS = RCDATA_CONTENT_ELEMENTS = ()  # type: ignore[misc]

    def __init__(self) -> None:
        super().__init__()
        self.finished: list[tuple[int, dict[str, Any]]] = []
        self.link: tuple[int, dict[str, Any]] | None = None
        self._previous = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in ("a", "dt", "dd"):
            self.handle_endtag("a")
        given = dict(attrs)
        # Other links are part of a description.
        if tag == "a" and (self._previous == "dt" or "add_date" in given):
            row = {name: given.get(name) for name in ("href", "tags", "private")}
            row |= {"adddate": given.get("add_date"), "modified": given.get("last_modified")}
            self.link = self.getpos()[0], {**row, "title": ""}
        self._previous = tag

    def handle_data(self, data: str) -> None:
        if self.link and len(self.link[1]["title"]) < MAX_LINE:
            self.link[1]["title"] += data

    def handle_endtag(self, tag: str) -> None:
        if tag in ("a", "dl") and self.link:
            self.finished.append(self.link)
            self.link = None


def _rows(source: Source) -> Rows:
    user, links = exporter(source), _Links()
    for _, text in source.chunks():
        # `<![` opens a section that a title may seem to start and the parser cannot skip.
        links.feed(_BARE_AMPERSAND.sub("&amp;", text).replace("<![", "&lt;!["))
        if len(links.rawdata) > MAX_LINE:
            break
        for line, row in links.finished:
            tags = [tag for tag in map(str.strip, (row["tags"] or "").split(",")) if tag]
            tags = [tag for tag in tags if tag != _ARCHIVED]
            yield line, {**row, "user": user, "tags": tags, "title": row["title"].strip()}
        links.finished.clear()
    if links.link or "<" in links.rawdata or len(links.rawdata) > MAX_LINE:
        raise source.error(links.getpos()[0], "a tag, quote or comment is never closed")
