"""A fit before any work: what is fitted to what, checked as a sweep would be."""

import logging
from collections.abc import Collection

import pandas as pd

from scaffold.core.errors import InputError
from scaffold.core.hashes import digest
from scaffold.core.settings.files import to_toml
from scaffold.core.settings.ranges import point_at
from scaffold.core.settings.section import Flat, without
from scaffold.fitting.objective import Objective
from scaffold.fitting.participants import ReactionTimes
from scaffold.fitting.search import BUDGET_PER_SETTING, Search
from scaffold.fitting.targets import GroupResults
from scaffold.running.checks import review_experiment
from scaffold.running.experiment import Experiment
from scaffold.running.provenance import own_conditions
from scaffold.running.request import Request, by_key

log = logging.getLogger("scaffold")

CHECKED = 8  # points at which the settings are checked for doing nothing


class Problem:
    """The ranges, the data and the search of one fit.

    Without `targets`, the task's reaction times are fitted.

    Attributes:
        users_request: What the user asked for.
        request: The same in the conditions that the data are about.
        sample: An experiment at a few points of the ranges.
    """

    def __init__(
        self,
        request: Request,
        explicit: Collection[str],
        targets: pd.DataFrame | None,
        budget: int | None,
        local: bool,
    ) -> None:
        _check_fittable(request)
        task = request.settings(request.first_learner, request.points[0]).task
        if targets is None and not getattr(task, "rt", ""):
            raise InputError("A fit needs data: give --target, or for sequence, --rt.")
        self.users_request = request
        self.ranges = request.ranges
        self.seed = request.run.seed
        conditions = _conditions(request, targets, "run.conditions" in explicit)
        self.request = Request(request.schema, request.chosen | {"run.conditions": conditions})

        self.objective: Objective
        if targets is None:
            self.objective = ReactionTimes(request.run.subject_numbers, task.has_participants)
        else:
            self.objective = GroupResults(targets, request.run.subject_numbers)
        if budget is None:
            budget = BUDGET_PER_SETTING * len(self.ranges)
        self.search = Search(self.ranges, self.objective, budget, self.seed)
        self.sample = self._sample(local)
        for notice in review_experiment(self.sample, explicit):
            log.warning(notice)

    @property
    def identity(self) -> str:
        """A hash of all that decides the answer, except for the budget."""
        entries = self.sample.entries
        first = entries[0]
        ranges = [(axis, str(span)) for axis, span in self.ranges.items()]
        fixed = without(first.group.settings.by_key, "run.engine", *self.request.varied)
        conditions = {entry.group.condition: entry.group.overlay for entry in entries}
        schedules = [entry.job.schedule_hash for entry in entries if entry.group.point == 0]
        return digest(
            ranges,
            fixed,
            self.request.drawn,
            conditions,
            self.objective.identity,
            self.sample.inputs,
            first.job.code.hash,
            schedules,
        )

    def best_settings(self, point: Flat) -> Flat:
        """Return the settings that were chosen and fitted, with no default among them."""
        request = self.users_request
        point = by_key(point)
        checked = request.settings(request.first_learner, point).by_key
        values = {key: checked[key] for key in request.fixed | point if key in checked}
        return values | request.drawn_at(point) | own_conditions(request)

    def best_toml(self, point: Flat) -> str:
        """Return `best_settings` as a settings file."""
        fitted = f"# Fitted: {', '.join(self.request.varied)}. The rest was chosen.\n"
        best = self.best_settings(point)
        return fitted + to_toml(best, self.request.schema, chosen=best).removeprefix("\n")

    def _sample(self, local: bool) -> Experiment:
        """Return an experiment at the first few points whose settings are allowed.

        Points that cannot work are left to the search, unless all are such.
        """
        working = []
        errors = []
        lowest = {axis: span.at(0) for axis, span in self.ranges.items()}
        highest = {axis: span.at(1) for axis, span in self.ranges.items()}
        inside = (point_at(self.ranges, place) for place in self.search.cover)
        for point in (lowest, highest, *inside):
            try:
                Experiment(self.request.at([point]), local)
            except InputError as error:
                errors.append(error)
                continue
            working.append(point)
            if len(working) == CHECKED:
                break
        if not working:
            raise errors[0]
        return Experiment(self.request.at(working), local)


def _check_fittable(request: Request) -> None:
    """Refuse a request that is not of one learner over some ranges."""
    if not request.ranges:
        raise InputError("A fit needs a range, as in --range sleep.compression=log:5:640.")
    if request.sampling:
        raise InputError("These settings are a sweep's: remove [sampling] from the model file.")
    if len(request.learners) > 1:
        raise InputError("A fit is of one learner: give one --learner.")


def _conditions(request: Request, targets: pd.DataFrame | None, explicit: bool) -> list[str]:
    """Return the conditions that the data are about. `explicit` says that the user named some."""
    given = list(request.conditions)
    if targets is not None:
        needed = list(targets.condition.unique())
        if explicit and set(given) != set(needed):
            raise InputError(f"The targets name the conditions ({', '.join(needed)}): give none.")
        return needed
    if explicit and len(given) > 1:
        raise InputError("Each participant's times are of one condition: give one --condition.")
    if len(given) > 1:
        log.warning(f"Fitting in the condition {given[0]!r}; --condition gives another.")
    return given[:1]
