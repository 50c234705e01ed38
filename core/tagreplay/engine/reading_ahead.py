"""The step leaves Python free, so a thread reads and drafts the next block meanwhile."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor

from tagreplay.blocks import Block
from tagreplay.engine.encoding import Draft, Encoded, Encoder


class ReadAhead:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._block: Block | None = None  # the latest that was given out, until it is encoded
        self._draft: Draft | None = None

    def blocks(self, blocks: Iterable[Block]) -> Generator[Block, None, None]:
        source = iter(blocks)

        def read(drafting: bool) -> tuple[Block | None, Draft | None]:
            block = next(source, None)
            return block, self._encoder.draft(block) if block and drafting else None

        with ThreadPoolExecutor(1) as thread:
            coming = thread.submit(read, False)
            while True:
                # Drafts are of no use while blocks are cut or skipped on their way to the step.
                drafting, (block, self._draft) = self._block is None, coming.result()
                if block is None:
                    return
                self._block, coming = block, thread.submit(read, drafting)
                yield block

    def encode(self, block: Block) -> Encoded:
        draft, self._draft = self._draft, None
        if block is self._block:
            self._block = None
        return self._encoder.encode(block, draft)
