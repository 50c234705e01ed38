"""How much one user's tokens may write, so that no visitor crowds the others out."""

import math

from tagreplay_consumers.web.replies import RefusalError

BURST = 5000
PER_SECOND = 10


class Quota:
    """A token bucket for each user, kept as the time at which it is full again."""

    def __init__(self) -> None:
        self._full_at: dict[str, float] = {}
        self._sweep_at = 1024  # users

    def spend(self, user: str, writes: int, now: float) -> None:
        """Refuse all of the writes or none. `now` is on a monotonic clock."""
        full_at = max(self._full_at.get(user, now), now) + writes / PER_SECOND
        if (wait := full_at - now - BURST / PER_SECOND) > 0:
            cause = f"a user may write {PER_SECOND} times a second: wait {math.ceil(wait)} s"
            raise RefusalError(429, "too many writes", cause)
        self._full_at[user] = full_at
        if len(self._full_at) > self._sweep_at:
            self._full_at = {user: time for user, time in self._full_at.items() if time > now}
            self._sweep_at = max(1024, 2 * len(self._full_at))
