"""Copies of a state, taken at one commit."""

import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

from tagreplay.errors import StateError
from tagreplay_streams.store import RocksStore, RocksView

_ATTEMPTS = 5


def open_view(directory: Path) -> RocksView:
    """Opening fails if the writer replaces a file just then, so it is tried a few times."""
    for _ in range(_ATTEMPTS - 1):
        try:
            return RocksView(directory)
        except StateError:
            time.sleep(0.1)
    return RocksView(directory)


def copy_state(source: Path, target: Path) -> None:
    """Read every record, which checks it, into a folder that appears whole or not at all."""
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise StateError(f"{target} is not empty: name a new folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    with closing(open_view(source)) as view, tempfile.TemporaryDirectory(dir=target.parent) as work:
        with closing(RocksStore(Path(work, "copy"))) as copy:
            records = view.scan(b"")
            while batch := list(islice(records, 1000)):
                copy.write(batch)
        Path(work, "copy").replace(target)
