"""The bridge's way from records to events, without a broker."""

import math
from collections import Counter
from types import SimpleNamespace

from bridging import BOOKMARKS, bookmark, change, encoded
from tagreplay import InputError, Pipeline
from tagreplay_streams.bridge.mapping.join import Join
from tagreplay_streams.bridge.mapping.mapper import Mapper, PrivateRecordError
from tagreplay_streams.bridge.mapping.rows import Rows
from tagreplay_streams.bridge.mapping.settings import read_sources
from tagreplay_streams.bridge.merge import Mark, Merge

CREATED = change("c", 100, None, bookmark())


class Site:
    """The mappers, the merge and the join, in front of an engine."""

    def __init__(self, *sources):
        named = [{"topic": "t" * size, **each} for size, each in enumerate(sources, 1)]
        sources = read_sources(named)
        self.mappers = {each.topic.rpartition(".")[2]: Mapper(each, None) for each in sources}
        self.merge, self.letters, self.dropped, self.rows = Merge(5), [], Counter(), Rows()
        self.merge.lanes = {(topic, 0): Mark(0) for topic in self.mappers}
        self.merge.has_rows = True
        self.join = Join(self.rows, self.dropped, lambda _, cause: self.letters.append(cause))
        self.pipeline = Pipeline(["bll"])

    def write(self, *values, topic="t", key=None, stamp=1000, headers=()):
        lane = self.merge.lanes[topic, 0]
        for value in values:
            record = SimpleNamespace(value=encoded(value), key=encoded(key), headers=headers)
            record.timestamp, record.partition, record.offset = stamp * 1000, 0, lane.read
            try:
                items = self.mappers[topic].items(record, lane.previous, 1e9)
            except InputError as error:
                self.letters.append(str(error))
                items = [error.item] if isinstance(error, PrivateRecordError) else []
            if not isinstance(items, str):
                self.merge.add((topic, 0), items, [lane.read] * len(items), [stamp] * len(items))
            lane.read += 1
        return self

    def release(self, horizon=math.inf):
        reached = self.merge.time
        events = self.join.events(self.merge.release(horizon), reached)
        self.pipeline.feed(events)
        return events

    def post(self, user="7", resource="r"):
        """Its tags and whether it is public, in the end."""
        self.release()
        post = self.pipeline.engine.query(user).folksonomy.post(user, resource)
        return (" ".join(sorted(post.tags)), post.public) if post and post.exists else None


def source(fields=(), **more):
    return {**BOOKMARKS, "fields": BOOKMARKS["fields"] | dict(fields), **more}
