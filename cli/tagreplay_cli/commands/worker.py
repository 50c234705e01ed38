"""`tagreplay worker`."""

import asyncio
import socket
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from tagreplay.desk import INDEXES, Desk
from tagreplay.engine import Engine
from tagreplay.state.tables import State
from tagreplay.times import parse_duration
from tagreplay_cli.settings import Settings
from tagreplay_cli.wiring import kafka, running
from tagreplay_consumers.reports.prometheus import StreamCollector, SummaryCollector
from tagreplay_consumers.reports.summary import Summary
from tagreplay_consumers.reports.terminal import Terminal
from tagreplay_producers.kafka.results import Metrics
from tagreplay_streams.subscribers.metrics import MetricsFollower, await_end, await_log


def run_worker(settings: Settings) -> None:
    from prometheus_client import Histogram

    from tagreplay_cli.wiring.serving import warm_up
    from tagreplay_streams.worker.backend import WorkerBackend
    from tagreplay_streams.worker.service import Observer, Worker, WorkerSettings

    recommenders, cleaning = running.recommenders(settings), running.cleaning(settings)
    excluded, window = running.excluded_users(settings), parse_duration(settings.window)
    service, broker = kafka.service(settings), kafka.broker(settings)
    if not (service or settings.until_end):  # a live worker must not stall on first use
        warm_up(recommenders)
    summary: Summary | None = None
    latency = Histogram(
        "tagreplay_latency_seconds", "From the sequencer to the metrics topic", registry=None
    )

    def on_metrics(metrics: Metrics | None) -> None:
        nonlocal summary
        summary = kafka.summary(metrics, settings) if metrics else None
        if metrics and metrics.sent:
            latency.observe(time.time() - metrics.sent)

    with Terminal() as terminal, ExitStack() as stack:
        observer = Observer(terminal.note, on_metrics)
        own = StreamCollector("worker", lambda: (observer.events, observer.rejected, observer.lags))
        collectors = SummaryCollector(lambda: summary), own, latency
        follower, address = stack.enter_context(closing(MetricsFollower())), None
        backend = stack.enter_context(closing(WorkerBackend(broker, follower.latest)))
        if service:
            service.prepare_api()
            dashboard = kafka.dashboard("worker", follower, settings)
            server = service.start(
                stack, terminal, collectors, dashboard, backend, lambda: observer.ready
            )
            address = server.url
            if settings.host in ("0.0.0.0", "::", ""):  # the other workers need an address of ours
                address = f"http://{socket.gethostbyname(socket.gethostname())}:{server.port}"
        stop = stack.enter_context(running.stop_requests())
        if (log := await_log(broker, terminal.note, stop.is_set)) is None:
            return
        partitions, indexes = log[0], INDEXES if service else ()

        def desk(state: State, owns: Callable[[str], bool]) -> Desk:
            engine = Engine(state, recommenders, cleaning, excluded, owns, indexes, partitions)
            return service.desk(engine, owns, log[1]) if service else Desk(engine, owns=owns)

        directory = settings.state or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        options = WorkerSettings(
            broker,
            *log,
            directory,
            settings.snapshots,
            desk,
            window,
            settings.cache_mb,
            settings.commit_interval,
            settings.snapshot_interval,
            settings.session_timeout,
            address,
        )
        if settings.until_end:
            stack.enter_context(closing(await_end(broker, partitions, stop)))
        worker = Worker(options, observer)
        running.keep_until_exit(worker)
        if service:
            follower.attach(broker, partitions)
            backend.attach(worker, partitions)
        asyncio.run(worker.run(stop.is_set))
