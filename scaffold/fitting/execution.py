"""Carrying out a fit: search, score the best point again, and save."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pandas as pd

from scaffold.core.errors import InputError
from scaffold.core.hashes import digest
from scaffold.core.schedule import Array
from scaffold.core.settings.section import Flat, without
from scaffold.fitting import report
from scaffold.fitting.objective import Objective, Score
from scaffold.fitting.problem import Problem
from scaffold.fitting.simulation import Simulator, SummaryOrError, summary_of
from scaffold.results import storage
from scaffold.results.fit import FILES, Fit
from scaffold.running.execution import advance, progress_bar
from scaffold.running.executors import Workers
from scaffold.running.folders import locked, numbered_folders, occupied_error
from scaffold.running.request import Request
from scaffold.running.runner import Runner
from scaffold.running.users_code import versions

log = logging.getLogger("scaffold")


def run_fit(
    problem: Problem, out: str | Path | bool, overwrite: bool, workers: int | None, scheduler: Any
) -> Fit:
    """Search for the best settings, and save the fit unless `out` is False."""
    with ExitStack() as stack:
        pool = stack.enter_context(Workers(workers, scheduler, problem.search.generations))
        runner = Runner(pool)
        simulator = Simulator(problem.sample, runner)
        # A file that the user's code reads shows in these, though in no setting.
        checksums = _try_one_subject(problem, simulator)
        identity = digest(problem.identity, checksums)
        folder = _choose_folder(out, identity, problem, overwrite)
        if folder:
            stamp_before = storage.stamp(folder)
            runner.journal = stack.enter_context(locked(folder.absolute(), overwrite))
            finished = runner.journal.count()
            if finished:
                log.warning(f"Resuming, with {finished:,} finished jobs to reuse.")
        _search(problem, simulator)
        fit = _result(problem, simulator, identity)
        if folder:
            # What was there may go, but not what another command has saved since.
            fit.save(folder, overwrite=storage.stamp(folder) == stamp_before)
    return fit


def _try_one_subject(problem: Problem, simulator: Simulator) -> list[str]:
    """Check that the task and the learner give the measures to fit. Return the jobs' checksums."""
    errors = []
    subject = problem.objective.subjects[0]
    candidates = [entry for entry in problem.sample.entries if entry.job.subject.number == subject]
    points = list(range(len(problem.sample.request.points)))
    # The first two go last: they are the ends of the ranges, which often switch a mechanism off.
    for point in points[2:] + points[:2]:
        entries = [entry for entry in candidates if entry.group.point == point]
        done = simulator.outcomes(entries)
        summary = summary_of(entries, done)
        if isinstance(summary, pd.DataFrame):
            problem.objective.check(summary)
            return [done[entry.job.key].checksum for entry in entries]
        errors.append(summary)
    raise errors[0]


def _search(problem: Problem, simulator: Simulator) -> None:
    """Run the search, and show its progress."""
    search = problem.search
    with progress_bar("Fitting", search.budget) as progress:

        def evaluate(points: list[Flat], spent: int) -> list[Score]:
            scores = _score_points(problem, simulator, points)
            lowest = min(score.loss for score in (*search.scores, *scores))
            progress.set_description(f"Fitting (loss {lowest:.4g})", refresh=False)
            advance(progress, spent if points else 0)
            return scores

        search.run(evaluate)


def _score_points(problem: Problem, simulator: Simulator, points: list[Flat]) -> list[Score]:
    """Simulate the points together, so that all workers are busy, and return a score for each."""
    requests = [_request_at(problem, point) for point in points]
    allowed = [request for request in requests if isinstance(request, Request)]
    summaries = iter(simulator.summaries(allowed, problem.objective.subjects))
    scores = []
    for request in requests:
        summary_or_error = next(summaries) if isinstance(request, Request) else request
        scores.append(_score(problem.objective, summary_or_error))
    return scores


def _score(objective: Objective, summary: SummaryOrError) -> Score:
    if isinstance(summary, Exception):
        return Score.failed(f"{type(summary).__name__}: {summary}")
    return objective.score(summary)


def _request_at(problem: Problem, point: Flat) -> Request | InputError:
    """Return the request for one point, or the error if its values are not allowed."""
    try:
        return problem.request.at([point])
    except InputError as error:
        return error


def _result(problem: Problem, simulator: Simulator, identity: str) -> Fit:
    """Score the best point again on a new seed, and put the fit's tables together."""
    search = problem.search
    request = problem.request
    best_point = search.points[search.best]
    best_score = search.scores[search.best]

    def simulate(subjects: Array, changed: Flat, fitted: bool = True) -> pd.DataFrame:
        wanted = request.at([best_point], changed) if fitted else _unfitted(request, changed)
        return simulator.summary(wanted, subjects)

    new_seed = (problem.seed + 1) % 2**63
    scores = problem.objective.validate(best_score, simulate, new_seed)
    points = report.points_table(search)
    ranges = report.ranges_table(points, problem.ranges)
    notes = [
        *problem.objective.verdict(scores, best_score, len(problem.ranges)),
        *report.cautions(points, ranges, problem.ranges),
    ]
    about = {
        "protocol": problem.sample.task.name,
        "learner": request.first_learner,
        "engine": problem.sample.engine,
        "subjects": request.run.subjects,
        "seed": problem.seed,
        "new_seed": new_seed,
        "budget": int(search.budget),
        "inputs": problem.sample.inputs,
        "versions": versions(),
        "identity": identity,
    }
    settings = problem.best_settings(best_point)
    toml = problem.best_toml(best_point)
    return Fit(best_point, settings, toml, points, ranges, scores, notes, about)


def _unfitted(request: Request, changed: Flat) -> Request:
    """Return the request without its ranges, so that the fitted settings are as before the fit.

    It is a design of one point that changes nothing, since a run would keep every trial.
    """
    plain = Request(request.schema, without(request.chosen, "ranges."))
    criterion = plain.settings(plain.first_learner, {}).task.criterion
    return plain.at([{"task.criterion": criterion}], changed)


def _choose_folder(
    out: str | Path | bool, identity: str, problem: Problem, overwrite: bool
) -> Path | None:
    """Return the folder to save to, if any. Refuse one in which something would be lost."""
    if not out:
        return None
    if out is True:
        folders = numbered_folders(f"{problem.sample.task.name}-fit-{identity[:6]}")
        folder = next(folders)
        while _what_would_be_lost(folder, identity, problem):
            folder = next(folders)
    else:
        folder = Path(out).expanduser()
    storage.refuse_users_files(folder, FILES)
    held = _what_would_be_lost(folder, identity, problem)
    if held and not overwrite:
        raise occupied_error(folder, held)
    return folder


def _what_would_be_lost(folder: Path, identity: str, problem: Problem) -> str:
    """Describe what the folder has that this fit would lose; empty if nothing."""
    if (folder / storage.MAIN).exists():
        return "a run or a sweep"
    if not (folder / storage.FIT).exists():
        return ""
    try:
        about = Fit.read(folder).about
    except InputError:
        return "a fit that cannot be read"
    if about["identity"] != identity:
        return "a fit with other ranges, data, settings or code"
    if about["budget"] > problem.search.budget:
        return "a fit with a larger budget"
    return ""
