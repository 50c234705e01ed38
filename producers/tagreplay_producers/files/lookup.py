"""A table from text to text on disk, for joins that should not grow with the input."""

import sqlite3
from functools import lru_cache


class Lookup:
    """The first value put under a key stays. Put everything before the first `get`."""

    def __init__(self) -> None:
        # An unnamed database lives in a temporary file.
        self._database = sqlite3.connect("")
        self._database.execute("create table pairs (key primary key, value) without rowid")
        self._empty = True
        self.get = lru_cache(1 << 14)(self._get)

    def __bool__(self) -> bool:
        return not self._empty

    def put(self, key: str, value: str) -> None:
        self._empty = False
        self._database.execute(
            "insert or ignore into pairs values (?, ?)", (_raw(key), _raw(value))
        )

    def close(self) -> None:
        self._database.close()

    def _get(self, key: str) -> str | None:
        found = self._database.execute("select value from pairs where key = ?", (_raw(key),))
        row: tuple[bytes] | None = found.fetchone()
        return row[0].decode(errors="surrogatepass") if row else None


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
