"""Copying a state between the kinds of folder that deployments have."""

import os
import shutil
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from tagreplay.errors import StateError
from tagreplay_streams.backups import copy_state
from tagreplay_streams.store import RocksStore

RECORDS = [(b"a", b"1"), (b"b", b"2")]


@contextmanager
def unprivileged():
    """Root could write anywhere."""
    before = os.geteuid()
    os.seteuid(before or 65534)
    try:
        yield
    finally:
        os.seteuid(before)


def make_state(folder):
    with closing(RocksStore(folder)) as store:
        store.write(RECORDS)
    return folder


def records(folder):
    with closing(RocksStore(folder)) as store:
        return list(store.scan(b""))


def test_a_read_only_backup_is_restored_into_a_volume():
    with unprivileged(), tempfile.TemporaryDirectory() as name:
        root = Path(name)
        copy_state(make_state(root / "state"), root / "backup")
        (root / "volume/lost+found").mkdir(parents=True)
        for path in (root, root / "backup", *(root / "backup").rglob("*")):
            path.chmod(0o500)
        copy_state(root / "backup", root / "volume")
        assert records(root / "volume") == RECORDS
        with pytest.raises(StateError, match="not empty"):
            copy_state(root / "backup", root / "volume")


@pytest.mark.parametrize("target", ["out", "out/new"])
def test_half_a_copy_is_removed_by_the_next(tmp_path, target):
    half = make_state(tmp_path / "out/tagreplay-scratch-killed/copy")
    copy_state(make_state(tmp_path / "state"), tmp_path / target)
    assert not half.parent.exists()
    assert records(tmp_path / target) == RECORDS


def test_zeros_from_a_power_cut_do_not_condemn_a_state(tmp_path):
    witness = make_state(tmp_path) / "written"
    witness.write_bytes(bytes(witness.stat().st_size))
    assert records(tmp_path) == RECORDS
    shutil.rmtree(tmp_path / "rocksdb")
    with pytest.raises(StateError, match="files are missing"):
        records(tmp_path)
