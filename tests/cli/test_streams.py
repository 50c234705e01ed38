"""Standard streams that do not work, and settings that nest without end."""

import os
import subprocess

import pytest

from support import COMMAND, post, run, write_events

COMMANDS = ["replay in --recommenders bll", "convert in", "inspect in --json", "recommenders", "-h"]
ARRAYS, KEYS = "k=" + "[" * 3000 + "]" * 3000, "k=[1,{" + "a." * 20_000 + "a=1}]"


@pytest.fixture
def shell(tmp_path):
    write_events(tmp_path / "in", [post(1, "u", "r", "web")])

    def shell(line, stdout=subprocess.PIPE):
        command = ["sh", "-c", f'exec "$@" {line}', "sh", *COMMAND]
        return subprocess.run(
            command, cwd=tmp_path, stdout=stdout, stderr=subprocess.PIPE, text=True, timeout=120
        )

    return shell


@pytest.mark.parametrize("command", COMMANDS)
def test_output_that_is_closed_or_no_longer_read(shell, command):
    done = shell(f"{command} >&-")
    assert done.stderr == "Error: cannot write to standard output: Bad file descriptor\n"
    assert done.returncode == 1
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        done = shell(command, pipe)
    assert (done.returncode, done.stderr) == (0, "")


def test_closed_input(shell):
    assert shell("replay - <&-").stderr == "Error: standard input is closed\n"


@pytest.mark.parametrize("redirection", ["2>&-", "2<in", "<&- >&- 2>&-"])
def test_a_run_needs_no_stream_that_it_has_no_results_for(shell, tmp_path, redirection):
    assert shell(f"convert in --output out {redirection}").returncode == 0
    assert (tmp_path / "out").read_text().count("\n") == 1


@pytest.mark.parametrize(
    ("option", "text"), [("--config", ARRAYS), ("--config", KEYS), ("--site", ARRAYS)], ids=len
)
def test_deep_nesting(tmp_path, option, text):
    (path := tmp_path / "deep.toml").write_text(text)
    done = run("inspect", path, option, path, status=2 if option == "--config" else 1)
    assert "deep.toml: its values" in done.stderr
    assert "nested too deeply" in done.stderr
