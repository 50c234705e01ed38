"""From settings and paths to traffic."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec

from tagreplay.errors import SettingsError
from tagreplay_cli.settings import Settings
from tagreplay_consumers.terminal import Terminal
from tagreplay_producers.intake import Intake
from tagreplay_producers.site import Site
from tagreplay_producers.source import ReadOptions, Reject
from tagreplay_producers.traffic import Traffic

_REJECTS_SHOWN = 10  # of each file


def site(settings: Settings) -> Site | None:
    return Site.load(settings.site) if settings.site else None


def check_outputs(files: Sequence[Path], *outputs: Path | None) -> None:
    """Refuse to write over an input, or to write two things to one file."""
    taken = {file.resolve() for file in files}
    for output in filter(None, outputs):
        path = output.resolve()
        if path.exists() and not path.is_file():
            continue
        if path in taken or path.parent in taken:
            raise SettingsError(f"{output} is an input, in an input folder, or named twice")
        taken.add(path)


def read_traffic(settings: Settings, files: Sequence[Path], terminal: Terminal) -> Traffic:
    counts: Counter[str] = Counter()
    with ExitStack() as stack:
        rejects = stack.enter_context(settings.rejects.open("wb")) if settings.rejects else None

        def on_reject(reject: Reject) -> None:
            counts[reject.file] += 1
            if counts[reject.file] <= _REJECTS_SHOWN:
                terminal.note(f"{reject.file}:{reject.line}: {reject.cause}")
            elif counts[reject.file] == _REJECTS_SHOWN + 1:
                terminal.note(f"{reject.file}: more bad lines; --rejects FILE lists them all")
            if rejects:
                rejects.write(msgspec.json.encode(reject) + b"\n")

        options = ReadOptions(settings.format, settings.encoding)
        return Intake(options, site(settings), on_reject, terminal.note, terminal.reading).read(
            files
        )
