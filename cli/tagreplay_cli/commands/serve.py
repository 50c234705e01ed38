"""`tagreplay serve`."""

import asyncio
from contextlib import ExitStack, closing, suppress

from tagreplay.desk import INDEXES, UnavailableError
from tagreplay.experiments.arms import standings
from tagreplay.personal import Profiles
from tagreplay_cli.settings import Settings
from tagreplay_cli.settings.serving import DEFAULT_PORT
from tagreplay_cli.wiring import reading, running
from tagreplay_cli.wiring.serving import Service
from tagreplay_consumers.reports.prometheus import SummaryCollector
from tagreplay_consumers.reports.summary import Summary, synthetic_marks
from tagreplay_consumers.reports.terminal import Terminal
from tagreplay_consumers.web.dashboard import Dashboard, View
from tagreplay_streams.embedded.backend import Live

_PRELOADED_USERS = 200  # their records take milliseconds to load, which no request should wait for


def run_serve(settings: Settings) -> None:
    service, site = Service(settings), reading.site(settings)
    service.prepare_api()
    with ExitStack() as stack:
        terminal = Terminal()
        pipeline = stack.enter_context(running.open_pipeline(settings, INDEXES))
        stop = stack.enter_context(running.stop_requests())
        desk, synthetic = service.desk(pipeline.engine), synthetic_marks(pipeline.state)[""]
        live = Live(pipeline, desk, settings.state, site, settings.commit_interval)
        stack.enter_context(closing(live))

        for user in pipeline.engine.folksonomy.index(Profiles).busiest(_PRELOADED_USERS):
            pipeline.advise(user)

        def summary() -> Summary:
            return Summary(pipeline.report(), settings.k, 0, dict(live.dropped), synthetic)

        def view() -> View:
            overview = pipeline.evaluator.overview(pipeline.engine.recommenders)
            return View(summary(), overview, (0, "events"), standings([desk.logbook.arms]))

        dashboard, collectors = Dashboard("serve", view, api=True), [SummaryCollector(summary)]
        server = service.start(
            stack, terminal, collectors, dashboard, live, default_port=DEFAULT_PORT
        )
        if settings.state is None:
            terminal.note("There is no --state, so nothing outlasts this process.")
        with suppress(UnavailableError):
            asyncio.run_coroutine_threadsafe(live.keep(stop.is_set), server.loop).result()
        if live.failure:
            raise live.failure
