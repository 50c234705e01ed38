"""What each user's page shows to others."""

from typing import cast

import msgspec
from msgspec import Struct

from tagreplay.clouds import Cloud
from tagreplay.indexes.base import Index
from tagreplay.posts import Mark, StoredPost, marks_between

_encode = msgspec.json.Encoder().encode_lines
_decode = msgspec.json.Decoder(Mark).decode_lines


class Page(Struct, array_like=True, dict=True):
    """Most pages are seldom viewed, so the marks stay packed until a view needs them."""

    marks: bytearray = bytearray()  # as JSON Lines

    _read = cast("tuple[Cloud, int] | None", None)  # a cloud, of this many bytes; not stored

    def cloud(self, smallest: int) -> Cloud:
        """It is kept for next time, unless the page is under `smallest` bytes."""
        cloud, size = self._read or (Cloud(()), 0)
        if size < len(self.marks):
            if not cloud.take(_decode(self.marks[size:])):
                cloud = Cloud(_decode(self.marks))
            if len(self.marks) >= smallest or size:
                self._read = cloud, len(self.marks)
        return cloud

    def forget(self) -> None:
        self._read = None


class UserPages(Index):
    name = "user-pages"

    def open(self) -> None:
        self.pages = self.summarised(Page, swell=2, share=0.12)

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        if new:
            self.pages.edit(new.user).marks += _encode(marks_between(old, new))
        elif old:
            self.pages.remove(old.user)
