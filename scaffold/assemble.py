"""From outcomes to one labelled tree of datasets."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from importlib.metadata import version

import numpy as np
import xarray as xr

from scaffold import __version__
from scaffold.experiment import Entry, Experiment
from scaffold.job import Outcome
from scaffold.result import FORMAT_VERSION, Result
from scaffold.schedule import Array

PACKAGES = ("brian2", "numba", "numpy", "scipy", "xarray")


def assemble(experiment: Experiment, outcomes: Mapping[str, Outcome]) -> Result:
    pairs = [(entry, outcomes[entry.job.key]) for entry in experiment.entries]
    root = _summary(experiment, pairs)
    values, unfixed = experiment.common_values(experiment.learners)
    failures = [
        experiment.points[entry.point]
        | {"learner": entry.learner, "condition": entry.condition}
        | {"subject": entry.job.subject.number, "error": f"{type(o.error).__name__}: {o.error}"}
        for entry, o in pairs
        if o.error
    ]
    root.attrs = {
        "format_version": FORMAT_VERSION,
        "protocol": experiment.task.name,
        "seed": experiment.run.seed,
        "engine": experiment.engine,
        "settings": experiment.toml(),
        "tokens": json.dumps(experiment.entries[0].tokens),
        "values": json.dumps({key: values[key] for key in values if key not in unfixed}),
        "inputs": json.dumps(experiment.inputs),
        "versions": json.dumps(
            {"scaffold": __version__} | {name: version(name) for name in PACKAGES}
        ),
        "failures": json.dumps(failures),
    }
    members: dict[str, dict[int, dict]] = defaultdict(dict)
    per_first_value = len(experiment.points) // len(next(iter(experiment.axes.values()), [0]))
    for entry, outcome in pairs:
        index = entry.point // per_first_value if experiment.axes else entry.job.subject.number
        for group, variables in outcome.details.items():
            members[f"{entry.learner}/{entry.condition}/{group}"][index] = variables
    groups = {}
    for path, found in members.items():
        trials = "correct" in next(iter(found.values()))
        along = "grid_index" if experiment.axes else "subject" if trials else "recorded_subject"
        groups[path] = _stack(list(found.values()), along).assign_coords({along: list(found)})
    return Result(xr.DataTree.from_dict({"/": root, **groups}))


def _summary(experiment: Experiment, pairs: Sequence[tuple[Entry, Outcome]]) -> xr.Dataset:
    """A variable for each measure. Where a job does not exist or failed, all are missing."""
    phases = list(dict.fromkeys(phase for _, outcome in pairs for phase in outcome.measures))
    learners, conditions = list(experiment.learners), list(experiment.conditions)
    shape = (
        len(experiment.points),
        len(learners),
        len(conditions),
        experiment.run.subjects,
        len(phases),
    )
    columns: dict[str, Array] = {}
    for entry, outcome in pairs:
        cell = (entry.point, learners.index(entry.learner), conditions.index(entry.condition))
        for phase, measures in outcome.measures.items():
            for name, value in (measures | entry.drawn).items():
                if name not in columns:
                    text = isinstance(value, str)
                    columns[name] = np.full(shape, "", object) if text else np.full(shape, np.nan)
                columns[name][(*cell, entry.job.subject.number, phases.index(phase))] = value
    coords: dict[str, list] = experiment.axes | {
        "learner": learners,
        "condition": conditions,
        "subject": list(range(experiment.run.subjects)),
        "phase": phases,
    }
    sizes = [len(labels) for labels in coords.values()]
    return xr.Dataset({n: (list(coords), x.reshape(sizes)) for n, x in columns.items()}, coords)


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
