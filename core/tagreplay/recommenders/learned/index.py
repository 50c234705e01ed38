"""The rows that the learned ranker reads: who and what goes with which tags."""

from array import array
from functools import partial

import numpy as np

from tagreplay.codes import KINDS, code_of, common_code
from tagreplay.indexes.base import Index, table_prefix
from tagreplay.kernels import Ints, Kernel, helper
from tagreplay.posts import StoredPost
from tagreplay.recommenders.learned.pool import Pool
from tagreplay.recommenders.learned.words import CODE, LETTERS, SPELLING, STEM, spell, words
from tagreplay.rows import Rows, tallies
from tagreplay.rows.tallies import NOTE, OTHER_NOTE, count_post
from tagreplay.rows.timelines import list_post

# A row's key is a code or a hash plus one of these. Only the USER rows hold private posts.
USER_POSTS, PUBLIC_POSTS, RESOURCE_POSTS, DAY_POSTS = range(1, 5)  # timelines
USER_TAGS, PUBLIC_TAGS, SITE_TAGS, WITH_WORD, WITH_TAG = range(5, 10)  # tallies of whole posts
BY_STEM, BY_OPENING, BY_INITIAL, BY_PREFIX = range(10, 14)  # tallies of tags, by their spelling
DAY = 86_400_000  # times are in milliseconds
_MOST_TAGS = 32  # of a post, as their pairs are counted
_OWN_JOBS, _POST_JOBS, _TAG_JOBS = 2, 7, 5


class Associations(Index):
    name = "associations"

    def open(self) -> None:
        self.rows = self._state.attach(table_prefix(self.name), Rows)
        self.pool = Pool()

    def update(self, old: StoredPost | None, new: StoredPost | None) -> None:
        for post, step in (old, -1), (new, 1):
            if post and post.tags:
                self._count(post, step)
                self._state.reverse_by(partial(self._count, post, -step))

    def commonest(self, key: int, limit: int) -> list[int]:
        """The codes of a tally's most frequent tags."""
        tags, counts = np.reshape(tallies.entries(self.rows.read(key)), (-1, 2)).T
        return [tag for tag in tags[np.lexsort((tags, -counts))[:limit]].tolist() if tag]

    def _count(self, post: StoredPost, step: int) -> None:
        tags, terms = post.tags[:_MOST_TAGS], words(self.cleaner, post.title, post.resource)
        jobs = _POST_JOBS + _TAG_JOBS * len(tags) + len(terms) if post.public else _OWN_JOBS
        name = code_of(f"{len(post.user)} {post.user}{post.resource}")
        self.rows.run(
            _COUNT.sized(8 * jobs),
            array("q", (0, jobs, common_code(post.user), code_of(post.resource), name)),
            int(1000 * post.created),
            spell(tags + terms),
            array("q", bytes(8 * len(tags))),
            step,
        )


@helper
def day_key(day: int) -> int:
    return (day + (1 << 40)) * KINDS + DAY_POSTS


def _count(heap: Ints, task: Ints, time: int, spelled: Ints, tags: Ints, step: int) -> None:
    """One job for each row. The task holds the next, so that it goes on where it got stuck."""
    user, resource = task[2], task[3]
    for number in range(len(tags)):
        tags[number] = spelled[SPELLING * number + CODE]
    for job in range(task[0], task[1]):
        number, part = divmod(job - _POST_JOBS, _TAG_JOBS)
        name, chosen = 0, range(len(tags))
        if job < _POST_JOBS:
            key, name = (
                (user + USER_POSTS, resource),
                (user + USER_TAGS, 0),
                (user + PUBLIC_POSTS, resource),
                (user + PUBLIC_TAGS, 0),
                (resource + RESOURCE_POSTS, user),
                (day_key(time // DAY), task[4]),
                (SITE_TAGS, 0),
            )[job]
        elif number >= len(tags):
            term = len(tags) + job - _POST_JOBS - _TAG_JOBS * len(tags)
            key = spelled[SPELLING * term + STEM] + WITH_WORD
        else:
            # A spelling's first fields stand in the order of these kinds of row.
            key = spelled[SPELLING * number + part] + WITH_TAG + part
            chosen = range(number, number + 1) if part else chosen
        if key % KINDS <= DAY_POSTS:
            row = list_post(heap, key, time, name, tags, step)
        else:
            row = count_post(heap, key, tags, chosen, step)
        if not row:
            return
        if key % KINDS == WITH_TAG:
            heap[row + NOTE] = spelled[SPELLING * number + STEM]
            heap[row + OTHER_NOTE] = spelled[SPELLING * number + LETTERS]
        task[0] = job + 1


_COUNT = Kernel(_count)
