"""Recommenders in other processes, over the JSON protocol of docs/online-evaluation.md."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, suppress
from typing import Annotated

import aiohttp
import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from tagreplay.experiments.feedback import Feedback
from tagreplay.experiments.impressions import Answer
from tagreplay_consumers.web.schema import Tag

_MAX_REPLY = 1 << 16
_MAX_FEEDBACK = 10_000  # waiting for one remote
_FEEDBACK_SECONDS = 5
_HEADERS = {"Content-Type": "application/json"}


class Question(Struct, tag="suggest"):
    user: str  # a pseudonym
    resource: str | None
    title: str | None
    k: int
    prefix: str
    chosen: list[str]
    deadline_ms: float


class _Reply(Struct):
    tags: Annotated[list[Tag], Meta(max_length=1000)]


class Remotes:
    def __init__(self, addresses: Mapping[str, str]) -> None:
        self.addresses = addresses
        self._feedback = {label: deque[Feedback](maxlen=_MAX_FEEDBACK) for label in addresses}
        self._sessions: dict[str, aiohttp.ClientSession] = {}

    async def lifetime(self, app: web.Application) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for label in self.addresses:
                # A pool for each, so that one that hangs cannot use up the others' connections.
                self._sessions[label] = await stack.enter_async_context(
                    aiohttp.ClientSession(headers=_HEADERS, cookie_jar=aiohttp.DummyCookieJar())
                )
                stack.callback(asyncio.create_task(self._send_feedback(label)).cancel)
            yield

    def tell(self, feedback: Feedback) -> None:
        """Any thread may call it."""
        for waiting in self._feedback.values():
            waiting.append(feedback)

    async def ask(self, label: str, question: Question, deadline: float) -> Answer:
        """`deadline` is on the event loop's clock."""
        started, answer = time.perf_counter(), Answer([], 0)
        try:
            async with asyncio.timeout_at(deadline):
                data = await self._post(label, question)
            answer.tags = msgspec.json.decode(data, type=_Reply).tags
        except TimeoutError:
            answer.status = "timeout"
        except (aiohttp.ClientError, OSError, ValueError, RecursionError, msgspec.DecodeError):
            answer.status = "failed"
        answer.milliseconds = (time.perf_counter() - started) * 1000
        return answer

    async def _post(self, label: str, message: object) -> bytes:
        data, received = msgspec.json.encode(message), b""
        # A redirect would lead to an address that the settings do not name.
        post = self._sessions[label].post(self.addresses[label], data=data, allow_redirects=False)
        async with post as response:
            if not 200 <= response.status < 300:
                raise ValueError(response.status)
            while chunk := await response.content.read(_MAX_REPLY):
                if len(received := received + chunk) > _MAX_REPLY:
                    raise ValueError("the reply is too long")
        return received

    async def _send_feedback(self, label: str) -> None:
        """In order. An erasure is repeated until it is taken; anything else is tried once."""
        waiting = self._feedback[label]
        while True:
            while not waiting:
                await asyncio.sleep(0.05)
            feedback = waiting.popleft()
            while not await self._deliver(label, feedback) and feedback.type == "erase":
                await asyncio.sleep(_FEEDBACK_SECONDS)

    async def _deliver(self, label: str, feedback: Feedback) -> bool:
        with suppress(aiohttp.ClientError, OSError, ValueError):
            async with asyncio.timeout(_FEEDBACK_SECONDS):
                await self._post(label, feedback)
            return True
        return False
