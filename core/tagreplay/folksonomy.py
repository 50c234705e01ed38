"""Everything that users have told the site: posts, concepts and groups, and their indexes."""

import hashlib
import math
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

from msgspec import Struct

from tagreplay.errors import SettingsError
from tagreplay.events import Change, Concept, Delete, Erase, Membership, Post, Spam
from tagreplay.indexes import Index
from tagreplay.posts import StoredPost, Version
from tagreplay.resources import Resource
from tagreplay.state.tables import State, Table
from tagreplay.text.cleaning import Cleaner
from tagreplay.windows import Reach, Windows

IndexType = TypeVar("IndexType", bound=Index)
_REMOVALS = {Spam: 1, Erase: 2}  # these come last within their timestamp


class Account(Struct, array_like=True):
    latest: str | None = None  # the resource at the head of the chain of the user's posts
    spam: bool = False
    concepts: list[str] = []
    groups: dict[str, list[tuple[float, bool]]] = {}  # when the user joined and left

    def belonged(self, group: str, time: float) -> bool:
        changes = reversed(self.groups.get(group, ()))
        return next((member for since, member in changes if since < time), False)


def _learning_order(change: Change) -> tuple[int, str, str]:
    """The same for any order of arrival, except among the changes to one post."""
    return _REMOVALS.get(type(change), 0), change.user, getattr(change, "resource", "")


class Folksonomy:
    """The site's content. While a post is scored, it holds only what is strictly earlier."""

    def __init__(
        self,
        state: State,
        cleaner: Cleaner,
        indexes: Iterable[type[Index]],
        reach: Reach,
        secret: bytes,
    ) -> None:
        self.state, self.cleaner = state, cleaner
        # How many Kafka partitions to mimic: on Kafka, each trains its own weights.
        self.partitions = 1
        self.windows = Windows(state, reach)
        self.resources: Table[str, Resource] = state.table(
            "resources", Resource, Resource, fleeting=True
        )
        self.accounts: Table[str, Account] = state.table("accounts", Account, Account)
        # concept -> user -> subtag -> since when
        self._concepts: Table[str, dict[str, dict[str, float]]] = state.table(
            "concepts", dict[str, dict[str, float]], dict
        )
        self._erasures: Table[bytes, float] = state.table("erasures", float, lambda: -math.inf)
        self._secret = secret
        self._indexes = {kind: kind(state, cleaner) for kind in indexes}

    def index(self, kind: type[IndexType]) -> IndexType:
        try:
            return self._indexes[kind]  # type: ignore[return-value]
        except KeyError:
            raise SettingsError(f"list {kind.__name__} in the recommender's `indexes`") from None

    def post(self, user: str, resource: str) -> StoredPost | None:
        """The user's post on the resource, which may be private or deleted."""
        return self.resources[resource].posts.get(user)

    def posts_of(self, user: str) -> Iterator[StoredPost]:
        """The user's posts, deleted ones included, from the newest resource to the oldest."""
        resource = self.accounts[user].latest
        while resource is not None and (post := self.post(user, resource)):
            yield post
            resource = post.previous

    def sole_tags(self, users: Collection[str]) -> set[str]:
        """The tags that only these users ever posted. It reads every post."""

        def posted(user: str) -> set[str]:
            posts = self.posts_of(user)
            return {tag for post in posts for each in post.versions for tag in each.tags or ()}

        tags = set().union(*map(posted, users))
        for other in {*self.accounts, *(user for user, _ in self.accounts.stored())} - {*users}:
            if tags:
                tags -= posted(other)
        return tags

    def subtags(self, concept: str, owner: str | None, group: str | None, time: float) -> set[str]:
        """What the owner, the group's members, or anyone had filed under a concept."""
        filed = self._concepts[self._concept_key(concept)]
        if owner is not None:
            users = [owner] if owner in filed else []
        else:
            users = [u for u in filed if group is None or self.accounts[u].belonged(group, time)]
        return {tag for user in users for tag, since in filed[user].items() if since < time}

    def digest(self, text: str) -> bytes:
        """A keyed hash, by which a name can be recognised without being kept."""
        return hashlib.blake2b(text.encode(), key=self._secret, digest_size=16).digest()

    def erased(self, user: str, time: float) -> bool:
        """Whether an erasure covers what the user did at `time`."""
        return time <= self._erasures[self.digest(user)]

    def learn(self, changes: list[Change]) -> None:
        """Apply the changes of one timestamp, whose tags are already clean."""
        if len(changes) > 1:
            changes = sorted(changes, key=_learning_order)
        for change in changes:
            if type(change) is Post:
                self._post(change)
            elif type(change) is Delete:
                old = self.post(change.user, change.resource)
                if old and old.exists:
                    self._replace(change.user, change.resource, old, old.deleted(change.time))
            elif type(change) is Concept:
                self._file(change)
            elif type(change) is Membership:
                self._join(change)
            else:
                self._remove(change.user)
                if type(change) is Spam:
                    self.accounts.edit(change.user).spam = True
                else:
                    self._erasures.put(self.digest(change.user), change.time)

    def purge(self) -> None:
        """Remove the traces of erased users that take a scan of the committed state to find."""
        self.windows.blank_owners(self.erased)
        for index in self._indexes.values():
            index.purge()

    def _post(self, post: Post) -> None:
        key = post.user, post.resource
        if old := self.post(*key):
            self._replace(*key, old, old.revised(post))
            return
        account = self.accounts.edit(post.user)
        first = Version(post.time, post.tags, not post.private)
        self._replace(*key, None, StoredPost(*key, (first,), post.title, account.latest))
        account.latest = post.resource

    def _replace(
        self, user: str, resource: str, old: StoredPost | None, new: StoredPost | None
    ) -> None:
        self.resources.edit(resource).replace(user, new)
        for index in self._indexes.values():
            index.update(old, new)

    def _concept_key(self, concept: str) -> str:
        return self.cleaner.fold(concept) or concept

    def _file(self, event: Concept) -> None:
        concept = self._concept_key(event.concept)
        filed = self._concepts.edit(concept)
        if event.user not in filed:
            filed[event.user] = {}
            self.accounts.edit(event.user).concepts.append(concept)
        for tag in event.tags:
            filed[event.user].setdefault(tag, event.time)

    def _join(self, event: Membership) -> None:
        changes = self.accounts.edit(event.user).groups.setdefault(event.group, [])
        # Leaving wins within a timestamp, so that the order of its events cannot matter.
        if not changes or changes[-1] != (event.time, False):
            changes.append((event.time, event.member))

    def _remove(self, user: str) -> None:
        for post in self.posts_of(user):
            self._replace(user, post.resource, post, None)
        for concept in self.accounts[user].concepts:
            del self._concepts.edit(concept)[user]
        self.accounts.remove(user)
        self.windows.table.remove(user)
