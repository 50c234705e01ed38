"""Calls that run in other processes: to use more cores, or to survive a crash in native code.

Not multiprocessing: forking is unsafe beside threads, spawning runs the user's script again, and
a pool's processes outlive a killed parent. These import only what a call needs, and end when
their socket closes.
"""

import gc
import os
import pickle
import select
import socket
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from typing import Any, Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")
_CALLS = 8  # that one child may have in hand
_CHILDREN = 3  # each takes about 60 MB
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}  # idle threads spin while NumPy is imported
_ALONE = 3  # tasks before any child is started


class ChildDiedError(Exception):
    """The process ended before it answered."""


@dataclass
class _Call(Generic[T, R]):
    task: T
    child: "Child | None" = None
    outcome: R | Exception | None = None

    def result(self) -> R:
        while self.outcome is None:
            assert self.child
            self.child.collect(wait=True)
        if isinstance(self.outcome, Exception):
            raise self.outcome
        return self.outcome


class Child:
    """A process that applies functions to tasks, in order. Results are never None.

    Each call travels in a file of its own and is announced by one byte, so no write ever waits.
    """

    def __init__(self) -> None:
        self._files = [tempfile.TemporaryFile(buffering=0) for _ in range(_CALLS)]  # noqa: SIM115
        descriptors = [file.fileno() for file in self._files]
        self._descriptors = cycle(descriptors)
        self._calls: deque[tuple[_Call[Any, Any], int]] = deque()
        self._function: object = None
        self.died = False
        self._socket, theirs = socket.socketpair()
        for end in self._socket, theirs:
            end.setblocking(True)  # whatever the default timeout is
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, *map(str, descriptors)],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=descriptors,
                env={
                    **os.environ,
                    **_ONE_THREAD,
                    "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
                },
                process_group=0,  # Ctrl-C is for the parent
            )

    @property
    def busy(self) -> int:
        return len(self._calls)

    def submit(self, function: Callable[[T], R], task: T) -> _Call[T, R]:
        """A function is sent once, and keeps its state for the calls that follow."""
        assert self.busy < _CALLS
        descriptor, call = next(self._descriptors), _Call[T, R](task, self)
        _put(descriptor, (None if function is self._function else function, task))
        self._function = function
        self._calls.append((call, descriptor))
        with suppress(ConnectionError):  # `collect` notices
            self._socket.send(b".")
        return call

    def collect(self, *, wait: bool = False) -> None:
        """Take the answers that have come."""
        waiting = select.poll()
        waiting.register(self._socket, select.POLLIN)
        if not self._calls or not waiting.poll(None if wait else 0):
            return
        answers = 0
        with suppress(ConnectionError):
            answers = len(self._socket.recv(_CALLS))
        self.died = not answers
        for _ in range(answers or len(self._calls)):
            call, descriptor = self._calls.popleft()
            call.outcome = _take(descriptor) if answers else ChildDiedError()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        self._socket.close()
        for file in self._files:
            file.close()


class Cores:
    """Shares tasks between this process and a child for each further core, once there are many."""

    def __init__(self) -> None:
        self._children: list[Child] = []
        self._tasks = 0

    def map(self, function: Callable[[T], R], tasks: Iterable[T]) -> Iterator[R]:
        """As the built-in `map`, for a function whose results depend on no task but the first."""
        calls: deque[_Call[T, R]] = deque()
        started, failure = self._start(function, tasks), None
        while True:
            try:
                calls.append(next(started))
            except StopIteration:
                break
            except Exception as error:  # of reading ahead, so the tasks in hand come first
                failure = error
                break
            # One result for each new task, so that no child runs dry while results are used.
            if len(calls) > _CALLS * (len(self._children) + bool(self._children)):
                yield _result(function, calls.popleft())
        while calls:
            yield _result(function, calls.popleft())
        if failure:
            raise failure

    def close(self) -> None:
        while self._children:
            self._children.pop().close()

    def _start(self, function: Callable[[T], R], tasks: Iterable[T]) -> Iterator[_Call[T, R]]:
        # A child first rehearses the first task. Until it is through, it may still be starting.
        rehearsals: dict[Child, _Call[T, R]] = {}
        for number, task in enumerate(tasks):
            if not number:
                first = task
            self._tasks += 1
            if self._tasks == _ALONE:
                with suppress(OSError):  # where no process can be started, this one does it all
                    self._children += (Child() for _ in range(min(_cores() - 1, _CHILDREN)))
            ready = []
            for child in self._children if number else ():
                child.collect()
                if child.busy == _CALLS:
                    continue
                if child not in rehearsals:
                    rehearsals[child] = child.submit(function, first)
                elif rehearsals[child].outcome is not None and not child.died:
                    ready.append(child)
            if ready:
                yield min(ready, key=lambda child: child.busy).submit(function, task)
            else:
                yield _Call(task, outcome=function(task))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _result(function: Callable[[T], R], call: _Call[T, R]) -> R:
    try:
        return call.result()
    except ChildDiedError:
        return function(call.task)


def _put(descriptor: int, value: object) -> None:
    with os.fdopen(descriptor, "wb", closefd=False) as file:
        file.seek(0)
        pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)


def _take(descriptor: int) -> Any:
    os.lseek(descriptor, 0, os.SEEK_SET)
    with os.fdopen(descriptor, "rb", closefd=False) as file:
        return pickle.load(file)


def _serve(descriptors: list[int]) -> None:
    gc.set_threshold(100_000)
    for descriptor in cycle(descriptors):
        if not os.read(0, 1):
            return
        sent, task = _take(descriptor)
        if sent is not None:
            function = sent
        try:
            outcome = function(task)
        except Exception as error:
            outcome = error
        _put(descriptor, outcome)
        os.write(0, b".")


if __name__ == "__main__":
    _serve(list(map(int, sys.argv[1:])))
