"""What the user asked for, sorted out: fixed, drawn and varied settings, and the conditions."""

import math
from collections.abc import Iterable
from copy import copy
from itertools import product
from typing import Any, Self, get_origin

import numpy as np
from pydantic import ValidationError

from scaffold.core.errors import InputError, unknown
from scaffold.core.learner import Learner
from scaffold.core.seeds import Subject
from scaffold.core.settings.draws import draw, is_drawn, parameter_of, reshaped
from scaffold.core.settings.grid import MAX_POINTS, axis_values, listed_values
from scaffold.core.settings.ranges import Range, Sampling, sample
from scaffold.core.settings.schema import Schema
from scaffold.core.settings.section import Flat, under, without
from scaffold.core.settings.shared import PAIR, Run, Settings

MAX_JOBS = 1_000_000
POINT = "point"  # the one axis of a design
WAYS = ("vary.", "ranges.", "design.")

type Columns = dict[str, list[Any]]  # values by axis, which is one key or several joined by `+`


class Request:
    """Beside settings, `chosen` has own conditions under `conditions.NAME.`, and a sweep's points.

    Those are a grid under `vary.`, columns under `design.`, or `ranges.` with `sampling.`.

    Attributes:
        axes: The dimensions of the result. A design has only POINT, and a run has none.
        design: The columns of a design, given or sampled; empty for a grid.
        points: The values of the varied settings at each point.
    """

    def __init__(self, schema: Schema, chosen: Flat) -> None:
        self.schema, self.chosen = schema, chosen
        self.fixed = without(chosen, *WAYS, "sampling.", "conditions.")
        self.drawn = {key: value for key, value in self.fixed.items() if is_drawn(value)}
        if any(key.startswith("run.") for key in self.drawn):
            raise InputError("The run.* settings are the cohort's, and cannot be drawn by subject.")
        vary, ranges, design = (under(chosen, way) for way in WAYS)
        if sum(map(bool, (vary, ranges, design))) > 1:
            raise InputError("Give only one of --vary, --range and --design, model file included.")
        self.ranges = {a: Range.parse(a, text, self._types(a)) for a, text in ranges.items()}
        self.sampling = self._sampling(under(chosen, "sampling."))
        given = {axis: axis_values(axis, v, self._types(axis)) for axis, v in vary.items()}
        given |= {axis: listed_values(axis, v) for axis, v in design.items() if self._types(axis)}
        given |= {axis: [span.at(0.5)] for axis, span in self.ranges.items()}
        self.varied = [key for axis in given for key in axis.split("+")]
        for key in self.varied:
            if self.varied.count(key) > 1:
                raise InputError(f"{key} is varied twice.")
            if key in self.drawn:
                raise InputError(
                    f"{key} is both varied and drawn. Vary {key}.centre or {key}.spread instead."
                )
        self.own_conditions = self._own_conditions(under(chosen, "conditions."))

        first = by_key({axis: listed[0] for axis, listed in given.items()})
        anyone = next(iter(schema.learners))
        self.run: Run = schema.resolve(anyone, self.choices(first, Subject(0, 0))).run
        self.learners = {name: self._learner(name) for name in self.run.learners}
        self.conditions = {name: self._overlay(name) for name in self.run.conditions}
        self._check_size(self._size(given, grid=bool(vary)))
        for axis, span in self.ranges.items():
            self._typed(axis, [span.at(0), span.at(1)], first)
        if self.sampling:
            self._lay_out({}, sample(self.ranges, self.sampling, self.run.seed))
        elif ranges or design:
            self._lay_out({}, self._typed_design(given))
        else:
            self._lay_out({axis: self._typed(axis, v, first) for axis, v in given.items()}, {})

    def subject(self, number: int | None = None) -> Subject:
        """Return the subject with this number; by default the first."""
        return Subject(self.run.seed, self.run.first_subject if number is None else number)

    def choices(self, point: Flat, subject: Subject) -> Flat:
        """What is chosen for one subject at a point, before any condition."""
        if not self.drawn:
            return self.fixed | point
        drawn = {
            key: draw(key, text, subject, integer=self.schema.type_of(key) is int)
            for key, text in self.drawn_at(point).items()
        }
        plain = {key: value for key, value in point.items() if self.setting_of(key) == key}
        return self.fixed | drawn | plain

    def drawn_at(self, point: Flat) -> Flat:
        """The distributions, with any centre and spread that the point gives them."""
        return {key: reshaped(key, text, point) for key, text in self.drawn.items()}

    def setting_of(self, key: str) -> str:
        """A varied key, or the drawn setting whose centre or spread it is."""
        return stem if (stem := parameter_of(key)) in self.drawn else key

    def settings(
        self, learner: str, point: Flat, overlay: Flat | None = None, subject: int | None = None
    ) -> Settings:
        choices = self.choices(point, self.subject(subject))
        return self.schema.resolve(learner, choices | (overlay or {}))

    def at(self, points: list[Flat], changed: Flat | None = None) -> Request:
        """The same request at these points in place of its own. They are by axis."""
        columns = {f"design.{axis}": [point[axis] for point in points] for axis in points[0]}
        others = without(self.chosen, *WAYS, "sampling.")
        return Request(self.schema, others | columns | (changed or {}))

    def thinned(self, limit: int) -> Self:
        """With about this many of its points, evenly spread, and each setting's first and last."""
        if len(self.points) <= limit:
            return self
        fewer = copy(self)
        if self.design:
            ends = (pick(v) for v in self.design.values() for pick in (np.argmin, np.argmax))
            # At random, since an even step could fall in with a pattern in the rows.
            spread = np.random.default_rng(0).choice(len(self.points), limit, replace=False)
            kept = sorted({*spread, *ends})
            fewer._lay_out({}, {axis: [v[n] for n in kept] for axis, v in self.design.items()})
            return fewer
        sizes = {axis: len(values) for axis, values in self.axes.items()}
        while math.prod(sizes.values()) > limit and max(sizes.values()) > 2:
            sizes[max(sizes, key=sizes.__getitem__)] -= 1
        grid = {
            axis: [values[round(n)] for n in np.linspace(0, len(values) - 1, sizes[axis])]
            for axis, values in self.axes.items()
        }
        fewer._lay_out(grid, {})
        return fewer

    def _lay_out(self, grid: Columns, design: Columns) -> None:
        rows = zip(*design.values(), strict=True) if design else product(*grid.values())
        self.points = [by_key(dict(zip(design or grid, row, strict=True))) for row in rows]
        self.design = design
        self.axes: Columns = {POINT: list(range(len(self.points)))} if design else grid

    def _types(self, axis: str) -> list[Any]:
        """Those of the settings that an axis joins. Raises unless they can be varied."""
        types = []
        for key in axis.split("+"):
            stem = parameter_of(key)
            if stem in self.schema.fields and stem not in self.drawn:
                raise InputError(
                    f"{key} needs {stem} to be drawn, as in --set '{stem}=lognormal(1, 0.3)'."
                )
            types.append(float if stem in self.drawn else self.schema.type_of(key))
        if "+run." in f"+{axis}" or any(get_origin(kind) is tuple for kind in types):
            raise InputError(f"{axis} cannot be varied: it is a list, or it says who takes part.")
        return types

    def _sampling(self, given: Flat) -> Sampling | None:
        if given and not (self.ranges and "points" in given):
            raise InputError("--points and --no-indices go with --range, which needs --points.")
        try:
            return Sampling(**given) if given else None
        except ValidationError as errors:
            error = errors.errors()[0]
        raise InputError(f"{error['loc'][0]} = {error['input']!r} is not allowed. {error['msg']}.")

    def _size(self, given: Columns, grid: bool) -> int:
        if self.sampling:
            return self.sampling.size(len(given))
        lengths = [len(values) for values in given.values()]
        if not grid and len(set(lengths)) > 1:
            raise InputError("The columns of the design differ in length.")
        return math.prod(lengths if grid else lengths[:1])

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
        known = dict(PAIR)
        for owner in owners:
            for name, overlay in owner.controls.items():
                if known.setdefault(name, overlay) != overlay:
                    raise InputError(f"The condition {name!r} is taken: rename {owner.name}'s.")
        return known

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
                f"{points:,} points make {jobs:,} runs of one subject. The limits are "
                f"{MAX_POINTS:,} and {MAX_JOBS:,}. Vary fewer values, or lower run.subjects."
            )
        for name in (*self.learners, *self.conditions):
            if (
                not name
                or "/" in name
                or name in ("learner", "condition", "subject", "phase", POINT, "input_rows")
            ):
                raise InputError(f"{name!r} cannot name a learner or a condition.")

    def _typed(self, axis: str, listed: list[Any], first: Flat) -> list[Any]:
        """An axis's values with their proper type, each once."""
        points = (first | by_key({axis: value}) for value in listed)
        return list(dict.fromkeys(self._typed_point(point, [axis])[0] for point in points))

    def _typed_design(self, given: Columns) -> Columns:
        rows = []
        for number, row in enumerate(zip(*given.values(), strict=True), 1):
            try:
                rows.append(self._typed_point(by_key(dict(zip(given, row, strict=True))), given))
            except InputError as error:
                where = f"Row {number} of the design: " if number > 1 else ""
                raise InputError(f"{where}{error}") from None
        return dict(zip(given, map(list, zip(*rows, strict=True)), strict=True))

    def _typed_point(self, point: Flat, axes: Iterable[str]) -> list[Any]:
        values = self.settings(next(iter(self.learners)), point).by_key
        keys = (axis.partition("+")[0] for axis in axes)
        return [values[key] if key in values else float(point[key]) for key in keys]


def by_key(point: Flat) -> Flat:
    """From values by axis."""
    return {key: value for axis, value in point.items() for key in axis.split("+")}
