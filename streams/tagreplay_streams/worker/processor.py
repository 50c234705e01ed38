"""What an agent does with a record. Each stage is a pure function of its partition's log."""

from abc import ABC, abstractmethod

from tagreplay.state.tables import State


class Processor(ABC):
    state: State
    offset: int  # the next record to read

    @property
    @abstractmethod
    def settled(self) -> int:
        """The offset from which a restart would read after a commit now."""

    @abstractmethod
    def take(self, record: bytes) -> list[bytes]:
        """Process the record at `offset`, and return the records to send on."""

    def skip(self) -> list[bytes]:
        """Pass over the record at `offset`, and return the records that say so."""
        return []

    def notices(self, address: str) -> list[bytes]:
        """Records that tell the other workers what is new about this one's HTTP API."""
        return []

    def prepare(self) -> None:
        """Called before anything is put into the state for a commit."""
        return

    @abstractmethod
    def commit(self, *, purge: bool) -> None: ...
