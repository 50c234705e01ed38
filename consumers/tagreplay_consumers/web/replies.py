"""Reading parameters and bodies, and writing JSON answers and refusals."""

from collections.abc import Collection
from typing import Any, TypeVar

import msgspec
from aiohttp import web

from tagreplay.errors import quoted
from tagreplay.nesting import TOO_DEEP, too_deep

T = TypeVar("T", bound=msgspec.Struct)
MAX_BODY = 1 << 20
MAX_BATCH = 1000
_encode = msgspec.json.Encoder().encode


class RefusalError(Exception):
    """A request that is not carried out. `kind` is fixed text, by which refusals are counted."""

    def __init__(self, status: int, kind: str, cause: str) -> None:
        super().__init__(cause)
        self.status, self.kind = status, kind


def reply(value: object, status: int = 200) -> web.Response:
    return web.Response(body=_encode(value), status=status, content_type="application/json")


def parameters(request: web.Request, kind: type[T], repeated: str | None = None) -> T:
    """An empty parameter is one that was not given."""
    check_parameters(request, kind.__struct_fields__, repeated)
    given: dict[str, Any] = {name: value for name, value in request.query.items() if value}
    if repeated and repeated in given:
        given[repeated] = request.query.getall(repeated)
    try:
        return msgspec.convert(given, kind, strict=False)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RefusalError(400, "bad parameter", f"parameters: {error!s:.200}") from None


def check_parameters(
    request: web.Request, known: Collection[str] = (), repeated: str | None = None
) -> None:
    seen = set()
    for name, _ in request.query.items():
        if name not in known:
            cause = f"no parameter is called {quoted(name)}: it takes {', '.join(known) or 'none'}"
            raise RefusalError(400, "bad parameter", cause)
        if name in seen and name != repeated:
            raise RefusalError(400, "bad parameter", f"the parameter {quoted(name)} is given twice")
        seen.add(name)


async def body(request: web.Request, kind: Any) -> Any:
    if request.query_string:
        check_parameters(request)
    try:
        value = msgspec.json.decode(data := await request.read(), type=kind)
    except web.HTTPRequestEntityTooLarge:
        raise RefusalError(413, "too large", f"the body is over {MAX_BODY:,} bytes") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError, web.RequestPayloadError) as error:
        raise RefusalError(400, "bad body", f"body: {error!s:.200}") from None
    if too_deep(value, len(data)):
        raise RefusalError(400, "bad body", f"body: the JSON is {TOO_DEEP}")
    return value
