"""`run` and `sweep`, for Python and for the command line."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, TypedDict, Unpack

from rich.console import Console
from rich.progress import Progress

from scaffold.assemble import assemble
from scaffold.choices import gather, task_for
from scaffold.cost import memory_limit
from scaffold.errors import InputError, unknown
from scaffold.execute import execute, seconds
from scaffold.experiment import Experiment
from scaffold.job import Outcome
from scaffold.journal import Journal, Owner, claim, default_folder
from scaffold.learners import MODULES, Learner
from scaffold.notices import notices
from scaffold.result import Result
from scaffold.tasks.base import Task

log = logging.getLogger("scaffold")


class Choices(TypedDict, total=False):
    """What to simulate. `settings` overrides `model`, and the others override both."""

    learners: Iterable[str | Learner]  # names, or functions of your own
    conditions: Iterable[str]
    subjects: int | None
    seed: int | None
    engine: str | None
    model: str | Path | None  # a TOML file, or a named model
    settings: Mapping[str, Any]  # as {"sleep.compression": 40}


def prepare(
    protocol: str | type[Task], vary: Mapping[str, Any] | None = None, **choices: Unpack[Choices]
) -> Experiment:
    """Check everything and list the jobs, without doing any."""
    for name in set(choices) - set(Choices.__annotations__):
        raise unknown("argument", name, Choices.__annotations__)
    chosen = gather(choices.get("model"), {**(choices.get("settings") or {}), "vary": vary or {}})
    own: dict[str, Learner] = {}
    for key, value in choices.items():
        if key == "learners" and value and not isinstance(value, str):
            value = [_name(learner, own) for learner in choices["learners"]]
        if key not in ("model", "settings") and value is not None:
            chosen[f"run.{key}"] = value
    experiment = Experiment(task_for(protocol), chosen, own)
    for notice in notices(experiment):
        log.warning(notice)
    return experiment


def run(
    protocol: str | type[Task],
    *,
    out: str | Path | bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    **choices: Unpack[Choices],
) -> Result:
    """Take a cohort through a protocol, keeping every trial.

    `out` is the folder to save to, or True for a new one under results/runs.
    """
    experiment = prepare(protocol, **choices)
    if experiment.axes:
        raise InputError(f"These settings vary {', '.join(experiment.axes)}: use sweep, not run.")
    if (size := 3 * sum(entry.cost.kept for entry in experiment.entries)) > memory_limit():
        raise InputError(
            f"Keeping every trial and weight would need {size / 1e9:,.1f} GB of memory. Lower "
            "run.subjects or record.snapshots, or use sweep, which keeps the summary only."
        )
    return _carry_out(experiment, out, overwrite, workers, scheduler=None)


def sweep(
    protocol: str | type[Task],
    vary: Mapping[str, Any] | None = None,
    *,
    out: str | Path | bool = True,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
    **choices: Unpack[Choices],
) -> Result:
    """Run a protocol at every combination of values, as in {"sleep.compression": [20, 80]}.

    Work is saved in `out` as it finishes, so the same call resumes, and a larger one reuses it.
    `scheduler` is a Dask client or address.
    """
    return _carry_out(prepare_sweep(protocol, vary, **choices), out, overwrite, workers, scheduler)


def prepare_sweep(
    protocol: str | type[Task], vary: Mapping[str, Any] | None, **choices: Unpack[Choices]
) -> Experiment:
    experiment = prepare(protocol, vary, **choices)
    if not experiment.axes:
        raise InputError("A sweep needs a setting to vary, as in --vary sleep.compression=20,80.")
    return experiment


def _name(learner: str | Learner, own: dict[str, Learner]) -> str:
    if isinstance(learner, str):
        return learner
    name = getattr(learner, "__name__", type(learner).__name__)
    if name in MODULES or own.setdefault(name, learner) is not learner:
        raise InputError(f"Two learners are called {name!r}. Give yours a name of its own.")
    return name


def _carry_out(
    experiment: Experiment, out: str | Path | bool, overwrite: bool, workers: int | None,
    scheduler: Any,
) -> Result:  # fmt: skip
    if out is False or out is None:
        return assemble(experiment, _outcomes(experiment, None, workers, scheduler))
    owner = Owner(experiment.identity, experiment.extent)
    folder = default_folder(owner) if out is True else Path(out)
    with claim(folder, owner, overwrite) as journal:
        result = assemble(experiment, _outcomes(experiment, journal, workers, scheduler))
        result.save(folder)
    return result


def _outcomes(
    experiment: Experiment, journal: Journal | None, workers: int | None, scheduler: Any
) -> dict[str, Outcome]:
    jobs = {entry.job.key: entry for entry in experiment.entries}
    outcomes = journal.read(set(jobs)) if journal else {}
    missing = [entry for key, entry in jobs.items() if key not in outcomes]
    if outcomes:
        log.warning(f"Reusing {len(outcomes):,} finished jobs; {len(missing):,} are left to do.")
    console = Console(stderr=True)
    with (
        Progress(console=console, transient=True, disable=not console.is_interactive) as progress,
        closing(execute(missing, workers, scheduler)) as arriving,
    ):
        bar = progress.add_task("Simulating", total=sum(map(seconds, missing)))
        for batch in arriving:
            outcomes |= {entry.job.key: outcome for entry, outcome in batch}
            if journal:
                journal.add(
                    {entry.job.key: outcome for entry, outcome in batch if not outcome.error}
                )
            errors = [outcome.error for _, outcome in batch if outcome.error]
            if errors and not experiment.axes:  # part of a cohort is no result
                raise errors[0]
            progress.advance(bar, sum(seconds(entry) for entry, _ in batch))
    errors = [outcome.error for outcome in outcomes.values() if outcome.error]
    if len(errors) == len(outcomes):
        raise errors[0]
    if errors:
        log.warning(f"{len(errors):,} of {len(jobs):,} jobs failed. The first: {errors[0]}")
    return outcomes
