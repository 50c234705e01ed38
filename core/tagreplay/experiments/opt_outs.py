"""Who has opted out of logging."""

from collections.abc import Callable

from tagreplay.state.tables import State, Store, Table


class OptOuts:
    """Kept by a keyed hash of the name, so that the wish outlasts an erasure."""

    def __init__(self, store: Store, digest: Callable[[str], bytes]) -> None:
        # A state of its own, so that a wish need not wait for the checkpoint.
        self._state, self._digest = State(store, cache_mb=8), digest
        self._wishes: Table[bytes, bool] = self._state.table("opt-outs", bool, bool)

    def __contains__(self, user: str) -> bool:
        return self._wishes.read(self._digest(user))

    def set(self, user: str, out: bool) -> None:
        """It is durable on return."""
        self._wishes.put(self._digest(user), out)
        self._state.commit()
