"""`tagreplay worker`."""

import asyncio
import re
import socket
import time
from contextlib import ExitStack, closing
from dataclasses import replace

from tagreplay.errors import SettingsError
from tagreplay.partitioning import Partition
from tagreplay.pipeline import Pipeline
from tagreplay.private_files import scratch_folder
from tagreplay.state.tables import Store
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

    from tagreplay_cli.wiring.warming import warm_up
    from tagreplay_streams.worker.backend import WorkerBackend
    from tagreplay_streams.worker.service import Worker
    from tagreplay_streams.worker.settings import Observer, WorkerSettings

    host, port = _advertised(settings)
    if host:
        settings = replace(settings, allow_hosts=(*settings.allow_hosts, host))
    trim_after = parse_duration(settings.trim_after)
    service, broker = kafka.service(settings), kafka.broker(settings)
    if service:
        service.prepare_api()
    elif not settings.until_end:  # a live worker must not stall on first use
        warm_up(running.recommenders(settings))
    live = service.recommending.pipeline_options() if service else {}
    factory = running.pipeline_factory(settings, **live)
    summary: Summary | None = None
    latency = Histogram(
        "tagreplay_latency_seconds", "From the sequencer to the metrics topic", registry=None
    )

    def on_metrics(metrics: Metrics | None) -> None:
        nonlocal summary
        summary = kafka.summary(metrics, settings) if metrics else None
        terminal.alerts(metrics.report.alerts if metrics else ())
        if metrics and metrics.sent:
            latency.observe(time.time() - metrics.sent)

    with Terminal() as terminal, ExitStack() as stack:
        observer = Observer(terminal.note, on_metrics)
        own = StreamCollector("worker", lambda: (observer.events, observer.rejected, observer.lags))
        collectors = SummaryCollector(lambda: summary), own, latency
        follower, address = stack.enter_context(closing(MetricsFollower())), None
        backend = stack.enter_context(closing(WorkerBackend(broker, follower.latest)))
        if service:
            dashboard = kafka.dashboard("worker", follower, settings)
            server = service.start(
                stack, terminal, collectors, dashboard, backend, lambda: observer.ready
            )
            address = f"http://{host}:{port or server.port}" if host else server.url
        stop = stack.enter_context(running.stop_requests())
        if (log := await_log(broker, terminal.note, stop.is_set)) is None:
            return
        partitions = log[0]
        cache_mb = settings.cache_mb / partitions

        def pipeline(store: Store, partition: Partition) -> Pipeline:
            opened = factory(store=store, cache_mb=cache_mb, partition=partition)
            if service:
                service.recommending.line_up.adopt(opened)
            return opened

        directory = settings.state or stack.enter_context(scratch_folder())
        options = WorkerSettings(
            broker,
            *log,
            directory,
            settings.snapshots,
            pipeline,
            parse_duration(settings.window),
            settings.cache_mb,
            settings.commit_interval,
            settings.snapshot_interval,
            settings.session_timeout,
            trim_after,
            address,
            running.baseline(settings),
        )
        if settings.until_end:
            stack.enter_context(closing(await_end(broker, partitions, stop)))
        worker = Worker(options, observer)
        running.keep_until_exit(worker)
        if service:
            follower.attach(broker, partitions)
            backend.attach(worker, partitions)
        asyncio.run(worker.run(stop.is_set))


def _advertised(settings: Settings) -> tuple[str | None, str | None]:
    """The host and port at which the other workers reach this one, unless they are its own."""
    given = settings.advertise
    if given is None and settings.port is not None and settings.host in ("0.0.0.0", "::", ""):
        try:
            given = socket.gethostbyname(socket.gethostname())
        except OSError as error:
            raise SettingsError(
                f"this host's name has no address ({error}): give --advertise"
            ) from None
    if given is None:
        return None, None
    given = f"[{given}]" if given.count(":") > 1 and "[" not in given else given
    if not (found := re.fullmatch(r"(\[[0-9a-fA-F:.]+\]|[\w.-]+)(?::(\d{1,5}))?", given)):
        raise SettingsError("--advertise takes HOST or HOST:PORT")
    return found[1], found[2]
