"""The step leaves Python free, so a thread reads and drafts the next block meanwhile."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from tagreplay.blocks import Block
from tagreplay.engine.encoding import Draft, Encoded, Encoder

Coming = Future[tuple[Block, Draft | None] | None]


class ReadAhead:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._draft: Draft | None = None
        self._start: Callable[[Block], Future[None]] | None = None

    def blocks(
        self, blocks: Iterable[Block], meanwhile: Callable[[], None]
    ) -> Generator[Block, None, None]:
        """The thread also calls `meanwhile` during each step, and never between two."""
        source, coming = iter(blocks), list[Coming]()

        def read(drafting: bool) -> tuple[Block, Draft | None] | None:
            block = next(source, None)
            if block is None:
                return None
            return block, self._encoder.draft(block) if drafting else None

        def start(encoded: Block) -> Future[None]:
            """Not sooner, so that this block's new names are known. Cut blocks need no draft."""
            called = thread.submit(meanwhile)
            if not coming:
                coming.append(thread.submit(read, encoded is block))
            return called

        with ThreadPoolExecutor(1) as thread:
            self._start = start
            try:
                while taken := coming.pop().result() if coming else read(False):
                    block, self._draft = taken
                    yield block
            finally:
                self._start = None

    def step(self, block: Block, take: Callable[[Block, Encoded], None]) -> None:
        draft, self._draft = self._draft, None
        encoded = self._encoder.encode(block, draft)
        called = self._start(block) if self._start else None
        try:
            take(block, encoded)
        finally:
            if called:
                called.result()
