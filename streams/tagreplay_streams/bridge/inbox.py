"""The records of the `inbox` topic, which the HTTP API writes and the bridge reads."""

import msgspec

from tagreplay.errors import InputError
from tagreplay.live_time import Incoming
from tagreplay.times import check_time
from tagreplay_producers.kafka.clients import Record

encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(Incoming).decode


def decode(record: Record, latest: float) -> Incoming:
    try:
        incoming = _decode(record.value or b"")
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"not a record of the HTTP API: {error}") from None
    check_time(incoming.event.time, latest, incoming.event.time)
    return incoming
