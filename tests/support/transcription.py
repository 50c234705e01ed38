"""The rules of docs/rules.md written out plainly, with no cache, index or shortcut.

Every suggestion is computed from the whole list of events. Tags are taken as already clean.
"""

import math
from collections import Counter
from copy import copy
from dataclasses import dataclass

STOP_WORDS = {"the", "und"}
NAMES = ("bll", "lr-t", "lr-n", "lr-t+bll", "lr-n+bll", "bll+mp-r")
MOST_TAGS = MOST_VIEWS = 1000
INSTANT = 1e-6


@dataclass
class Version:
    time: float
    tags: dict | None  # when each was assigned; None after a deletion
    private: bool


@dataclass
class Scored:
    post: dict
    lists: dict
    counted: bool = True  # whether it is still in the totals


class Site:
    """A state. Its lists are replaced and never changed, so that a shallow copy is a new state."""

    def __init__(self):
        self.watermark, self.run = -math.inf, 0
        self.events = []  # those that count, in order of arrival
        self.removals = []  # the flags and erasures that apply when the timestamp closes
        self.erased = {}  # up to which time
        self.with_id = []  # (event, whether it was taken)
        self.fingerprints = set()
        self.scored = []

    def start_run(self):
        self.run += 1

    def end_run(self):
        if any(e["type"] == "erase" for e in self.removals):
            self.move_to(self.watermark + INSTANT)

    def replay(self, *files):
        """One run of the command."""
        self.start_run()
        new = []
        for file in files:
            occurrences = Counter()
            for event in file:
                text = str(sorted(event.items()))
                occurrences[text] += 1
                if (text, occurrences[text]) not in self.fingerprints:
                    self.fingerprints.add((text, occurrences[text]))
                    new.append(event)
        for event in sorted(new, key=lambda e: e["time"]):
            self.take(event)
        self.end_run()

    def take(self, event, scored_from=math.inf):
        if "id" in event and self.is_repeat(event):
            return
        self.move_to(event["time"])
        kind, user, now = event["type"], event["user"], self.watermark
        if kind != "spam" and event["time"] <= self.erased.get(user, -math.inf):
            return
        event = {**event, "run": self.run}
        if kind == "interaction":
            self.take_view(event)
        elif kind == "erase":
            self.remove({**event, "time": now})
        elif kind == "spam":
            if event.get("spam", True) and event["time"] >= latest_flag(self.events, user, now)[0]:
                self.remove(event)
            self.events = [*self.events, event]
        elif kind == "post":
            self.take_post(event, late=event["time"] < min(now, scored_from))
        else:
            self.events = [*self.events, event]

    def suggest(self, user, resource, time):
        """A live query, which sees every event so far."""
        later = copy(self)
        later.move_to(time)
        return suggestions(later.events, user, resource, time)

    def is_repeat(self, event):
        def identity(e):
            return e["user"], e["id"], e["type"] == "interaction"

        earlier = [(e, taken) for e, taken in self.with_id if identity(e) == identity(event)]
        latest = by_time(e for e, taken in earlier if taken)[-1:]
        withdrawal = event["type"] in ("erase", "spam", "delete") or event.get("private")
        repeat = any(e == event for e, _ in earlier) or (
            not withdrawal and any({**e, "time": 0} == {**event, "time": 0} for e in latest)
        )
        self.with_id = [*self.with_id, (event, not repeat)]
        return repeat

    def take_view(self, view):
        user = view["user"]
        own_page = view["page"] == "user" and view["owner"] == user
        if not own_page and not flagged(self.events, user, self.watermark):
            self.events = [*self.events, view]
            if len(views := views_of(self.events, user)) > MOST_VIEWS:
                self.events = [e for e in self.events if e is not views[0]]

    def take_post(self, post, late):
        user, resource, now = post["user"], post["resource"], self.watermark
        before, self.events = self.events, [*self.events, post]
        new = exists(self.events, user, resource) and not exists(before, user, resource)
        if new and post["tags"] and not late and not flagged(before, user, now):
            counted = all(e["user"] != user for e in self.removals)
            self.scored.append(Scored(post, suggestions(before, user, resource, now), counted))

    def remove(self, event):
        """A flag or an erasure."""
        for each in self.scored:
            each.counted &= each.post["user"] != event["user"]
        if event["time"] < self.watermark:
            self.drop(event)
        else:
            self.removals = [*self.removals, event]

    def move_to(self, time):
        if time > self.watermark:
            for event in self.removals:
                self.drop(event)
            self.watermark, self.removals = time, []

    def drop(self, removal):
        user = removal["user"]
        if removal["type"] == "erase":
            self.erased = {**self.erased, user: removal["time"]}
            self.events = [e for e in self.events if e["user"] != user or e["type"] == "spam"]
        else:
            self.events = [
                e for e in self.events if (e["user"], e["type"]) != (user, "interaction")
            ]


def by_time(events):
    return sorted(events, key=lambda e: e["time"])


def views_of(events, user):
    return by_time(e for e in events if (e["user"], e["type"]) == (user, "interaction"))


def latest_flag(events, user, time):
    """The time of the user's latest `spam` event before `time`, and what it said."""
    flags = [e for e in events if (e["user"], e["type"]) == (user, "spam") and e["time"] < time]
    return max(((e["time"], e.get("spam", True)) for e in flags), default=(-math.inf, False))


def flagged(events, user, time):
    return latest_flag(events, user, time)[1]


def order(change):
    return max(change["time"], change.get("modified", -math.inf))


def versions(changes):
    """What one post's changes, given in order of arrival, make of it."""
    found, current = [], Version(-math.inf, None, False)
    for change in sorted(changes, key=order):
        time = max(change["time"], current.time)
        if change["type"] == "delete":
            current = Version(time, None, False)
        else:
            old = current.tags or {}
            tags = {*old, *change["tags"]} if change.get("append") else change["tags"]
            tags = old if len(set(tags)) > MOST_TAGS else tags
            outranked = any(
                other.get("private") and order(other) == order(change)
                for other in changes
                if other["run"] < change["run"]
            )
            private = change.get("private")
            if private is None or (outranked and not private):
                private = current.private
            current = Version(time, {tag: old.get(tag, time) for tag in tags}, private)
        found.append(current)
    # Turning private reaches back to the last deletion.
    for later, earlier in zip(found[::-1], found[-2::-1], strict=False):
        earlier.private |= later.private and earlier.tags is not None
    return found


def all_versions(events):
    changes = {}
    for event in events:
        if event["type"] in ("post", "delete"):
            changes.setdefault((event["user"], event["resource"]), []).append(event)
    return {key: versions(each) for key, each in changes.items()}


def exists(events, user, resource):
    found = all_versions(e for e in events if e["user"] == user).get((user, resource))
    return bool(found) and found[-1].tags is not None


def assignments(posts, time, viewer, owner=None, resource=None):
    """The tags, each with its time, that stood before `time` in the posts that `viewer` may see."""
    found = []
    for (user, item), history in posts.items():
        if owner in (None, user) and resource in (None, item):
            for version in [each for each in history if each.time < time][-1:]:
                if version.tags and (user == viewer or not version.private):
                    found += version.tags.items()
    return found


def is_member(events, user, group):
    """Leaving wins a tie."""
    changes = [e for e in events if (e["user"], e["type"]) == (user, "membership")]
    left = [(e["time"], not e.get("member", True)) for e in changes if e["group"] == group]
    return bool(left) and not max(left)[1]


def yielded(events, posts, view):
    tags = set(view.get("query", "").split()) - STOP_WORDS
    earlier = [e for e in events if e["time"] < view["time"]]
    if view["page"] == "tag":
        tags.update(view["tags"])
    elif view["page"] == "concept":
        for event in earlier:
            if event["type"] == "concept" and event["concept"] == view["concept"]:
                by_owner = view.get("owner", event["user"]) == event["user"]
                by_group = "group" not in view or is_member(earlier, event["user"], view["group"])
                tags.update(event["tags"] if by_owner and by_group else ())
    elif view["page"] != "search":
        where = view.get("owner"), view.get("resource")
        tags.update(tag for tag, _ in assignments(posts, view["time"], view["user"], *where))
    return tags


def ranked(scores):
    return sorted(scores, key=lambda tag: (-scores[tag], tag))


def visible(events, time):
    """The earlier events of users who are not flagged."""
    hidden = {e["user"] for e in events if e["type"] == "spam" and flagged(events, e["user"], time)}
    return [e for e in events if e["time"] < time and e["user"] not in hidden]


def suggestions(events, user, resource, time, window=60, n=6):
    events = visible(events, time)
    posts = all_versions(events)

    terms = {}
    for tag, assigned in assignments(posts, time, user, owner=user):
        terms.setdefault(tag, []).append((time - assigned) ** -0.5)
    activation = {tag: math.fsum(values) for tag, values in terms.items()}
    total = math.fsum(term for values in terms.values() for term in values)
    on_resource = Counter(tag for tag, _ in assignments(posts, time, user, resource=resource))
    mixed = {
        tag: (activation.get(tag, 0) / (total or 1) + on_resource[tag] / (on_resource.total() or 1))
        / 2
        for tag in {*activation, *on_resource}
    }

    def last_requests(since):
        recent = (view for view in views if view["time"] >= since)
        return ranked(Counter(tag for view in recent for tag in yielded(events, posts, view)))

    views = views_of(events, user)
    lr_t = last_requests(time - window)
    lr_n = last_requests(views[-n]["time"] if len(views) >= n else -math.inf)
    bll = ranked(activation)
    hybrids = [first + [tag for tag in bll if tag not in first] for first in (lr_t, lr_n)]
    lists = bll, lr_t, lr_n, *hybrids, ranked(mixed)
    return {name: tags[:10] for name, tags in zip(NAMES, lists, strict=True)}


def metrics(pairs, k):
    """The metrics of (ranking, true tags) pairs."""
    counts = [(len(set(r[:k]) & set(true)), len(r[:k]), len(set(true))) for r, true in pairs]
    precision = sum(h / s if s else 0 for h, s, _ in counts) / len(counts)
    recall = sum(h / n for h, _, n in counts) / len(counts)
    return {
        "precision": precision,
        "recall": recall,
        "f": sum(2 * h / (s + n) for h, s, n in counts) / len(counts),
        "f_strict": sum(2 * h / (k + n) for h, _, n in counts) / len(counts),
        "f_challenge": 2 * precision * recall / (precision + recall) if recall else 0,
    }
