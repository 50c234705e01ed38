"""When each user used each tag."""

import struct
from bisect import bisect_left
from collections.abc import Iterable
from functools import partial
from typing import cast

import numpy as np
from msgspec import Struct

from tagreplay.activation import Activations, FrozenActivations
from tagreplay.codes import code_of
from tagreplay.indexes.base import Index
from tagreplay.posts import StoredPost
from tagreplay.text.memo import Memo

_USE = struct.Struct("dq")
_pack_time, _pack_code = struct.Struct("d").pack, struct.Struct("q").pack


class History(Struct, array_like=True, dict=True):
    """One user's tag assignments, private ones included."""

    # (time, tag's code) pairs in time order, packed so that kernels and the store take them whole.
    uses: bytearray = bytearray()

    _activations = cast("dict[float, Activations] | None", None)  # not stored

    def activations(self, decay: float, smallest: int = 0) -> Activations:
        """They are kept for next time, unless the history is under `smallest` bytes."""
        if len(self.uses) < smallest:
            return Activations(self.uses, decay)
        if self._activations is None:
            self._activations = {}
        found = self._activations.get(decay)
        if found is None:
            found = self._activations[decay] = Activations(self.uses, decay)
        return found

    def add(self, packed_codes: Iterable[bytes], time: float) -> None:
        uses, new = self.uses, _pack_time(time).join([b"", *packed_codes])
        if uses and _USE.unpack_from(uses, -_USE.size)[0] > time:
            place = self._place(time)
            uses[place:place], self._activations = new, None
        else:
            uses += new

    def remove(self, code: int, time: float) -> None:
        place, use = self._place(time), _USE.pack(time, code)
        while not self.uses.startswith(use, place):
            place += _USE.size
        del self.uses[place : place + _USE.size]
        self._activations = None

    def forget(self) -> None:
        self._activations = None

    def _place(self, time: float) -> int:
        return _USE.size * bisect_left(memoryview(self.uses).cast("d")[::2], time)


class Histories(Index):
    name = "histories"

    def open(self) -> None:
        self.histories = self.summarised(History, swell=5, share=0.25)
        self.names = self.table(str, str, "names")  # of the tags, by code
        self._named = Memo(self._name)

    def most_active(
        self, activations: Activations | FrozenActivations, now: float, limit: int
    ) -> list[str]:
        values, codes = activations.top(now, limit)
        ranked = sorted(zip(values, map(self.names.__getitem__, codes), strict=True))
        return [tag for _, tag in ranked[:limit]]

    def add(self, user: str, tags: Iterable[str], time: float) -> None:
        self.histories.edit(user).add(map(self._named.__getitem__, tags), time)

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        if new is None:
            if old:
                self.histories.remove(old.user)
        elif len(new.versions) == 1:
            if self._counts(new):
                self.add(new.user, new.tags, new.created)
        else:
            added = new.assignments() if self._counts(new) else {}
            for tag, time in old.assignments().items() if old and self._counts(old) else ():
                if added.get(tag) == time:
                    del added[tag]
                else:
                    self.histories.edit(new.user).remove(code_of(tag), time)
            for tag, time in added.items():
                self.add(new.user, (tag,), time)

    def purge(self) -> None:
        unused = {code for code, _ in self.names.stored()}
        for _, history in self.histories.stored():
            unused.difference_update(np.frombuffer(history.uses, np.int64)[1::2].tolist())
        for code in unused:
            self.names.remove(code)
        self._named.clear()

    def _counts(self, post: StoredPost) -> bool:
        return True

    def _name(self, tag: str) -> bytes:
        """Keep the tag's name, and return its packed code."""
        code = code_of(tag)
        if not self.names[code]:
            self.names.put(code, tag)
            self._state.reverse_by(partial(self._named.pop, tag, None))
        return _pack_code(code)


class PublicHistories(Histories):
    """What the histories would be if nobody had private posts."""

    name = "public-histories"

    def _counts(self, post: StoredPost) -> bool:
        return post.public
