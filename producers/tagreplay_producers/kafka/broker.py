"""Where the broker is, how to log in, and the topics. Both Kafka clients read these settings."""

import logging
import re
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

import aiokafka.errors
import kafka.errors
from kafka import KafkaAdminClient, OffsetAndMetadata, TopicPartition

from tagreplay.errors import BusError, SettingsError, quoted
from tagreplay.times import DAY

MAX_RECORD_BYTES = 16 << 20
CONNECT_SECONDS = 5
_CLIENT_ERRORS = kafka.errors.KafkaError, aiokafka.errors.KafkaError
_ADDRESS = re.compile(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):\d{1,5}")
_LATEST_ONLY = {"cleanup.policy": "compact", "segment.ms": str(DAY * 1000)}
_OWN_RETENTION = {
    "metrics": _LATEST_ONLY,
    "opt-outs": _LATEST_ONLY,
    "sequencer": _LATEST_ONLY,
    "plain-writer": _LATEST_ONLY,
    "dead-letters": {"retention.ms": str(14 * DAY * 1000)},
}


@dataclass(frozen=True)
class Broker:
    addresses: tuple[str, ...] = ("127.0.0.1:9092",)
    prefix: str = "tagreplay."
    tls: bool = False
    tls_ca: Path | None = None
    tls_cert: Path | None = None
    sasl_mechanism: str | None = None
    sasl_user: str | None = None
    sasl_password: str | None = field(default=None, repr=False)
    retention: float | None = None  # of events and predictions; None keeps them for ever

    def __post_init__(self) -> None:
        # The value is not shown: a URL given here by mistake may hold a password.
        if not self.addresses or not all(map(_ADDRESS.fullmatch, self.addresses)):
            raise SettingsError("--broker takes HOST:PORT, or several with commas")
        if not re.fullmatch(r"[A-Za-z0-9._-]{0,200}", self.prefix):
            raise SettingsError(f"topic prefix {quoted(self.prefix)}: use letters, digits and ._-")
        login = self.sasl_mechanism, self.sasl_user, self.sasl_password
        if any(login) and not all(login):
            raise SettingsError("SASL needs a mechanism, a user and TAGREPLAY_SASL_PASSWORD")

    def topic(self, name: str) -> str:
        return self.prefix + name

    @cached_property
    def ssl_context(self) -> ssl.SSLContext | None:
        """Verifies the broker's certificate and host name."""
        if not self.tls:
            return None
        try:
            context = ssl.create_default_context(cafile=self.tls_ca)
            if self.tls_cert:
                context.load_cert_chain(self.tls_cert)
        except OSError as error:
            raise SettingsError(f"cannot load the TLS certificates: {error}") from None
        return context

    def client_options(self) -> dict[str, Any]:
        """The arguments that kafka-python and aiokafka have in common."""
        protocol = "SSL" if self.tls else "PLAINTEXT"
        options: dict[str, Any] = {"bootstrap_servers": list(self.addresses)}
        if self.sasl_mechanism:
            protocol = f"SASL_{protocol}"
            options["sasl_mechanism"] = self.sasl_mechanism
            options["sasl_plain_username"] = self.sasl_user
            options["sasl_plain_password"] = self.sasl_password
        return {**options, "security_protocol": protocol, "ssl_context": self.ssl_context}

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except _CLIENT_ERRORS as error:
            raise BusError(f"broker {','.join(self.addresses)}: {error}") from None

    @contextmanager
    def admin(self) -> Iterator[Any]:
        options = {**self.client_options(), "bootstrap_timeout_ms": CONNECT_SECONDS * 1000}
        # kafka-python raises only a timeout. It logs the cause, such as a refused login.
        log, warnings = logging.getLogger("kafka.net.manager"), BufferingHandler(1000)
        log.addHandler(warnings)
        try:
            client = KafkaAdminClient(**options)
        except (*_CLIENT_ERRORS, OSError) as error:
            logged = (arg for record in warnings.buffer for arg in record.args or ())
            cause = next((arg for arg in logged if isinstance(arg, Exception)), error)
            raise BusError(
                f"cannot connect to broker {','.join(self.addresses)}: {cause}. "
                "Check its address, and the TLS and SASL settings"
            ) from None
        finally:
            log.removeHandler(warnings)
        with self.explained(), closing(client):
            yield client

    def partition_counts(self) -> dict[str, int]:
        """Of every topic, by its full name. Asking for all of them cannot create one."""
        with self.admin() as admin:
            return {topic["name"]: len(topic["partitions"]) for topic in admin.describe_topics()}

    def show_offsets(self, group: str, offsets: dict[tuple[str, int], int]) -> None:
        """Set a consumer group's offsets, for the tools that watch lag."""
        given = {
            TopicPartition(*place): OffsetAndMetadata(o, "", -1) for place, o in offsets.items()
        }
        with self.admin() as admin:
            admin.alter_group_offsets(self.topic(group), given)

    def create(self, topics: dict[str, int | None]) -> dict[str, int]:
        """Create those that are missing, and return each one's partition count.

        None accepts any count, and creates one partition.
        """
        existing = self.partition_counts()
        for name, wanted in topics.items():
            if wanted and existing.get(self.topic(name), wanted) != wanted:
                raise BusError(
                    f"topic {self.topic(name)} has {existing[self.topic(name)]} partitions, "
                    f"not {wanted}: the count is fixed when a topic is created"
                )
        retention = -1 if self.retention is None else round(self.retention * 1000)
        missing = {
            self.topic(name): {
                "num_partitions": wanted or 1,
                "configs": {
                    "max.message.bytes": str(MAX_RECORD_BYTES),
                    **_OWN_RETENTION.get(name, {"retention.ms": str(retention)}),
                },
            }
            for name, wanted in topics.items()
            if self.topic(name) not in existing
        }
        with self.admin() as admin:
            for topic, options in missing.items():
                try:
                    admin.create_topics({topic: options}, wait_for_metadata=True)
                except kafka.errors.TopicAlreadyExistsError:
                    continue
        counts = self.partition_counts() if missing else existing
        return {name: counts[self.topic(name)] for name in topics}
