"""Recommenders in other processes, over the JSON protocol of docs/online-evaluation.md."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack
from typing import Annotated

import aiohttp
import msgspec
from aiohttp import web
from msgspec import Meta, Struct

from tagreplay.experiments.feedback import Feedback
from tagreplay.experiments.impressions import Answer
from tagreplay_consumers.web.schema import Tag

_MAX_REPLY = 1 << 16
_MAX_FEEDBACK = 10_000  # waiting for one remote: beyond it, posts are left out
_FEEDBACK_SECONDS = 5
_RETRY_SECONDS = 1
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
        self._feedback = {label: deque[Feedback]() for label in addresses}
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
            if feedback.type != "post" or len(waiting) < _MAX_FEEDBACK:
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
                raise aiohttp.ClientResponseError(response.request_info, (), status=response.status)
            while chunk := await response.content.read(_MAX_REPLY):
                if len(received := received + chunk) > _MAX_REPLY:
                    raise ValueError("the reply is too long")
        return received

    async def _send_feedback(self, label: str) -> None:
        """In order. A post is tried once, but a removal that was lost would leave data behind."""
        waiting = self._feedback[label]
        while True:
            while not waiting:
                await asyncio.sleep(0.05)
            feedback = waiting.popleft()
            while not await self._deliver(label, feedback) and feedback.type != "post":
                await asyncio.sleep(_RETRY_SECONDS)

    async def _deliver(self, label: str, feedback: Feedback) -> bool:
        try:
            async with asyncio.timeout(_FEEDBACK_SECONDS):
                await self._post(label, feedback)
        except aiohttp.ClientResponseError as error:
            # It may never have had the post, and the erasures behind this must not wait for ever.
            return feedback.type == "delete" and error.status < 500 and error.status != 429
        except (aiohttp.ClientError, OSError, ValueError):
            return False
        return True
