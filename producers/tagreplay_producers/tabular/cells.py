"""What a row's cells, by their roles, say about its event."""

import re
from typing import Any

from tagreplay.errors import InputError, quoted
from tagreplay_producers.files.lookup import Lookup
from tagreplay_producers.files.source import Source
from tagreplay_producers.tabular.rows import identifier
from tagreplay_producers.tabular.tag_lists import split_tags

Row = dict[str, Any]
_YES = ("1", "1.0", "true", "t", "yes", "y")
_NO = ("0", "0.0", "false", "f", "no", "n")
FLAGS = {
    "private": dict.fromkeys((*_YES, "private"), True) | dict.fromkeys((*_NO, "public"), False),
    "public": dict.fromkeys((*_NO, "private"), True) | dict.fromkeys((*_YES, "public"), False),
}
_ROUNDED = re.compile(r"\d[.,]\d+E\+\d\d")
_CLOCK = re.compile(r"\s*\d\d?:\d\d")


def common_fields(cells: Row, source: Source) -> dict[str, object]:
    """The time, user and resource."""
    time = cells.get("time")
    if "time" not in cells:
        parts = [
            str(cells.get(p) or 0) for p in ("year", "month", "day", "hour", "minute", "second")
        ]
        time = "{:0>4}-{:0>2}-{:0>2}T{:0>2}:{:0>2}:{:0>2}".format(*map(identifier, parts))
    elif "date" in cells and _CLOCK.match(str(time)):
        time = f"{cells['date']} {time}"
    return {
        "time": time,
        "user": _id("user", cells.get("user", source.options.default_user)),
        "resource": _id("resource", cells["resource"]),
    }


def _id(role: str, cell: object) -> object:
    if isinstance(cell, str) and not cell.isalnum():
        cell = identifier(cell)
        if "E+" in cell and _ROUNDED.fullmatch(cell):
            raise InputError(f"{role} {quoted(cell)} was rounded: save the column as text")
    if cell is None or cell == "":
        raise InputError(f"the {role} is empty")
    return cell


def cell_tags(cells: Row, separator: str | None, tag_names: Lookup) -> object:
    if separator:
        return split_tags(cells["tags"], separator)
    if "tagid" in cells:
        if (name := tag_names.get(identifier(str(cells["tagid"])))) is None:
            raise InputError(f"tag {quoted(cells['tagid'])} is not in the table of tag names")
        return [name]
    tag = cells["tag"]
    if isinstance(tag, str):
        if "\n" in tag.strip():
            raise InputError("the tag runs over several lines: is a quote left open?")
        tag = tag.strip()
    return tag if isinstance(tag, list) else [] if tag in (None, "") else [tag]


def private_flag(cells: Row) -> bool | None:
    for role, meanings in FLAGS.items():
        if cells.get(role) is not None and (word := str(cells[role]).strip().lower()):
            if word not in meanings:
                raise InputError(f"{role} {quoted(cells[role])} is neither yes nor no")
            return meanings[word]
    return None
