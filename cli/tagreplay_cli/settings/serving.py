"""The settings of the HTTP side."""

from dataclasses import dataclass

import click

from tagreplay_cli.settings.declaring import option

SERVING = ("port", "host")  # of every command that can serve
SERVE_ONLY: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class ServingSettings:
    port: int | None = option(None, click.IntRange(0, 65535), "N", "Serve metrics on this port.")
    host: str = option("127.0.0.1", str, "ADDRESS", "The address to serve on.")
