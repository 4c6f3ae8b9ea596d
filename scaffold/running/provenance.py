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
            "ranges": {axis: str(span) for axis, span in request.ranges.items()},
            "indices": bool(request.sampling and request.sampling.indices),
        }
    return {
        "protocol": experiment.task.name,
        "seed": request.run.seed,
        "engine": experiment.engine,
        "settings": settings_toml(request, _each_job(experiment), experiment.inputs),
    } | {name: json.dumps(value) for name, value in as_json.items()}


def contents(experiment: Experiment) -> dict[str, Any]:
    """Enough to tell whether a later command covers all of this one."""
    request = experiment.request
    first = request.run.first_subject
    firsts = [entry for entry in experiment.entries if entry.job.subject.number == first]
    return {
        "task": experiment.task.__name__,
        "axes": request.axes,
        "design": sorted(request.design),
        "cohort": {"run.learners": [*request.learners], "run.conditions": [*request.conditions]},
        "subjects": request.run.subjects,
        "first_subject": first,
        "groups": sorted({entry.identity[:16] for entry in firsts}),
        "schedules": experiment.schedule_hashes,
        "code": {name: code.hash for name, code in experiment.code.items()},
    }


def common_values(experiment: Experiment) -> Flat:
    """The settings that hold for the whole experiment, before any condition."""
    values, unfixed = _base(experiment.request, _each_job(experiment))
    return {key: value for key, value in values.items() if key not in unfixed}


def settings_toml(
    request: Request, jobs: Iterable[tuple[Flat, Flat]] = (), inputs: Flat | None = None
) -> str:
    """Settings that repeat the experiment. They pin no default that depends on anything else."""
    first = request.points[0]
    bystanders: list[tuple[Flat, Flat]] = [
        (request.settings(name, first).by_key, {}) for name in request.schema.learners
    ]
    values, unfixed = _base(request, chain(jobs, bystanders))
    values |= _points(request) | own_conditions(request)
    values |= flatten({"release": __version__, "inputs": inputs or {}}, "provenance.")
    return to_toml(values, request.schema, unfixed, chosen=request.fixed)


def own_conditions(request: Request) -> Flat:
    """The user's conditions as a file has them, with values of the proper type."""
    values: Flat = {}
    learner = next(iter(request.learners))
    for name, overlay in request.own_conditions.items():
        checked = request.settings(learner, request.points[0], overlay).by_key
        values |= {f"conditions.{name}.{key}": checked[key] for key in overlay}
    return values


def changes_since(saved: Flat, experiment: Experiment) -> Iterator[str]:
    """Why a saved `settings.toml`, whose provenance this is, may not give the same numbers."""
    if saved.get("release", __version__) != __version__:
        yield f"These settings were saved by release {saved['release']}, and this is {__version__}."
    for file, sha256 in under(saved, "inputs.").items():
        if experiment.inputs.get(file, sha256) != sha256:
            yield f"{file} has changed since these settings were saved."


def _points(request: Request) -> Flat:
    if request.sampling:
        ranges = {axis: str(span) for axis, span in request.ranges.items()}
        return flatten({"ranges": ranges, "sampling": request.sampling.model_dump()})
    return flatten({"design": request.design} if request.design else {"vary": request.axes})


def _each_job(experiment: Experiment) -> Iterator[tuple[Flat, Flat]]:
    """The different settings that jobs have, each with the overlay that is part of them."""
    request = experiment.request
    for entry in experiment.entries:
        if entry.job.subject.number == request.run.first_subject or request.drawn:
            yield entry.job.settings.by_key, entry.group.overlay


def _base(request: Request, jobs: Iterable[tuple[Flat, Flat]]) -> tuple[Flat, set[str]]:
    """The first learner's settings, and the keys on which some job differs by default."""
    values = request.settings(next(iter(request.learners)), request.points[0]).by_key
    unfixed = {
        key
        for by_key, overlay in jobs
        for key, value in values.items()
        if by_key.get(key) != value and key not in overlay
    }
    return values | request.drawn, (unfixed | set(request.varied)) - {*request.drawn, "run.engine"}
