"""What a worker is given, and what it tells."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from tagreplay.partitioning import Partition
from tagreplay.pipeline import Pipeline
from tagreplay.state.tables import Store
from tagreplay_producers.kafka.broker import Broker
from tagreplay_producers.kafka.results import Metrics
from tagreplay_streams.contact import Contact


@dataclass(frozen=True)
class WorkerSettings:
    broker: Broker
    partitions: int
    log: str
    directory: Path
    snapshots: Path | None
    pipeline: Callable[[Store, Partition], Pipeline]
    window: float
    cache_mb: float
    commit_interval: float
    snapshot_interval: float
    session_timeout: float
    trim_after: float
    address: str | None = None  # of this worker's HTTP API
    baseline: str | None = None


@dataclass
class Observer:
    """What a worker tells of itself."""

    note: Callable[[str], None] = lambda text: None
    metrics: Callable[[Metrics | None], None] = lambda metrics: None  # None: it has moved away
    lags: dict[tuple[str, int], int] = field(default_factory=dict)
    assigned: bool = False  # it has its partitions, and no rebalance is under way
    contact: Contact = field(default_factory=Contact)  # with its group
    events: int = 0
    rejected: int = 0

    @property
    def ready(self) -> bool:
        return self.assigned and self.contact.is_recent
