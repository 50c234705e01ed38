"""Noticing a plug-in that learns into an attribute, which a restart would silently reset."""

import hashlib
import inspect
import pickle
from collections.abc import Iterable
from contextlib import suppress
from types import SimpleNamespace

from tagreplay.errors import SettingsError

ONLY_TABLES = "only an Index's tables are stored: keep what is learned in one from `self.table`"


class AttributeWatch:
    """Constants of any type are fine, so it is a change that is refused, not a type."""

    def __init__(self, plug_ins: Iterable[object]) -> None:
        self._watched = [(each, _digests(each)) for each in plug_ins if not _is_ours(type(each))]

    def check(self) -> None:
        """Call it before a commit."""
        for plug_in, before in self._watched:
            if changed := _digests(plug_in).items() ^ before.items():
                name = f"{type(plug_in).__name__}.{min(changed)[0]}"
                raise SettingsError(f"{name} has changed, but {ONLY_TABLES}")


class _Digester(pickle.Pickler):
    """Pickling is only the way to reach a value's whole content. Nothing is ever unpickled."""

    def persistent_id(self, value: object) -> int | None:
        opaque = _is_ours(type(value)) or inspect.isroutine(value) or inspect.isclass(value)
        return id(value) if opaque else None


def _digests(plug_in: object) -> dict[str, bytes]:
    attributes: dict[str, object] = {}
    for holder in (*reversed(type(plug_in).__mro__), plug_in):
        attributes |= getattr(holder, "__dict__", {})
    digests = {}
    for name, value in attributes.items():
        if not name.startswith("__"):
            digest = hashlib.blake2b()
            with suppress(Exception):  # a lock or a connection has no content to compare
                content = getattr(plug_in, name) if inspect.ismemberdescriptor(value) else value
                _Digester(SimpleNamespace(write=digest.update)).dump(content)
            digests[name] = digest.digest()
    return digests


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("tagreplay.")
