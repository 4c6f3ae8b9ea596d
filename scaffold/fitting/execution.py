"""Carrying out a fit: search, score the best point again, and save."""

import logging
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import Any

import pandas as pd

from scaffold.core.errors import InputError
from scaffold.core.hashes import digest
from scaffold.core.schedule import Array
from scaffold.core.settings.section import Flat, without
from scaffold.fitting import report
from scaffold.fitting.objective import Score
from scaffold.fitting.problem import Problem
from scaffold.fitting.simulation import Simulator, summary_of
from scaffold.results import storage
from scaffold.results.fit import FILES, Fit
from scaffold.running.execution import progress_bar
from scaffold.running.executors import Workers
from scaffold.running.folders import RUNS, locked, occupied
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
            before = storage.stamp(folder)
            runner.journal = stack.enter_context(locked(folder.absolute(), overwrite))
            if finished := runner.journal.count():
                log.warning(f"Resuming, with {finished:,} finished jobs to reuse.")
        _search(problem, simulator)
        fit = _result(problem, simulator, identity)
        if folder:
            fit.save(folder, overwrite=storage.stamp(folder) == before)
    return fit


def _try_one_subject(problem: Problem, simulator: Simulator) -> list[str]:
    """Check that the task and the learner give the measures to fit. Return the jobs' checksums."""
    errors = []
    # The first two points are the ends of the ranges, which often switch a mechanism off.
    for point in sorted(range(len(problem.sample.request.points)), key=lambda point: point < 2):
        entries = [
            entry
            for entry in problem.sample.entries
            if entry.group.point == point
            and entry.job.subject.number == problem.objective.subjects[0]
        ]
        done = simulator.outcomes(entries)
        summary = summary_of(entries, done)
        if isinstance(summary, pd.DataFrame):
            problem.objective.check(summary)
            return [done[entry.job.key].checksum for entry in entries]
        errors.append(summary)
    raise errors[0]


def _search(problem: Problem, simulator: Simulator) -> None:
    search, objective = problem.search, problem.objective

    def score(found: pd.DataFrame | Exception) -> Score:
        if isinstance(found, Exception):
            return Score.failed(f"{type(found).__name__}: {found}")
        return objective.score(found)

    def evaluate(points: list[Flat], spent: int) -> list[Score]:
        requests = [_request_at(problem, point) for point in points]
        allowed = [each for each in requests if isinstance(each, Request)]
        summaries = iter(simulator.summaries(allowed, objective.subjects))
        scores = [score(next(summaries) if isinstance(r, Request) else r) for r in requests]
        lowest = min(each.loss for each in (*search.scores, *scores))
        progress.set_description(f"Fitting (loss {lowest:.4g})", refresh=False)
        progress.update(min(spent if points else 0, progress.total - progress.n))
        return scores

    with progress_bar("Fitting", search.budget) as progress:
        search.run(evaluate)


def _request_at(problem: Problem, point: Flat) -> Request | InputError:
    try:
        return problem.request.at([point])
    except InputError as error:
        return error


def _result(problem: Problem, simulator: Simulator, identity: str) -> Fit:
    search, request = problem.search, problem.request
    point, best = search.points[search.best], search.scores[search.best]

    def simulate(subjects: Array, changed: Flat, fitted: bool = True) -> pd.DataFrame:
        wanted = request.at([point], changed) if fitted else _unfitted(request, changed)
        return simulator.summary(wanted, subjects)

    scores = problem.objective.validate(best, simulate, seed := (problem.seed + 1) % 2**63)
    points = report.points_table(search)
    ranges = report.ranges_table(points, problem.ranges)
    notes = [
        *problem.objective.verdict(scores, best, len(problem.ranges)),
        *report.cautions(points, ranges, problem.ranges),
    ]
    about = {
        "protocol": problem.sample.task.name,
        "learner": next(iter(request.learners)),
        "engine": problem.sample.engine,
        "subjects": request.run.subjects,
        "seed": problem.seed,
        "new_seed": seed,
        "budget": int(search.budget),
        "inputs": problem.sample.inputs,
        "versions": versions(),
        "identity": identity,
    }
    settings, toml = problem.best_settings(point), problem.best_toml(point)
    return Fit(point, settings, toml, points, ranges, scores, notes, about)


def _unfitted(request: Request, changed: Flat) -> Request:
    """As a design of one point that changes nothing, since a run would keep every trial."""
    plain = Request(request.schema, without(request.chosen, "ranges."))
    criterion = plain.settings(next(iter(plain.learners)), {}).task.criterion
    return plain.at([{"task.criterion": criterion}], changed)


def _choose_folder(
    out: str | Path | bool, identity: str, problem: Problem, overwrite: bool
) -> Path | None:
    """Return the folder to save to, if any. Refuse one in which something would be lost."""
    if not out:
        return None
    if out is True:
        stem = f"{problem.sample.task.name}-fit-{identity[:6]}"
        folders = (RUNS / (stem if number == 1 else f"{stem}-{number}") for number in count(1))
        folder = next(each for each in folders if not _obstacle(each, identity, problem))
    else:
        folder = Path(out).expanduser()
    storage.refuse_users_files(folder, FILES)
    obstacle = _obstacle(folder, identity, problem)
    if obstacle and not overwrite:
        raise occupied(folder, obstacle)
    return folder


def _obstacle(folder: Path, identity: str, problem: Problem) -> str:
    """What the folder has that this fit would lose; empty if nothing."""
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
    return "a fit with a larger budget" if about["budget"] > problem.search.budget else ""
