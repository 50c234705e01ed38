"""`tagreplay bridge`."""

import json
from contextlib import ExitStack

from tagreplay.errors import SettingsError
from tagreplay.events import Router
from tagreplay.times import parse_duration
from tagreplay_cli.settings import Settings
from tagreplay_cli.wiring import kafka, running
from tagreplay_consumers.reports.terminal import Terminal
from tagreplay_producers.kafka.publish import PLAIN_TOPICS
from tagreplay_streams.bridge.check import check_sources
from tagreplay_streams.bridge.mapping.mapper import Decoder, Mapper
from tagreplay_streams.bridge.mapping.settings import SourceTopic, read_sources
from tagreplay_streams.bridge.service import BridgeSettings, Status, run_through_outages
from tagreplay_streams.bridge.sources import LOST


def run_bridge(settings: Settings) -> None:
    given, service = read_sources(settings.sources), kafka.service(settings)
    broker, site = kafka.broker(settings), _site(settings)
    sources = given or [SourceTopic(broker.topic(name)) for name in PLAIN_TOPICS]
    mappers = {source.topic: Mapper(source, lambda: _avro(settings)) for source in sources}
    options = BridgeSettings(
        broker,
        mappers,
        settings.partitions,
        site,
        parse_duration(settings.lateness),
        awaits=not given,
        until_end=settings.until_end,
        retry=settings.retry_dead_letters,
    )
    if settings.check:
        for line in check_sources(options, settings.check):
            print(json.dumps(line))
        return
    running.keep_until_exit(status := Status())
    with Terminal() as terminal, ExitStack() as stack:
        stop = stack.enter_context(running.stop_requests())
        if service:
            from prometheus_client import Gauge

            from tagreplay_consumers.reports.prometheus import StreamCollector

            own = StreamCollector("bridge", lambda: (status.events, status.rejected, status.lags))
            lost = Gauge("tagreplay_bridge_lost", "Source records deleted unread", registry=None)
            lost.set_function(lambda: status.dropped[LOST])
            service.start(stack, terminal, [own, lost], ready=lambda: status.ready)
        run_through_outages(options, status, stop.is_set)
        terminal.note(f"{status.events:,} events in all; {status.rejected:,} dead letters.")


def _site(settings: Settings) -> Router | None:
    if not settings.site:
        return None
    from tagreplay_cli.wiring import reading  # which loads every reader

    return reading.site(settings)


def _avro(settings: Settings) -> Decoder:
    try:
        from tagreplay_streams.bridge.mapping.avro import Registry
    except ImportError:
        raise SettingsError("Avro needs the `avro` extra: pip install '.[avro]'") from None
    return Registry(settings.schema_registry or "").decode
