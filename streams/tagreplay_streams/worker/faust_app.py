"""A Faust application that reads from the offsets in our stores, not from the group's."""

import asyncio
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import faust
from aiokafka.client import ConnectionGroup
from aiokafka.errors import KafkaError
from faust.tables import TableManager
from faust.transport.drivers import aiokafka
from faust.types import TP
from mode.threads import WorkerThread

from tagreplay.errors import BusError
from tagreplay_producers.kafka.broker import MAX_RECORD_BYTES, Broker
from tagreplay_streams.contact import Contact

Offsets = Callable[[set[TP]], Mapping[TP, int]]
_FETCH_WAIT_MS = 100


class _DaemonThread(WorkerThread):
    """Faust's own thread would keep the process alive for as long as the broker is away."""

    def start(self) -> None:
        self.daemon = True
        super().start()


class _ConsumerThread(aiokafka.AIOKafkaConsumerThread):
    failed: Callable[[Exception], None]
    contact: Contact

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        # A fetch leaves out partitions with unread records, which must then wait for its end.
        consumer._fetch_max_wait_ms = _FETCH_WAIT_MS  # Faust has no setting for it, and gives 1500
        self._check_group(consumer)
        self._note_heartbeats(consumer._client)
        return consumer

    def _note_heartbeats(self, client: Any) -> None:
        """Renew the contact whenever the group's coordinator accepts a request."""
        send = client.send

        async def noting(node: int, request: Any, *, group: Any = ConnectionGroup.DEFAULT) -> Any:
            response = await send(node, request, group=group)
            if group == ConnectionGroup.COORDINATION and getattr(response, "error_code", 1) == 0:
                self.contact.renew()
            return response

        client.send = noting

    def _check_group(self, consumer: Any) -> None:
        """aiokafka waits until its error is collected, which Faust never does."""
        if self.should_stop:
            return
        try:
            if consumer._coordinator:
                consumer._coordinator.check_errors()
        except KafkaError as error:
            if not error.retriable:
                self.failed(BusError(f"the broker refuses the workers' group: {error}"))
        self.thread_loop.call_later(0.2, self._check_group, consumer)


class _NoTables(TableManager):
    async def sleep(self, n: Any) -> None:
        """Faust would wait a second at the start, for tables to be declared."""


def make_app(
    broker: Broker,
    directory: Path,
    session_timeout: float,
    offsets: Offsets,
    failed: Callable[[Exception], None],
    contact: Contact,
) -> Any:
    """`failed` is called on another thread."""
    credentials: Any = None
    if broker.sasl_mechanism:
        credentials = faust.SASLCredentials(
            username=broker.sasl_user,
            password=broker.sasl_password,
            mechanism=broker.sasl_mechanism,
            ssl_context=broker.ssl_context,
        )
    elif broker.ssl_context:
        credentials = faust.SSLCredentials(broker.ssl_context)
    app: Any = faust.App(
        broker.topic("workers"),
        broker=[f"kafka://{address}" for address in broker.addresses],
        broker_credentials=credentials,
        broker_session_timeout=session_timeout,
        broker_heartbeat_interval=min(1.0, session_timeout / 3),
        broker_request_timeout=max(90.0, session_timeout),
        broker_max_poll_records=32,
        stream_buffer_maxsize=32,
        stream_wait_empty=False,  # whatever is dropped in a rebalance is read again
        stream_recovery_delay=0.0,
        producer_acks=-1,
        producer_max_request_size=MAX_RECORD_BYTES,
        producer_max_batch_size=1,  # a record is already a batch
        table_standby_replicas=0,  # there are no tables: this selects the round-robin assignor
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        TableManager=_NoTables,
        datadir=directory,
    )

    class Consumer(aiokafka.Consumer):
        def _new_consumer_thread(self) -> aiokafka.AIOKafkaConsumerThread:
            options: dict[str, Any] = {"loop": self.loop, "beacon": self.beacon}
            thread = _ConsumerThread(self, Worker=_DaemonThread, **options)
            thread.failed, thread.contact = failed, contact
            return thread

        # Faust seeks after `on_partitions_assigned`, so a seek in that signal would be undone.
        async def seek_to_committed(self) -> Mapping[TP, int]:
            await self._seek_all(wanted := offsets(self.assignment()))
            return wanted

        async def _seek(self, partition: TP, offset: int) -> None:
            await self._seek_all({partition: offset})

        async def _seek_all(self, wanted: Mapping[TP, int]) -> None:
            """On the fetcher's thread, or it may delete a buffer that is being drained."""
            thread: Any = self._thread

            async def seek() -> None:
                for partition, offset in wanted.items():
                    thread.seek(partition, offset)

            # Not by `call_thread`, whose queue may wait for a rebalance that waits for the caller.
            await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(seek(), thread.thread_loop))

    app.transport.Consumer = Consumer
    return app
