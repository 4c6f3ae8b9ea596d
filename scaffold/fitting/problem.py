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
from scaffold.fitting.search import POINTS_A_SETTING, Search
from scaffold.fitting.targets import GroupResults
from scaffold.running.checks import review
from scaffold.running.experiment import Experiment
from scaffold.running.provenance import own_conditions
from scaffold.running.request import Request, by_key

log = logging.getLogger("scaffold")

CHECKED = 8  # points at which the settings are checked for doing nothing


class Problem:
    """Without `targets`, the task's reaction times are fitted.

    Attributes:
        chosen: The user's own request.
        request: The same in the conditions that the data are about.
        sample: An experiment at a few points of the ranges.
    """

    def __init__(
        self,
        chosen: Request,
        explicit: Collection[str],
        targets: pd.DataFrame | None,
        budget: int | None,
        local: bool,
    ) -> None:
        if not chosen.ranges:
            raise InputError("A fit needs a range, as in --range sleep.compression=log:5:640.")
        if chosen.sampling:
            raise InputError("These settings are a sweep's: remove [sampling] from the model file.")
        if len(chosen.learners) > 1:
            raise InputError("A fit is of one learner: give one --learner.")
        task = chosen.settings(next(iter(chosen.learners)), chosen.points[0]).task
        if targets is None and not getattr(task, "rt", ""):
            raise InputError("A fit needs data: give --target, or for sequence, --rt.")
        self.chosen, self.ranges, self.seed = chosen, chosen.ranges, chosen.run.seed
        conditions = _conditions(chosen, targets, "run.conditions" in explicit)
        self.request = Request(chosen.schema, chosen.chosen | {"run.conditions": conditions})
        self.objective: Objective = (
            ReactionTimes(chosen.run.subject_numbers, task.has_participants)
            if targets is None
            else GroupResults(targets, chosen.run.subject_numbers)
        )
        budget = POINTS_A_SETTING * len(self.ranges) if budget is None else budget
        self.search = Search(self.ranges, self.objective, budget, self.seed)
        self.sample = self._sample(local)
        for notice in review(self.sample, explicit):
            log.warning(notice)

    @property
    def identity(self) -> str:
        """Of all that decides the answer, but for the budget."""
        first = self.sample.entries[0]
        groups = {entry.group.condition: entry.group.overlay for entry in self.sample.entries}
        ranges = [(axis, str(span)) for axis, span in self.ranges.items()]
        fixed = without(first.group.settings.by_key, "run.engine", *self.request.varied)
        parts = (ranges, fixed, self.request.drawn, groups, self.objective.identity)
        schedules = [
            entry.job.schedule_hash for entry in self.sample.entries if not entry.group.point
        ]
        return digest(*parts, self.sample.inputs, first.job.code.hash, schedules)

    def best_settings(self, point: Flat) -> Flat:
        """What was chosen and what was fitted, with no default among them."""
        request, point = self.chosen, by_key(point)
        checked = request.settings(next(iter(request.learners)), point).by_key
        values = {key: checked[key] for key in request.fixed | point if key in checked}
        return values | request.drawn_at(point) | own_conditions(request)

    def best_toml(self, point: Flat) -> str:
        fitted = f"# Fitted: {', '.join(self.request.varied)}. The rest was chosen.\n"
        best = self.best_settings(point)
        return fitted + to_toml(best, self.request.schema, chosen=best).removeprefix("\n")

    def _sample(self, local: bool) -> Experiment:
        """Points that cannot work are left to the search, unless all are such."""
        working, errors = [], []
        ends = [{axis: span.at(end) for axis, span in self.ranges.items()} for end in (0, 1)]
        inside = (point_at(self.ranges, place) for place in self.search.cover)
        for point in (*ends, *inside):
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


def _conditions(chosen: Request, targets: pd.DataFrame | None, explicit: bool) -> list[str]:
    given = list(chosen.conditions)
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
