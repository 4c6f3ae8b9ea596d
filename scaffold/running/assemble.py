"""From outcomes to one labelled tree of datasets."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from scaffold.core.schedule import Array
from scaffold.core.settings.section import Flat, under
from scaffold.results import predictions
from scaffold.results.result import Result
from scaffold.results.storage import FORMAT_VERSION
from scaffold.running import provenance
from scaffold.running.experiment import Entry, Experiment
from scaffold.running.job import Outcome
from scaffold.running.request import POINT, Request

log = logging.getLogger("scaffold")

WIDE = 0.5  # for the interval of a sensitivity index, which is a share

type Pairs = Sequence[tuple[Entry, Outcome]]
type Variables = dict[str, Any]  # by name: the names of its dimensions, and its values


def assemble(experiment: Experiment, outcomes: dict[str, Outcome]) -> Result:
    """Build an experiment's result from the outcomes of its jobs, which are given by key."""
    request = experiment.request
    pairs = [(entry, outcomes[entry.job.key]) for entry in experiment.entries]
    root = _summary(request, pairs)
    _point_out_flat_lines(root, request)
    root.attrs = {
        "format_version": FORMAT_VERSION,
        "failures": json.dumps(list(_failures(request, pairs))),
        "dt_ms": json.dumps(list(_time_steps(experiment))),
        **provenance.attributes(experiment, outcomes),
    }
    groups = _detail_groups(request, pairs)
    rows = _input_rows(experiment)
    if rows and not request.axes and not under(request.drawn, "task."):
        groups[predictions.GROUP] = predictions.pack(rows)
    result = Result(xr.DataTree.from_dict({"/": root, **groups}), learners=request.learners)
    if request.has_indices:
        _point_out_wide_intervals(result.sensitivity)
    return result


def _failures(request: Request, pairs: Pairs) -> Iterator[Flat]:
    """Yield a row for each job that failed."""
    for entry, outcome in pairs:
        if outcome.error:
            yield _group_labels(request, entry) | {
                "subject": entry.job.subject.number,
                "error": f"{type(outcome.error).__name__}: {outcome.error}",
            }


def _input_rows(experiment: Experiment) -> dict[str, pd.DataFrame]:
    """Return the rows that the task read from the user's files, for each condition with any."""
    tasks = {group.condition: group.settings.task for group in experiment.groups}
    rows = {condition: task.rows() for condition, task in tasks.items()}
    return {condition: table for condition, table in rows.items() if table is not None}


def _group_labels(request: Request, entry: Entry) -> Flat:
    """Say which point, learner and condition a job belongs to."""
    group = entry.group
    point = {POINT: group.point} if request.design else {}
    return (
        point
        | request.points[group.point]
        | {"learner": group.learner, "condition": group.condition}
    )


def _time_steps(experiment: Experiment) -> Iterator[Flat]:
    """Yield a row for each group that has time steps, or each subject if settings are drawn."""
    request = experiment.request
    for entry in experiment.entries:
        job = entry.job
        if request.drawn or job.subject.number == request.run.first_subject:
            steps = job.learner.time_steps(job.settings)
            subject = {"subject": job.subject.number} if request.drawn else {}
            if steps:
                yield _group_labels(request, entry) | subject | steps


def _point_out_wide_intervals(indices: pd.DataFrame) -> None:
    """Warn of measures whose sensitivity indices are too uncertain to be of use."""
    widths = (indices.total_high - indices.total_low).groupby(indices.measure).median()
    wide = widths.index[widths > WIDE]
    if len(wide):
        log.warning(
            f"The indices of {', '.join(wide)} have intervals too wide to tell which settings "
            "matter. Raise --points."
        )


def _summary(request: Request, pairs: Pairs) -> xr.Dataset:
    """Return a dataset with a variable for each measure."""
    phases = _phase_names(pairs)
    coords = {axis: _as_one_type(values) for axis, values in request.axes.items()}
    coords["learner"] = list(request.learners)
    coords["condition"] = list(request.conditions)
    coords["subject"] = list(request.run.subject_numbers)
    coords["phase"] = phases
    shape = [len(labels) for labels in coords.values()]
    variables = {
        name: (list(coords), values.reshape(shape))
        for name, values in _measure_arrays(request, pairs, phases).items()
    }
    design = {axis: (POINT, _as_one_type(values)) for axis, values in request.design.items()}
    return xr.Dataset(variables, coords | design)


def _measure_arrays(request: Request, pairs: Pairs, phases: list[str]) -> dict[str, Array]:
    """Return each measure by point, learner, condition, subject and phase.

    Where a job does not exist or failed, all are missing.
    """
    learners = list(request.learners)
    conditions = list(request.conditions)
    shape = (len(request.points), len(learners), len(conditions), request.run.subjects, len(phases))
    arrays: dict[str, Array] = {}
    for entry, outcome in pairs:
        job = entry.job
        job_index = (
            entry.group.point,
            learners.index(entry.group.learner),
            conditions.index(entry.group.condition),
            job.subject.number - request.run.first_subject,
        )
        drawn = {key: job.settings.by_key[key] for key in request.drawn}
        labels = drawn | job.settings.task.subject_labels()
        for phase, measures in outcome.measures.items():
            index = (*job_index, phases.index(phase))
            for name, value in (measures | labels).items():
                if name not in arrays:
                    is_text = isinstance(value, str)
                    arrays[name] = np.full(shape, "", object) if is_text else np.full(shape, np.nan)
                arrays[name][index] = value
    return arrays


def _as_one_type(values: list[Any]) -> list[Any]:
    """Convert values to one type, as an array needs. `dt_ms = auto, 0.1` has text and numbers."""
    return np.array(values).tolist()


def _phase_names(pairs: Pairs) -> list[str]:
    """List the names of all phases, in order."""
    by_job = [list(outcome.measures) for _, outcome in pairs]
    by_job.sort(key=len, reverse=True)  # the longest leads, since a shorter may lack the first
    return list(dict.fromkeys(chain.from_iterable(by_job)))


def _point_out_flat_lines(root: xr.Dataset, request: Request) -> None:
    """Warn of an axis along which no result changes.

    No check beforehand can know this of, say, a learner that is a plain function.
    """
    root = root.drop_vars(request.design)
    for axis, values in request.axes.items():
        first_repeated = root.isel({axis: [0] * len(values)}).drop_vars(axis)
        if len(values) > 1 and root.drop_vars(axis).equals(first_repeated):
            varied = ", ".join(request.design) or axis
            log.warning(f"Every result is exactly the same at every value of {varied}.")


def _detail_groups(request: Request, pairs: Pairs) -> dict[str, xr.Dataset]:
    """Return the trials and the learners' recordings, by their path in the tree.

    They are stacked by subject for a run, and along the first axis for a sweep.
    """
    by_path: dict[str, dict[int, Variables]] = defaultdict(dict)
    first_axis = next(iter(request.axes.values()), [0])
    points_per_first_value = len(request.points) // len(first_axis)
    for entry, outcome in pairs:
        group = entry.group
        index = group.point // points_per_first_value if request.axes else entry.job.subject.number
        for name, variables in outcome.details.items():
            by_path[f"{group.learner}/{group.condition}/{name}"][index] = variables

    groups = {}
    for path, members in by_path.items():
        first = next(iter(members.values()))
        if request.axes:
            groups[path] = _stack(members, "grid_index")
        elif "correct" in first:  # trials, which list even a subject who lacks this phase
            no_trials = {name: (dims, values[:0]) for name, (dims, values) in first.items()}
            everybody = {n: members.get(n, no_trials) for n in request.run.subject_numbers}
            groups[path] = _stack(everybody, "subject")
        else:
            groups[path] = _stack(members, "recorded_subject")
    return groups


def _stack(members: dict[int, Variables], along: str) -> xr.Dataset:
    """Stack the members' variables along a new dimension, whose labels are the members' keys."""
    first = next(iter(members.values()))
    variables = {}
    for name, (dims, values) in first.items():
        if dims == (name,):  # the labels of a dimension
            variables[name] = (dims, values)
        else:
            arrays = [member[name][1] for member in members.values()]
            variables[name] = ((along, *dims), _padded(arrays))
    return xr.Dataset(variables).assign_coords({along: list(members)})


def _padded(arrays: Sequence[Array]) -> Array:
    """Stack arrays, filling out the smaller ones with NaN or empty text."""
    shapes = {array.shape for array in arrays}
    if len(shapes) == 1:
        return np.stack(arrays)
    shape = (len(arrays), *np.max(list(shapes), axis=0))
    if arrays[0].dtype.kind == "U":
        stacked = np.full(shape, "", np.result_type(*arrays))
    else:
        stacked = np.full(shape, np.nan, np.result_type(arrays[0], np.float32))
    for target, array in zip(stacked, arrays, strict=True):
        corner = tuple(slice(length) for length in array.shape)
        target[corner] = array
    return stacked
