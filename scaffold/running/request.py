"""What the user asked for, sorted out: fixed, drawn and varied settings, and the conditions."""

import math
from itertools import product
from typing import Any

from scaffold.core.errors import InputError, unknown
from scaffold.core.learner import Learner
from scaffold.core.seeds import Subject
from scaffold.core.settings.draws import draw, is_drawn
from scaffold.core.settings.grid import MAX_POINTS, axis_values
from scaffold.core.settings.schema import Schema
from scaffold.core.settings.section import Flat, under, without
from scaffold.core.settings.shared import PAIR, Run, Settings

MAX_JOBS = 1_000_000


class Request:
    """`chosen` has a sweep's axes under `vary.`, and own conditions under `conditions.NAME.`."""

    def __init__(self, schema: Schema, chosen: Flat) -> None:
        self.schema = schema
        self.fixed = without(chosen, "vary.", "conditions.")
        self.drawn = {key: value for key, value in self.fixed.items() if is_drawn(value)}
        if any(key.startswith("run.") for key in self.drawn):
            raise InputError("The run.* settings are the cohort's, and cannot be drawn by subject.")
        given = {axis: axis_values(axis, v, schema) for axis, v in under(chosen, "vary.").items()}
        self.varied = [key for axis in given for key in axis.split("+")]
        for key in self.varied:
            if self.varied.count(key) > 1 or key in self.drawn:
                raise InputError(f"{key} is varied twice, or both varied and drawn.")
        self.own_conditions = self._own_conditions(under(chosen, "conditions."))

        first = {key: listed[0] for axis, listed in given.items() for key in axis.split("+")}
        anyone = next(iter(schema.learners))
        self.run: Run = schema.resolve(anyone, self.choices(first, Subject(0, 0))).run
        self.learners = {name: self._learner(name) for name in self.run.learners}
        self.conditions = {name: self._overlay(name) for name in self.run.conditions}
        self._check_size(math.prod(map(len, given.values())))
        self.axes = {axis: self._typed(axis, listed, first) for axis, listed in given.items()}
        self.points = [
            {key: v for axis, v in zip(self.axes, point, strict=True) for key in axis.split("+")}
            for point in product(*self.axes.values())
        ]

    def subject(self, number: int) -> Subject:
        return Subject(self.run.seed, number)

    def choices(self, point: Flat, subject: Subject) -> Flat:
        """What is chosen for one subject at a grid point, before any condition."""
        drawn = {
            key: draw(key, text, subject, integer=self.schema.type_of(key) is int)
            for key, text in self.drawn.items()
        }
        return self.fixed | drawn | point

    def settings(
        self, learner: str, point: Flat, overlay: Flat | None = None, subject: int = 0
    ) -> Settings:
        choices = self.choices(point, self.subject(subject))
        return self.schema.resolve(learner, choices | (overlay or {}))

    def _learner(self, name: str) -> type[Learner]:
        if name not in self.schema.learners:
            raise unknown("learner", name, self.schema.learners)
        return self.schema.learners[name]

    def _own_conditions(self, flat: Flat) -> dict[str, Flat]:
        own: dict[str, Flat] = {}
        for named, value in flat.items():
            name, _, key = named.partition(".")
            self.schema.type_of(key)
            if key.startswith("run."):
                raise InputError(f"A condition cannot set {key}: all share one cohort.")
            if name in self._built_in_conditions():
                raise InputError(f"The condition {name!r} is built in. Give yours another name.")
            own.setdefault(name, {})[key] = value
        return own

    def _built_in_conditions(self) -> dict[str, Flat]:
        owners: list[Any] = [self.schema.task, *self.schema.learners.values()]
        return PAIR | {name: dict(o) for owner in owners for name, o in owner.controls.items()}

    def _overlay(self, name: str) -> Flat:
        known = self._built_in_conditions() | self.own_conditions
        if name not in known:
            raise unknown("condition", name, known)
        if name not in PAIR and (fixed := set(known[name]) & set(self.varied)):
            raise InputError(f"{fixed.pop()} cannot be varied: the condition {name!r} fixes it.")
        return known[name]

    def _check_size(self, points: int) -> None:
        jobs = points * len(self.learners) * len(self.conditions) * self.run.subjects
        if points > MAX_POINTS or jobs > MAX_JOBS:
            raise InputError(
                f"{points:,} grid points make {jobs:,} runs of one subject. The limits are "
                f"{MAX_POINTS:,} and {MAX_JOBS:,}. Vary fewer values, or lower run.subjects."
            )
        for name in (*self.learners, *self.conditions):
            if (
                not name
                or "/" in name
                or name in ("learner", "condition", "subject", "phase", "input_rows")
            ):
                raise InputError(f"{name!r} cannot name a learner or a condition.")

    def _typed(self, axis: str, listed: list[Any], first: Flat) -> list[Any]:
        """An axis's values with their proper type, each once."""
        keys, learner = axis.split("+"), next(iter(self.learners))
        points = (first | dict.fromkeys(keys, value) for value in listed)
        return list(dict.fromkeys(self.settings(learner, p).by_key[keys[0]] for p in points))
