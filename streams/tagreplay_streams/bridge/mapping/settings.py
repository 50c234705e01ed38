"""The `[[sources]]` tables of the settings file."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from tagreplay.errors import SettingsError

# The tables that are joined to posts, and the fields that their rows may have.
JOINED = {
    "tagging": {"post", "tag", "name"},
    "tag": {"name", "user", "private"},
    "audience": {"private"},
}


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
    joined = [source.table for source in sources]
    for source in sources:
        if fault := _fault(source, joined):
            raise SettingsError(f"source {source.topic}: {fault}")
    return sources


def _fault(source: SourceTopic, joined: list[str | None]) -> str | None:
    table, fields = source.table, source.fields.keys()
    if table and joined.count(table) > 1:
        return f"a join takes only one source of type {table}"
    if table in JOINED and (unknown := fields - JOINED[table]):
        return f"a {table} has no field `{min(unknown)}`, only {', '.join(sorted(JOINED[table]))}"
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
    return None
