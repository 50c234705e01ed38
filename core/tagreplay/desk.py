"""What the HTTP API works with: an engine and its logbook, embedded or as one partition."""

import hmac
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

from msgspec import Struct

from tagreplay.engine import Engine
from tagreplay.errors import TagreplayError
from tagreplay.events import Delete, Erase, Event, Post, RawEvent, Spam
from tagreplay.experiments.impressions import DEFAULT_ENTRIES, ImpressionLog
from tagreplay.folksonomy import Folksonomy
from tagreplay.personal import Profiles
from tagreplay.predictions import Prediction, Predictions

Result = TypeVar("Result", Predictions, list[Prediction])
INDEXES = (Profiles,)


class UnavailableError(TagreplayError):
    """The state that a request needs cannot be reached just now."""


class Incoming(Struct):
    event: RawEvent
    timed: bool  # whether the caller gave the time; if not, it moves past all earlier events


class Feedback(Struct, omit_defaults=True):
    """What a remote recommender is told. `user` is a pseudonym."""

    type: Literal["post", "delete", "erase"]
    user: str
    resource: str | None = None
    tags: tuple[str, ...] | None = None
    time: float | None = None


class Desk:
    def __init__(
        self,
        engine: Engine,
        log_entries: int = DEFAULT_ENTRIES,
        tell: Callable[[Feedback], None] | None = None,
        owns: Callable[[str], bool] = lambda user: True,
        secret: str | None = None,
    ) -> None:
        """With a `secret`, pseudonyms outlast a state that is rebuilt."""
        self.engine, self._tell, self.owns = engine, tell, owns
        self._secret = secret
        self.logbook = ImpressionLog(engine.state.store, log_entries)

    def present(self) -> Folksonomy:
        """The folksonomy with every accepted event in it."""
        return self.engine.query("").folksonomy

    def pseudonym(self, user: str) -> str:
        if self._secret:
            return hmac.digest(self._secret.encode(), user.encode(), "sha256")[:16].hex()
        return self.engine.folksonomy.digest(f"pseudonym\0{user}").hex()

    def opted_out(self, user: str) -> bool:
        return self.logbook.opted_out[self.engine.folksonomy.digest(user)]

    def opt_out(self, user: str, out: bool) -> None:
        self.logbook.opted_out.put(self.engine.folksonomy.digest(user), out)
        self.logbook.commit(force=True)

    def is_public(self, user: str, resource: str) -> bool:
        post = self.present().post(user, resource)
        return post is not None and post.public

    def forget(self, events: Sequence[Event]) -> None:
        """Take the users whom the events erase or flag out of the logbook. Call before the step."""
        removals = _removals(events) if self.logbook.used else []
        for event in removals:
            self.logbook.withdraw(event.user)
        if erased := {event.user for event in removals if type(event) is Erase}:
            folksonomy = self.present()
            uses = folksonomy.index(Profiles).uses
            tags = {
                tag
                for user in erased
                for post in folksonomy.posts_of(user)
                for version in post.versions
                for tag in version.tags or ()
            }
            self.logbook.scrub(erased, [tag for tag in tags if uses[tag].users.keys() <= erased])

    def take(self, events: Sequence[Event], step: Callable[[Sequence[Event]], Result]) -> Result:
        """Run `step` on the events, and keep the logbook and the remote recommenders up with it."""
        if not self._tell and not self.logbook.used:
            return step(events)
        self.forget(events)
        hidden = hidden_posts(events) if self._tell else []
        public = {key for key in hidden if self.owns(key[0]) and self.is_public(*key)}
        outputs = step(events)
        posts = outputs.rows() if isinstance(outputs, Predictions) else outputs
        for post in posts:
            self.logbook.join(post)
        if tell := self._tell:
            for post in posts:
                if self.is_public(post.user, post.resource):
                    name = self.pseudonym(post.user)
                    tell(Feedback("post", name, post.resource, post.tags, post.time))
            for user, resource in public:
                tell(Feedback("delete", self.pseudonym(user), resource))
            for user in filter(self.owns, {event.user for event in _removals(events)}):
                tell(Feedback("erase", self.pseudonym(user)))
        return outputs


def _removals(events: Sequence[Event]) -> list[Event]:
    return [event for event in events if type(event) in (Spam, Erase)]


def hidden_posts(events: Sequence[Event]) -> list[tuple[str, str]]:
    """The user and resource of each post that the events delete or make private."""
    return [
        (event.user, event.resource)
        for event in events
        if (type(event) is Post and event.private) or type(event) is Delete
    ]
