"""`tagreplay bridge`."""

from contextlib import ExitStack, closing

import msgspec

from tagreplay.errors import SettingsError
from tagreplay.times import parse_duration
from tagreplay_cli.settings import Settings
from tagreplay_cli.wiring import kafka, reading, running
from tagreplay_consumers.reports.prometheus import StreamCollector
from tagreplay_consumers.reports.terminal import Terminal
from tagreplay_producers.kafka.publish import PLAIN_TOPICS
from tagreplay_streams.bridge.mapping import Decoder, Mapper, SourceTopic
from tagreplay_streams.bridge.service import Bridge


def run_bridge(settings: Settings) -> None:
    try:
        sources = msgspec.convert(settings.sources, list[SourceTopic])
    except msgspec.ValidationError as error:
        raise SettingsError(f"sources: {error}") from None
    service = kafka.service(settings)
    broker, lateness = kafka.broker(settings), parse_duration(settings.lateness)
    awaited = [] if sources else [broker.topic(name) for name in PLAIN_TOPICS]
    sources = sources or [SourceTopic(topic) for topic in awaited]
    mappers = {source.topic: Mapper(source, lambda: _avro(settings)) for source in sources}
    if len(mappers) < len(sources):
        raise SettingsError("sources: a topic is named twice")
    site = reading.site(settings)
    with Terminal() as terminal, ExitStack() as stack:
        stop = stack.enter_context(running.stop_requests())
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


def _avro(settings: Settings) -> Decoder:
    try:
        from tagreplay_streams.bridge.avro import Registry
    except ImportError:
        raise SettingsError("Avro needs the `avro` extra: pip install '.[avro]'") from None
    return Registry(settings.schema_registry or "").decode
