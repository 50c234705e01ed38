"""Counters of events by user in other stream processors: peers.py faust|quix BROKER TOPIC COUNT DIR

Each keeps its counts in RocksDB, reads one event a record, and stops after COUNT events.
"""

import os
import sys

import orjson


def faust_counter(broker, topic, count, folder):
    import faust

    app = faust.App(
        f"{topic}-faust",
        broker=f"kafka://{broker}",
        store="rocksdb://",
        datadir=folder,
        web_enabled=False,
        topic_partitions=1,
        topic_disable_leader=True,
        stream_recovery_delay=0,
    )
    counts = app.Table("counts", default=int, options={"driver": "rocksdict"})

    @app.agent(app.topic(topic, value_serializer="raw"))
    async def counter(stream):
        async for seen, value in stream.enumerate(1):
            counts[orjson.loads(value)["user"]] += 1
            if seen == count:
                os._exit(0)

    app.loop.run_until_complete(app.start())
    app.loop.run_forever()


def quix_counter(broker, topic, count, folder):
    from quixstreams import Application

    def counter(event, state):
        state.set("count", state.get("count", 0) + 1)

    app = Application(
        broker,
        consumer_group=f"{topic}-quix-{count}",
        auto_offset_reset="earliest",
        state_dir=folder,
    )
    app.dataframe(app.topic(topic)).update(counter, stateful=True)
    app.run(count=count, collect=False)


if __name__ == "__main__":
    name, broker, topic, count, folder = sys.argv[1:]
    {"faust": faust_counter, "quix": quix_counter}[name](broker, topic, int(count), folder)
