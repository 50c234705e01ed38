"""What the ranker has learned: the site's weights, and each user's habits and linear terms.

A user's lessons go into the site's weights only as far as their credit lasts, which the others'
lessons refill. All of them train the user's own terms. So nobody can take the model over, and the
one user of a bookmark export is still learned from.

Terms and habits belong to a profile. Those of a private one start as the public one's, learn from
all of the user's posts, and never reach the site's weights.
"""

from tagreplay.folksonomy.bags import bag
from tagreplay.folksonomy.listings import public_profile
from tagreplay.folksonomy.posts import ASSIGNMENTS, HIDDEN
from tagreplay.kernels import F8, I8, Row, helper, record
from tagreplay.kernels.matrices import Matrix, add_transposed_product, copy_part
from tagreplay.kernels.records import as_matrix, every
from tagreplay.recommenders.compiled.context import Context, Plan
from tagreplay.recommenders.learned.features import ONE
from tagreplay.recommenders.learned.model.coining import SITE_BARS, USER_BARS, bar, bar_step
from tagreplay.recommenders.learned.model.network import (
    CHANCES,
    FOLLOWED,
    SHARED,
    UNITS,
    WEIGHT_COUNT,
    descend,
    gradient_at,
    predict,
)
from tagreplay.recommenders.learned.model.terms import set_slopes, train_terms
from tagreplay.recommenders.learned.model.uptake import count_uptake, measure_uptake
from tagreplay.recommenders.learned.pool import MOST_CANDIDATES
from tagreplay.recommenders.learned.sheets import FEATURE_COUNT, TRAIT_COUNT, Sheet, evidence
from tagreplay.state.arrays import column, rows
from tagreplay.state.memory import CHUNK, Memory, Scratch, scratch

MOST_MODELS, MOST_PARTITIONS = 16, 256
_CREDIT, _REFILL = 32.0, 0.25  # lessons at once, and for each lesson of the others
_MEMORY = 0.9
_RATE, _SITE_RATE, _USER_RATE = 0.12, 0.06, 0.18  # of the network, and of the terms


@record
class Teacher:
    """One profile, to one model. The sums fade with each post."""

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
_TRUE = bag()


@helper
def model_key(model: int, partition: int) -> int:
    return (model - 1) * MOST_PARTITIONS + partition


@helper
def user_key(model: int, profile: int) -> int:
    """One model's profiles lie together."""
    return (profile // CHUNK * MOST_MODELS + model - 1) * CHUNK + profile % CHUNK


@helper
def chances_of(memory: Memory, asked: Context, plan: Plan, sheet: Sheet) -> Row[float]:
    key, model = _learned_key(memory, asked, plan), model_key(plan.model, asked.partition)
    last = _LAST_PASS.one(memory)
    if last.serial != sheet.serial or last.model != model:
        _set_shared(memory, key, sheet)
        measure_uptake(memory, model, sheet)
        terms = SITE_TERMS.get(memory, model), USER_TERMS.get(memory, key)
        set_slopes(memory, evidence(memory, sheet), *terms)
        predict(memory, _weights(memory, model), evidence(memory, sheet), sheet.size)
        last.serial, last.model = sheet.serial, model
    return CHANCES.first(memory, sheet.size)


@helper
def unoffered(memory: Memory, asked: Context, plan: Plan) -> float:
    """How many of a post's tags this user takes from no source."""
    return _unoffered(memory, _learned_key(memory, asked, plan))


@helper
def bar_for(memory: Memory, asked: Context, plan: Plan) -> float:
    return bar(memory, model_key(plan.model, asked.partition), _learned_key(memory, asked, plan))


@helper
def learn_lesson(memory: Memory, asked: Context, plan: Plan, sheet: Sheet, version: int) -> None:
    key, model = user_key(plan.model, asked.profile), model_key(plan.model, asked.partition)
    _inherit(memory, key, _learned_key(memory, asked, plan))
    hits = _hits(memory, asked, sheet, version)
    chances = chances_of(memory, asked, plan, sheet)
    raised = bar_step(memory, asked, bar(memory, model, key), sheet, chances, hits)
    shared = not asked.scope and _takes_credit(memory, key, model)
    if shared:
        count_uptake(memory, model, sheet, chances, hits)
    gradient = gradient_at(memory, _weights(memory, model), evidence(memory, sheet), hits)
    _LAST_PASS.clear(memory, 0, 1)
    train_terms(memory, USER_TERMS, key, gradient, _USER_RATE)
    USER_BARS.edit(memory, key).raised += raised
    if shared:
        descend(as_matrix(WEIGHTS.edit(memory, model, 0, 2 * WEIGHT_COUNT), UNITS), gradient, _RATE)
        train_terms(memory, SITE_TERMS, model, gradient, _SITE_RATE)
        SITE_BARS.edit(memory, model).raised += raised
    _notice(memory, key, sheet, len(_TRUE.members(memory)))


@helper
def forget_user(memory: Memory, user: int) -> None:
    for model in range(1, MOST_MODELS + 1):
        for profile in range(public_profile(user), public_profile(user + 1)):
            key = user_key(model, profile)
            if TEACHERS.get(memory, key).posts:
                TEACHERS.clear(memory, key)
                USER_BARS.clear(memory, key)
                HABITS.renew(memory, key, 0)
                USER_TERMS.renew(memory, key, 0)


@helper
def _learned_key(memory: Memory, asked: Context, plan: Plan) -> int:
    key = user_key(plan.model, asked.profile)
    return (
        key if TEACHERS.get(memory, key).posts else user_key(plan.model, public_profile(asked.user))
    )


@helper
def _inherit(memory: Memory, key: int, source: int) -> None:
    if key != source:
        TEACHERS.put(memory, key, TEACHERS.get(memory, source))
        USER_BARS.put(memory, key, USER_BARS.get(memory, source))
        for array in HABITS, USER_TERMS:
            row = array.renew(memory, key, array.head(memory, source).length)
            copy_part(row, array.get(memory, source), 0)


@helper
def _hits(memory: Memory, asked: Context, sheet: Sheet, version: int) -> Row[float]:
    """Whether the post has each candidate. In `_HITS`, it follows a row of ones."""
    _TRUE.clear(memory)
    for tags in ASSIGNMENTS.get(memory, version), HIDDEN.get(memory, version if asked.scope else 0):
        for assignment in tags:
            _TRUE.add(memory, assignment.tag, 1)
    offered, hits = _HITS.first(memory, sheet.size), _HITS.part(memory, sheet.size, sheet.size)
    for row in range(sheet.size):
        offered[row], hits[row] = 1.0, _TRUE.get(memory, sheet.tags[row])
    return hits


@helper
def _takes_credit(memory: Memory, key: int, model: int) -> bool:
    teacher, taught = TEACHERS.edit(memory, key), WEIGHTS.head(memory, model).count
    teacher.spent = max(teacher.spent - _REFILL * max(taught - teacher.taught, 0), 0.0)
    has_credit = teacher.spent + 1 <= _CREDIT
    teacher.spent, teacher.taught = teacher.spent + has_credit, taught + has_credit
    WEIGHTS.count_up(memory, model, has_credit)
    return has_credit


@helper
def _unoffered(memory: Memory, key: int) -> float:
    teacher, habits = TEACHERS.get(memory, key), HABITS.get(memory, key)
    offered = habits[FEATURE_COUNT + ONE] if len(habits) else 0.0
    return (teacher.tags - offered + 0.8) / (teacher.posts + 1)


@helper
def _weights(memory: Memory, model: int) -> Matrix:
    return as_matrix(WEIGHTS.first(memory, model, WEIGHT_COUNT), UNITS)


@helper
def _set_shared(memory: Memory, key: int, sheet: Sheet) -> None:
    inputs, teacher, habits = SHARED.row(memory), TEACHERS.get(memory, key), HABITS.get(memory, key)
    copy_part(SHARED.first(memory, TRAIT_COUNT), sheet.traits, 0)
    place = TRAIT_COUNT
    for value in FOLLOWED:
        offered = habits[value] if len(habits) else 0.0
        chosen = habits[FEATURE_COUNT + value] if len(habits) else 0.0
        inputs[place] = (chosen + 0.3) / (offered + 1)
        place += 1
    inputs[place] = (teacher.tags + 3) / (teacher.posts + 1) / 5
    inputs[place + 1] = _unoffered(memory, key) / 3


@helper
def _notice(memory: Memory, key: int, sheet: Sheet, tags: int) -> None:
    teacher = TEACHERS.edit(memory, key)
    teacher.posts, teacher.tags = _MEMORY * teacher.posts + 1, _MEMORY * teacher.tags + tags
    if not HABITS.head(memory, key).length:
        HABITS.renew(memory, key, 2 * FEATURE_COUNT)
    habits = as_matrix(HABITS.edit(memory, key, 0, 2 * FEATURE_COUNT), 1)
    for place in every(len(habits)):
        habits[place, 0] *= _MEMORY
    counted, cells = as_matrix(_HITS.first(memory, 2 * sheet.size), 1), evidence(memory, sheet)
    add_transposed_product(habits[:FEATURE_COUNT], cells, counted[: sheet.size])
    add_transposed_product(habits[FEATURE_COUNT:], cells, counted[sheet.size :])
