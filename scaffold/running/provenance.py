"""What a result says about how it was made, so that it can be repeated and recognised."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from scaffold import __version__
from scaffold.core.settings.files import to_toml
from scaffold.core.settings.section import Flat, flatten, under
from scaffold.running.experiment import Experiment
from scaffold.running.job import Outcome
from scaffold.running.request import Request
from scaffold.running.runner import sample_checksums
from scaffold.running.users_code import versions

# A job's settings by key, and those of them that its condition or the sweep overrides.
type JobSettings = tuple[Flat, Flat]


def attributes(experiment: Experiment, outcomes: dict[str, Outcome]) -> dict[str, Any]:
    """Return the attributes for the root of the result."""
    request = experiment.request
    checksums = sample_checksums(experiment.entries, outcomes)
    as_json = {
        "tokens": experiment.entries[0].tokens,
        "values": common_values(experiment),
        "inputs": experiment.inputs,
        "versions": versions(),
        "contents": contents(experiment) | {"checksums": checksums},
        "alphabet_sizes": sorted({len(entry.tokens) for entry in experiment.entries}),
    }
    if request.design:
        as_json["design"] = {
            "settings": list(request.design),
            "ranges": _ranges_as_text(request),
            "indices": request.has_indices,
        }
    plain = {
        "protocol": experiment.task.name,
        "seed": request.run.seed,
        "engine": experiment.engine,
        "settings": settings_toml(request, _job_settings(experiment), experiment.inputs),
    }
    return plain | {name: json.dumps(value) for name, value in as_json.items()}


def contents(experiment: Experiment) -> dict[str, Any]:
    """Describe an experiment well enough to tell whether a later command covers all of it."""
    request = experiment.request
    first = request.run.first_subject
    first_entries = [entry for entry in experiment.entries if entry.job.subject.number == first]
    return {
        "task": experiment.task.__name__,
        "axes": request.axes,
        "design": sorted(request.design),
        "cohort": {"run.learners": [*request.learners], "run.conditions": [*request.conditions]},
        "subjects": request.run.subjects,
        "first_subject": first,
        "groups": sorted({entry.identity[:16] for entry in first_entries}),
        "schedules": experiment.schedule_hashes,
        "code": {name: code.hash for name, code in experiment.code.items()},
    }


def common_values(experiment: Experiment) -> Flat:
    """Return the settings that hold for the whole experiment, before any condition."""
    values, unfixed = _base_settings(experiment.request, _job_settings(experiment))
    return {key: value for key, value in values.items() if key not in unfixed}


def settings_toml(
    request: Request, jobs: Iterable[JobSettings] = (), inputs: Flat | None = None
) -> str:
    """Return a settings file that repeats the experiment.

    It pins no default that depends on anything else, such as the learner.
    """
    # Learners that take no part count too, since the user may choose one with this file.
    all_learners: list[JobSettings] = [
        (request.settings(name, request.points[0]).by_key, {}) for name in request.schema.learners
    ]
    values, unfixed = _base_settings(request, chain(jobs, all_learners))
    values |= _sweep_settings(request) | own_conditions(request)
    values |= flatten({"release": __version__, "inputs": inputs or {}}, "provenance.")
    return to_toml(values, request.schema, unfixed, chosen=request.fixed)


def own_conditions(request: Request) -> Flat:
    """Return the user's conditions as a file has them, with values of the proper type."""
    values: Flat = {}
    for name, overlay in request.own_conditions.items():
        checked = request.settings(request.first_learner, request.points[0], overlay).by_key
        values |= {f"conditions.{name}.{key}": checked[key] for key in overlay}
    return values


def changes_since(saved: Flat, experiment: Experiment) -> Iterator[str]:
    """Say why a `settings.toml` with this `saved` provenance may not give the same numbers."""
    if saved.get("release", __version__) != __version__:
        yield f"These settings were saved by release {saved['release']}, and this is {__version__}."
    for file, sha256 in under(saved, "inputs.").items():
        if experiment.inputs.get(file, sha256) != sha256:
            yield f"{file} has changed since these settings were saved."


def _sweep_settings(request: Request) -> Flat:
    """Return a sweep's points as a settings file has them."""
    if request.sampling:
        sampling = request.sampling.model_dump()
        return flatten({"ranges": _ranges_as_text(request), "sampling": sampling})
    if request.design:
        return flatten({"design": request.design})
    return flatten({"vary": request.axes})


def _ranges_as_text(request: Request) -> dict[str, str]:
    return {axis: str(span) for axis, span in request.ranges.items()}


def _job_settings(experiment: Experiment) -> Iterator[JobSettings]:
    """Yield the different settings that jobs have, each with the overlay that is part of them."""
    request = experiment.request
    for entry in experiment.entries:
        if entry.job.subject.number == request.run.first_subject or request.drawn:
            yield entry.job.settings.by_key, entry.group.overlay


def _base_settings(request: Request, jobs: Iterable[JobSettings]) -> tuple[Flat, set[str]]:
    """Return the first learner's settings, and the keys that have no one value for all jobs.

    Those are the varied keys, and any on which some job differs by default.
    """
    values = request.settings(request.first_learner, request.points[0]).by_key
    unfixed = set(request.varied)
    for job_values, overlay in jobs:
        for key, value in values.items():
            if job_values.get(key) != value and key not in overlay:
                unfixed.add(key)
    unfixed -= {*request.drawn, "run.engine"}
    return values | request.drawn, unfixed
