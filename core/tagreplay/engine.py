"""The one step behind every mode: suggest, then learn. It does no I/O and reads no clock.

A post may see only strictly earlier events. So changes are scored on arrival but held back until
time moves on, and interactions, which carry their time, are filtered when they are read.
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import compress, filterfalse
from operator import not_

from msgspec import Struct, structs

from tagreplay import personal
from tagreplay.errors import InputError, SettingsError, quoted
from tagreplay.events import Change, Concept, Erase, Event, Interaction, Post, Spam
from tagreplay.indexes import Index
from tagreplay.manifest import open_folksonomy, stored_counts
from tagreplay.moment import Moment, is_new
from tagreplay.predictions import MAX_K, Prediction, Predictions
from tagreplay.recommenders import Learner, Query, Recommender, Suggestion
from tagreplay.recommenders.attributes import AttributeWatch
from tagreplay.state.tables import State, Table
from tagreplay.text.cleaning import Cleaning
from tagreplay.times import INSTANT


class Withdrawal(Struct, array_like=True, tag=1, gc=False):
    """The user was erased or flagged as spam, and their posts so far leave the totals."""

    time: float
    user: str


Output = Prediction | Withdrawal
_TAGGED = Post, Concept
_PRUNE_AFTER = 4096  # events


def as_columns(outputs: Sequence[Output], places: Sequence[int] | None = None) -> Predictions:
    posts: list[Prediction] = []
    feed: list[Prediction] = []
    withdrawals = []
    for output in outputs:
        if isinstance(output, Prediction):
            posts.append(output)
            feed += [output] * (not output.private)
        else:
            withdrawals.append((len(posts), output.user))
            feed = []
    labels = list(posts[0].suggested) if posts else []
    return Predictions.of(labels, posts, places, withdrawals, feed, bool(withdrawals))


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
        self.folksonomy = open_folksonomy(state, cleaning, recommenders.values(), indexes)
        self.folksonomy.partitions = partitions
        used = [self.folksonomy.index(kind) for r in recommenders.values() for kind in r.indexes]
        self._attributes = AttributeWatch([*recommenders.values(), *used])
        self._learners = {n: r for n, r in recommenders.items() if isinstance(r, Learner)}
        self.cleaner = self.folksonomy.cleaner
        self._owns = owns
        self._excluded = frozenset(exclude_users)
        self._ids: Table[bytes, bool] = state.table("ids", bool, bool, fleeting=True)
        self._moments: Table[str, Moment] = state.table("moment", Moment, Moment)
        self._counts = stored_counts(state)
        self._moment = self._moments[""]
        self.counts = Counter(self._counts[""])
        self._windows: dict[str, list[Interaction]] = {}  # those changed since the last commit
        self._unpruned = 0
        self._previewing = False
        self._explained_from, self._scored_from = -math.inf, math.inf
        posting = {change.user for change in self._moment.held if type(change) is Post}
        for user in sorted(self._excluded):
            if user in posting or self.folksonomy.accounts[user].latest:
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
        self._explained_from, self._scored_from = explained_from, scored_from
        output: list[Output] = []
        arrived: list[Change] = []
        moment, windows, counts = self._moment, self._windows, self.counts
        repeated = counts["repeated"]
        if self._previewing and events:
            self.end_preview(keep=events[0].time > moment.time and not self._seen(events[0]))
        now, unclosed = moment.time, True
        for event in events:
            time = event.time
            if event.id is not None:
                if self._seen(event):
                    self._count("repeated", event.user)
                    continue
                self._ids.put(self.folksonomy.digest(event.id), True)
            if time > now:
                if arrived or unclosed:
                    moment.time = now
                    self._score(arrived, output)
                    self._close()
                    arrived, unclosed = [], False
                now = time
            elif time < now:
                if self.folksonomy.erased(event.user, time):
                    self._count("erased", event.user)
                    continue
                if time < scored_from:
                    self._count("late", event.user)
                if type(event) is Interaction:
                    event = structs.replace(event, time=now)
            if type(event) is not Interaction:
                arrived.append(event)
            elif (user := event.user) != event.owner or event.page != "user":
                if user not in windows:
                    if self._is_muted(event):
                        continue
                    windows[user] = self.folksonomy.windows.table.edit(user)
                windows[user].append(event)
        moment.time = now
        self._score(arrived, output)
        self._unpruned += len(events)
        if self._unpruned >= _PRUNE_AFTER:
            self._unpruned = 0
            self.folksonomy.windows.prune(windows.values(), moment.time, longer_than=8)
        counts["events"] += len(events) - (counts["repeated"] - repeated)
        if owns := self._owns:
            counts["events"] -= sum(
                [not owns(e.user) for e in events if type(e) is not Interaction]
            )
        posts = ((n, (e.time, e.user, e.resource)) for n, e in enumerate(events) if type(e) is Post)
        places = [
            next(n for n, key in posts if key == (each.time, each.user, each.resource))
            for each in output
            if isinstance(each, Prediction)
        ]
        return as_columns(output, places)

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
        if self._moment.held and not self._previewing:
            # The held changes count now, and are taken back if their timestamp gets more events.
            self._prune_windows()
            self.state.begin()
            self._previewing = True
            self.folksonomy.learn(self._moment.held)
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
                self._close()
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

    def _score(self, arrived: list[Change], output: list[Output]) -> None:
        """Hold changes that arrived at the open timestamp, and predict for their new posts."""
        moment, folksonomy = self._moment, self.folksonomy
        changes = [*filterfalse(self._is_muted, arrived)]
        if folksonomy.cleaner.paper:
            changes = self._without_imports(changes)
        for change in changes:
            new = is_new(folksonomy, change, moment.exists)
            time, late = change.time, change.time < min(moment.time, self._scored_from)
            if isinstance(change, _TAGGED):
                tags = folksonomy.cleaner.tags(change.tags)
                change = structs.replace(change, time=moment.time, tags=tags)
            elif time < moment.time:
                change = structs.replace(change, time=moment.time)
            moment.held.append(change)
            if isinstance(change, Post):
                if not new or not change.tags:
                    self._count("untagged" if new else "edits", change.user)
                elif not late and (self._owns is None or self._owns(change.user)):
                    output.append(structs.replace(self._predict(change), time=time))
            elif isinstance(change, Spam | Erase):
                moment.removed.add(change.user)
        if moment.removed:
            users = moment.removed.intersection(change.user for change in changes)
            output += (Withdrawal(moment.time, u) for u in sorted(filter(self._owns, users)))

    def _predict(self, post: Post) -> Prediction:
        query = Query(self.folksonomy, post.time, post.user, post.resource, post.title, MAX_K)
        suggested = {label: query.shown(each) for label, each in self.recommenders.items()}
        private, known = bool(post.private), bool(self.folksonomy.accounts[post.user].latest)
        prediction = Prediction(
            post.time, post.user, post.resource, post.tags, suggested, private, known
        )
        for label, learner in self._learners.items():
            if post.time >= self._explained_from:
                prediction.reasons[label] = [learner.reason(query, tag) for tag in suggested[label]]
            if not private and (lesson := learner.lesson(query, post.tags)):
                self._moment.lessons[lesson[0], post.user, post.resource] = label, lesson[1]
        return prediction

    def _without_imports(self, changes: list[Change]) -> list[Change]:
        imported = self._moment.imported(self.folksonomy, changes)
        for change in compress(changes, imported):
            self._count("imported", change.user)
        return list(compress(changes, map(not_, imported)))

    def _close(self) -> None:
        moment = self._moment
        for (model, user, _), (label, lesson) in sorted(moment.lessons.items()):
            if label in self._learners and user not in moment.removed:
                self._learners[label].train(self.folksonomy, model, user, lesson)
        if not self._previewing:
            self.folksonomy.learn(moment.held)
        for user in moment.removed:
            self._windows.pop(user, None)
        moment.clear()

    def _prune_windows(self) -> None:
        self.folksonomy.windows.prune(self._windows.values(), self._moment.time)
        self._windows.clear()

    def _is_muted(self, event: Event) -> bool:
        if type(event) is Erase:
            return False
        if event.user in self._excluded:
            self._count("excluded", event.user)
        elif self.folksonomy.accounts[event.user].spam:
            self._count("spam", event.user)
        else:
            return False
        return True

    def _seen(self, event: Event) -> bool:
        return event.id is not None and self._ids[self.folksonomy.digest(event.id)]

    def _count(self, what: str, user: str) -> None:
        if self._owns is None or self._owns(user):
            self.counts[what] += 1
