"""From settings to the parts that several commands share."""

import atexit
import gc
import signal
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from tagreplay.errors import SettingsError
from tagreplay.indexes import Index
from tagreplay.pipeline import Pipeline
from tagreplay.recommenders import DEFAULT_LINE_UP, Recommender, line_up
from tagreplay.text.cleaning import Cleaning
from tagreplay.times import parse_duration
from tagreplay_cli.settings import Settings
from tagreplay_streams.store import RocksStore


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


def open_pipeline(settings: Settings, indexes: Collection[type[Index]] = ()) -> Pipeline:
    """The caller has yet to recover the journal."""
    # The store comes last, so that a bad setting creates no directory.
    pipeline = Pipeline(
        recommenders(settings).values(),
        cleaning=cleaning(settings),
        exclude_users=excluded_users(settings),
        window=parse_duration(settings.window),
        cache_mb=settings.cache_mb,
        indexes=indexes,
        partitions=settings.partitions or 1,
        store=RocksStore(settings.state, recovering=True),
    )
    keep_until_exit(pipeline)
    return pipeline


def keep_until_exit(cache: object) -> None:
    """Spare a cache of millions of objects the seconds of being freed one by one."""
    cycle: list[object] = [cache]
    cycle.append(cycle)
    atexit.register(gc.freeze)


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
