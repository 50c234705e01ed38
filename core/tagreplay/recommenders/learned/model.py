"""What the ranker has learned: the site's weights, and each user's habits and linear terms.

A user's lessons go into the site's weights only as far as their credit lasts, which the others'
lessons refill. All of them train the user's own terms. So nobody can take the model over, and the
one user of a bookmark export is still learned from.
"""

from tagreplay.folksonomy.bags import bag
from tagreplay.folksonomy.posts import ASSIGNMENTS
from tagreplay.kernels import F8, I8, Row, helper, record
from tagreplay.kernels.matrices import Matrix, copy_row, product
from tagreplay.kernels.records import as_matrix
from tagreplay.recommenders.context import Context, Plan
from tagreplay.recommenders.learned.features import ONE
from tagreplay.recommenders.learned.network import (
    CHANCES,
    FOLLOWED,
    SHARED,
    UNITS,
    WEIGHT_COUNT,
    descend,
    gradient_at,
    predict,
)
from tagreplay.recommenders.learned.pool import MOST_CANDIDATES
from tagreplay.recommenders.learned.sheets import FEATURE_COUNT, TRAIT_COUNT, Sheet, evidence
from tagreplay.recommenders.learned.terms import set_slopes, train_terms
from tagreplay.state.arrays import column, rows
from tagreplay.state.memory import CHUNK, Memory, Scratch, scratch

MOST_MODELS, MOST_PARTITIONS = 16, 256
_CREDIT, _REFILL = 32.0, 0.25  # lessons at once, and for each lesson of the others
_MEMORY = 0.9


@record
class Teacher:
    """One user, to one model. The sums fade with each post."""

    posts: F8
    tags: F8
    spent: F8  # of their credit
    taught: I8  # the model's lessons, as of their latest


@record
class Pass:
    """What the network's working memory holds, so that a lesson seldom needs a pass of its own."""

    serial: I8
    model: I8


# These are no index: they cannot be rebuilt, so they stay when the line-up changes.
WEIGHTS = rows("weights", F8)  # by `model_key`. The head counts the lessons
SITE_TERMS = rows("site-terms", F8)
USER_TERMS = rows("user-terms", F8)  # by `user_key`, like those below
HABITS = rows("habits", F8)  # fading sums of each feature: over the candidates, then the chosen
TEACHERS = column("teachers", Teacher)
_LAST_PASS: Scratch[Pass] = scratch(Pass)
_HITS: Scratch[float] = scratch(F8, 2 * MOST_CANDIDATES)
_SUMS: Scratch[float] = scratch(F8, 2 * FEATURE_COUNT)
_TRUE = bag()


@helper
def model_key(model: int, partition: int) -> int:
    return (model - 1) * MOST_PARTITIONS + partition


@helper
def user_key(model: int, user: int) -> int:
    """One model's users lie together."""
    return (user // CHUNK * MOST_MODELS + model - 1) * CHUNK + user % CHUNK


@helper
def chances_of(memory: Memory, asked: Context, plan: Plan, sheet: Sheet) -> Row[float]:
    key, model = user_key(plan.model, asked.user), model_key(plan.model, asked.partition)
    last = _LAST_PASS.one(memory)
    if last.serial != sheet.serial or last.model != model:
        _set_shared(memory, key, sheet)
        terms = SITE_TERMS.get(memory, model), USER_TERMS.get(memory, key)
        set_slopes(memory, evidence(sheet), *terms)
        predict(memory, _weights(memory, model), evidence(sheet))
        last.serial, last.model = sheet.serial, model
    return CHANCES.first(memory, sheet.size)


@helper
def unoffered(memory: Memory, key: int) -> float:
    """How many of a post's tags this user takes from no source."""
    teacher, habits = TEACHERS.get(memory, key), HABITS.get(memory, key)
    offered = habits[FEATURE_COUNT + ONE] if len(habits) else 0.0
    return (teacher.tags - offered + 0.8) / (teacher.posts + 1)


@helper
def learn_lesson(memory: Memory, asked: Context, plan: Plan, sheet: Sheet, version: int) -> None:
    key, model = user_key(plan.model, asked.user), model_key(plan.model, asked.partition)
    _TRUE.clear(memory)
    for assignment in ASSIGNMENTS.get(memory, version):
        _TRUE.add(memory, assignment.tag, 1)
    offered, hits = _HITS.first(memory, sheet.size), _HITS.part(memory, sheet.size, sheet.size)
    for row in range(sheet.size):
        offered[row], hits[row] = 1.0, _TRUE.get(memory, sheet.tags[row])
    chances_of(memory, asked, plan, sheet)
    gradient = gradient_at(memory, _weights(memory, model), evidence(sheet), hits)
    _LAST_PASS.clear(memory, 0, 1)
    train_terms(memory, USER_TERMS, key, gradient)

    teacher, taught = TEACHERS.edit(memory, key), WEIGHTS.head(memory, model).count
    teacher.spent = max(teacher.spent - _REFILL * max(taught - teacher.taught, 0), 0.0)
    if teacher.spent + 1 <= _CREDIT:
        teacher.spent += 1
        WEIGHTS.count_up(memory, model, 1)
        descend(as_matrix(WEIGHTS.edit(memory, model, 0, 2 * WEIGHT_COUNT), UNITS), gradient)
        train_terms(memory, SITE_TERMS, model, gradient)
    teacher.taught = WEIGHTS.head(memory, model).count
    _notice(memory, key, sheet, len(_TRUE.members(memory)))


@helper
def forget_user(memory: Memory, user: int) -> None:
    for model in range(1, MOST_MODELS + 1):
        key = user_key(model, user)
        if TEACHERS.get(memory, key).posts:
            TEACHERS.clear(memory, key)
            HABITS.renew(memory, key, 0)
            USER_TERMS.renew(memory, key, 0)


@helper
def _weights(memory: Memory, model: int) -> Matrix:
    return as_matrix(WEIGHTS.first(memory, model, WEIGHT_COUNT), UNITS)


@helper
def _set_shared(memory: Memory, key: int, sheet: Sheet) -> None:
    inputs, teacher, habits = SHARED.row(memory), TEACHERS.get(memory, key), HABITS.get(memory, key)
    copy_row(inputs, 0, sheet.traits, TRAIT_COUNT)
    place = TRAIT_COUNT
    for value in FOLLOWED:
        offered = habits[value] if len(habits) else 0.0
        chosen = habits[FEATURE_COUNT + value] if len(habits) else 0.0
        inputs[place] = (chosen + 0.3) / (offered + 1)
        place += 1
    inputs[place] = (teacher.tags + 3) / (teacher.posts + 1) / 5
    inputs[place + 1] = unoffered(memory, key) / 3


@helper
def _notice(memory: Memory, key: int, sheet: Sheet, tags: int) -> None:
    teacher, sums = TEACHERS.edit(memory, key), _SUMS.row(memory)
    teacher.posts, teacher.tags = _MEMORY * teacher.posts + 1, _MEMORY * teacher.tags + tags
    counted = as_matrix(_HITS.first(memory, 2 * sheet.size), sheet.size)
    product(as_matrix(sums, FEATURE_COUNT), counted, evidence(sheet))
    if not HABITS.head(memory, key).length:
        HABITS.renew(memory, key, len(sums))
    habits = HABITS.edit(memory, key, 0, len(sums))
    for place in range(len(sums)):
        habits[place] = _MEMORY * habits[place] + sums[place]
