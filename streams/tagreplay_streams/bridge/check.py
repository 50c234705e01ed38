"""What the mapping makes of the sources' latest records. Nothing is written."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import msgspec

from tagreplay.errors import InputError, quoted
from tagreplay.events import Erase, Event, Request, Router
from tagreplay.times import latest_time
from tagreplay_producers.kafka.clients import Place, Reader, Record
from tagreplay_streams.bridge.mapping.join import Join
from tagreplay_streams.bridge.mapping.mapper import Mapper
from tagreplay_streams.bridge.mapping.rows import RowChange, Rows
from tagreplay_streams.bridge.mapping.spelling import nearest
from tagreplay_streams.bridge.merge import Mark
from tagreplay_streams.bridge.service import BridgeSettings
from tagreplay_streams.bridge.sources import Sources


def check_sources(settings: BridgeSettings, count: int) -> Iterator[dict[str, Any]]:
    """The outcome of each partition's last `count` records, and the last events that rows give.

    It ends with an `InputError` if the mapping does not fit the records.
    """
    counts = settings.broker.await_topics(settings.mappers, 0)
    # By topic, field and name: the columns of the objects in which that name was sought.
    columns: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    of_rows: dict[Place, range] = {}
    refused = 0
    with closing(Reader(settings.broker)) as reader:
        places = [(topic, number) for topic in settings.mappers for number in range(counts[topic])]
        starts = reader.starts(places)
        for (topic, number), end in sorted(reader.ends(places).items()):
            mapper, place = settings.mappers[topic], (topic, number)
            first = max(starts[place], end - count)
            for record in (each for some in reader.between(place, first, end) for each in some):
                outcome = _outcome(mapper, settings.site, record)
                yield {"topic": topic, "partition": number, "offset": record.offset} | outcome
                refused += "dead_letter" in outcome
                with suppress(InputError):
                    for field, name, among in mapper.lookups(record):
                        columns[topic, field, name].update(among)
                if mapper.is_joined or "row" in outcome or "removes" in outcome:
                    # A new post may refer to a tag or an audience of any age.
                    of_rows[place] = range(starts[place] if mapper.is_joined else first, end)
    for event in deque(_events_of_rows(settings, of_rows) if of_rows else (), count):
        yield {"writes": msgspec.to_builtins(event)}
    faults = [_absent(*key, names) for key, names in columns.items() if key[2] not in names]
    if refused:
        faults.append(f"{refused:,} of these records would be dead letters")
    if faults:
        raise InputError("; ".join(faults))


def _outcome(mapper: Mapper, site: Router | None, record: Record) -> dict[str, Any]:
    try:
        found = mapper.items(record, None, latest_time())
        item = found if isinstance(found, str) else found[-1]
        if isinstance(item, Request):
            item = site(item) if site else "a request, which needs --site"
    except InputError as error:
        return {"dead_letter": str(error)}
    if isinstance(item, str):
        return {"dropped": item}
    if not isinstance(item, RowChange):
        return {"event": msgspec.to_builtins(item)}
    if item.row:
        time = {"time": item.time} if item.row.subject else {}
        return {"row": {"type": item.row.kind, **time, **item.row.fields}}
    return {"removes": item.old.fields() if item.old else "its row, if the bridge has seen it"}


def _events_of_rows(settings: BridgeSettings, offsets: dict[Place, range]) -> Iterator[Event]:
    """Through the bridge's own merge and join."""
    ignored = Counter[str](), lambda record, cause: None
    sources = Sources(settings.broker, settings.mappers, settings.site, settings.lateness, *ignored)
    with closing(sources), closing(Rows()) as rows:
        join, merge = Join(rows, *ignored), sources.merge
        sources.resume({place: Mark(span.start) for place, span in offsets.items()})
        sources.follow()
        ended = False
        while not ended:
            sources.read()
            sources.measure()
            ended = all(merge.lanes[place].read >= span.stop for place, span in offsets.items())
            reached, items = merge.time, merge.release(math.inf) if ended else sources.release()
            yield from join.events([i for i in items if isinstance(i, RowChange | Erase)], reached)
            rows.take_writes()


def _absent(topic: str, field: str, name: str, columns: set[str]) -> str:
    hint = f" (nearest: {quoted(near)})" if (near := nearest(name, frozenset(columns))) else ""
    return f"source {topic}: `{field}` reads {quoted(name)}, which no record has{hint}"
