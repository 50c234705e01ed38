"""The record that says why another one could not be used."""

import base64

import orjson

from tagreplay_producers.kafka.clients import Record

_MOST_BYTES = 1 << 19


def dead_letter(record: Record, cause: str) -> bytes:
    value = record.value or b""
    return orjson.dumps(
        {
            "topic": record.topic,
            "partition": record.partition,
            "offset": record.offset,
            "cause": cause.encode(errors="backslashreplace").decode(),
            "value_base64": base64.b64encode(value[:_MOST_BYTES]).decode(),
            "truncated": len(value) > _MOST_BYTES,
        }
    )
