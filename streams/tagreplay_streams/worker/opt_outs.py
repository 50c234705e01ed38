"""Who has opted out of logging. A compacted topic keeps it, so no wiped store can forget it."""

import hashlib
import threading
from contextlib import closing

from tagreplay_producers.kafka.broker import Broker
from tagreplay_producers.kafka.clients import Reader, Writer


class OptOuts:
    """The key of a record is a hash of the user's name. A tombstone opts in again."""

    def __init__(self, broker: Broker) -> None:
        self._broker, self._place = broker, (broker.topic("opt-outs"), 0)
        self._keys: set[bytes | None] = set()
        self.offset = -1  # all records before it are known; -1 until the topic has been read once

    def __contains__(self, user: str) -> bool:
        return self._key(user) in self._keys

    def write(self, writer: Writer, user: str, out: bool) -> int:
        """Return the offset of the new record."""
        writer.send(self._place, b"out" if out else None, self._key(user))
        return writer.flush()

    def follow(self, stop: threading.Event) -> None:
        place, keys = self._place, set[bytes | None]()
        with closing(Reader(self._broker)) as reader:
            end = reader.ends([place])[place]
            reader.follow(reader.starts([place]))
            while not stop.is_set():
                if (offset := reader.position(place)) >= end:
                    self._keys, self.offset = keys, offset
                for record in reader.poll(0.5).get(place, ()):
                    (keys.discard if record.value is None else keys.add)(record.key)

    def _key(self, user: str) -> bytes:
        return hashlib.sha256(f"opt-out\0{user}".encode()).digest()
