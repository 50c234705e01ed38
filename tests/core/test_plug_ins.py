"""What a plug-in learns is stored, or the plug-in is refused."""

import re
import threading
from collections import Counter, defaultdict
from typing import ClassVar

import numpy as np
import pytest

from support import post
from tagreplay import Index, Pipeline, Recommender
from tagreplay.errors import SettingsError
from tagreplay.recommenders import line_up

POSTS = [post(time, "u", f"r{time}", "web") for time in (1, 2, 3)]


class Base(Recommender, frozen=True):
    name: ClassVar = "own"

    def suggest(self, query):
        return []


def run(recommender):
    with Pipeline([recommender]) as pipeline:
        pipeline.feed(POSTS)


class Model:
    seen = 0


@pytest.mark.parametrize(
    ("blank", "learn"),
    [
        (Counter, lambda index: index.model.update(["web"])),
        (lambda: defaultdict(lambda: [0]), lambda index: index.model["web"]),
        (lambda: np.zeros(3), lambda index: index.model.fill(1)),
        (Model, lambda index: setattr(index.model, "seen", 1)),
        (int, lambda index: setattr(index, "model", 1)),
    ],
)
def test_an_index_that_learns_into_an_attribute(blank, learn):
    class Forgetful(Index):
        name = "forgetful"

        def open(self):
            self.model = blank()

        def update(self, old, new):
            learn(self)

    class Own(Base, frozen=True):
        indexes: ClassVar = (Forgetful,)

    with pytest.raises(SettingsError, match=r"Forgetful\.model has changed.*self\.table"):
        run(Own())


def test_a_recommender_that_learns_into_its_class_or_a_field():
    class InClass(Base, frozen=True):
        users: ClassVar = []

        def suggest(self, query):
            self.users.append(query.user)
            return []

    class InField(Base, frozen=True):
        model: Model

        def suggest(self, query):
            self.model.seen += 1
            return []

    class InDefault(Base, frozen=True):
        counts: dict = {}  # noqa: RUF012

    class InDict(Base, frozen=True, dict=True):
        pass

    for recommender, cause in (
        (InClass(), "InClass.users has changed"),
        (InField(Model()), "InField.model has changed"),
        (InDefault(), "InDefault.counts is mutable"),
        (InDict(), "InDict has dict=True"),
    ):
        with pytest.raises(SettingsError, match=cause):
            run(recommender)


def test_constants_and_tables_are_fine():
    class Careful(Index):
        name = "careful"

        def open(self):
            self.tables = {"tags": self.table(list[str], list)}
            self.stop, self.word, self.lock = {"a", "the"}, re.compile(r"\w+"), threading.Lock()

        def update(self, old, new):
            self.tables["tags"].put(new.user, list(new.tags))

    class Own(Base, frozen=True):
        indexes: ClassVar = [Careful]
        weights: ClassVar = {"title": 2.0}
        words: tuple[str, ...] = ("a",)

    run(Own())


def test_a_repeated_parameter_is_refused_by_name():
    with pytest.raises(SettingsError, match="'d' is given twice"):
        line_up(["bll:d=0.3:D=0.4"])
