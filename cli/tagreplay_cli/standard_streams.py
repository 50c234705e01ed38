"""Standard streams that may be closed, full or no longer read."""

import io
import os
import sys
from typing import Any, TextIO

import click


class _Messages(io.FileIO):
    """A run is worth more than its progress lines: what cannot be written is dropped."""

    _failed = False

    def write(self, data: Any) -> int:
        if not self._failed:
            try:
                return super().write(data)
            except OSError as error:
                self._failed = True
                self._report(error)
        return len(data)

    def _report(self, error: OSError) -> None:
        pass


class _Results(_Messages):
    """The first failed write ends the command."""

    def _report(self, error: OSError) -> None:
        if isinstance(error, BrokenPipeError):  # the reader has enough, as under `| head`
            sys.exit()
        raise click.ClickException(f"cannot write to standard output: {error.strerror}")


def guard_standard_streams() -> None:
    for descriptor in range(3):
        try:
            os.fstat(descriptor)
        except OSError:
            # Or the next file to be opened would get this number, and stray output with it.
            os.set_inheritable(os.open(os.devnull, os.O_RDONLY), True)
    sys.stdout = _text(_Results(1, "w", closefd=False), sys.stdout)
    sys.stderr = _text(_Messages(2, "w", closefd=False), sys.stderr)


def _text(file: _Messages, original: TextIO | None) -> TextIO:
    encoding = original.encoding if original else "utf-8"
    buffer = io.BufferedWriter(file)
    return io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=True)
