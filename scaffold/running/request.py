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
SWEEP_PREFIXES = ("vary.", "ranges.", "design.")  # the three ways to give a sweep's points
RESERVED_NAMES = ("learner", "condition", "subject", "phase", POINT, "input_rows")

type Columns = dict[str, list[Any]]  # values by axis, which is one key or several joined by `+`


class Request:
    """The user's choices for a run or a sweep, checked and sorted by kind.

    Beside settings, `chosen` has the user's own conditions under `conditions.NAME.`, and a sweep's
    points: a grid under `vary.`, columns under `design.`, or `ranges.` with `sampling.`.

    Attributes:
        fixed: The chosen settings that are the same at every point.
        drawn: Those of `fixed` that are distributions, from which each subject draws a value.
        varied: The keys of the settings that differ from point to point.
        conditions: For each condition that is run, the settings that it overrides.
        axes: The dimensions of the result. A design has only POINT, and a run has none.
        design: The columns of a design, given or sampled; empty for a grid.
        points: The values of the varied settings at each point.
    """

    def __init__(self, schema: Schema, chosen: Flat) -> None:
        self.schema = schema
        self.chosen = chosen
        self.fixed = without(chosen, *SWEEP_PREFIXES, "sampling.", "conditions.")
        self.drawn = {key: value for key, value in self.fixed.items() if is_drawn(value)}
        if any(key.startswith("run.") for key in self.drawn):
            raise InputError("The run.* settings are the cohort's, and cannot be drawn by subject.")

        grid = under(chosen, "vary.")
        ranges = under(chosen, "ranges.")
        design = under(chosen, "design.")
        if sum(map(bool, (grid, ranges, design))) > 1:
            raise InputError("Give only one of --vary, --range and --design, model file included.")
        self.ranges = {
            axis: Range.parse(axis, text, self._axis_types(axis)) for axis, text in ranges.items()
        }
        self.sampling = self._parse_sampling(under(chosen, "sampling."))
        columns = self._parse_columns(grid, design)
        self.varied = [key for axis in columns for key in axis.split("+")]
        self._check_varied()
        self.own_conditions = self._parse_conditions(under(chosen, "conditions."))

        first_point = by_key({axis: values[0] for axis, values in columns.items()})
        any_learner = next(iter(schema.learners))
        self.run: Run = schema.resolve(any_learner, self.choices(first_point, Subject(0, 0))).run
        self.learners = {name: self._learner(name) for name in self.run.learners}
        self.conditions = {name: self._overlay(name) for name in self.run.conditions}
        self._check_size(self._count_points(columns, is_grid=bool(grid)))
        self._check_names()
        for axis, span in self.ranges.items():  # both ends must be allowed values
            self._typed_axis(axis, [span.at(0), span.at(1)], first_point)

        if self.sampling:
            self._set_design(sample(self.ranges, self.sampling, self.run.seed))
        elif ranges or design:
            self._set_design(self._typed_design(columns))
        else:
            self._set_grid(self._typed_grid(columns, first_point))

    @property
    def first_learner(self) -> str:
        """The name of the first learner that takes part."""
        return next(iter(self.learners))

    @property
    def has_indices(self) -> bool:
        """Whether the points are sampled so as to give sensitivity indices."""
        return bool(self.sampling and self.sampling.indices)

    def subject(self, number: int | None = None) -> Subject:
        """Return the subject with this number; by default the first."""
        return Subject(self.run.seed, self.run.first_subject if number is None else number)

    def choices(self, point: Flat, subject: Subject) -> Flat:
        """Return what is chosen for one subject at a point, before any condition."""
        if not self.drawn:
            return self.fixed | point
        drawn = {
            key: draw(key, text, subject, integer=self.schema.type_of(key) is int)
            for key, text in self.drawn_at(point).items()
        }
        plain = {key: value for key, value in point.items() if self.setting_of(key) == key}
        return self.fixed | drawn | plain

    def drawn_at(self, point: Flat) -> Flat:
        """Return the distributions, with any centre and spread that the point gives them."""
        return {key: reshaped(key, text, point) for key, text in self.drawn.items()}

    def setting_of(self, key: str) -> str:
        """Return the drawn setting whose centre or spread this key is, or else the key itself."""
        setting = parameter_of(key)
        return setting if setting in self.drawn else key

    def settings(
        self, learner: str, point: Flat, overlay: Flat | None = None, subject: int | None = None
    ) -> Settings:
        """Return all of a learner's settings at a point, with a condition's `overlay` on top."""
        choices = self.choices(point, self.subject(subject))
        return self.schema.resolve(learner, choices | (overlay or {}))

    def at(self, points: list[Flat], changed: Flat | None = None) -> Request:
        """Return the same request at these points, given by axis, in place of its own."""
        columns = {f"design.{axis}": [point[axis] for point in points] for axis in points[0]}
        others = without(self.chosen, *SWEEP_PREFIXES, "sampling.")
        return Request(self.schema, others | columns | (changed or {}))

    def thinned(self, limit: int) -> Self:
        """Return the request with about `limit` points, evenly spread, and each setting's ends."""
        if len(self.points) <= limit:
            return self
        fewer = copy(self)
        if self.design:
            fewer._set_design(self._thinned_design(limit))
        else:
            fewer._set_grid(self._thinned_grid(limit))
        return fewer

    def _thinned_design(self, limit: int) -> Columns:
        # At random, since an even step could fall in with a pattern in the rows.
        kept = set(np.random.default_rng(0).choice(len(self.points), limit, replace=False))
        for values in self.design.values():
            kept |= {np.argmin(values), np.argmax(values)}
        rows = sorted(kept)
        return {axis: [values[row] for row in rows] for axis, values in self.design.items()}

    def _thinned_grid(self, limit: int) -> Columns:
        sizes = {axis: len(values) for axis, values in self.axes.items()}
        while math.prod(sizes.values()) > limit and max(sizes.values()) > 2:
            longest = max(sizes, key=lambda axis: sizes[axis])
            sizes[longest] -= 1
        grid = {}
        for axis, values in self.axes.items():
            positions = np.linspace(0, len(values) - 1, sizes[axis])
            grid[axis] = [values[round(position)] for position in positions]
        return grid

    def _set_grid(self, grid: Columns) -> None:
        """Take every combination of these values as a point. An empty grid has one point."""
        self.points: list[Flat] = [_point(grid, row) for row in product(*grid.values())]
        self.design: Columns = {}
        self.axes: Columns = grid

    def _set_design(self, design: Columns) -> None:
        """Take each row of these columns as a point."""
        self.points = [_point(design, row) for row in zip(*design.values(), strict=True)]
        self.design = design
        self.axes = {POINT: list(range(len(self.points)))}

    def _axis_types(self, axis: str) -> list[Any]:
        """Return the types of the settings that an axis joins. Refuse any that cannot be varied."""
        keys = axis.split("+")
        types = []
        for key in keys:
            setting = parameter_of(key)
            if setting in self.schema.fields and setting not in self.drawn:
                raise InputError(
                    f"{key} needs {setting} to be drawn, as in --set '{setting}=lognormal(1, 0.3)'."
                )
            types.append(float if setting in self.drawn else self.schema.type_of(key))
        is_run_setting = any(key.startswith("run.") for key in keys)
        is_list = any(get_origin(kind) is tuple for kind in types)
        if is_run_setting or is_list:
            raise InputError(f"{axis} cannot be varied: it is a list, or it says who takes part.")
        return types

    def _parse_sampling(self, given: Flat) -> Sampling | None:
        if not given:
            return None
        if not self.ranges or "points" not in given:
            raise InputError("--points and --no-indices go with --range, which needs --points.")
        try:
            return Sampling(**given)
        except ValidationError as errors:
            error = errors.errors()[0]
        raise InputError(f"{error['loc'][0]} = {error['input']!r} is not allowed. {error['msg']}.")

    def _parse_columns(self, grid: Flat, design: Flat) -> Columns:
        """Return the values that are given for each axis. For a range, that is its middle."""
        columns: Columns = {}
        for axis, given in grid.items():
            columns[axis] = axis_values(axis, given, self._axis_types(axis))
        for axis, given in design.items():
            self._axis_types(axis)  # for its checks
            columns[axis] = listed_values(axis, given)
        for axis, span in self.ranges.items():
            columns[axis] = [span.at(0.5)]
        return columns

    def _check_varied(self) -> None:
        for key in self.varied:
            if self.varied.count(key) > 1:
                raise InputError(f"{key} is varied twice.")
            if key in self.drawn:
                raise InputError(
                    f"{key} is both varied and drawn. Vary {key}.centre or {key}.spread instead."
                )

    def _count_points(self, columns: Columns, is_grid: bool) -> int:
        """Count the points without listing them, since they may be too many."""
        if self.sampling:
            return self.sampling.size(len(columns))
        lengths = [len(values) for values in columns.values()]
        if is_grid:
            return math.prod(lengths)
        if len(set(lengths)) > 1:
            raise InputError("The columns of the design differ in length.")
        return lengths[0] if lengths else 1

    def _learner(self, name: str) -> type[Learner]:
        if name not in self.schema.learners:
            raise unknown("learner", name, self.schema.learners)
        return self.schema.learners[name]

    def _parse_conditions(self, flat: Flat) -> dict[str, Flat]:
        """Group the `NAME.key` settings of the user's own conditions by name."""
        conditions: dict[str, Flat] = {}
        for name_and_key, value in flat.items():
            name, _, key = name_and_key.partition(".")
            self.schema.type_of(key)  # refuses an unknown key
            if key.startswith("run."):
                raise InputError(f"A condition cannot set {key}: all share one cohort.")
            if name in self._built_in_conditions():
                raise InputError(f"The condition {name!r} is built in. Give yours another name.")
            conditions.setdefault(name, {})[key] = value
        return conditions

    def _built_in_conditions(self) -> dict[str, Flat]:
        """Return sleep and wake, and the controls of the task and of every learner."""
        owners: list[Any] = [self.schema.task, *self.schema.learners.values()]
        known = dict(PAIR)
        for owner in owners:
            for name, overlay in owner.controls.items():
                if name in known and known[name] != overlay:
                    raise InputError(f"The condition {name!r} is taken: rename {owner.name}'s.")
                known.setdefault(name, overlay)
        return known

    def _overlay(self, name: str) -> Flat:
        """Return the settings that the condition of this name overrides."""
        known = self._built_in_conditions() | self.own_conditions
        if name not in known:
            raise unknown("condition", name, known)
        clashes = set(known[name]) & set(self.varied)
        if clashes and name not in PAIR:
            raise InputError(f"{clashes.pop()} cannot be varied: the condition {name!r} fixes it.")
        return known[name]

    def _check_size(self, points: int) -> None:
        jobs = points * len(self.learners) * len(self.conditions) * self.run.subjects
        if points > MAX_POINTS or jobs > MAX_JOBS:
            raise InputError(
                f"{points:,} points make {jobs:,} runs of one subject. The limits are "
                f"{MAX_POINTS:,} and {MAX_JOBS:,}. Vary fewer values, or lower run.subjects."
            )

    def _check_names(self) -> None:
        """Refuse a name that could not label a group in the saved result."""
        for name in (*self.learners, *self.conditions):
            if not name or "/" in name or name in RESERVED_NAMES:
                raise InputError(f"{name!r} cannot name a learner or a condition.")

    def _typed_grid(self, columns: Columns, first_point: Flat) -> Columns:
        return {
            axis: self._typed_axis(axis, values, first_point) for axis, values in columns.items()
        }

    def _typed_axis(self, axis: str, values: list[Any], first_point: Flat) -> list[Any]:
        """Check an axis's values, and return them with their proper type, each once."""
        typed = []
        for value in values:
            point = first_point | by_key({axis: value})
            typed.append(self._typed_value(axis, point, self._resolved(point)))
        return list(dict.fromkeys(typed))

    def _typed_design(self, columns: Columns) -> Columns:
        """Check each row of a design, and return the columns with their proper types."""
        typed: Columns = {axis: [] for axis in columns}
        for number, row in enumerate(zip(*columns.values(), strict=True), 1):
            point = _point(columns, row)
            try:
                resolved = self._resolved(point)
            except InputError as error:
                where = f"Row {number} of the design: " if number > 1 else ""
                raise InputError(f"{where}{error}") from None
            for axis in columns:
                typed[axis].append(self._typed_value(axis, point, resolved))
        return typed

    def _resolved(self, point: Flat) -> Flat:
        return self.settings(self.first_learner, point).by_key

    @staticmethod
    def _typed_value(axis: str, point: Flat, resolved: Flat) -> Any:
        key = axis.partition("+")[0]
        if key in resolved:
            return resolved[key]
        return float(point[key])  # the centre or the spread of a distribution


def by_key(point: Flat) -> Flat:
    """Turn values by axis into values by key, since an axis such as `a+b` sets several."""
    return {key: value for axis, value in point.items() for key in axis.split("+")}


def _point(axes: Iterable[str], values: Iterable[Any]) -> Flat:
    """Return the settings at which each axis has its one of these values."""
    return by_key(dict(zip(axes, values, strict=True)))
