"""The HTTP server of a command that has `--port`. Import it only to serve: aiohttp loads slowly."""

import gc
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from typing import Any

import msgspec
from prometheus_client import CollectorRegistry

from tagreplay import kernels
from tagreplay.errors import SettingsError
from tagreplay.events import Erase, Post
from tagreplay.experiments.impressions import DEFAULT_ENTRIES
from tagreplay.pipeline import Pipeline
from tagreplay.recommenders import Recommender
from tagreplay_cli.settings import Settings
from tagreplay_cli.wiring import running
from tagreplay_consumers.reports.terminal import Terminal
from tagreplay_consumers.web.api import Api
from tagreplay_consumers.web.backend import Backend
from tagreplay_consumers.web.dashboard import Dashboard
from tagreplay_consumers.web.guard import Guard
from tagreplay_consumers.web.server import Server, guarded_app, status_routes
from tagreplay_consumers.web.trials import OnlineSettings, Trials
from tagreplay_producers.synthetic import synthetic_traffic

_WARM_UP_POSTS = 200


class Service:
    """Checks the settings when it is made, and serves once it is started."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        token = settings.token
        if (file := settings.token_file) and not (token := file.read_text("latin-1").strip()):
            raise SettingsError(f"the token file {file} is empty")
        self._guard = Guard(settings.host, token, settings.allow_hosts, settings.allow_origins)
        self._app = guarded_app(self._guard)
        self._trials: Trials | None = None
        self._log_entries = DEFAULT_ENTRIES

    def prepare_api(self) -> None:
        """Read the settings of online evaluation, and compile what a first request would."""
        recommenders = running.recommenders(self._settings)
        self._labels = list(recommenders)
        if self._settings.online is not None:
            try:
                online = msgspec.convert(self._settings.online, OnlineSettings)
            except msgspec.ValidationError as error:
                raise SettingsError(f"online: {error}") from None
            self._trials, self._log_entries = Trials(online, self._labels), online.log_entries
        warm_up(recommenders)

    def pipeline_options(self) -> dict[str, Any]:
        """What the API needs of a pipeline."""
        remotes = self._trials and self._trials.remotes
        feedback = remotes.tell if remotes and remotes.addresses else None
        return {"log_entries": self._log_entries, "feedback": feedback}

    def start(
        self,
        stack: ExitStack,
        terminal: Terminal,
        collectors: Iterable[Any],
        dashboard: Dashboard | None = None,
        backend: Backend | None = None,
        ready: Callable[[], bool] = lambda: True,
        default_port: int = 0,
    ) -> Server:
        """Serve until the stack unwinds."""
        settings, app, registry = self._settings, self._app, CollectorRegistry()
        for collector in collectors:
            registry.register(collector)
        app.add_routes(status_routes(registry, ready))
        if dashboard:
            dashboard.add_to(app, self._guard)
        if backend:
            Api(backend, self._guard, self._trials, self._labels, settings.k).add_to(app)
            # Requests leave cycles behind. Collect them often, so that no one collection is long.
            gc.freeze()
            gc.set_threshold(5000, 10, 1000)
        port = default_port if settings.port is None else settings.port
        server = stack.enter_context(closing(Server(app, settings.host, port)))
        name = "Dashboard and API" if backend else "Dashboard"
        terminal.note(f"{name}: {server.url}/" if dashboard else f"Metrics: {server.url}/metrics")
        return server


def warm_up(recommenders: Mapping[str, Recommender]) -> None:
    """On made-up traffic, in a state of its own."""
    kernels.compile_now()
    pipeline = Pipeline(recommenders.values(), cache_mb=1)
    for events in synthetic_traffic(_WARM_UP_POSTS):
        pipeline.feed(events)
        for post in [event for event in events if isinstance(event, Post)][-5:]:
            for label in recommenders:
                pipeline.advise(post.user, post.resource, "Unheard-of", recommender=label)
    pipeline.engine.similar_users(post.user, 1)
    pipeline.engine.sole_tags([post.user])
    pipeline.feed([Erase(pipeline.engine.watermark, post.user)])
    pipeline.close()
