"""Carrying out an experiment: reuse what is done, do the rest, and save the result."""

import logging
import sys
from collections.abc import Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from tqdm import tqdm

from scaffold.results.result import Result
from scaffold.running.assemble import assemble
from scaffold.running.executors import Done, Workers
from scaffold.running.experiment import Experiment
from scaffold.running.folders import claim, default_folder
from scaffold.running.interrupts import noting_interrupts
from scaffold.running.job import Job, Outcome
from scaffold.running.journal import Journal

log = logging.getLogger("scaffold")


def conduct(
    experiment: Experiment,
    out: str | Path | bool | None,
    overwrite: bool,
    workers: int | None,
    scheduler: Any = None,
) -> Result:
    if out is False or out is None:
        return assemble(experiment, outcomes(experiment, None, workers, scheduler))
    folder = default_folder(experiment) if out is True else Path(out).expanduser()
    with claim(folder.absolute(), experiment, overwrite) as journal:
        result = assemble(experiment, outcomes(experiment, journal, workers, scheduler))
        result.save(folder)
    return result


def outcomes(
    experiment: Experiment, journal: Journal | None, workers: int | None, scheduler: Any
) -> dict[str, Outcome]:
    """By job key."""
    jobs = {entry.job.key: entry.job for entry in experiment.entries}
    done = journal.read(jobs) if journal else {}
    missing = [job for key, job in jobs.items() if key not in done]
    if done:
        log.warning(f"Reusing {len(done):,} finished jobs; {len(missing):,} are left to do.")
    with (
        Workers(workers, scheduler) as pool,
        progress_bar("Simulating", sum(job.cost.seconds for job in missing)) as progress,
        closing(finishing(missing, pool, journal)) as arriving,
    ):
        for batch in arriving:
            done |= batch
            errors = [outcome.error for outcome in batch.values() if outcome.error]
            if errors and not experiment.request.axes:  # part of a cohort is no result
                raise errors[0]
            progress.update(
                min(sum(jobs[key].cost.seconds for key in batch), progress.total - progress.n)
            )
    errors = [outcome.error for outcome in done.values() if outcome.error]
    if len(errors) == len(done):
        raise errors[0]
    if errors:
        log.warning(f"{len(errors):,} of {len(jobs):,} jobs failed. The first: {errors[0]}")
    return done


def finishing(
    jobs: Sequence[Job], workers: Workers, journal: Journal | None
) -> Generator[Done, None, None]:
    """Batches of outcomes, each written down before it is handed on."""
    with noting_interrupts() as stop_if_interrupted, closing(workers.execute(jobs)) as arriving:
        for batch in arriving:
            stop_if_interrupted()
            if journal:
                journal.add({key: outcome for key, outcome in batch.items() if not outcome.error})
            yield batch


def progress_bar(label: str, total: float) -> tqdm:
    """In a terminal or a notebook, where it needs no widgets, but not in a log."""
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    layout = "{l_bar}{bar}| {elapsed}, {remaining} left"
    return tqdm(desc=label, total=total, bar_format=layout, leave=False, disable=not watched)
