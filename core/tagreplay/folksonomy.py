"""Everything that users have told the site: posts, concepts and groups, and their indexes."""

import hashlib
import math
from bisect import insort
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

from msgspec import Struct, structs

from tagreplay.errors import SettingsError
from tagreplay.events import Concept, Erase, Membership, Spam
from tagreplay.indexes import Index
from tagreplay.posts import StoredPost
from tagreplay.resources import Resource
from tagreplay.state.tables import State, Table
from tagreplay.text.cleaning import Cleaner
from tagreplay.text.memo import Memo
from tagreplay.windows import Reach, Windows

IndexType = TypeVar("IndexType", bound=Index)
OfAccount = Concept | Membership | Spam | Erase  # the changes that are to no one post
_Flag = tuple[float, bool]
_Habits = dict[str, bytearray]
_REMOVALS: dict[type, int] = {Spam: 1, Erase: 2}  # these come last within their timestamp


class Account(Struct, array_like=True):
    latest: str | None = None  # the resource at the head of the chain of the user's posts
    private: bool = False  # whether any of their posts ever was
    concepts: list[str] = []
    groups: dict[str, list[tuple[float, bool]]] = {}  # when the user joined and left

    def belonged(self, group: str, time: float) -> bool:
        changes = reversed(self.groups.get(group, ()))
        return next((member for since, member in changes if since < time), False)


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
        self._flags: Table[bytes, _Flag] = state.table("flags", _Flag, lambda: (-math.inf, False))
        # Flagged users' posts by resource, which no index and no recommender sees.
        self._hidden: Table[str, dict[str, StoredPost]] = state.table(
            "hidden", dict[str, StoredPost], dict
        )
        # What each learner has noticed of a user. No index: it cannot be rebuilt from the posts.
        self.habits: Table[str, _Habits] = state.table("habits", _Habits, _Habits, swell=2)
        self._secret = secret
        self._user_key = Memo(self.digest).__getitem__
        self._indexes = {kind: kind(state, cleaner) for kind in indexes}

    def index(self, kind: type[IndexType]) -> IndexType:
        try:
            return self._indexes[kind]  # type: ignore[return-value]
        except KeyError:
            raise SettingsError(f"list {kind.__name__} in the recommender's `indexes`") from None

    def post(self, user: str, resource: str) -> StoredPost | None:
        """The user's post on the resource, which may be private or deleted."""
        return self.resources[resource].posts.get(user)

    def kept_post(self, user: str, resource: str) -> StoredPost | None:
        """`post`, even if the user is flagged."""
        return self.post(user, resource) or self._hidden[user].get(resource)

    def has_posted(self, user: str) -> bool:
        return any(each.tags is not None for post in self.posts_of(user) for each in post.versions)

    def posts_of(self, user: str) -> Iterator[StoredPost]:
        """The user's posts, deleted ones included, from the newest resource to the oldest."""
        resource = self.accounts[user].latest
        while resource is not None and (post := self.post(user, resource)):
            yield post
            resource = post.previous

    def sole_tags(self, users: Collection[str]) -> set[str]:
        """The tags that only these users ever posted. It reads every post."""

        def posted(user: str) -> set[str]:
            posts = self._hidden[user].values() or self.posts_of(user)
            return {tag for post in posts for each in post.edits for tag in each.tags or ()}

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
        users = [user for user in users if not self.flagged(user)]
        return {tag for user in users for tag, since in filed[user].items() if since < time}

    def digest(self, text: str) -> bytes:
        """A keyed hash, by which a name can be recognised without being kept."""
        return hashlib.blake2b(text.encode(), key=self._secret, digest_size=16).digest()

    def erased(self, user: str, time: float) -> bool:
        """Whether an erasure covers what the user did at `time`."""
        return time <= self._erasures[self._user_key(user)]

    def flagged(self, user: str) -> bool:
        return self._flags[self._user_key(user)][1]

    def overruled(self, flag: Spam) -> bool:
        """Whether a known flag is later, or wins the tie."""
        return self._flags[self._user_key(flag.user)] > (flag.time, flag.spam)

    def store(self, post: StoredPost) -> None:
        """Learn a post, or its new state."""
        user, resource = post.user, post.resource
        old = self.kept_post(user, resource)
        previous = old.previous if old else self.accounts[user].latest
        if previous != post.previous:
            post = structs.replace(post, previous=previous)
        if not old:
            self.accounts.edit(user).latest = resource
        if any(edit.private for edit in post.edits):
            self.accounts.edit(user).private = True
        if self.flagged(user):
            self._hidden.edit(user)[resource] = post
        else:
            self._replace(user, resource, old, post)

    def learn(self, changes: list[OfAccount]) -> None:
        """Apply changes of one timestamp, whose tags are already clean."""
        for change in sorted(changes, key=lambda each: (_REMOVALS.get(type(each), 0), each.user)):
            if type(change) is Concept:
                self._file(change)
            elif type(change) is Membership:
                # Leaving wins within a timestamp, so that the order of its events cannot matter.
                changes_of = self.accounts.edit(change.user).groups.setdefault(change.group, [])
                insort(changes_of, (change.time, change.member), key=lambda c: (c[0], not c[1]))
            elif type(change) is Spam:
                self._flag(change)
            else:
                self._erase(change.user, change.time)

    def purge(self) -> None:
        """Remove the traces of erased users that take a scan of the committed state to find."""
        self.windows.blank_owners(self.erased)
        for index in self._indexes.values():
            index.purge()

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
            filed[event.user][tag] = min(event.time, filed[event.user].get(tag, math.inf))

    def _flag(self, flag: Spam) -> None:
        if self.overruled(flag):
            return
        user = flag.user
        self._flags.put(self._user_key(user), (flag.time, flag.spam))
        if flag.spam:
            self._hidden.edit(user).update((p.resource, p) for p in reversed(self._unlearn(user)))
        else:
            for post in self._hidden[user].values():
                self._replace(user, post.resource, None, post)
            self._hidden.remove(user)

    def _erase(self, user: str, time: float) -> None:
        self._unlearn(user)
        for concept in self.accounts[user].concepts:
            del self._concepts.edit(concept)[user]
        self.accounts.remove(user)
        self._hidden.remove(user)
        self._erasures.put(self._user_key(user), time)

    def _unlearn(self, user: str) -> list[StoredPost]:
        """Drop the user's views and habits, and take their posts out."""
        posts = list(self.posts_of(user))
        for post in posts:
            self._replace(user, post.resource, post, None)
        self.windows.table.remove(user)
        self.habits.remove(user)
        return posts
