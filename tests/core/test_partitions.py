"""A partition keeps only what its users' suggestions can read."""

from collections import Counter

import pytest

from support import SIX, post, random_events
from tagreplay import Pipeline, StateError
from tagreplay.folksonomy.histories import HISTORIES
from tagreplay.folksonomy.listings import own_profile
from tagreplay.partitioning import Partition
from tagreplay.state.tables import MemoryStore

LINE_UP = [*SIX.split(","), "bll-ac", "cf-ut", "learned"]


def dealt(events, partition):
    return [e for e in events if e["type"] != "interaction" or partition.owns(e["user"])]


def with_hidden_tags(events):
    for number, each in enumerate(events):
        yield each | {"hidden": [str(number % 9)]} if "tags" in each and not number % 5 else each


@pytest.mark.parametrize("seed", range(4))
def test_partitions_give_the_lists_of_the_whole(seed):
    events = list(with_hidden_tags(random_events(seed, 700, users=7)))
    whole = Pipeline(LINE_UP, partitions=2)
    expected = whole.feed(events)
    for partition in (Partition(number, 2, "log") for number in range(2)):
        part = Pipeline(LINE_UP, partition=partition)
        own = [each for each in expected if partition.owns(each.user)]
        assert own
        assert part.feed(dealt(events, partition)) == own
        for user in filter(partition.owns, "0123456"):
            assert part.advise(user, "1", time=1e5) == whole.advise(user, "1", time=1e5)
            assert part.engine.similar_users(user, 5) == whole.engine.similar_users(user, 5)
            assert part.engine.ranking(user, "2", 5) == whole.engine.ranking(user, "2", 5)


def test_other_users_have_no_history_and_no_private_profile():
    partition = Partition(0, 2, "log")
    pipeline, users = Pipeline(["bll"], partition=partition), {partition.owns(u): u for u in "abcd"}
    for user in users.values():
        pipeline.feed([post(1, user, "r1", "web"), post(1, user, "r2", "secret", private=True)])
    folksonomy = pipeline.engine.query("").folksonomy
    for is_own, user in users.items():
        memory = folksonomy.memory.record
        profile = own_profile(memory, folksonomy.users.id(user))
        assert folksonomy.user_counts(user).as_dict() == +Counter(web=1, secret=is_own)
        assert HISTORIES.head(memory, profile).length == 2 * is_own
    assert len(users) == 2


def test_a_partition_is_not_taken_for_a_whole_state():
    Pipeline(["bll"], store=(store := MemoryStore()), partition=Partition(0, 2, "log")).close()
    with pytest.raises(StateError, match="one partition of a worker's"):
        Pipeline(["bll"], store=store)
