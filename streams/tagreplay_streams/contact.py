"""Whether the brokers answer. Their clients retry in silence, so only answers can tell."""

import math
import time

_SILENCE_SECONDS = 5


class Contact:
    """Any thread may ask, also while the one that renews it is waiting for the brokers."""

    def __init__(self) -> None:
        self._answered = -math.inf

    def renew(self) -> None:
        self._answered = time.monotonic()

    @property
    def is_recent(self) -> bool:
        return time.monotonic() - self._answered < _SILENCE_SECONDS
