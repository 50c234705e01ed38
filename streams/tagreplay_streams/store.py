"""The RocksDB store."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, cast

import rocksdict

from tagreplay.errors import StateError
from tagreplay.private_files import owner_only, private_folder, remove_abandoned, scratch_folder
from tagreplay.state.tables import Write

WRITE_AHEAD_LOG = "journal"
WITNESS = "written"
_CONFIG = "rocksdict-config.json"  # rocksdict rewrites it on opening, even only to read
_LARGEST_BATCH = 4 << 20
_INGESTED = b"\xff"  # the last key, which counts the files that were ingested


class RocksStore:
    """State in a directory, or in a temporary one that `close` removes."""

    def __init__(self, directory: str | Path | None = None, *, recovering: bool = False) -> None:
        """With `recovering`, the caller takes care of a killed server's write-ahead log."""
        self.temporary = directory is None
        self._scratch = ExitStack()
        self.directory = Path(directory or self._scratch.enter_context(scratch_folder()))
        # RocksDB takes a missing or shortened log for a crash. This file tells the two apart.
        self._witness = self.directory / WITNESS
        self._incoming = self.directory / "incoming.sst"
        self._writing = cast("Any", rocksdict.WriteOptions())  # its stub is wrong about `sync`
        self._writing.sync = not self.temporary
        self._writing.disable_wal = self.temporary
        with self._explained():
            seen = self._witness.read_bytes() if self._witness.exists() else b""
            # It is never synced, so a power cut may leave it filled with zeros.
            written, ingested = map(int, (seen.strip(b"\0") or b"0 0").split())
        if seen and not (self.directory / "rocksdb/CURRENT").exists():
            raise StateError(f"the state {self.directory} is damaged: its files are missing")
        with self._explained():
            self._db = self._open()
        self._ingested = int(self.get(_INGESTED) or 0)
        if self._db.latest_sequence_number() < written or self._ingested < ingested:
            self._db.close()
            raise StateError(f"the state {self.directory} is damaged: its last commits are missing")
        log = self.directory / WRITE_AHEAD_LOG
        if not recovering and log.exists() and log.stat().st_size:
            self._db.close()
            raise StateError(
                f"the state {self.directory} has acknowledged events in `journal`: "
                "start and stop `tagreplay serve` on it first"
            )

    def get(self, key: bytes) -> bytes | None:
        try:
            return cast("bytes | None", self._db.get(key))
        except Exception as error:
            raise self._explain(error) from None

    def scan(self, prefix: bytes) -> Iterator[tuple[bytes, bytes]]:
        with self._explained():
            cursor = self._db.iter()
            cursor.seek(prefix)
            while cursor.valid() and (key := cursor.key()).startswith(prefix) and key != _INGESTED:
                yield key, cursor.value()
                cursor.next()
            cursor.status()

    def write(self, changes: Iterable[Write]) -> None:
        first, rest, size = [], iter(changes), 0
        for change in rest:
            first.append(change)
            size += 256 + len(change[1] or b"")
            if size > _LARGEST_BATCH:
                self._ingest(chain(first, rest))
                break
        else:
            batch = rocksdict.WriteBatch(raw_mode=True)
            for key, value in first:
                if value is None:
                    batch.delete(key)
                else:
                    batch.put(key, value)
            with self._explained():
                self._db.write(batch, self._writing)
        with self._explained():
            descriptor = owner_only(self._witness, os.O_WRONLY | os.O_CREAT)
            with os.fdopen(descriptor, "wb") as witness:  # one small write in place cannot tear
                witness.write(b"%020d %020d" % (self._db.latest_sequence_number(), self._ingested))

    def _ingest(self, changes: Iterable[Write]) -> None:
        """A batch is held in memory twice, and written twice. A sorted file is just as atomic."""
        with self._explained():
            self._incoming.touch(0o600)
            writer = rocksdict.SstFileWriter(_options())
            writer.open(str(self._incoming))
            for key, value in chain(changes, [(_INGESTED, b"%d" % (self._ingested + 1))]):
                if value is None:
                    del writer[key]
                else:
                    writer[key] = value
            writer.finish()
            options = rocksdict.IngestExternalFileOptions()
            options.set_move_files(True)
            self._db.ingest_external_file([str(self._incoming)], options)
        self._ingested += 1

    def purge(self) -> None:
        options = rocksdict.CompactOptions()
        options.set_bottommost_level_compaction(rocksdict.BottommostLevelCompaction.force())
        with self._explained():
            self._db.flush()
            self._db.compact_range(None, None, options)
            # RocksDB's list of files names their first and last keys, and is rewritten on opening.
            self._db.close()
            self._db = self._open()

    def copy_to(self, directory: Path) -> None:
        """Make a consistent copy, which opens as a store, in a new directory."""
        with self._explained():
            private_folder(directory)
            rocksdict.Checkpoint(self._db).create_checkpoint(str(directory / "rocksdb"))

    def close(self) -> None:
        with self._scratch, self._explained():
            self._db.close()

    def _open(self) -> rocksdict.Rdict:
        # A folder that exists may hold other things too, so only what is ours is closed to others.
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        private_folder(self.directory / "rocksdb")
        remove_abandoned(self.directory)  # a restore that was killed
        options = _options()
        db = rocksdict.Rdict(str(self.directory / "rocksdb"), options, {"default": options})
        self._incoming.unlink(missing_ok=True)  # of a commit that a crash cut short
        return db

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # rocksdict raises nothing more specific
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> StateError:
        if "/LOCK" in str(error):
            return StateError(f"the state {self.directory} is in use by another process")
        if "Corruption" in str(error) or isinstance(error, ValueError):
            return StateError(f"the state {self.directory} is damaged: {error}")
        return StateError(f"the state {self.directory} cannot be used: {error}")


class RocksView(RocksStore):
    """A state as of its last commit, for reading, even while another process is using it."""

    def __init__(self, directory: Path) -> None:
        if not (directory / "rocksdb/CURRENT").exists():
            raise StateError(f"{directory} holds no state")
        super().__init__(directory, recovering=True)

    def _open(self) -> rocksdict.Rdict:
        options = rocksdict.Options(raw_mode=True)
        options.set_max_open_files(-1)  # an open file outlives its deletion by the writer
        scratch, path = self._scratch.enter_context(scratch_folder()), self.directory / "rocksdb"
        if not os.access(path / _CONFIG, os.W_OK, effective_ids=True):
            (links := scratch / "links").mkdir()
            for file in path.absolute().iterdir():
                if file.name != _CONFIG:
                    (links / file.name).symlink_to(file)
            path = links
        access = rocksdict.AccessType.secondary(str(scratch))
        return rocksdict.Rdict(str(path), options, {"default": options}, access)

    def close(self) -> None:
        with self._scratch:
            del self._db  # its own `close` would try to flush


def _options() -> rocksdict.Options:
    tables = rocksdict.BlockBasedOptions()
    tables.set_bloom_filter(10, False)  # most reads ask for a resource that is new
    tables.set_block_cache(rocksdict.Cache(32 << 20))
    options = rocksdict.Options(raw_mode=True)
    options.set_block_based_table_factory(tables)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_write_buffer_size(4 * _LARGEST_BATCH)
    options.set_keep_log_file_num(1)
    options.set_max_open_files(256)
    # A torn last write is what a crash leaves. Damage anywhere else must not pass.
    options.set_wal_recovery_mode(rocksdict.DBRecoveryMode.tolerate_corrupted_tail_records())
    return options
