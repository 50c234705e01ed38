"""`tagreplay serve`."""

import asyncio
from contextlib import ExitStack, closing, suppress

from tagreplay.errors import UnavailableError
from tagreplay.experiments.arms import standings
from tagreplay_cli.settings import Settings
from tagreplay_cli.settings.serving import DEFAULT_PORT
from tagreplay_cli.wiring import reading, running
from tagreplay_cli.wiring.serving import Service
from tagreplay_consumers.reports.prometheus import SummaryCollector
from tagreplay_consumers.reports.summary import Summary, synthetic_marks
from tagreplay_consumers.reports.terminal import Terminal
from tagreplay_consumers.web.dashboard import Dashboard, View
from tagreplay_streams.embedded.backend import EmbeddedBackend


def run_serve(settings: Settings) -> None:
    service, site = Service(settings), reading.site(settings)
    service.prepare_api()
    with ExitStack() as stack:
        terminal = Terminal()
        options = service.pipeline_options()
        pipeline = stack.enter_context(running.open_pipeline(settings, site=site, **options))
        stop = stack.enter_context(running.stop_requests())
        synthetic = synthetic_marks(pipeline.state)[""]
        backend = EmbeddedBackend(pipeline, settings.state, settings.commit_interval)
        stack.enter_context(closing(backend))
        pipeline.engine.preload()

        def summary() -> Summary:
            return Summary(pipeline.report(), settings.k, 0, dict(backend.dropped), synthetic)

        def view() -> View:
            overview = pipeline.evaluator.overview(pipeline.engine.recommenders)
            return View(summary(), overview, (0, "events"), standings([pipeline.log.arms]))

        dashboard, collectors = Dashboard("serve", view, api=True), [SummaryCollector(summary)]
        server = service.start(
            stack, terminal, collectors, dashboard, backend, default_port=DEFAULT_PORT
        )
        if settings.state is None:
            terminal.note("There is no --state, so nothing outlasts this process.")
        with suppress(UnavailableError):
            asyncio.run_coroutine_threadsafe(backend.keep(stop.is_set), server.loop).result()
        if backend.failure:
            raise backend.failure
