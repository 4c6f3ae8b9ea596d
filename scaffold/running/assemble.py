"""From outcomes to one labelled tree of datasets."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence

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

WIDE = 0.5  # for the interval of an index, which is a share

type Pairs = Sequence[tuple[Entry, Outcome]]


def assemble(experiment: Experiment, outcomes: dict[str, Outcome]) -> Result:
    request = experiment.request
    pairs = [(entry, outcomes[entry.job.key]) for entry in experiment.entries]
    root = _summary(request, pairs)
    _point_out_flat_lines(root, request)
    failures = [
        _group_labels(request, entry)
        | {"subject": entry.job.subject.number, "error": f"{type(o.error).__name__}: {o.error}"}
        for entry, o in pairs
        if o.error
    ]
    root.attrs = {"format_version": FORMAT_VERSION, "failures": json.dumps(failures)}
    root.attrs["dt_ms"] = json.dumps(list(_time_steps(experiment)))
    root.attrs |= provenance.attributes(experiment, outcomes)
    groups = _groups(request, pairs)
    tasks = {group.condition: group.settings.task for group in experiment.groups}
    rows = {name: table for name, task in tasks.items() if (table := task.rows()) is not None}
    if rows and not request.axes and not under(request.drawn, "task."):
        groups[predictions.GROUP] = predictions.pack(rows)
    result = Result(xr.DataTree.from_dict({"/": root, **groups}), learners=request.learners)
    if request.sampling and request.sampling.indices:
        _point_out_wide_intervals(result.sensitivity)
    return result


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
    widths = (indices.total_high - indices.total_low).groupby(indices.measure).median()
    if len(wide := widths.index[widths > WIDE]):
        log.warning(
            f"The indices of {', '.join(wide)} have intervals too wide to tell which settings "
            "matter. Raise --points."
        )


def _summary(request: Request, pairs: Pairs) -> xr.Dataset:
    """A variable for each measure. Where a job does not exist or failed, all are missing."""
    phases = _in_order([list(outcome.measures) for _, outcome in pairs])
    learners, conditions = list(request.learners), list(request.conditions)
    shape = (len(request.points), len(learners), len(conditions), request.run.subjects, len(phases))
    columns: dict[str, Array] = {}
    for entry, outcome in pairs:
        group, job = entry.group, entry.job
        cell = (group.point, learners.index(group.learner), conditions.index(group.condition))
        drawn = {key: job.settings.by_key[key] for key in request.drawn}
        labels = drawn | job.settings.task.subject_labels()
        for phase, measures in outcome.measures.items():
            place = (*cell, job.subject.number - request.run.first_subject, phases.index(phase))
            for name, value in (measures | labels).items():
                if name not in columns:
                    text = isinstance(value, str)
                    columns[name] = np.full(shape, "", object) if text else np.full(shape, np.nan)
                columns[name][place] = value
    # An axis such as `dt_ms = auto, 0.1` has both text and numbers, and an array holds one kind.
    coords: dict[str, list] = {axis: np.array(v).tolist() for axis, v in request.axes.items()}
    coords |= {"learner": learners, "condition": conditions}
    coords |= {"subject": list(request.run.subject_numbers), "phase": phases}
    sizes = [len(labels) for labels in coords.values()]
    design = {axis: (POINT, np.array(values).tolist()) for axis, values in request.design.items()}
    variables = {name: (list(coords), x.reshape(sizes)) for name, x in columns.items()}
    return xr.Dataset(variables, coords | design)


def _in_order(each: list[list[str]]) -> list[str]:
    """The names of all phases. The longest list leads, since a shorter may lack the first."""
    return list(
        dict.fromkeys(name for names in sorted(each, key=len, reverse=True) for name in names)
    )


def _point_out_flat_lines(root: xr.Dataset, request: Request) -> None:
    """What no check beforehand can know, as of a learner that is a plain function."""
    root = root.drop_vars(request.design)
    for axis, values in request.axes.items():
        first = root.isel({axis: [0] * len(values)}).drop_vars(axis)
        if len(values) > 1 and root.drop_vars(axis).equals(first):
            varied = ", ".join(request.design) or axis
            log.warning(f"Every result is exactly the same at every value of {varied}.")


def _groups(request: Request, pairs: Pairs) -> dict[str, xr.Dataset]:
    """Trials and learners' insides: by subject for a run, and along the first axis for a sweep."""
    members: dict[str, dict[int, dict]] = defaultdict(dict)
    per_first_value = len(request.points) // len(next(iter(request.axes.values()), [0]))
    for entry, outcome in pairs:
        group = entry.group
        index = group.point // per_first_value if request.axes else entry.job.subject.number
        for name, variables in outcome.details.items():
            members[f"{group.learner}/{group.condition}/{name}"][index] = variables
    groups = {}
    for path, found in members.items():
        along = "grid_index" if request.axes else "recorded_subject"
        if "correct" in (first := next(iter(found.values()))) and not request.axes:
            none = {name: (dims, values[:0]) for name, (dims, values) in first.items()}
            along, found = "subject", {n: found.get(n, none) for n in request.run.subject_numbers}
        groups[path] = _stack(list(found.values()), along).assign_coords({along: list(found)})
    return groups


def _stack(members: Sequence[dict], along: str) -> xr.Dataset:
    return xr.Dataset(
        {
            name: (dims, first)
            if dims == (name,)  # the labels of a dimension
            else ((along, *dims), _padded([member[name][1] for member in members]))
            for name, (dims, first) in members[0].items()
        }
    )


def _padded(arrays: Sequence[Array]) -> Array:
    """Stack arrays, filling out the smaller ones with NaN or empty text."""
    shapes = {array.shape for array in arrays}
    if len(shapes) == 1:
        return np.stack(arrays)
    text = arrays[0].dtype.kind == "U"
    dtype = np.result_type(*arrays) if text else np.result_type(arrays[0], np.float32)
    stacked = np.full((len(arrays), *np.max(list(shapes), axis=0)), "" if text else np.nan, dtype)
    for target, array in zip(stacked, arrays, strict=True):
        target[tuple(map(slice, array.shape))] = array
    return stacked
