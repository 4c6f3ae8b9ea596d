"""The functions that users call, from Python and through the command."""

import inspect
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from scaffold.builtin import LEARNERS
from scaffold.choices import AnyLearner, Choices, Protocol, build_request
from scaffold.core.errors import InputError
from scaffold.core.learner import Learner
from scaffold.core.settings.schema import allowed, source
from scaffold.core.settings.tables import Table
from scaffold.fitting.execution import run_fit
from scaffold.fitting.problem import Problem
from scaffold.fitting.targets import read_targets
from scaffold.results.fit import Fit
from scaffold.results.result import Result
from scaffold.running.checks import review_experiment
from scaffold.running.execution import run_experiment
from scaffold.running.executors import forecast
from scaffold.running.experiment import Experiment
from scaffold.running.provenance import changes_since

log = logging.getLogger("scaffold")

DRY_RUN_POINTS = 300  # that are checked in full


def run(
    protocol: Protocol,
    *,
    learners: Iterable[AnyLearner] | None = None,
    conditions: Iterable[str] | None = None,
    subjects: int | None = None,
    seed: int | None = None,
    engine: str | None = None,
    model: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    data: pd.DataFrame | None = None,
    out: str | Path | bool = False,
    overwrite: bool = False,
    workers: int | None = None,
) -> Result:
    """Take a cohort through a protocol, keeping every trial.

    Args:
        protocol: A name such as `nrt`, or your own `Task` class.
        learners: Names, `Learner` classes or plain functions. By default `spiking`.
        conditions: By default `sleep` and `wake`.
        subjects: How many in each condition. The default depends on the protocol.
        seed: The root of all randomness; by default 0.
        engine: `auto` (the default), `brian2` or `fast`.
        model: A TOML file of settings, or a named model.
        settings: Values by key, as `scaffold.settings` lists them. They override `model`.
        data: For `sequence`: a pandas table of trials, in place of `task.file`.
        out: The folder to save to, or True for a new one under `results/runs`.
        overwrite: Whether to discard another result in that folder.
        workers: Local processes; by default as many as there are cores.

    Example:
        >>> result = scaffold.run("nrt", subjects=4, settings={"sleep.compression": 40})
        >>> result.summary
    """
    choices = _choices_from(locals())
    varied = choices.request.varied
    if varied:
        raise InputError(f"These settings vary {', '.join(varied)}: use sweep, not run.")
    return run_experiment(_checked(choices), out, overwrite, workers)


def sweep(
    protocol: Protocol,
    vary: Mapping[str, Any] | None = None,
    *,
    ranges: Mapping[str, str] | None = None,
    points: int | None = None,
    indices: bool | None = None,
    design: Table | None = None,
    learners: Iterable[AnyLearner] | None = None,
    conditions: Iterable[str] | None = None,
    subjects: int | None = None,
    seed: int | None = None,
    engine: str | None = None,
    model: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    data: pd.DataFrame | None = None,
    out: str | Path | bool = True,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
) -> Result:
    """Run a protocol on a grid, over ranges or at your own points, keeping the summary.

    Work is saved as it finishes, so the same call resumes, and a larger one reuses it. The
    arguments that are not listed here are those of `run`.

    Args:
        protocol: A name such as `nrt`, or your own `Task` class.
        vary: A grid: for each setting a list of values, or text such as `log:5:640:20`.
        ranges: In place of a grid: for each setting `lin:LOW:HIGH` or `log:LOW:HIGH`.
        points: How many quasi-random points to take from the ranges. With `indices` it is a power
            of 2, and `points * (len(ranges) + 2)` are simulated.
        indices: Whether to add the points that `result.sensitivity` needs, as by default. If
            False, exactly `points` are simulated.
        design: In place of a grid: a CSV file or a table, with a column for each setting and a
            row for each point.
        out: The folder, True for one under `results/runs`, or False to save nothing.
        scheduler: A Dask client, cluster or address, in place of the local cores.

    Example:
        >>> result = scaffold.sweep("mirror", {"sleep.compression": [20, 40, 80]})
        >>> scaffold.plots.curves(result)
        >>> ranges = {"sleep.compression": "log:20:160", "replay.failure": "lin:0:0.3"}
        >>> scaffold.sweep("mirror", ranges=ranges, points=64).sensitivity
    """
    choices = _choices_from(locals())
    experiment = checked_sweep(choices, scheduler)
    return run_experiment(experiment, out, overwrite, workers, scheduler)


def fit(
    protocol: Protocol,
    ranges: Mapping[str, str] | None = None,
    *,
    target: Table | None = None,
    budget: int | None = None,
    learners: Iterable[AnyLearner] | None = None,
    conditions: Iterable[str] | None = None,
    subjects: int | None = None,
    seed: int | None = None,
    engine: str | None = None,
    model: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    data: pd.DataFrame | None = None,
    out: str | Path | bool = True,
    overwrite: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
) -> Fit:
    """Find the settings at which one learner best matches group results or reaction times.

    Every point has the same subjects, so the best loss is flattered by their luck. Report the
    scores on a new seed or on participants left out, and the ranges that fit about as well. The
    same call resumes. The arguments that are not listed here are those of `sweep`.

    Args:
        protocol: A name such as `nrt-human`, or your own `Task` class.
        ranges: For each setting to fit, `lin:LOW:HIGH` or `log:LOW:HIGH`. For a setting that is
            drawn by subject, the keys are `KEY.centre` and `KEY.spread`.
        target: A CSV file or a table with `condition`, `phase`, `measure`, `value`, and `n` for
            a share or `se` for a mean. Without it, the times in `task.rt` are fitted.
        budget: The most points to try; by default 100 for each range.

    Example:
        >>> ranges = {"stdp.a_plus": "log:0.001:0.02"}
        >>> found = scaffold.fit("nrt-human", ranges, target="people.csv")
        >>> scaffold.run("nrt-human", settings=found.settings)
    """
    targets = None if target is None else read_targets(target)
    choices = _choices_from(locals())
    problem = Problem(choices.request, choices.explicit, targets, budget, local=scheduler is None)
    return run_fit(problem, out, overwrite, workers, scheduler)


def prepare(
    protocol: Protocol,
    vary: Mapping[str, Any] | None = None,
    *,
    ranges: Mapping[str, str] | None = None,
    points: int | None = None,
    indices: bool | None = None,
    design: Table | None = None,
    learners: Iterable[AnyLearner] | None = None,
    conditions: Iterable[str] | None = None,
    subjects: int | None = None,
    seed: int | None = None,
    engine: str | None = None,
    model: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    data: pd.DataFrame | None = None,
) -> Experiment:
    """Check everything and list the jobs, without doing any. The arguments are those of `sweep`.

    Example:
        >>> print(scaffold.prepare("nrt", {"sleep.compression": "log:5:640:20"}))
    """
    choices = _choices_from(locals())
    if choices.request.axes:
        return checked_sweep(choices, scheduler=None)
    return _checked(choices)


def load(folder: str | Path, learners: Iterable[type[Learner]] = ()) -> Result:
    """Open a saved run or sweep.

    Args:
        folder: The one that has `run.nc`.
        learners: Any classes of your own in it, if you want their own views and figures.

    Example:
        >>> scaffold.load("study").summary
    """
    return Result.read(folder, [*LEARNERS.values(), *learners])


def settings(
    protocol: Protocol,
    *,
    learners: Iterable[AnyLearner] | None = None,
    model: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    data: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """Return a table of every setting: its value, meaning and range, and whose value it is.

    The arguments are those of `run`. The values are those that the first learner gets.

    Example:
        >>> scaffold.settings("nrt").filter(like="stdp.", axis=0)
    """
    request = _choices_from(locals()).request
    values = request.settings(request.first_learner, request.points[0]).by_key
    fields = request.schema.fields
    rows = []
    for key, value in (values | request.drawn).items():
        # An entry of a setting that is a dictionary has no field of its own.
        field = fields.get(key) or fields[key.rpartition(".")[0]]
        origin = source(field, value, chosen=key in request.fixed)
        rows.append((key, value, field.description, allowed(field), origin))
    table = pd.DataFrame(rows, columns=["setting", "value", "meaning", "range", "source"])
    return table.set_index("setting")


def _choices_from(arguments: Mapping[str, Any]) -> Choices:
    """Call `build_request` with the arguments that it takes, out of a function's `locals()`."""
    accepted = inspect.signature(build_request).parameters
    return build_request(**{name: value for name, value in arguments.items() if name in accepted})


def _checked(choices: Choices, local: bool = True) -> Experiment:
    """Build and check the experiment, and log what the user should know before it runs."""
    experiment = Experiment(choices.request, local)
    notices = review_experiment(experiment, choices.explicit)
    for notice in (*changes_since(choices.provenance, experiment), *notices):
        log.warning(notice)
    return experiment


def checked_sweep(choices: Choices, scheduler: Any) -> Experiment:
    """Build and check a sweep, refusing one that has no points to run."""
    if not choices.request.axes:
        raise InputError(
            "A sweep needs a setting to vary, as in --vary sleep.compression=20,80; or give "
            "--range or --design."
        )
    if choices.request.ranges and not choices.request.sampling:
        raise InputError("A sweep over --range needs --points, such as 64.")
    return _checked(choices, local=scheduler is None)


def dry_run(choices: Choices, workers: int | None, scheduler: Any) -> str:
    """Check a sweep and describe what it would take, without running it.

    Every value has been checked alone. Of many combinations, only some are.
    """
    thinned = choices._replace(request=choices.request.thinned(DRY_RUN_POINTS))
    return forecast(checked_sweep(thinned, scheduler), choices.request, workers)
