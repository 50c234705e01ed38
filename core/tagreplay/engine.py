"""The one step behind every mode: suggest, then learn. It does no I/O and reads no clock.

A post may see only strictly earlier events. So changes at the newest timestamp are scored on
arrival but held back until time moves on. Older changes are learned at once. Interactions, which
carry their time, are filtered when they are read.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from msgspec import structs

from tagreplay import feed, personal
from tagreplay.errors import InputError, SettingsError, quoted
from tagreplay.events import Concept, Delete, Erase, Event, Interaction, Post, Spam
from tagreplay.folksonomy import OfAccount
from tagreplay.indexes import Index
from tagreplay.manifest import open_folksonomy, stored_counts
from tagreplay.moment import Moment, is_new, sample
from tagreplay.posts import Edit, StoredPost, changed
from tagreplay.predictions import FEED_LENGTH, MAX_K, Prediction, Predictions
from tagreplay.recommenders import Learner, Query, Recommender, Suggestion
from tagreplay.recommenders.attributes import AttributeWatch
from tagreplay.repeats import Repeats
from tagreplay.state.tables import State, Table
from tagreplay.text.cleaning import Cleaning
from tagreplay.times import INSTANT
from tagreplay.windows import without_owner

_PRUNE_AFTER = 4096  # events


@dataclass(slots=True)
class _Step:
    """What one call of `step` was told, and what it has found."""

    explained_from: float
    scored_from: float
    fed_from: int  # the place of the first event that may get into the feed
    posts: list[Prediction] = field(default_factory=list)
    places: list[int] = field(default_factory=list)
    withdrawals: list[tuple[int, str]] = field(default_factory=list)
    feed: list[Prediction] = field(default_factory=list)
    feed_cleared: bool = False


class Engine:
    """Scores and learns events.

    With `owns` it is one partition: it gets only those users' interactions and scores only their
    posts, but learns every post.
    """

    def __init__(
        self,
        state: State,
        recommenders: Mapping[str, Recommender],
        cleaning: Cleaning,
        exclude_users: Collection[str] = (),
        owns: Callable[[str], bool] | None = None,
        indexes: Collection[type[Index]] = (),
        partitions: int = 1,
    ) -> None:
        self.state = state
        self.recommenders = recommenders
        indexes = (*indexes, *feed.INDEXES)
        self.folksonomy = open_folksonomy(state, cleaning, recommenders.values(), indexes)
        self.folksonomy.partitions = partitions
        used = [self.folksonomy.index(kind) for r in recommenders.values() for kind in r.indexes]
        self._attributes = AttributeWatch([*recommenders.values(), *used])
        self._learners = {n: r for n, r in recommenders.items() if isinstance(r, Learner)}
        self.cleaner = self.folksonomy.cleaner
        self._owns = owns
        self._excluded = frozenset(exclude_users)
        self._repeats = Repeats(state, self.digest)
        self._moments: Table[str, Moment] = state.table("moment", Moment, Moment)
        self._counts = stored_counts(state)
        self._moment = self._moments[""]
        self.counts = Counter(self._counts[""])
        self._windows: dict[str, list[Interaction]] = {}  # those changed since the last commit
        self._unpruned = 0
        self._previewing = False
        posting = {post.user for post in self._moment.posts.values() if post.exists}
        for user in sorted(self._excluded):
            if user in posting or self.folksonomy.has_posted(user):
                raise SettingsError(
                    f"the state already holds posts of excluded user {quoted(user)}: "
                    "remove them with a spam event, or use a new state"
                )

    @property
    def watermark(self) -> float:
        """The time that the state has reached. Anything older is late."""
        return self._moment.time

    @property
    def run(self) -> int:
        """The number of the current run, which orders re-exports that no time orders."""
        return self._moment.run

    def start_run(self) -> None:
        self._moment.run += 1

    def digest(self, text: str) -> bytes:
        """A keyed hash, by which a name can be recognised without being kept."""
        return self.folksonomy.digest(text)

    def is_public(self, user: str, resource: str) -> bool:
        post = self.query("").folksonomy.post(user, resource)
        return post is not None and post.public

    def sole_tags(self, users: Collection[str]) -> set[str]:
        """The tags that only these users ever posted."""
        return self.query("").folksonomy.sole_tags(users)

    def ranking(self, user: str, owner: str, limit: int) -> personal.Ranking:
        return personal.ranking(self.query("").folksonomy, user, owner, limit)

    def similar_users(self, user: str, limit: int) -> list[personal.SimilarUser]:
        return personal.similar_users(self.query("").folksonomy, user, limit)

    def step(
        self,
        events: Sequence[Event],
        explained_from: float = -math.inf,
        scored_from: float = math.inf,
    ) -> Predictions:
        """Take events in time order, and return the predictions for their new posts.

        Posts before the time `explained_from` get no reasons, which is quicker. Events from the
        time `scored_from` on are not late, even if they are behind the watermark.
        """
        posts = (place for place in reversed(range(len(events))) if type(events[place]) is Post)
        step = _Step(explained_from, scored_from, next(islice(posts, 2 * FEED_LENGTH, None), 0))
        moment, windows, counts = self._moment, self._windows, self.counts
        repeated = counts["repeated"]
        if self._previewing and events:
            self.end_preview(keep=events[0].time > moment.time and events[0].id is None)
        arrived: list[tuple[int, Event]] = []  # since the watermark last moved
        for place, event in enumerate(events):
            if event.id is not None and self._repeats.repeated(event):
                self._count("repeated", event.user)
                continue
            if event.time > moment.time:
                if arrived:
                    self._take(arrived, step)
                    arrived = []
                if moment.posts or moment.held or moment.new or moment.lessons:
                    self._close()
                moment.time = event.time
            if type(event) is not Interaction or arrived or event.time < moment.time:
                arrived.append((place, event))
            else:
                self._view(event)
        self._take(arrived, step)
        self._unpruned += len(events)
        if self._unpruned >= _PRUNE_AFTER:
            self._unpruned = 0
            self.folksonomy.windows.prune(windows.values(), moment.time, longer_than=8)
        counts["events"] += len(events) - (counts["repeated"] - repeated)
        if owns := self._owns:
            counts["events"] -= sum(
                [not owns(e.user) for e in events if type(e) is not Interaction]
            )
        return Predictions.of(
            list(self.recommenders),
            *(step.posts, step.places, step.withdrawals),
            step.feed[-FEED_LENGTH:],
            step.feed_cleared,
        )

    def query(
        self,
        user: str,
        resource: str | None = None,
        title: str | None = None,
        limit: int = MAX_K,
        time: float | None = None,
    ) -> Query:
        """A live question, as of `time` or just after the latest event. Valid until `step`."""
        soonest = self._moment.time + INSTANT
        if time is not None and time < self._moment.time:
            raise InputError("suggestions cannot be asked for a time before the latest event")
        if (self._moment.posts or self._moment.held) and not self._previewing:
            # The held changes count now, and are taken back if their timestamp gets more events.
            self._prune_windows()
            self.state.begin()
            self._previewing = True
            self._learn()
        time = soonest if time is None else max(time, soonest)
        return Query(self.folksonomy, time, user, resource, title, limit)

    def suggest(
        self,
        user: str,
        resource: str | None = None,
        title: str | None = None,
        recommender: str | None = None,
        limit: int = 5,
        time: float | None = None,
    ) -> list[str]:
        """A live answer from the recommender with that label, or from the line-up's last."""
        asked = self._asked(recommender, limit)
        return self.query(user, resource, title, limit, time).shown(asked)

    def advise(
        self,
        user: str,
        resource: str | None = None,
        title: str | None = None,
        recommender: str | None = None,
        limit: int = 5,
        time: float | None = None,
        prefix: str = "",
        chosen: Iterable[str] = (),
    ) -> list[Suggestion]:
        """`suggest` with scores and reasons."""
        asked, cleaner = self._asked(recommender, limit), self.cleaner
        query = self.query(user, resource, title, limit, time)
        return asked.advise(query, cleaner.fold(prefix), cleaner.tags(chosen))

    def _asked(self, recommender: str | None, limit: int) -> Recommender:
        label = list(self.recommenders)[-1] if recommender is None else recommender
        if label not in self.recommenders:
            raise SettingsError(
                f"{quoted(label)} is not running; try {', '.join(self.recommenders)}"
            )
        if limit < 1:
            raise SettingsError("k is at least 1")
        return self.recommenders[label]

    def end_preview(self, *, keep: bool = False) -> None:
        """Take back what `query` applied, and any change to the state's tables since then."""
        if self._previewing:
            self.state.end(keep=keep)
            if keep:
                self._moment.clear()
            self._previewing = False

    def commit(self) -> None:
        """Write the state, with whatever else was changed in its tables, in one atomic batch."""
        self.end_preview()
        self._prune_windows()
        self._moments.put("", self._moment)
        self._counts.put("", dict(self.counts))
        self._attributes.check()
        self.state.commit()

    def seal(self) -> None:
        """At the end of the input, close a timestamp that holds an erasure, so that it applies.

        Further events at that time are late.
        """
        self.end_preview()
        if self._moment.erasing:
            self._close()
            self._moment.time += INSTANT

    def purge(self) -> None:
        """Commit, and destroy what is left of erased users."""
        self.commit()
        if self._moment.unpurged:
            self.folksonomy.purge()
            self.commit()
            self.state.store.purge()
            self._moment.unpurged = False
            self.commit()

    def _take(self, arrived: list[tuple[int, Event]], step: _Step) -> None:
        """Take events that are at the open timestamp, or older."""
        moment, folksonomy = self._moment, self.folksonomy
        if self.cleaner.paper:
            moment.note_new(folksonomy, (event for _, event in arrived))
        for place, event in arrived:
            if event.time < moment.time:
                if type(event) is not Spam and folksonomy.erased(event.user, event.time):
                    self._count("erased", event.user)
                    continue
                if event.time < step.scored_from:
                    self._count("late", event.user)
            if type(event) is Interaction:
                erased = event.owner and folksonomy.erased(event.owner, event.time)
                self._view(without_owner(event) if erased else event)
            elif event.user in self._excluded and type(event) is not Erase:
                self._count("excluded", event.user)
            elif isinstance(event, Post | Delete):
                self._change_post(place, event, step)
            else:
                self._change_account(event, step)

    def _view(self, view: Interaction) -> None:
        user, windows = view.user, self.folksonomy.windows
        if user == view.owner and view.page == "user":
            return
        if user not in self._windows:
            if user in self._excluded or self.folksonomy.flagged(user):
                self._count("excluded" if user in self._excluded else "spam", user)
                return
            self._windows[user] = windows.table.edit(user)
        windows.add(self._windows[user], view)

    def _change_post(self, place: int, event: Post | Delete, step: _Step) -> None:
        moment, folksonomy, user = self._moment, self.folksonomy, event.user
        if type(event) is Post:
            if moment.imported(event):
                self._count("imported", user)
                return
            event = structs.replace(event, tags=self.cleaner.tags(event.tags))
        key, edit = (user, event.resource), Edit.of(event, moment.run)
        old = moment.post(folksonomy, key)
        new, overfull = changed(old, *key, edit)
        if overfull:
            self._count("overfull", user)
        if folksonomy.flagged(user):
            self._count("spam", user)
        elif type(event) is Post:
            if not is_new(old, new) or not event.tags:
                self._count("untagged" if is_new(old, new) else "edits", user)
            elif event.time >= min(moment.time, step.scored_from) and self._is_own(user):
                self._predict(place, event, new, step)

        held = event.time == moment.time
        if old and old.public and not new.public:
            self._clear_feed(step, held=held)
        if held or key in moment.posts:
            moment.posts[key] = new
        if not held:
            if key in moment.posts:
                new = changed(folksonomy.kept_post(*key), *key, edit)[0]
            folksonomy.store(new)

    def _change_account(self, event: OfAccount, step: _Step) -> None:
        moment, folksonomy, user = self._moment, self.folksonomy, event.user
        if type(event) is Erase:
            event = structs.replace(event, time=moment.time)
        elif type(event) is Concept:
            event = structs.replace(event, tags=self.cleaner.tags(event.tags))
        if not isinstance(event, Spam | Erase) and folksonomy.flagged(user):
            self._count("spam", user)
        held = event.time == moment.time
        if type(event) is Erase or (
            type(event) is Spam and event.spam and not folksonomy.overruled(event)
        ):
            self._clear_feed(step, held=held)
            self._withdraw(user, step)
            if held:
                moment.removed.add(user)
            else:
                self._windows.pop(user, None)
        if held:
            moment.held.append(event)
        else:
            folksonomy.learn([event])

    def _predict(self, place: int, post: Post, stored: StoredPost, step: _Step) -> None:
        moment, user, private = self._moment, post.user, not stored.public
        query = Query(self.folksonomy, moment.time, user, post.resource, post.title, MAX_K)
        suggested = {label: query.shown(each) for label, each in self.recommenders.items()}
        known = self.folksonomy.has_posted(user)
        made = Prediction(post.time, user, post.resource, post.tags, suggested, private, known)
        explained = post.time >= step.explained_from
        for label, learner in self._learners.items():
            if explained:
                made.reasons[label] = [learner.reason(query, tag) for tag in suggested[label]]
            if not private and (lesson := learner.lesson(query, post.tags)):
                moment.add_lesson(lesson[0], (user, post.resource), label, lesson[1])
        step.posts.append(made)
        step.places.append(place)
        if user in moment.removed:
            self._withdraw(user, step)
        elif explained and place >= step.fed_from and not private and not moment.hiding:
            step.feed.append(feed.censored(made, query))

    def _withdraw(self, user: str, step: _Step) -> None:
        if self._is_own(user):
            step.withdrawals.append((len(step.posts), user))

    def _clear_feed(self, step: _Step, *, held: bool) -> None:
        step.feed, step.feed_cleared = [], True
        # Until the timestamp closes, suggestions still rest on what is about to be hidden.
        self._moment.hiding |= held

    def _close(self) -> None:
        self._learn()
        self._moment.clear()

    def _learn(self) -> None:
        """Apply what the open timestamp holds."""
        moment, folksonomy = self._moment, self.folksonomy
        for model, lessons in moment.lessons.items():
            for (user, _), (label, data) in sorted(sample(lessons).items()):
                gone = user in moment.removed or folksonomy.flagged(user)
                if label in self._learners and not gone:
                    self._learners[label].train(folksonomy, model, user, moment.time, data)
        for key in sorted(moment.posts):
            folksonomy.store(moment.posts[key])
        if moment.held:
            folksonomy.learn(moment.held)
            for user in moment.removed:
                self._windows.pop(user, None)

    def _prune_windows(self) -> None:
        self.folksonomy.windows.prune(self._windows.values(), self._moment.time)
        self._windows.clear()

    def _is_own(self, user: str) -> bool:
        return self._owns is None or self._owns(user)

    def _count(self, what: str, user: str) -> None:
        if self._is_own(user):
            self.counts[what] += 1
