"""Carrying out an experiment: reuse what is done, do the rest, and save the result."""

import logging
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from tqdm import tqdm

from scaffold.results import storage
from scaffold.results.result import Result
from scaffold.running.assemble import assemble
from scaffold.running.executors import Workers
from scaffold.running.experiment import Experiment
from scaffold.running.folders import default_folder, open_folder, refuse_loss_to_failures
from scaffold.running.job import Outcome
from scaffold.running.runner import Runner

log = logging.getLogger("scaffold")


def run_experiment(
    experiment: Experiment,
    out: str | Path | bool | None,
    overwrite: bool,
    workers: int | None,
    scheduler: Any = None,
) -> Result:
    """Do an experiment's jobs, and save the result unless `out` is False."""
    with Workers(workers, scheduler) as pool:
        runner = Runner(pool)
        if out is False or out is None:
            return assemble(experiment, _outcomes(experiment, runner))
        folder = default_folder(experiment, runner) if out is True else Path(out).expanduser()
        stamp_before = storage.stamp(folder)
        with open_folder(folder.absolute(), experiment, runner, overwrite) as journal:
            runner.journal = journal
            result = assemble(experiment, _outcomes(experiment, runner))
            if not overwrite:
                refuse_loss_to_failures(folder, result)
            # What was there may go, but not what another command has saved since.
            result.save(folder, overwrite=storage.stamp(folder) == stamp_before)
        return result


def _outcomes(experiment: Experiment, runner: Runner) -> dict[str, Outcome]:
    """Return the outcome of every job, by its key."""
    jobs = {entry.job.key: entry.job for entry in experiment.entries}
    done = runner.reusable(experiment.entries)
    missing = [job for key, job in jobs.items() if key not in done]
    if done:
        log.warning(f"Reusing {len(done):,} finished jobs; {len(missing):,} are left to do.")
    estimated_seconds = sum(job.cost.seconds for job in missing)
    with (
        progress_bar("Simulating", estimated_seconds) as progress,
        closing(runner.execute(missing)) as arriving,
    ):
        for batch in arriving:
            done |= batch
            errors = [outcome.error for outcome in batch.values() if outcome.error]
            if errors and not experiment.request.axes:  # part of a cohort is no result
                raise errors[0]
            advance(progress, sum(jobs[key].cost.seconds for key in batch))
    errors = [outcome.error for outcome in done.values() if outcome.error]
    if len(errors) == len(done):
        raise errors[0]
    if errors:
        log.warning(f"{len(errors):,} of {len(jobs):,} jobs failed. The first: {errors[0]}")
    return done


def progress_bar(label: str, total: float) -> tqdm:
    """Return a bar that shows in a terminal or a notebook (without widgets), but not in a log."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    layout = "{l_bar}{bar}| {elapsed}, {remaining} left"
    return tqdm(desc=label, total=total, bar_format=layout, leave=False, disable=not watched)


def advance(progress: tqdm, amount: float) -> None:
    """Move a progress bar on, but never past its end."""
    progress.update(min(amount, progress.total - progress.n))
