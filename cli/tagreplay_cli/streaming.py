"""`tagreplay produce`, `worker`, `monitor` and `bridge`."""

import asyncio
import logging
import socket
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from tagreplay.desk import INDEXES, Desk
from tagreplay.engine import Engine
from tagreplay.envelopes import Metrics
from tagreplay.errors import BusError, InputError, SettingsError
from tagreplay.online import standings
from tagreplay.state import MemoryStore, State
from tagreplay.times import parse_duration
from tagreplay_cli import reading, wiring
from tagreplay_cli.settings import Settings
from tagreplay_consumers.predictions import PredictionsFile
from tagreplay_consumers.prometheus import StreamCollector, SummaryCollector
from tagreplay_consumers.summary import Summary
from tagreplay_consumers.terminal import Terminal, print_result
from tagreplay_producers.bus.broker import Broker
from tagreplay_producers.bus.publish import PLAIN_TOPICS, EnvelopePublisher, PlainPublisher
from tagreplay_producers.pacing import Pacer
from tagreplay_streams.bridge.mapping import Decoder, Mapper, SourceTopic
from tagreplay_streams.bridge.service import Bridge
from tagreplay_streams.following import MetricsFeed, MetricsFollower, await_end, await_log
from tagreplay_streams.predictions_feed import PredictionsFeed

if TYPE_CHECKING:
    from tagreplay_cli.serving import Service
    from tagreplay_consumers.web.dashboard import Dashboard


def run_produce(settings: Settings, files: Sequence[Path]) -> None:
    reading.check_outputs(files, settings.rejects)
    broker = _broker(settings)
    with Terminal() as terminal, ExitStack() as stack:
        traffic = stack.enter_context(closing(reading.read_traffic(settings, files, terminal)))
        if not len(traffic):
            raise InputError("the input holds no events")
        kind = PlainPublisher if settings.plain else EnvelopePublisher
        publisher = stack.enter_context(closing(kind(broker, settings.partitions)))
        with wiring.stop_requests() as stop:
            new = publisher.publish(
                traffic,
                Pacer(settings.speed, settings.max_idle).pace,
                lambda done: terminal.show("producing", done, len(traffic)),
                stop.is_set,
            )
        terminal.note(
            f"{new:,} new events written; {traffic.rejected:,} records rejected, "
            f"{traffic.dropped.total():,} dropped."
        )
    if stop.is_set():
        raise click.Abort


def run_worker(settings: Settings) -> None:
    from prometheus_client import Histogram

    from tagreplay_cli.serving import warm_up
    from tagreplay_streams.worker.front import Front
    from tagreplay_streams.worker.service import Observer, Worker, WorkerSettings

    recommenders, cleaning = wiring.recommenders(settings), wiring.cleaning(settings)
    excluded, window = wiring.excluded_users(settings), parse_duration(settings.window)
    service, broker = _service(settings), _broker(settings)
    if not (service or settings.until_end):  # a live worker must not stall on first use
        warm_up(recommenders)
    summary: Summary | None = None
    latency = Histogram(
        "tagreplay_latency_seconds", "From the sequencer to the metrics topic", registry=None
    )

    def on_metrics(metrics: Metrics | None) -> None:
        nonlocal summary
        summary = _summary(metrics, settings) if metrics else None
        if metrics and metrics.sent:
            latency.observe(time.time() - metrics.sent)

    with Terminal() as terminal, ExitStack() as stack:
        observer = Observer(terminal.note, on_metrics)
        own = StreamCollector("worker", lambda: (observer.events, observer.rejected, observer.lags))
        collectors = SummaryCollector(lambda: summary), own, latency
        follower, address = stack.enter_context(closing(MetricsFollower())), None
        front = stack.enter_context(closing(Front(broker, follower.latest)))
        if service:
            service.prepare_api()
            dashboard = _dashboard("worker", follower, settings)
            server = service.start(
                stack, terminal, collectors, dashboard, front, lambda: observer.ready
            )
            address = server.url
            if settings.host in ("0.0.0.0", "::", ""):  # the other workers need an address of ours
                address = f"http://{socket.gethostbyname(socket.gethostname())}:{server.port}"
        stop = stack.enter_context(wiring.stop_requests())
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
        wiring.keep_until_exit(worker)
        if service:
            follower.attach(broker, partitions)
            front.attach(worker, partitions)
        asyncio.run(worker.run(stop.is_set))


def run_monitor(settings: Settings) -> None:
    service, broker = _service(settings), _broker(settings)
    summary: Summary | None = None
    with Terminal() as terminal, ExitStack() as stack:
        follower = stack.enter_context(closing(MetricsFollower()))
        if service:
            dashboard = _dashboard("monitor", follower, settings)
            service.start(stack, terminal, [SummaryCollector(lambda: summary)], dashboard)
        stop = stack.enter_context(wiring.stop_requests())
        if (log := await_log(broker, terminal.note, stop.is_set)) is None:
            raise click.Abort
        feed = stack.enter_context(closing(MetricsFeed(broker, log[0])))
        if service:
            follower.attach(broker, log[0])
        predictions = file = None
        if settings.predictions:
            predictions = stack.enter_context(closing(PredictionsFeed(broker, log[0])))
            state = State(MemoryStore())
            file = PredictionsFile(settings.predictions, state, settings.k, continuing=False)
            stack.enter_context(closing(file))
        while not stop.is_set():
            feed.poll(0.02 if predictions else 0.2)
            if predictions and file:
                file.write(list(predictions.poll(0.1)))
            if feed.latest:
                summary = _summary(feed.latest, settings)
                terminal.running(summary)
                written = predictions is None or predictions.offset >= feed.latest.offset
                if settings.until_end and written and _surviving(feed.finished):
                    break
    if summary and summary.report.posts:
        print_result(summary, as_json=settings.json)
    if stop.is_set():
        raise click.Abort
    if summary and not summary.report.posts:
        raise InputError(f"no post is in the totals.\n{summary.left_out()}".strip())


def run_bridge(settings: Settings) -> None:
    try:
        sources = msgspec.convert(settings.sources, list[SourceTopic])
    except msgspec.ValidationError as error:
        raise SettingsError(f"sources: {error}") from None
    service = _service(settings)
    broker, lateness = _broker(settings), parse_duration(settings.lateness)
    awaited = [] if sources else [broker.topic(name) for name in PLAIN_TOPICS]
    sources = sources or [SourceTopic(topic) for topic in awaited]
    mappers = {source.topic: Mapper(source, lambda: _avro(settings)) for source in sources}
    if len(mappers) < len(sources):
        raise SettingsError("sources: a topic is named twice")
    site = reading.site(settings)
    with Terminal() as terminal, ExitStack() as stack:
        stop = stack.enter_context(wiring.stop_requests())
        if settings.until_end and not broker.partition_counts().keys() >= set(awaited):
            terminal.note(f"Waiting for {' and '.join(awaited)}.")
            while not broker.partition_counts().keys() >= set(awaited):
                if stop.wait(0.3):
                    return
        bridge = Bridge(broker, settings.partitions, mappers, site, lateness, awaited)
        stack.enter_context(closing(bridge))
        own = StreamCollector("bridge", lambda: (bridge.events, bridge.rejected, bridge.lags))
        if service:
            service.start(stack, terminal, [own])
        bridge.run(stop.is_set, until_end=settings.until_end)
        terminal.note(f"{bridge.events:,} events in all; {bridge.rejected:,} dead letters.")


def _service(settings: Settings) -> "Service | None":
    if settings.port is None:
        return None
    from tagreplay_cli.serving import Service

    return Service(settings)


def _dashboard(command: str, follower: MetricsFollower, settings: Settings) -> "Dashboard":
    from tagreplay_consumers.web.dashboard import Dashboard, View

    def view() -> View:
        if (feed := follower.feed) is None or (metrics := feed.latest) is None:
            return View()
        online = standings(notice.arms for notice in metrics.notices.values())
        return View(_summary(metrics, settings), feed.overview, (feed.behind, "envelopes"), online)

    return Dashboard(command, view, api=command == "worker")


def _broker(settings: Settings) -> Broker:
    """The broker, which has just answered."""
    # The clients log every retry. What matters reaches the user as an error or a metric.
    if settings.verbose:
        logging.basicConfig(level=logging.INFO)
    else:
        own = logging.StreamHandler()
        own.addFilter(logging.Filter("tagreplay"))
        logging.basicConfig(handlers=[own], format="%(message)s")
    secured = settings.tls_ca or settings.tls_cert or settings.sasl_mechanism
    broker = Broker(
        settings.broker,
        settings.topic_prefix,
        bool(secured) if settings.tls is None else settings.tls,
        settings.tls_ca,
        settings.tls_cert,
        settings.sasl_mechanism,
        settings.sasl_user,
        settings.sasl_password,
        parse_duration(settings.retention) if settings.retention else None,
    )
    broker.partition_counts()
    return broker


def _avro(settings: Settings) -> Decoder:
    try:
        from tagreplay_streams.bridge.avro import Registry
    except ImportError:
        raise SettingsError("Avro needs the `avro` extra: pip install '.[avro]'") from None
    return Registry(settings.schema_registry or "").decode


def _summary(metrics: Metrics, settings: Settings) -> Summary:
    return Summary(metrics.report, settings.k, metrics.input.rejected, metrics.input.dropped)


def _surviving(check: Callable[[], bool]) -> bool:
    """A broker that is restarting cannot answer yet."""
    try:
        return check()
    except BusError:
        return False
