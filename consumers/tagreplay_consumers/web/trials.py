"""Online evaluation: every recommender answers a query, and one answer is shown."""

import asyncio
import random
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from tagreplay.errors import SettingsError, UnavailableError, quoted
from tagreplay.evaluation.curves import K
from tagreplay.experiments.impressions import DEFAULT_ENTRIES, Answer, Trial
from tagreplay.pipeline import Pipeline
from tagreplay.recommenders import Suggestion
from tagreplay_consumers.web.backend import Backend
from tagreplay_consumers.web.remotes import Question, Remotes
from tagreplay_consumers.web.schema import Suggested, SuggestQuery

_RESERVE = 0.02  # of the deadline, for sending the answer


class OnlineSettings(Struct, frozen=True, forbid_unknown_fields=True):
    """The `[online]` table of the settings."""

    assign: Literal["random", "user"] = "random"
    deadline_ms: Annotated[float, Meta(gt=0, le=60_000)] = 1000
    log_entries: Annotated[int, Meta(ge=1)] = DEFAULT_ENTRIES
    remotes: dict[str, str] = {}

    def __post_init__(self) -> None:
        for label, address in self.remotes.items():
            parts = urlsplit(address)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise SettingsError(f"remote {quoted(label)} needs an http or https address")


def advise(pipeline: Pipeline, query: SuggestQuery, label: str | None, k: int) -> list[Suggestion]:
    """As of the clock: on a quiet site, the latest event may be long past."""
    engine, resource, title = pipeline.engine, query.resource or None, query.title or None
    now = max(time.time(), engine.watermark)
    return engine.advise(query.user, resource, title, label, k, now, query.prefix, query.chosen)


class Trials:
    def __init__(self, settings: OnlineSettings, local: list[str]) -> None:
        if both := settings.remotes.keys() & local:
            raise SettingsError(f"a remote and a local recommender are both called {both.pop()}")
        self._settings, self._local = settings, local
        self.remotes = Remotes(settings.remotes)
        self._pending: set[asyncio.Task[Answer]] = set()

    async def suggest(
        self, backend: Backend, partition: int, query: SuggestQuery, k: int
    ) -> Suggested:
        seconds = self._settings.deadline_ms / 1000 * (1 - _RESERVE)
        deadline = asyncio.get_running_loop().time() + seconds
        if await backend.opted_out(query.user):
            tags = await backend.run(partition, lambda pipeline: advise(pipeline, query, None, k))
            return Suggested(tags, self._local[-1])
        # A post that is meant to be private is none of a remote's business.
        remotes = [] if query.private else list(self.remotes.addresses)
        trial, local, question = await backend.run(
            partition, lambda pipeline: self._begin(pipeline, query, k, remotes)
        )

        async def ask(label: str) -> Answer:
            answer = await self.remotes.ask(label, question, deadline)
            with suppress(UnavailableError):
                await backend.run(partition, _recording(trial.id, label, answer, question))
            return answer

        # Only the drawn one is awaited. The others' answers reach the log in their own time.
        tasks = {label: asyncio.create_task(ask(label)) for label in remotes}
        for task in tasks.values():
            self._pending.add(task)
            task.add_done_callback(self._pending.discard)
        shown = trial.drawn
        if shown in tasks:
            answer = await asyncio.shield(tasks[shown])
            if answer.status == "ok":
                ranked = enumerate(answer.tags, 1)
                local[shown] = [Suggestion(t, 1 / n, f"suggested by {shown}") for n, t in ranked]
            else:
                shown = self._local[-1]
            await backend.run(partition, lambda pipeline: pipeline.log.show(trial.id, shown))
        return Suggested(local[shown][:k], shown, trial.id)

    def _begin(
        self, pipeline: Pipeline, query: SuggestQuery, k: int, remotes: list[str]
    ) -> tuple[Trial, dict[str, list[Suggestion]], Question]:
        limit, deadline_ms = max(k, K), self._settings.deadline_ms
        local, answers = {}, {}
        # A first question applies the latest events, which is no recommender's latency.
        pipeline.engine.is_public(query.user, "")
        for label in self._local:
            started = time.perf_counter()
            local[label] = advise(pipeline, query, label, limit)
            taken = (time.perf_counter() - started) * 1000
            tags = [suggestion.tag for suggestion in local[label]]
            answers[label] = Answer(tags, taken, "ok" if taken <= deadline_ms else "timeout")
        earlier = pipeline.log.shown_in(query.follows or 0, query.user)
        drawn = earlier or self._draw(query.user)
        if drawn not in local and drawn not in remotes:
            drawn = self._local[-1]
        resource, typed = query.resource or None, bool(query.prefix or query.chosen)
        trial = Trial(time.time(), query.user, resource, drawn, drawn, typed, answers)
        trial.follows = query.follows if earlier else None
        pipeline.log.begin(trial)
        if drawn in local:
            pipeline.log.show(trial.id, drawn)
        name, title = pipeline.pseudonym(query.user), query.title or None
        question = Question(name, resource, title, limit, query.prefix, query.chosen, deadline_ms)
        return trial, local, question

    def _draw(self, user: str) -> str:
        labels = sorted([*self._local, *self.remotes.addresses])
        if self._settings.assign == "random":
            return random.choice(labels)
        return random.Random(zlib.crc32(user.encode())).choice(labels)


def _recording(
    trial: int, label: str, answer: Answer, asked: Question
) -> Callable[[Pipeline], None]:
    """Clean a remote's answer in place, hold it to the question, and log it."""

    def record(pipeline: Pipeline) -> None:
        cleaner = pipeline.engine.cleaner
        prefix, chosen = cleaner.fold(asked.prefix), cleaner.tags(asked.chosen)
        tags = cleaner.tags(answer.tags)
        answer.tags = [t for t in tags if t.startswith(prefix) and t not in chosen][: asked.k]
        pipeline.log.answer(trial, label, answer)

    return record
