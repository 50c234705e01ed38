"""Every option, declared once. The command line outranks the environment, then the TOML file.

This module imports nothing heavy, so that `--help` is quick.
"""

import codecs
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]


class _Names(click.ParamType):
    """Comma-separated text, or a list in the settings file."""

    name = "a,b"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[str, ...]:
        parts = value if isinstance(value, list | tuple) else str(value).split(",")
        return tuple(filter(None, (str(part).strip() for part in parts)))


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"no encoding is called {name!r}") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


def _option(default: Any, kind: Any, metavar: str | None, text: str, **more: Any) -> Any:
    return field(default=default, metadata={"type": kind, "metavar": metavar, "help": text, **more})


def _flag(text: str) -> Any:
    return _option(False, bool, None, text, is_flag=True)


_FILE = click.Path(dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)
_POSITIVE = click.FloatRange(0, min_open=True)


@dataclass(frozen=True, repr=False)  # it holds secrets
class Settings:
    # Input
    format: str | None = _option(None, str, "NAME", "The files' format, if not recognised.")
    encoding: str | None = _option(None, _encoding, "NAME", "The files' encoding, if not Unicode.")
    site: str | None = _option(None, str, "NAME|FILE", "The site profile for requests.")
    rejects: Path | None = _option(None, _FILE, "FILE", "Write unreadable records here.")
    # Engine
    recommenders: tuple[str, ...] = _option(
        (), _Names(), "A,B", "Recommenders to run side by side."
    )
    preset: str = _option(
        "default", click.Choice(["default", "paper"], False), None, "Whose cleaning rules apply."
    )
    ignore_tags: tuple[str, ...] = _option((), _Names(), "A,B", "Tags to leave out.")
    exclude_users: tuple[str, ...] = _option(
        (), _Names(), "A,B|FILE", "Users to leave out, or a file with one a line."
    )
    state: Path | None = _option(None, _FOLDER, "DIR", "Keep the state here, and continue from it.")
    cache_mb: int = _option(512, click.IntRange(1), "N", "Memory for cached state.")
    commit_interval: float = _option(
        2.0, click.FloatRange(0), "SECONDS", "Least time between commits."
    )
    # Pacing
    speed: float | None = _option(None, _POSITIVE, "N", "Event seconds to play each second.")
    max_idle: float = _option(
        5.0, click.FloatRange(0), "SECONDS", "Longest wait between two events."
    )
    # Output
    k: int = _option(5, click.IntRange(1, 10), "N", "List length of the headline and predictions.")
    window: str = _option("30d", str, "DURATION", "Event time covered by the sliding metrics.")
    predictions: Path | None = _option(None, _FILE, "FILE", "Write one line per scored post.")
    json: bool = _flag("Print the result as one JSON object.")
    port: int | None = _option(None, click.IntRange(0, 65535), "N", "Serve metrics on this port.")
    host: str = _option("127.0.0.1", str, "ADDRESS", "The address to serve on.")
    # Kafka
    broker: tuple[str, ...] = _option(("127.0.0.1:9092",), _Names(), "HOST:PORT", "The brokers.")
    topic_prefix: str = _option("tagreplay.", str, "TEXT", "Put before every topic's name.")
    partitions: int | None = _option(
        None, click.IntRange(1, 256), "N", "For new topics; 1 by default."
    )
    retention: str | None = _option(None, str, "DURATION", "For new topics; for ever by default.")
    tls: bool | None = _option(
        None, bool, None, "On by default with SASL or a certificate.", is_flag=True
    )
    tls_ca: Path | None = _option(None, _FILE, "FILE", "The broker's certificate authority.")
    tls_cert: Path | None = _option(None, _FILE, "FILE", "This client's certificate and key.")
    sasl_mechanism: str | None = _option(
        None,
        click.Choice(["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], False),
        "NAME",
        "PLAIN or SCRAM-SHA-256 or -512.",
    )
    sasl_user: str | None = _option(None, str, "NAME", "With TAGREPLAY_SASL_PASSWORD.")
    sasl_password: str | None = _option(None, str, None, "", hidden=True)
    verbose: bool = _flag("Show the Kafka clients' logs.")
    until_end: bool = _flag("Stop at the replay's end marker.")
    plain: bool = _flag("Write one JSON event a record, to `requests` and `posts`.")
    snapshots: Path | None = _option(None, _FOLDER, "DIR", "A folder that all workers share.")
    snapshot_interval: float = _option(300.0, _POSITIVE, "SECONDS", "Between snapshots and purges.")
    session_timeout: float = _option(
        10.0, _POSITIVE, "SECONDS", "Silence after which partitions move."
    )
    lateness: str = _option("5s", str, "DURATION", "How far out of order events may come.")
    schema_registry: str | None = _option(None, str, "URL", "For Avro sources.")
    # Demo
    size: int = _option(5000, click.IntRange(1), "POSTS", "How many posts to make up.")
    seed: int = _option(1, int, "N", "The same seed gives the same result.")
    # Tables, which only the settings file can hold
    synonyms: dict[str, str] = field(default_factory=dict)
    sources: list[dict[str, Any]] = field(default_factory=list)


_FIELDS = {each.name: each for each in fields(Settings)}


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command these options and `--config`. It is called with a `Settings` first."""

    def decorate(command: Command) -> Command:
        def run(**values: Any) -> Any:
            tables = click.get_current_context().meta.get("tables", {})
            settings = Settings(**{name: values.pop(name) for name in names}, **tables)
            return command(settings, **values)

        run.__name__, run.__doc__ = command.__name__, command.__doc__
        for name in reversed(names):
            flag = name.replace("_", "-")
            click.option(
                f"--{flag}/--no-{flag}" if _FIELDS[name].type == bool | None else f"--{flag}",
                envvar="TAGREPLAY_" + name.upper(),
                default=_FIELDS[name].default,
                show_default=bool(_FIELDS[name].default),
                **_FIELDS[name].metadata,
            )(run)
        return click.option(
            "--config",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            envvar="TAGREPLAY_CONFIG",
            is_eager=True,
            expose_value=False,
            callback=_read_file,
            help="A TOML file of settings, named like the options.",
        )(run)

    return decorate


def _read_file(context: click.Context, parameter: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    try:
        given = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise click.BadParameter(f"{path}: {error}") from None
    context.default_map, context.meta["tables"] = {}, {}
    for key, value in given.items():
        name = key.lower().replace("-", "_")
        if name not in _FIELDS:
            raise click.BadParameter(f"{path}: no setting is called {key!r}")
        is_table = not _FIELDS[name].metadata
        if is_table != isinstance(value[0] if value and type(value) is list else value, dict):
            raise click.BadParameter(f"{path}: {key} must {'' if is_table else 'not '}be a table")
        if is_table:
            context.meta["tables"][name] = value
        else:
            # As text, a value is checked just as it would be on the command line.
            context.default_map[name] = value if isinstance(value, list) else str(value)
