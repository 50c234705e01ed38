"""JMESPath, with the truth values of databases. To JMESPath itself, `0` and `"f"` are true."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

import jmespath
import orjson
from jmespath import functions
from jmespath.exceptions import JMESPathError
from jmespath.visitor import Options, TreeInterpreter

from tagreplay.errors import InputError
from tagreplay.nesting import TOO_DEEP, too_deep

Node = Any  # of JMESPath's syntax tree
Lookup = tuple[str, Mapping[str, Any]]  # a name, and the object in which it is sought
_FAILURES = JMESPathError, ArithmeticError, RecursionError, TypeError, ValueError
_FLAGS = {
    **dict.fromkeys(("1", "t", "true", "y", "yes", "on"), True),
    **dict.fromkeys(("0", "f", "false", "n", "no", "off"), False),
}


def as_flag(value: object) -> bool | None:
    """None if the value is no way of writing true or false."""
    if isinstance(value, int | float):
        return bool(value) if value in (0, 1) else None
    return _FLAGS.get(value.strip().lower()) if isinstance(value, str) else None


def parse_json(data: bytes | str) -> Any:
    try:
        document = orjson.loads(data)
    except orjson.JSONDecodeError as error:
        raise InputError(f"not JSON: {error}") from None
    if too_deep(document, len(data)):
        raise InputError(f"the JSON is {TOO_DEEP}")
    return document


class _Functions(functions.Functions):
    @functions.signature({"types": ["string", "null"]})
    def _func_from_json(self, text: str | None) -> Any:
        return None if text is None else parse_json(text)


_OPTIONS = Options(custom_functions=_Functions())
_visit: Any = TreeInterpreter(_OPTIONS).visit


class _Tracer(TreeInterpreter):
    def __init__(self) -> None:
        super().__init__(_OPTIONS)
        self.lookups: list[Lookup] = []

    def visit_field(self, node: Node, value: Any) -> Any:
        if not isinstance(value, dict) or _is_null(node):
            return None
        self.lookups.append((node["value"], value))
        return value.get(node["value"])

    def visit_or_expression(self, node: Node, value: Any) -> Any:
        """Both sides, whatever the first says."""
        left, right = (self.visit(part, value) for part in node["children"])
        return left or right

    def visit_and_expression(self, node: Node, value: Any) -> Any:
        left, right = (self.visit(part, value) for part in node["children"])
        return left and right


class Expression:
    def __init__(self, text: str) -> None:
        self.text, self._tree = text, _negating_paths(jmespath.compile(text).parsed)
        self.columns = frozenset(_names(self._tree))  # every name that it may read
        self._column = self._tree["value"] if self._tree["type"] == "field" else None

    def value(self, row: Mapping[str, Any]) -> Any:
        return row.get(self._column) if self._column else self._value(self._tree, row)

    def lookups(self, row: Mapping[str, Any]) -> list[Lookup]:
        """The names that it reads, at any depth."""
        tracer: Any = _Tracer()
        with suppress(*_FAILURES):
            tracer.visit(self._tree, row)
        return list(tracer.lookups)

    def holds(self, row: Mapping[str, Any]) -> bool:
        return bool(self._truth(self._tree, row, (), strict=False))

    def flag(self, row: Mapping[str, Any], unknown: Collection[str] = ()) -> bool | None:
        """None if the answer rests on a value that is missing, `unknown`, or of another kind."""
        try:
            return self._truth(self._tree, row, unknown, strict=True)
        except InputError:
            return None

    def _truth(
        self, node: Node, row: Mapping[str, Any], unknown: Collection[str], *, strict: bool
    ) -> bool | None:
        kind, parts = node["type"], node["children"]
        is_known = not unknown or all(name not in unknown for name in _names(node))
        if kind == "not_expression":
            inner = self._truth(parts[0], row, unknown, strict=strict)
            return None if inner is None else not inner
        if kind in ("or_expression", "and_expression"):
            decisive = kind == "or_expression"
            if decisive and parts[1]["type"] == "literal" and self._value(parts[0], row) is None:
                return as_flag(parts[1]["value"]) if is_known else None  # a default
            sides = {self._truth(part, row, unknown, strict=strict) for part in parts}
            return decisive if decisive in sides else None if None in sides else not decisive
        if not is_known:
            return None
        if kind == "comparator":
            values = [self._value(part, row) for part in parts]
            if any(map(_is_null, parts)):
                if strict and not any(name in row for name in _names(node)):
                    return None
            elif bool in map(type, values) and None not in (flags := [*map(as_flag, values)]):
                return bool((flags[0] == flags[1]) == (node["value"] == "eq"))
            elif strict and not _comparable(*values):
                return None
        flag = as_flag(value := self._value(node, row))
        return bool(value) if flag is None and not strict else flag

    def _value(self, node: Node, row: Mapping[str, Any]) -> Any:
        try:
            return _visit(node, row)
        except _FAILURES as error:
            raise InputError(f"{self.text}: {error!s:.200}") from None


def _negating_paths(node: Node) -> Node:
    """JMESPath takes `!a.b` for `(!a).b`, which is always null."""
    if not isinstance(node, dict):
        return node
    parts = list(map(_negating_paths, node["children"]))
    if node["type"] == "subexpression" and parts[0]["type"] == "not_expression":
        path = {**node, "children": [*parts[0]["children"], *parts[1:]]}
        return {**parts[0], "children": [path]}
    return {**node, "children": parts}


def _names(node: Node) -> Iterator[str]:
    if isinstance(node, dict):  # a slice's children are numbers
        if node["type"] == "field":
            yield node["value"]
        for child in node["children"]:
            yield from _names(child)


def _is_null(node: Node) -> bool:
    """A bare `null` is a field's name to JMESPath, but is always meant as the literal."""
    return (node["type"], node.get("value")) in (("literal", None), ("field", "null"))


def _comparable(one: object, other: object) -> bool:
    if isinstance(one, str) and isinstance(other, str):
        return one == other or one.strip().lower() != other.strip().lower()
    kinds = {float if type(each) is int else type(each) for each in (one, other)}
    return len(kinds) == 1 and one is not None
