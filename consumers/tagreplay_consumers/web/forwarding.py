"""Passing a checked request on to the worker that holds its partition."""

from collections.abc import AsyncIterator

import aiohttp
from aiohttp import web

from tagreplay.errors import UnavailableError, quoted

_FORWARDED = "Tagreplay-Forwarded"
_SECONDS = 75


class Forwarder:
    def __init__(self, token: str | None) -> None:
        self._headers = {_FORWARDED: "1"}
        if token:
            self._headers["Authorization"] = f"Bearer {token}"

    async def lifetime(self, app: web.Application) -> AsyncIterator[None]:
        timeout = aiohttp.ClientTimeout(_SECONDS, sock_connect=2)
        async with aiohttp.ClientSession(timeout=timeout, headers=self._headers) as self._session:
            yield

    async def forward(self, request: web.Request, address: str) -> web.Response:
        if _FORWARDED in request.headers:
            raise UnavailableError("the partition is moving between workers")
        url, data = f"{address}{request.rel_url}", await request.read()
        try:
            async with self._session.request(
                request.method, url, data=data or None, allow_redirects=False
            ) as theirs:
                data = await theirs.read()
        except (aiohttp.ClientError, TimeoutError):
            raise UnavailableError(f"the worker at {quoted(address)} does not answer") from None
        return web.Response(body=data, status=theirs.status, content_type="application/json")
