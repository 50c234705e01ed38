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
        self._encoded: Callable[[Block], None] | None = None

    def blocks(self, blocks: Iterable[Block]) -> Generator[Block, None, None]:
        source, coming = iter(blocks), list[Coming]()

        def read(drafting: bool) -> tuple[Block, Draft | None] | None:
            block = next(source, None)
            if block is None:
                return None
            return block, self._encoder.draft(block) if drafting else None

        def read_next(encoded: Block) -> None:
            """Not sooner, so that this block's new names are known. Cut blocks need no draft."""
            if not coming:
                coming.append(thread.submit(read, encoded is block))

        with ThreadPoolExecutor(1) as thread:
            self._encoded = read_next
            try:
                while taken := coming.pop().result() if coming else read(False):
                    block, self._draft = taken
                    yield block
            finally:
                self._encoded = None

    def encode(self, block: Block) -> Encoded:
        draft, self._draft = self._draft, None
        encoded = self._encoder.encode(block, draft)
        if self._encoded:
            self._encoded(block)
        return encoded
