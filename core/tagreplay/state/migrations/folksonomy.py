"""The folksonomy of format 1, turned back into events for a step that scores and counts nothing."""

import math
import struct
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

import msgspec
from msgspec import structs

from tagreplay.blocks import Block
from tagreplay.engine.encoding import Encoder
from tagreplay.engine.erasure import Erased, erased_users
from tagreplay.engine.opening import open_folksonomy
from tagreplay.engine.step.kernel import STEP
from tagreplay.engine.step.records import CLOCK, HELD, SETTINGS
from tagreplay.events import Concept, Delete, Event, Interaction, Membership, Post
from tagreplay.folksonomy.accounts import ACCOUNTS
from tagreplay.folksonomy.posts import VERSIONS
from tagreplay.kernels import expect
from tagreplay.state.migrations import format_1
from tagreplay.state.migrations.format_1 import records
from tagreplay.state.schema import Manifest
from tagreplay.state.tables import State
from tagreplay.text.cleaning import Cleaner, Cleaning

T = TypeVar("T")
# A post's first fields, without an event's limits: appends had none. No tags mean a deletion.
_Change = tuple[float, str, str, tuple[str, ...] | None, str | None, bool | None]
SORTED = "changes-by-time/"  # the store sorts them, which takes no memory
_AT_ONCE = 8192
_NOBODY = -1  # a partition without users


class Loader:
    def __init__(self, state: State, manifest: Manifest) -> None:
        cleaning = manifest.cleaning or Cleaning()
        # Only views were stored as they came. A second cleaning could change the other tags.
        verbatim = Cleaner(cleaning)
        verbatim.clean_tag = str  # type: ignore[method-assign,assignment]
        self._state, self.folksonomy = state, open_folksonomy(state, manifest, verbatim)
        self._clean = Encoder(self.folksonomy, (), _NOBODY, 1, False, state.budget)
        self.folksonomy.cleaner = Cleaner(cleaning)
        self._raw = Encoder(self.folksonomy, (), _NOBODY, 1, False, state.budget)
        self._memory = self.folksonomy.memory.record
        settings = SETTINGS.one(self._memory)
        settings.seconds, settings.most = math.inf, 1 << 62
        settings.run = manifest.run = 1

    def load(self) -> Iterator[None]:
        """It yields whenever the state may be committed."""
        state, latest = self._state, format_1.open_timestamp(self._state)
        for part in _parts(records(state, "erasures", float)):
            for digest, time in part:
                erased_users(state).put(digest, Erased(time))
            yield
        expect(_sort_changes(state) * 2e-3)
        yield from self._take(_sorted_changes(state), self._clean)
        self.folksonomy.memory.run(STEP, *self._clean.encode(Block.of([])), True)
        clock = CLOCK.edit(self._memory, 0)
        clock.time, clock.unpurged = latest.time, clock.unpurged or latest.unpurged

        # These carry their own time, so their order does not matter.
        yield from self._take(_concepts_and_memberships(state), self._clean)
        yield from self._take(_views(state), self._raw)
        for user, stored in records(state, "accounts", format_1.Account):
            if stored.spam:  # since when is not known, so any spam event overrules it
                account = ACCOUNTS.edit(self._memory, int(self.folksonomy.users.add([user])[0]))
                account.spam = True
                yield
        yield from self._reopen(latest)

    def _take(self, events: Iterable[Event], encoder: Encoder) -> Iterator[None]:
        for part in _parts(events):
            expect(len(part) * 2e-4)
            self.folksonomy.memory.run(STEP, *encoder.encode(Block.of(part)), False)
            yield

    def _reopen(self, latest: format_1.OpenTimestamp) -> Iterator[None]:
        """Hold the changes again. Their lessons are worked out anew when the timestamp closes."""
        posted = {(each.user, each.resource) for each in latest.held if type(each) is Post}
        batches = ((user, new) for (user, time), new in latest.new.items() if time == latest.time)
        # The paper's filter has dropped these, and must drop more posts of their users.
        imported = {(user, resource) for user, new in batches for resource in new} - posted
        stand_ins = (Post(latest.time, *key, ()) for key in sorted(imported))
        yield from self._take([*latest.held, *stand_ins], self._clean)

        lessons = {(u, r): int(model.partition("/")[2]) for model, u, r in latest.lessons}
        users, resources = self.folksonomy.users.texts, self.folksonomy.resources.texts
        for held in HELD.edit(self._memory, 0, 0, HELD.head(self._memory, 0).length):
            change = VERSIONS.get(self._memory, held.version)
            key = users[change.user], resources[change.resource]
            held.imported = held.new and key in imported
            if held.new and key in lessons:
                held.teaches, held.partition = True, lessons.pop(key)
                CLOCK.edit(self._memory, 0).lessons += 1


def _parts(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, _AT_ONCE)), [])


def _changes(post: format_1.StoredPost) -> Iterator[_Change]:
    hidden = False
    for version in post.versions:
        # "Public" is said only where it must be, as it would overrule a late turn to private.
        private = (False if hidden else None) if version.public else True
        title = post.title if version is post.versions[-1] else None
        yield version.time, post.user, post.resource, version.tags, title, private
        hidden = version.tags is not None and not version.public


def _sort_changes(state: State) -> int:
    """In time order, each change goes at the end of its timelines. Returns their number."""
    resources = records(state, "resources", format_1.Resource)
    posts = (post for _, resource in resources for post in resource.posts.values())
    number = 0
    for part in _parts(change for post in posts for change in _changes(post)):
        entries = []
        for change in part:
            (bits,) = struct.unpack("!q", struct.pack("!d", change[0]))
            rank = bits if bits >= 0 else -(bits % (1 << 63))
            key = SORTED.encode() + struct.pack("!QQ", rank + (1 << 63), number := number + 1)
            entries.append((key, msgspec.msgpack.encode(change)))
        state.store.write(sorted(entries))
    return number


def _sorted_changes(state: State) -> Iterator[Event]:
    decode = msgspec.msgpack.Decoder(_Change).decode
    for _, data in state.store.scan(SORTED.encode()):
        time, user, resource, tags, title, private = decode(data)
        if tags is None:
            yield Delete(time, user, resource)
        else:
            yield Post(time, user, resource, tags, title, private)


def _concepts_and_memberships(state: State) -> Iterator[Event]:
    for concept, filed in records(state, "concepts", dict[str, dict[str, float]]):
        for user, tags in filed.items():
            yield from (Concept(time, user, concept, (tag,)) for tag, time in tags.items())
    for user, account in records(state, "accounts", format_1.Account):
        for group, changes in account.groups.items():
            yield from (Membership(time, user, group, member) for time, member in changes)


def _views(state: State) -> Iterator[Event]:
    for _, window in records(state, "windows", list[Interaction]):
        for view in window:
            # An erased user's page became a search, but still named their resource.
            yield structs.replace(view, resource=None) if view.page == "search" else view
