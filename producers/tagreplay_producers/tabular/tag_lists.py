"""Cells that hold several tags."""

import ast
import re
from collections.abc import Iterable

import orjson

from tagreplay.errors import AmbiguityError, InputError, quoted
from tagreplay.nesting import too_deep
from tagreplay_producers.tabular.rows import split_cells

_MARKS = "|,;"
_ANGLED = re.compile(r"(?:<[^<>]*+>\s*+)++")
_IN_ANGLES = re.compile(r"<([^<>]*)>")
_STRING = r"""'(?:[^'\\\n]|\\[\\'nt])*+'|"(?:[^"\\\n]|\\[\\"nt])*+\""""
_PYTHON_LIST = re.compile(rf"\[(?:(?:{_STRING}),? ?)*+\]")
_UNREADABLE = re.compile("[\0\r\ud800-\udfff]")
_BRACKETED = re.compile(r"""\[\s*(["'].*)?\]|\{.*\}""", re.DOTALL)


def find_separator(cells: Iterable[object]) -> str:
    """The bar, comma or semicolon that most cells hold. Without any, white space separates.

    >>> find_separator(["a b, c", "d, e", "f g"]), find_separator(["a b", "c"])
    (',', ' ')
    """
    texts = [cell.strip() for cell in cells if isinstance(cell, str)]
    texts = [text for text in texts if not (_ANGLED.fullmatch(text) or _BRACKETED.fullmatch(text))]
    counts = {mark: sum(mark in text for text in texts) for mark in _MARKS}
    best, second, _ = sorted(_MARKS, key=lambda mark: -counts[mark])
    if not counts[best]:
        return " "
    spaced = sum(" " in text and best not in text for text in texts)
    if spaced > counts[best] or counts[second] == counts[best]:
        other = "spaces" if spaced > counts[best] else repr(second)
        example = next(text for text in texts if best in text)
        raise AmbiguityError(
            f"tags may be separated by {best!r}, as in {quoted(example)}, or by {other}: "
            "add --tag-separator"
        )
    return best


def split_tags(cell: object, separator: str) -> object:
    """The tags of a list in any spelling. Their types and lengths are checked with the event.

    >>> split_tags("<c#><a b>", " "), split_tags("|a|b|", "|"), split_tags("['a', 'b']", ",")
    (['c#', 'a b'], ['a', 'b'], ['a', 'b'])
    """
    if not isinstance(cell, str):
        return [] if cell is None else cell if isinstance(cell, list) else [cell]
    text = cell.strip()
    if _ANGLED.fullmatch(text):
        return _IN_ANGLES.findall(text)
    if _BRACKETED.fullmatch(text):
        return _bracketed(text)
    parts = text.split() if separator == " " else map(str.strip, text.split(separator))
    return list(filter(None, parts))


def _bracketed(text: str) -> object:
    """A list as PostgreSQL, JSON or a data frame writes it."""
    if text.startswith("{"):
        return split_cells(text[1:-1], ",")
    try:
        if not too_deep(tags := orjson.loads(text), len(text)):
            return tags
    except orjson.JSONDecodeError:
        if _PYTHON_LIST.fullmatch(text) and not _UNREADABLE.search(text):
            return [ast.literal_eval(tag) for tag in re.findall(_STRING, text)]
    raise InputError(f"tags {quoted(text)} are not a well-formed list")
