"""From settings to the parts that several commands share."""

import atexit
import gc
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from tagreplay.cleaning import Cleaning
from tagreplay.errors import SettingsError
from tagreplay.pipeline import Pipeline
from tagreplay.recommenders import DEFAULT_LINE_UP, Recommender, line_up
from tagreplay.times import parse_duration
from tagreplay_cli.settings import Settings
from tagreplay_consumers.terminal import Terminal
from tagreplay_producers.intake import Intake
from tagreplay_producers.site import Site
from tagreplay_producers.source import ReadOptions, Reject
from tagreplay_producers.traffic import Traffic
from tagreplay_streams.store import RocksStore

_REJECTS_SHOWN = 10  # of each file


def cleaning(settings: Settings) -> Cleaning:
    given = {"preset": settings.preset, "ignore": settings.ignore_tags}
    try:
        return msgspec.convert({**given, "synonyms": settings.synonyms}, Cleaning)
    except msgspec.ValidationError as error:
        raise SettingsError(f"settings: {error}") from None


def excluded_users(settings: Settings) -> set[str]:
    users: set[str] = set()
    for name in settings.exclude_users:
        if Path(name).is_file():
            text = Path(name).read_text("utf-8-sig", "surrogateescape")
            users.update(filter(None, map(str.strip, text.splitlines())))
        elif "/" in name or name.endswith((".txt", ".csv")):
            raise SettingsError(f"--exclude-users: there is no file {name}")
        else:
            users.add(name)
    return users


def recommenders(settings: Settings) -> dict[str, Recommender]:
    return line_up(settings.recommenders or DEFAULT_LINE_UP)


def site(settings: Settings) -> Site | None:
    return Site.load(settings.site) if settings.site else None


def open_pipeline(settings: Settings) -> Pipeline:
    # The store comes last, so that a bad setting creates no directory.
    pipeline = Pipeline(
        recommenders(settings).values(),
        cleaning=cleaning(settings),
        exclude_users=excluded_users(settings),
        window=parse_duration(settings.window),
        cache_mb=settings.cache_mb,
        store=RocksStore(settings.state),
    )
    keep_until_exit(pipeline)
    return pipeline


def keep_until_exit(cache: object) -> None:
    """Spare a cache of millions of objects the seconds of being freed one by one."""
    cycle: list[object] = [cache]
    cycle.append(cycle)
    atexit.register(gc.freeze)


def check_outputs(files: Sequence[Path], *outputs: Path | None) -> None:
    """Refuse to write over an input, or to write two things to one file."""
    taken = {file.resolve() for file in files}
    for output in filter(None, outputs):
        path = output.resolve()
        if path.exists() and not path.is_file():
            continue
        if path in taken or path.parent in taken:
            raise SettingsError(f"{output} is an input, in an input folder, or named twice")
        taken.add(path)


def read_traffic(settings: Settings, files: Sequence[Path], terminal: Terminal) -> Traffic:
    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        rejects = stack.enter_context(settings.rejects.open("wb")) if settings.rejects else None

        def on_reject(reject: Reject) -> None:
            counts[reject.file] += 1
            if counts[reject.file] <= _REJECTS_SHOWN:
                terminal.note(f"{reject.file}:{reject.line}: {reject.cause}")
            elif counts[reject.file] == _REJECTS_SHOWN + 1:
                terminal.note(f"{reject.file}: more bad lines; --rejects FILE lists them all")
            if rejects:
                rejects.write(msgspec.json.encode(reject) + b"\n")

        options = ReadOptions(settings.format, settings.encoding)
        return Intake(options, site(settings), on_reject, terminal.note, terminal.reading).read(
            files
        )


def serve(
    settings: Settings,
    stack: ExitStack,
    terminal: Terminal,
    collectors: Iterable[Any],
    ready: Callable[[], bool] = lambda: True,
) -> None:
    """Serve on `--port`, if it is given, until the stack unwinds."""
    if settings.port is None:
        return
    from aiohttp import web
    from prometheus_client import CollectorRegistry

    from tagreplay_consumers.web.server import Server, status_routes

    registry = CollectorRegistry()
    for collector in collectors:
        registry.register(collector)
    app = web.Application()
    app.add_routes(status_routes(registry, ready))
    server = stack.enter_context(closing(Server(app, settings.host, settings.port)))
    terminal.note(f"Metrics: {server.url}/metrics")


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Turn Ctrl-C and SIGTERM into a request to stop at the next safe point."""
    stop = threading.Event()
    numbers = signal.SIGINT, signal.SIGTERM
    handlers = [signal.signal(number, lambda *_: stop.set()) for number in numbers]
    try:
        yield stop
    finally:
        for number, handler in zip(numbers, handlers, strict=True):
            signal.signal(number, handler)
