"""Who may ask: the Host and Origin checks, the operator's token, and tokens for one user."""

import base64
import hmac
import ipaddress
import secrets
import time
from collections import Counter
from collections.abc import Collection
from functools import lru_cache
from urllib.parse import urlsplit

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from tagreplay.errors import InputError, SettingsError, UnavailableError, quoted
from tagreplay_consumers.web.replies import RefusalError, reply

# A route's name starts with who may call it. Unnamed routes are the operator's.
PROBE, PUBLIC, PAGE, USER = "probe", "public", "page", "user"
_CALLER = web.RequestKey("caller", str)
_LOCKED = web.RequestKey("locked", bool)
_USER_TOKEN = "u."
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST, PUT",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "600",
}


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def caller(request: web.Request) -> str | None:
    """The one user whom the request's token is for. None is the operator, who acts for anyone."""
    return request.get(_CALLER)


def is_locked(request: web.Request) -> bool:
    """Whether a page was asked for without the token."""
    return _LOCKED in request


def check_user(request: web.Request, user: str) -> None:
    if request.get(_CALLER, user) != user:
        raise RefusalError(403, "another user", "this token is for another user")


class Guard:
    def __init__(
        self, address: str, token: str | None, hosts: Collection[str], origins: Collection[str]
    ) -> None:
        if not token and not is_loopback(address):
            raise SettingsError(
                f"serving on {quoted(address)} needs a token: set TAGREPLAY_TOKEN or --token-file"
            )
        if token and not (token.isascii() and token.isprintable()):
            raise SettingsError("the token must be printable ASCII")
        self.token = token
        self._key = token.encode() if token else secrets.token_bytes(32)
        self._hosts = {_host_name(host) for host in (*hosts, address)} - {None}
        self._origins = {_checked_origin(origin) for origin in origins}
        self.refusals: Counter[str] = Counter()

    def issue(self, user: str, seconds: int) -> tuple[str, int]:
        """A token for one user, and when it expires."""
        expires = int(time.time()) + seconds
        claim = base64.urlsafe_b64encode(msgspec.json.encode((user, expires))).decode()
        return f"{_USER_TOKEN}{claim}.{self._signature(claim)}", expires

    def middleware(self) -> Middleware:
        @web.middleware
        async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
            origin = request.headers.get("Origin")
            allowed = origin in self._origins
            try:
                if self._admit(request, origin):
                    response = await handler(request)
                else:
                    response = web.Response(status=204, headers=_PREFLIGHT)
            except RefusalError as error:
                response = self._refuse(error.status, error.kind, str(error))
            except (InputError, SettingsError) as error:
                response = self._refuse(400, "bad input", str(error))
            except UnavailableError as error:
                response = self._refuse(503, "unavailable", str(error))
                response.headers["Retry-After"] = "1"
            except web.HTTPClientError as error:
                response = self._refuse(error.status, "no such route", error.reason.lower())
                if "Allow" in error.headers:
                    response.headers["Allow"] = error.headers["Allow"]
            headers = response.headers
            headers["X-Content-Type-Options"] = "nosniff"
            headers["Cache-Control"] = "no-store"
            if origin and allowed:
                headers["Access-Control-Allow-Origin"] = origin
            return response

        return guarded

    def _admit(self, request: web.Request, origin: str | None) -> bool:
        """Raise a refusal, or say whether the request is more than a browser's preflight."""
        access, headers = (request.match_info.route.name or "").partition(".")[0], request.headers
        if access == PROBE:
            return True
        host = headers.get("Host", "")
        if not self._is_own(_host_name(host), request):
            cause = f"this server does not go by {quoted(host)}: see --allow-hosts"
            raise RefusalError(403, "foreign host", cause)
        if access == PUBLIC:
            return True
        if origin is None:
            site = headers.get("Sec-Fetch-Site", "none")
            foreign = site not in ("none", "same-origin") and access != PAGE
        else:
            foreign = origin.partition("://")[2] != host
        if foreign and origin not in self._origins:
            raise RefusalError(403, "cross-site", "a cross-site request: see --allow-origins")
        if foreign and request.method == "OPTIONS":
            return False
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        token = token if scheme.lower() == "bearer" and token.isascii() else ""
        if self.token and hmac.compare_digest(token, self.token):
            return True
        if token.startswith(_USER_TOKEN):
            request[_CALLER] = self._user_of(token)
            if access != USER:
                raise RefusalError(403, "operator only", "this needs the operator's token")
        elif access == PAGE and self.token:
            request[_LOCKED] = True
        elif self.token or foreign:
            raise RefusalError(401, "no token", "give a valid token, as `Authorization: Bearer`")
        return True

    def _is_own(self, name: str | None, request: web.Request) -> bool:
        if name is None:
            return False
        if name in self._hosts or is_loopback(name):
            return True
        return bool(name == request.get_extra_info("sockname", ("",))[0])

    def _user_of(self, token: str) -> str:
        claim, _, signature = token.removeprefix(_USER_TOKEN).partition(".")
        if not hmac.compare_digest(signature, self._signature(claim)):
            raise RefusalError(401, "no token", "the token is not valid")
        user, expires = msgspec.json.decode(base64.urlsafe_b64decode(claim), type=tuple[str, int])
        if time.time() >= expires:
            raise RefusalError(401, "no token", "the token has expired")
        return user

    def _signature(self, claim: str) -> str:
        return hmac.new(self._key, claim.encode(), "sha256").hexdigest()

    def _refuse(self, status: int, kind: str, cause: str) -> web.Response:
        self.refusals[kind] += 1
        response = reply({"error": cause.encode(errors="backslashreplace").decode()}, status)
        if status == 401:
            response.headers["WWW-Authenticate"] = "Bearer"
        return response


@lru_cache(256)
def _host_name(host: str) -> str | None:
    try:
        return None if "@" in host else urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _checked_origin(origin: str) -> str:
    scheme, _, host = origin.lower().rstrip("/").partition("://")
    if scheme not in ("http", "https") or not _host_name(host) or "/" in host or "*" in host:
        raise SettingsError(f"--allow-origins: {quoted(origin)} is not like https://example.org")
    return f"{scheme}://{host.removesuffix(':443' if scheme == 'https' else ':80')}"
