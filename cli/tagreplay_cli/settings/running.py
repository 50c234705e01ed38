"""The settings of the engine, its output, and Kafka."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click

from tagreplay_cli.settings.declaring import FILE, FOLDER, POSITIVE, Names, flag, option


@dataclass(frozen=True, repr=False)
class RunningSettings:
    # Engine
    recommenders: tuple[str, ...] = option((), Names(), "A,B", "Recommenders to run side by side.")
    preset: str = option(
        "default", click.Choice(["default", "paper"], False), None, "Whose cleaning rules apply."
    )
    ignore_tags: tuple[str, ...] = option((), Names(), "A,B", "Tags to leave out.")
    exclude_users: tuple[str, ...] = option(
        (), Names(), "A,B|FILE", "Users to leave out, or a file with one a line."
    )
    embeddings: str | None = option(
        None, str, "MODEL", "`static`, or a sentence model's folder or name. The state keeps it."
    )
    vocabulary: Path | None = option(None, FILE, "FILE", "Suggest only these tags, one a line.")
    block_tags: tuple[str, ...] = option(
        (), Names(), "A,B|FILE", "Tags never to suggest, or a file with one a line."
    )
    min_score: float = option(0.0, click.FloatRange(0, 1), "X", "Suggest nothing that scores less.")
    detect_spam: bool = flag("Give each post a probability that its author is a spammer.")
    state: Path | None = option(None, FOLDER, "DIR", "Keep the state here, and continue from it.")
    cache_mb: int = option(960, click.IntRange(1), "N", "Memory for cached state.")
    commit_interval: float = option(
        2.0, click.FloatRange(0), "SECONDS", "Least time between commits."
    )
    # Pacing
    speed: float | None = option(None, POSITIVE, "N", "Event seconds to play each second.")
    max_idle: float = option(
        5.0, click.FloatRange(0), "SECONDS", "Longest wait between two events."
    )
    # Output
    k: int = option(5, click.IntRange(1, 10), "N", "List length of the headline and predictions.")
    window: str = option("30d", str, "DURATION", "Event time covered by the sliding metrics.")
    predictions: Path | None = option(None, FILE, "FILE", "Write one line per scored post.")
    output: Path | None = option(None, click.Path(path_type=Path), "PATH", "Where to write.")
    csv: bool = flag("Write CSV, as for an output named *.csv.")
    json: bool = flag("Print the result as one JSON object.")
    # Holdout
    test: Path | None = option(
        None, click.Path(exists=True, path_type=Path), "FILE", "The test posts."
    )
    split: str = option(
        "last", click.Choice(["last", "random"]), None, "Else, which post of each user."
    )
    core: int = option(1, click.IntRange(1), "K", "Keep only the post-core at this level.")
    # Kafka
    broker: tuple[str, ...] = option(("127.0.0.1:9092",), Names(), "HOST:PORT", "The brokers.")
    topic_prefix: str = option("tagreplay.", str, "TEXT", "Put before every topic's name.")
    partitions: int | None = option(
        None, click.IntRange(1, 256), "N", "Kafka partitions; 1 for new topics by default."
    )
    retention: str | None = option(None, str, "DURATION", "For new topics; for ever by default.")
    replication_factor: int | None = option(
        None, click.IntRange(1), "N", "For new topics; 3 by default, or all of fewer brokers."
    )
    tls: bool | None = option(
        None, bool, None, "On by default with SASL or a certificate.", is_flag=True
    )
    tls_ca: Path | None = option(None, FILE, "FILE", "The broker's certificate authority.")
    tls_cert: Path | None = option(None, FILE, "FILE", "This client's certificate and key.")
    sasl_mechanism: str | None = option(
        None,
        click.Choice(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], False),
        "NAME",
        "PLAIN or SCRAM-SHA-256 or -512.",
    )
    sasl_user: str | None = option(None, str, "NAME", "With TAGREPLAY_SASL_PASSWORD.")
    sasl_password: str | None = option(None, str, None, "", hidden=True)
    verbose: bool = flag("Show the Kafka clients' logs.")
    until_end: bool = flag("Stop at the replay's end marker.")
    plain: bool = flag("Write one JSON event a record, to `requests` and `posts`.")
    snapshots: Path | None = option(None, FOLDER, "DIR", "A folder that all workers share.")
    snapshot_interval: float = option(300.0, POSITIVE, "SECONDS", "Between snapshots and purges.")
    session_timeout: float = option(
        10.0, POSITIVE, "SECONDS", "Silence after which partitions move."
    )
    trim_after: str = option("7d", str, "DURATION", "When an erased user leaves the topics.")
    advertise: str | None = option(None, str, "HOST[:PORT]", "Where other workers reach this one.")
    lateness: str = option("5s", str, "DURATION", "How far out of order events may come.")
    schema_registry: str | None = option(None, str, "URL", "For Avro sources.")
    check: int | None = option(
        None, click.IntRange(1), "N", "Show what each partition's last N records map to, and end."
    )
    retry_dead_letters: bool = flag("First feed the sources' dead letters in again.")
    # Demo
    size: int = option(2000, click.IntRange(1), "POSTS", "How many posts to make up.")
    seed: int = option(1, int, "N", "The same seed gives the same result.")
    # Tables, which only the settings file can hold
    synonyms: dict[str, str] = field(default_factory=dict)
    sources: list[dict[str, Any]] = field(default_factory=list)
