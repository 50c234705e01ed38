"""The events, and the one path from loosely typed fields to a checked event."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, tzinfo
from functools import partial
from itertools import starmap
from typing import Annotated, Any, Literal, final, get_args

import msgspec
from msgspec import Meta, Struct

from tagreplay.errors import InputError, quoted
from tagreplay.privacy import says_private
from tagreplay.times import TIME_LIMIT, parse_time

MAX_TEXT = 8192
MAX_TAG = 1024
MAX_TAGS = 1000
MAX_BODY = 65_536
MAX_LABELS = 16  # of a post's segments, and of its lists from other systems

Time = Annotated[float, Meta(gt=-TIME_LIMIT, lt=TIME_LIMIT)]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_TEXT)]
Text = Annotated[str, Meta(max_length=MAX_TEXT)]
Tags = Annotated[tuple[Annotated[str, Meta(max_length=MAX_TAG)], ...], Meta(max_length=MAX_TAGS)]
Body = Annotated[str, Meta(max_length=MAX_BODY)]
Label = Annotated[str, Meta(min_length=1, max_length=128)]
Segments = Annotated[dict[Label, Annotated[str, Meta(max_length=128)]], Meta(max_length=MAX_LABELS)]
Lists = Annotated[dict[Label, Tags], Meta(max_length=MAX_LABELS)]
Page = Literal["tag", "user", "resource", "detail", "copy", "concept", "search"]


class _Event(
    Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True, tag=str.lower
):
    # An event's encoding is its identity in stored state: add fields last, with defaults.
    time: Time
    user: Name


@final
class Post(_Event, frozen=True):
    """A new post, or an edit. An edit keeps the texts and the privacy that it does not name."""

    resource: Name
    tags: Tags
    title: Text | None = None
    private: bool | None = None
    append: bool = False
    id: Name | None = None
    modified: Time | None = None  # when an exported bookmark was last changed
    body: Body | None = None
    hidden: Tags | None = None  # further tags, which only the post's owner may see
    segments: Segments | None = None  # the site's own labels, for slices
    suggested: Lists | None = None  # what other systems showed, by label
    categories: Tags | None = None  # where the site files the resource. They are not suggested


@final
class Interaction(_Event, frozen=True):
    """A page view."""

    page: Page
    tags: Tags | None = None
    owner: Name | None = None
    resource: Name | None = None
    concept: Name | None = None
    group: Name | None = None
    query: Text | None = None
    id: Name | None = None


@final
class Request(_Event, frozen=True):
    """A raw request, which a site profile turns into one interaction or none."""

    user: Text  # empty when anonymous
    url: Text
    referer: Text | None = None
    status: int = 200
    agent: Text | None = None
    method: Text = "GET"
    id: Name | None = None


@final
class Concept(_Event, frozen=True):
    """The user files subtags under a concept."""

    concept: Name
    tags: Tags
    id: Name | None = None


@final
class Membership(_Event, frozen=True):
    """The user joins or leaves a group."""

    group: Name
    member: bool = True
    id: Name | None = None


@final
class Delete(_Event, frozen=True):
    """The user's post is unlearned."""

    resource: Name
    id: Name | None = None


@final
class Spam(_Event, frozen=True):
    """The user is hidden from every suggestion and leaves the totals, or the flag is lifted."""

    id: Name | None = None
    spam: bool = True


@final
class Erase(_Event, frozen=True):
    """Everything of the user is unlearned and removed."""

    id: Name | None = None


Change = Post | Concept | Membership | Delete | Spam | Erase
Event = Interaction | Change
RawEvent = Event | Request
# A site profile: the interaction that a request stands for, or the reason why there is none.
Router = Callable[[Request], Interaction | str]

PAGE_FIELDS: dict[str, tuple[str, ...]] = {
    "tag": ("tags",),
    "user": ("owner",),
    "resource": ("resource",),
    "detail": ("owner", "resource"),
    "copy": ("owner", "resource"),
    "concept": ("concept",),
    "search": ("query",),
}
_TYPES = {kind.__name__.lower(): kind for kind in get_args(RawEvent)}
_FIELDS = {name: frozenset(kind.__struct_fields__) for name, kind in _TYPES.items()}
_TEXT_FIELDS = frozenset(
    {"user", "resource", "owner", "concept", "group", "id", "title", "body", "query"}
)


def are_sound(events: Iterable[RawEvent], latest: float) -> bool:
    """Whether decoded events pass the checks that their types cannot express."""
    for event in events:
        if type(event) is Interaction:
            for field in PAGE_FIELDS[event.page]:
                if getattr(event, field) is None:
                    return False
        elif type(event) is Post and (event.modified or event.time) > latest:
            return False
        if event.time > latest:
            return False
    return True


def parse_event(fields: object, latest: float = TIME_LIMIT, zone: tzinfo = UTC) -> RawEvent:
    """Check an event. Numbers pass as ids and tags; nulls and unknown fields are left out.

    >>> parse_event({"type": "delete", "time": "1970-01-02", "user": 7, "resource": "r"})
    Delete(time=86400.0, user='7', resource='r', id=None)
    """
    if type(fields) is dict and (exact := _exact(fields, latest)):
        return exact
    if not isinstance(fields, Mapping):
        raise InputError(f"an event is a JSON object, not {quoted(fields)}")
    given = {str(key).lower(): value for key, value in fields.items() if value is not None}
    name = str(given.get("type")).lower()
    if name not in _TYPES:
        raise InputError(f"type {quoted(given.get('type'))} is not one of {', '.join(_TYPES)}")
    known: dict[str, Any] = {
        key: _text(key, value) if key in _TEXT_FIELDS else value
        for key, value in given.items()
        if key in _FIELDS[name]
    }
    if name == "post" and any(starmap(says_private, given.items())):
        known["private"] = True
    if type(known.get("hidden")) is bool:  # a flag like those, and no list of tags
        del known["hidden"]
    for key in "time", "modified":
        if key in known:
            try:
                known[key] = parse_time(known[key], latest, zone)
            except InputError as error:
                raise error if key == "time" else type(error)(f"`{key}`: {error}") from None
    if isinstance(known.get("categories"), str | int):
        known["categories"] = [known["categories"]]
    for key in known.keys() & {"tags", "hidden", "categories"}:
        known[key] = _tags(known[key])
    for key, read in ("segments", partial(_text, "segment")), ("suggested", _tags):
        if isinstance(known.get(key), Mapping):
            known[key] = {k: read(value) for k, value in known[key].items() if value is not None}
    if "page" in known:
        known["page"] = str(known["page"]).lower()
    if name == "request":
        known.setdefault("user", "")
    try:
        event: RawEvent = msgspec.convert(known, _TYPES[name], strict=False)
        msgspec.msgpack.encode(event)  # fails on lone surrogates, which could never be stored
    except (msgspec.ValidationError, OverflowError) as error:
        raise InputError(f"{name}: {error!s:.160}") from None
    except UnicodeError:
        raise InputError(f"{name}: holds text that is not valid Unicode") from None
    for field in PAGE_FIELDS[event.page] if type(event) is Interaction else ():
        if getattr(event, field) is None:
            raise InputError(f"interaction: a {known['page']} page needs `{field}`")
    return event


def json_lines(events: Iterable[Event]) -> bytes:
    """Canonical JSON Lines, with whole seconds as integers."""
    return msgspec.json.Encoder().encode_lines(events).replace(b'.0,"user"', b',"user"')


def _exact(fields: dict[str, Any], latest: float) -> RawEvent | None:
    """The event, if it needs no conversion and no message: a shortcut for most rows of a file."""
    try:
        event: RawEvent = msgspec.convert(fields, _TYPES[fields["type"]])
        msgspec.msgpack.encode(event)
    except (KeyError, TypeError, ValueError, OverflowError, msgspec.ValidationError):
        return None
    return event if are_sound([event], latest) else None


def _tags(value: object) -> object:
    return [_text("tag", tag) for tag in value] if isinstance(value, list | tuple) else value


def _text(field: str, value: object) -> str:
    if isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    # Beyond 2**53 a float may already have lost digits.
    if type(value) is float and abs(value) < 2**53:
        return str(int(value)) if value.is_integer() else str(value)
    raise InputError(f"{field} {quoted(value)} is not text")
