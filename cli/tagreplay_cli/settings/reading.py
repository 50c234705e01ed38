"""The settings of input files."""

import codecs
from dataclasses import dataclass
from pathlib import Path

from tagreplay_cli.settings.declaring import FILE, option


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"no encoding is called {name!r}") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


@dataclass(frozen=True, repr=False)
class ReadingSettings:
    format: str | None = option(None, str, "NAME", "The files' format, if not recognised.")
    encoding: str | None = option(None, _encoding, "NAME", "The files' encoding, if not Unicode.")
    site: str | None = option(None, str, "NAME|FILE", "The site profile for requests.")
    rejects: Path | None = option(None, FILE, "FILE", "Write unreadable records here.")
