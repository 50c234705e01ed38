"""The settings of the HTTP side."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from tagreplay_cli.settings.declaring import FILE, Names, option

# Of every command that can serve.
SERVING = ("port", "host", "token", "token_file", "allow_hosts", "allow_origins")
DEFAULT_PORT = 8000


@dataclass(frozen=True, repr=False)
class ServingSettings:
    port: int | None = option(
        None, click.IntRange(0, 65535), "N", "Serve HTTP on this port; 0 picks a free one."
    )
    host: str = option("127.0.0.1", str, "ADDRESS", "The address to serve on.")
    token: str | None = option(None, str, None, "", hidden=True)
    token_file: Path | None = option(
        None, FILE, "FILE", "The token that callers must give; or set TAGREPLAY_TOKEN."
    )
    allow_hosts: tuple[str, ...] = option((), Names(), "A,B", "Names that this server goes by.")
    allow_origins: tuple[str, ...] = option(
        (), Names(), "A,B", "Sites whose pages may call the API, as https://host."
    )
    # Tables, which only the settings file can hold
    online: dict[str, Any] | None = None
