"""Synthetic traffic written out in the formats that users bring."""

import time
from contextlib import closing
from urllib.parse import quote_plus

from tagreplay import Interaction
from tagreplay.events import json_lines
from tagreplay_producers.ordering.traffic import Traffic
from tagreplay_producers.synthetic import synthetic_traffic

AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"


def ordered(posts, seed):
    """Batches of events in time order."""
    with closing(Traffic()) as traffic:
        for events in synthetic_traffic(posts, seed):
            traffic.add("synthetic", events)
        for block in traffic.blocks():
            yield block.events


def write_jsonl(path, posts, seed):
    with path.open("wb") as file:
        for events in ordered(posts, seed):
            file.write(json_lines(events))
    return path


def write_log(log_path, posts_path, posts, seed):
    """The same traffic as a combined log of BibSonomy's routes, and the other events beside it."""
    with log_path.open("w") as log, posts_path.open("wb") as rest:
        for events in ordered(posts, seed):
            log.writelines(log_line(e) for e in events if isinstance(e, Interaction))
            rest.write(json_lines(e for e in events if not isinstance(e, Interaction)))
    return log_path, posts_path


def log_line(view):
    stamp = time.strftime("%d/%b/%Y:%H:%M:%S +0000", time.gmtime(view.time))
    return f'192.0.2.1 - {view.user} [{stamp}] "GET {url(view)} HTTP/1.1" 200 5120 "-" "{AGENT}"\n'


def url(view):
    match view.page:
        case "tag":
            return "/tag/" + "+".join(view.tags)
        case "user":
            return f"/user/{view.owner}"
        case "resource":
            return f"/url/{view.resource}"
        case "detail":
            return f"/bibtex/2{view.resource}/{view.owner}"
        case "copy":
            return f"/editBookmark?hash={view.resource}&user={view.owner}"
        case "concept":
            return f"/concept/tag/{view.concept}"
    return f"/search/{quote_plus(view.query)}"
