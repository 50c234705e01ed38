"""The records of the `inbox` topic, which the HTTP API writes and the bridge reads."""

import msgspec
from msgspec import structs

from tagreplay.desk import Incoming
from tagreplay.errors import InputError
from tagreplay.events import RawEvent
from tagreplay.times import INSTANT
from tagreplay_producers.kafka.clients import Record

encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Incoming).decode


class InboxMapper:
    def events(self, record: Record, previous: float | None, latest: float) -> list[RawEvent] | str:
        """An event that came without a time follows the one before it, whichever worker took it."""
        try:
            incoming = _decode(record.value or b"")
        except (msgspec.DecodeError, UnicodeError) as error:
            raise InputError(f"not a record of the HTTP API: {error}") from None
        event = incoming.event
        if event.time > latest:
            raise InputError(f"time {event.time} is in the future")
        if not incoming.timed and previous is not None and event.time <= previous + INSTANT:
            event = structs.replace(event, time=previous + 2 * INSTANT)
        return [event]
