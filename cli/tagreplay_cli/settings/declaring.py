"""How a setting is declared."""

from dataclasses import field
from pathlib import Path
from typing import Any

import click


class Names(click.ParamType):
    """Comma-separated text, or a list in the settings file."""

    name = "a,b"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[str, ...]:
        parts = value if isinstance(value, list | tuple) else str(value).split(",")
        return tuple(filter(None, (str(part).strip() for part in parts)))


def option(default: Any, kind: Any, metavar: str | None, text: str, **more: Any) -> Any:
    return field(default=default, metadata={"type": kind, "metavar": metavar, "help": text, **more})


def flag(text: str) -> Any:
    return option(False, bool, None, text, is_flag=True)


FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
POSITIVE = click.FloatRange(0, min_open=True)
