"""The `[[sources]]` tables of the settings file."""

from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

from tagreplay.errors import SettingsError
from tagreplay.events import RawEvent
from tagreplay_streams.bridge.mapping.spelling import nearest

# The tables that are joined to posts, and the fields that their rows may have.
JOINED = {
    "tagging": {"post", "tag", "name"},
    "tag": {"name", "user", "private"},
    "audience": {"private"},
}
_EVENT_FIELDS = {name for kind in get_args(RawEvent) for name in kind.__struct_fields__}


class SourceTopic(Struct, forbid_unknown_fields=True):
    """`fields`, `where` and `key` hold JMESPath."""

    topic: str
    format: Literal["json", "avro"] = "json"
    debezium: bool = False
    type: str | None = None
    fields: dict[str, str] = {}
    where: str | None = None
    time_unit: Literal["s", "ms", "us", "ns"] = "s"
    tag_separator: str | None = None
    key: str | None = None

    def __post_init__(self) -> None:
        self.type = self.type and self.type.lower()
        self.fields = {name.lower(): path for name, path in self.fields.items()}

    @property
    def table(self) -> str | None:
        """Its part in a join. Taggings belong to the posts that have no tags of their own."""
        if self.type == "post" and self.fields and "tags" not in self.fields:
            return "post"
        return self.type if self.type in JOINED else None


def read_sources(tables: list[dict[str, Any]]) -> list[SourceTopic]:
    try:
        sources = msgspec.convert(tables, list[SourceTopic])
    except msgspec.ValidationError as error:
        raise SettingsError(f"sources: {error}") from None
    if len({source.topic for source in sources}) < len(sources):
        raise SettingsError("sources: a topic is named twice")
    for source in sources:
        if fault := _fault(source, sources):
            raise SettingsError(f"source {source.topic}: {fault}")
    return sources


def _fault(source: SourceTopic, sources: list[SourceTopic]) -> str | None:
    table, fields, joined = source.table, source.fields.keys(), [each.table for each in sources]
    if table and joined.count(table) > 1:
        return f"a join takes only one source of type {table}"
    known = frozenset(JOINED.get(table or "", {"type", "audience", *_EVENT_FIELDS}))
    if name := min(fields - known, default=None):  # a misspelt `private` would publish all posts
        return f"its type has no field `{name}`. The nearest is `{nearest(name, known)}`"
    if table == "post" and "tagging" not in joined:
        return "it needs the field `tags`, or a source of type tagging"
    if table == "tagging" and "post" not in joined:
        return "it needs a source of type post without the field `tags`"
    if table == "tagging" and ("post" not in fields or ("tag" in fields) == ("name" in fields)):
        return "it needs the field `post`, and either `tag` or `name`"
    for owner, needed in ("tag", "name"), ("audience", "private"):
        if table == owner and needed not in fields:
            return f"it needs the field `{needed}`"
    for reference in "tag", "audience":
        if reference in fields and reference not in joined:
            return f"its field `{reference}` needs a source of type {reference}"
        if table == reference and not any(reference in each.fields for each in sources):
            return f"no source has the field `{reference}`, so it would have no effect"
    return None
