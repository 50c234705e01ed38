"""The routes of the HTTP API."""

import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from aiohttp import web

from tagreplay.errors import InputError
from tagreplay.events import Concept, Delete, Interaction, Post, Request, parse_event
from tagreplay.experiments.impressions import Click
from tagreplay.live_time import Incoming
from tagreplay.partitioning import partition_of
from tagreplay.pipeline import Pipeline
from tagreplay_consumers.web import schema
from tagreplay_consumers.web.backend import Backend
from tagreplay_consumers.web.forwarding import Forwarder
from tagreplay_consumers.web.guard import PUBLIC, USER, Guard, caller, check_user
from tagreplay_consumers.web.openapi import description
from tagreplay_consumers.web.quota import Quota
from tagreplay_consumers.web.replies import MAX_BATCH, RefusalError, body, parameters, reply
from tagreplay_consumers.web.trials import Trials, advise

_USERS_OWN = Post, Interaction, Request, Concept, Delete  # what a user's token may send


class Api:
    def __init__(
        self, backend: Backend, guard: Guard, trials: Trials | None, labels: list[str], k: int
    ) -> None:
        self._backend, self._guard, self._trials = backend, guard, trials
        self._labels, self._k = labels, k
        self._forwarder = Forwarder(guard.token)
        self._quota = Quota()

    def add_to(self, app: web.Application) -> None:
        app.cleanup_ctx.append(self._forwarder.lifetime)
        if self._trials:
            app.cleanup_ctx.append(self._trials.remotes.lifetime)
        app.add_routes(
            [
                web.get("/v1/suggest", self._suggest, name=f"{USER}.suggest"),
                web.post("/v1/events", self._events, name=f"{USER}.events"),
                web.post("/v1/clicks", self._click, name=f"{USER}.clicks"),
                web.get("/v1/opt-out", self._opted_out, name=f"{USER}.opt-out"),
                web.put("/v1/opt-out", self._opt_out, name=f"{USER}.opt-out"),
                web.get("/v1/ranking", self._ranking, name=f"{USER}.ranking"),
                web.get("/v1/similar-users", self._similar, name=f"{USER}.similar"),
                web.post("/v1/tokens", self._token),
                web.get("/v1/log", self._log),
                web.get("/openapi.json", self._openapi, name=f"{PUBLIC}.openapi"),
            ]
        )

    async def _suggest(self, request: web.Request) -> web.Response:
        query = parameters(request, schema.SuggestQuery, repeated="chosen")
        k, label = query.k or self._k, query.recommender or self._labels[-1]
        if label not in self._labels:
            label = label.replace(" ", "+")  # a bare + in an address reads as a space
        if (trials := self._trials) and not query.recommender:
            self._spend(request, 1)
            return await self._at_owner(
                request,
                self._partition(request, query.user),
                lambda partition: trials.suggest(self._backend, partition, query, k),
            )
        return await self._for_user(
            request, query.user, lambda p: schema.Suggested(advise(p, query, label, k), label)
        )

    async def _events(self, request: web.Request) -> web.Response:
        given = await body(request, Any)
        listed = given if isinstance(given, list) else [given]
        if len(listed) > MAX_BATCH:
            cause = f"{len(listed):,} events, and a batch holds at most {MAX_BATCH:,}"
            raise RefusalError(413, "too large", cause)
        self._spend(request, len(listed))
        now, batch = time.time(), []
        for place, fields in enumerate(listed):
            try:
                batch.append(self._incoming(request, fields, now))
            except InputError as error:
                raise RefusalError(400, "bad event", f"event {place}: {error}") from None
        await self._backend.submit(batch)
        return reply(schema.Accepted(len(batch)))

    def _incoming(self, request: web.Request, fields: object, now: float) -> Incoming:
        timed = True
        if isinstance(fields, Mapping):
            timed = any(key.lower() == "time" and v is not None for key, v in fields.items())
            fields = fields if timed else {**fields, "time": now}
        event = parse_event(fields, now + self._backend.future_allowance)
        check_user(request, event.user)
        # A time could make everyone else's events late, and ids would be kept for ever.
        if caller(request) and (timed or event.id or not isinstance(event, _USERS_OWN)):
            cause = "only the operator gives a time or an id, or sends membership, spam or erase"
            raise RefusalError(403, "operator only", cause)
        if isinstance(event, Request) and not self._backend.routes_requests:
            raise InputError("a request needs a site profile: start with --site")
        return Incoming(event, timed, now)

    async def _click(self, request: web.Request) -> web.Response:
        click: Click = await body(request, Click)
        click.time = time.time()
        self._spend(request, 1)

        async def take(partition: int) -> schema.Logged:
            if await self._backend.opted_out(click.user):
                return schema.Logged(False)
            await self._backend.run(partition, lambda pipeline: pipeline.log.click(click))
            if self._backend.routes_requests and (url := _own_link(click)):
                await self._backend.submit([Incoming(Request(click.time, click.user, url), False)])
            return schema.Logged(True)

        return await self._at_owner(request, self._partition(request, click.user), take)

    async def _opted_out(self, request: web.Request) -> web.Response:
        user = parameters(request, schema.UserQuery).user

        async def look_up(partition: int) -> schema.OptOut:
            return schema.OptOut(user, await self._backend.opted_out(user))

        return await self._at_owner(request, self._partition(request, user), look_up)

    async def _opt_out(self, request: web.Request) -> web.Response:
        wish: schema.OptOut = await body(request, schema.OptOut)
        self._spend(request, 1)

        async def record(partition: int) -> schema.OptOut:
            await self._backend.opt_out(wish.user, wish.opt_out)
            return wish

        return await self._at_owner(request, self._partition(request, wish.user), record)

    async def _ranking(self, request: web.Request) -> web.Response:
        q = parameters(request, schema.RankingQuery)
        return await self._for_user(
            request, q.user, lambda pipeline: pipeline.engine.ranking(q.user, q.owner, q.limit)
        )

    async def _similar(self, request: web.Request) -> web.Response:
        query = parameters(request, schema.SimilarQuery)

        def find(pipeline: Pipeline) -> schema.Similar:
            return schema.Similar(pipeline.engine.similar_users(query.user, query.limit))

        return await self._for_user(request, query.user, find)

    async def _token(self, request: web.Request) -> web.Response:
        wish: schema.TokenRequest = await body(request, schema.TokenRequest)
        return reply(schema.Token(*self._guard.issue(wish.user, wish.seconds)))

    async def _log(self, request: web.Request) -> web.Response:
        query = parameters(request, schema.LogQuery)
        if query.partition >= self._backend.partitions:
            raise RefusalError(404, "bad parameter", f"there is no partition {query.partition}")

        def read(pipeline: Pipeline) -> schema.Log:
            return schema.Log(pipeline.log.read(query.after, query.limit))

        return await self._at_owner(request, query.partition, lambda p: self._backend.run(p, read))

    async def _openapi(self, request: web.Request) -> web.Response:
        return reply(description())

    def _spend(self, request: web.Request, writes: int) -> None:
        if user := caller(request):
            self._quota.spend(user, writes, time.monotonic())

    def _partition(self, request: web.Request, user: str) -> int:
        check_user(request, user)
        return partition_of(user, self._backend.partitions)

    def _for_user(
        self, request: web.Request, user: str, work: Callable[[Pipeline], object]
    ) -> Awaitable[web.Response]:
        partition = self._partition(request, user)
        return self._at_owner(request, partition, lambda p: self._backend.run(p, work))

    async def _at_owner(
        self, request: web.Request, partition: int, answer: Callable[[int], Awaitable[object]]
    ) -> web.Response:
        """Answer here, or pass the checked request on to the worker that holds the partition."""
        address = await self._backend.owner(partition)
        if address is None:
            return reply(await answer(partition))
        return await self._forwarder.forward(request, address)


def _own_link(click: Click) -> str | None:
    """A link to another site is no page of this one, whatever its path."""
    if click.href is None or click.tag is not None:
        return None
    return click.href if _site_of(click.href) in ("", _site_of(click.page or click.href)) else None


def _site_of(url: str) -> str:
    """The host of an absolute address, or nothing."""
    return url.split("/")[2].lower() if url.startswith(("http://", "https://", "//")) else ""
