"""Looking at a state that may be in use, and copying it."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from tagreplay.errors import StateError
from tagreplay.private_files import remove_abandoned, scratch_folder
from tagreplay.state.migrations.format_1 import last_batch
from tagreplay.state.migrations.migrate import format_of
from tagreplay.state.schema import check_format
from tagreplay.state.tables import State
from tagreplay_streams.embedded.write_ahead_log import (
    Entry,
    Position,
    WriteAheadLog,
    positions,
    read_entries,
    uncommitted,
)
from tagreplay_streams.store import WITNESS, RocksStore, RocksView

_ATTEMPTS = 5


@contextmanager
def viewing(directory: Path) -> Iterator[tuple[RocksView, list[Entry]]]:
    """The state as of its last commit, and the events that were acknowledged since."""
    for attempts_left in reversed(range(_ATTEMPTS)):
        try:
            # The write-ahead log is read first: what leaves it meanwhile is in the commit.
            entries = read_entries(directory)
            view = RocksView(directory)
            break
        except StateError:  # the writer may have replaced a file just then
            if not attempts_left:
                raise
            time.sleep(0.1)
    with closing(view):
        state = State(view)
        if format_of(state) == 1:
            positions(state).put("", Position(last_batch(state)))
        check_format(state)
        yield view, uncommitted(entries, state)


def copy_state(source: Path, target: Path) -> None:
    """Read every record, which checks it, into a folder that appears whole or not at all."""
    # A folder that exists may be a volume: it cannot be replaced, nor its parent written to.
    home = target if target.exists() else target.parent
    if home == target:
        remove_abandoned(target)
        if target.is_file() or {each.name for each in target.iterdir()} - {"lost+found"}:
            raise StateError(f"{target} is not empty: name a new folder")
    home.mkdir(parents=True, exist_ok=True)
    with viewing(source) as (view, entries), scratch_folder(home) as scratch:
        draft = scratch / "copy"
        with closing(RocksStore(draft)) as store:
            records = view.scan(b"")
            while batch := list(islice(records, 1000)):
                store.write(batch)
        with closing(WriteAheadLog(draft)) as log:
            for entry in entries:
                log.append(entry)
        if home == target:
            # The database comes last: without it, the rest is refused as a damaged state.
            for part in sorted(draft.iterdir(), key=lambda p: (p.is_dir(), p.name != WITNESS)):
                part.rename(target / part.name)
        else:
            draft.rename(target)
    descriptor = os.open(home, os.O_RDONLY)
    os.fsync(descriptor)
    os.close(descriptor)
