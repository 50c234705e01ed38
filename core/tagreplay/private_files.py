"""Files and folders that hold users' data: only their owner reads them, and none is left behind."""

import fcntl
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_SCRATCH = "tagreplay-scratch-"


def owner_only(path: str | Path, flags: int) -> int:
    """An `opener` for `open`. It also closes an existing file to others, but no pipe or device."""
    descriptor = os.open(path, flags, 0o600)
    if stat.S_ISREG(mode := os.fstat(descriptor).st_mode) and mode & 0o077:
        with suppress(PermissionError):  # another user owns it, and has chosen who reads it
            os.fchmod(descriptor, mode & 0o700)
    return descriptor


def private_folder(path: Path) -> None:
    """Make a folder that holds nothing but our files, or close it to others if it exists."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(PermissionError):
        path.chmod(path.stat().st_mode & ~0o077)


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A temporary folder, locked while in use. The lock ends with the process, however it dies."""
    remove_abandoned(parent)
    while True:
        folder = Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=parent))
        with _locked(folder) as held:
            if held:  # or another process has just taken it for abandoned
                try:
                    yield folder
                finally:
                    shutil.rmtree(folder, ignore_errors=True)
                return


def remove_abandoned(parent: Path | None = None) -> None:
    """Remove this user's scratch folders that no process holds."""
    for folder in Path(parent or tempfile.gettempdir()).glob(f"{_SCRATCH}*"):
        with suppress(OSError), _locked(folder) as held:
            if held and folder.stat().st_uid == os.geteuid():
                shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    """Whether the folder exists, and is now ours alone."""
    descriptor, held = None, False
    try:
        with suppress(FileNotFoundError, BlockingIOError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            held = folder.exists()
        yield held
    finally:
        if descriptor is not None:
            os.close(descriptor)
