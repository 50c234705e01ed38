"""The rules of docs/rules.md written out plainly, with no cache, index or shortcut.

Every suggestion is computed from the whole list of events. Tags are taken as already clean.
"""

import math
from collections import Counter

STOP_WORDS = {"the", "und"}
NAMES = ("bll", "lr-t", "lr-n", "lr-t+bll", "lr-n+bll", "bll+mp-r")


def admitted(events):
    """The events that count, each at the time it is applied."""
    kept, ids, watermark = [], set(), -math.inf
    for event in events:
        if "id" in event:
            if event["id"] in ids:
                continue
            ids.add(event["id"])
        watermark = max(watermark, event["time"])
        closed = [e for e in kept if e["user"] == event["user"] and e["time"] < watermark]
        erasures = [e["time"] for e in closed if e["type"] == "erase"]
        erased_until = max(erasures, default=-math.inf)
        spammer = any(e["type"] == "spam" and e["time"] > erased_until for e in closed)
        if event["time"] > erased_until and (not spammer or event["type"] == "erase"):
            kept.append({**event, "time": watermark, "late": event["time"] < watermark})
    return kept


def known_before(events, time):
    """The earlier events, less everything of users who were erased or flagged since."""
    earlier = [e for e in events if e["time"] < time]
    removals = [(e["user"], e["time"]) for e in earlier if e["type"] in ("spam", "erase")]
    return [e for e in earlier if not any(e["user"] == u and e["time"] <= t for u, t in removals)]


def posts_at(events, time):
    """The posts that stood before `time`. `hidden` ones were private then or turned so later."""
    posts, standing = {}, {}
    for event in events:
        key = event["user"], event.get("resource")
        before = event["time"] < time
        if event["type"] == "delete":
            standing.pop(key, None)
            if before:
                posts.pop(key, None)
        elif event["type"] == "post":
            post = standing.setdefault(key, {"tags": {}, "private": False})
            post["private"] = event.get("private", post["private"])
            if before:
                tags = [*post["tags"], *event["tags"]] if event.get("append") else event["tags"]
                post["tags"] = {tag: post["tags"].get(tag, event["time"]) for tag in tags}
                post["hidden"] = post["private"]
                posts[key] = post
            elif post["private"]:
                post["hidden"] = True
    return posts


def visible(posts, viewer, owner=None, resource=None):
    return [
        tag
        for (user, item), post in posts.items()
        if owner in (None, user) and resource in (None, item)
        if user == viewer or not post["hidden"]
        for tag in post["tags"]
    ]


def is_member(events, user, group):
    changes = [e for e in events if (e["user"], e["type"]) == (user, "membership")]
    changes = [e for e in changes if e["group"] == group]
    return bool(changes) and all(
        e.get("member", True) for e in changes if e["time"] == changes[-1]["time"]
    )


def yielded(events, view):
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
        posts = posts_at(events, view["time"])
        tags.update(visible(posts, view["user"], view.get("owner"), view.get("resource")))
    return tags


def ranked(scores):
    return sorted(scores, key=lambda tag: (-scores[tag], tag))


def suggestions(events, user, resource, time, window=60, n=6):
    events = known_before(events, time)
    posts = posts_at(events, time)

    terms = {}
    for (owner, _), post in posts.items():
        for tag, assigned in post["tags"].items() if owner == user else ():
            terms.setdefault(tag, []).append((time - assigned) ** -0.5)
    activation = {tag: math.fsum(values) for tag, values in terms.items()}
    total = math.fsum(term for values in terms.values() for term in values)
    on_resource = Counter(visible(posts, user, resource=resource))
    mixed = {
        tag: (activation.get(tag, 0) / (total or 1) + on_resource[tag] / (on_resource.total() or 1))
        / 2
        for tag in {*activation, *on_resource}
    }

    views = [e for e in events if e["type"] == "interaction" and e["user"] == user]
    views = [e for e in views if (e["page"], e.get("owner")) != ("user", user)]
    oldest = views[-n]["time"] if len(views) >= n else -math.inf
    by_time, by_count = (
        ranked(Counter(tag for e in views if e["time"] >= since for tag in yielded(events, e)))
        for since in (time - window, oldest)
    )
    bll = ranked(activation)
    hybrids = [first + [tag for tag in bll if tag not in first] for first in (by_time, by_count)]
    lists = bll, by_time, by_count, *hybrids, ranked(mixed)
    return {name: tags[:10] for name, tags in zip(NAMES, lists, strict=True)}


def replay(events):
    """Every scored post with its suggestions, and whether it is still in the totals at the end."""
    events = admitted(events)
    scored = []
    for place, event in enumerate(events):
        if event["type"] != "post" or event["late"] or not event["tags"]:
            continue
        user, resource, time = event["user"], event["resource"], event["time"]
        so_far = known_before(events, time) + [e for e in events[:place] if e["time"] == time]
        if (user, resource) not in posts_at(so_far, math.inf):
            removals = [e for e in events if e["type"] in ("spam", "erase") and e["user"] == user]
            counted = all(e["time"] < time for e in removals)
            scored.append((event, suggestions(events, user, resource, time), counted))
    return scored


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
