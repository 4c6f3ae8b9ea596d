"""One subject in one condition: the unit of work that goes to a worker."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np

from scaffold.core import scoring
from scaffold.core.errors import InputError
from scaffold.core.hashes import digest, package_hash
from scaffold.core.learner import Cost, Learner
from scaffold.core.machine import require_memory
from scaffold.core.schedule import Details, Record, Schedule, Trials
from scaffold.core.seeds import Subject
from scaffold.core.settings.shared import Settings
from scaffold.running.isolation import copy_of, fresh_class_data, watching_globals
from scaffold.running.users_code import CodeVersion

# Beside the measures: every trial and recording, what the learner keeps in a sweep, or nothing.
type Keep = Literal["all", "some", "summary"]


@dataclass(frozen=True)
class Job:
    """All that a worker needs to take one subject through one condition."""

    key: str  # begins with `code.hash`, and changes with the settings and the schedule too
    learner: Learner
    settings: Settings
    subject: Subject
    keep: Keep
    cost: Cost
    code: CodeVersion
    schedule_hash: str  # empty for a built-in task, whose settings and files say it all


@dataclass
class Outcome:
    """What a job gave, or the error that it ended in."""

    measures: scoring.Measures = field(default_factory=dict)
    details: Details = field(default_factory=dict)
    checksum: str = ""  # of every trial and measure, if the user's code had a part in them
    warnings: list[str] = field(default_factory=list)
    seconds: float = 0
    error: BaseException | None = None


def do_all(jobs: Sequence[Job], memory: float | None = None) -> list[Outcome]:
    """Do a batch of jobs. One that fails does not take the others with it."""
    outcomes = []
    for job in jobs:
        began = time.perf_counter()
        try:
            if job.code.package != package_hash():
                raise InputError("A worker has another version of temporal-scaffold than this one.")
            require_memory(job.cost.memory, "On its worker, one subject", job.cost.advice, memory)
            outcome = _run_isolated(job) if job.code.is_users else run_job(job)
        except Exception as error:
            outcome = Outcome(error=error)
        outcome.seconds = time.perf_counter() - began
        outcomes.append(outcome)
    return outcomes


def _run_isolated(job: Job) -> Outcome:
    """Do a job with the user's code, so that it leaves nothing behind for the next."""
    classes = (type(job.settings.task), type(job.learner))
    with watching_globals(job.code.hash, *classes) as warnings, fresh_class_data(*classes):
        outcome = run_job(job)
    outcome.warnings = warnings
    return outcome


def run_job(job: Job) -> Outcome:
    """Draw the subject's schedule, have the learner answer it, and mark the answers."""
    task = _copy_if_users(job, job.settings.task)
    schedule = task.schedule(job.subject.rng("stimuli"))
    if job.schedule_hash and digest(schedule) != job.schedule_hash:
        raise InputError(
            f"The task {task.name} gave subject {job.subject.number} two different schedules. "
            "Draw all randomness from the rng that schedule is given, rely on no order of a set, "
            "and change none of its files during a run."
        )
    record = scoring.with_guesses(_learn(job, schedule), schedule, partial(_learn, job))
    trials = scoring.mark(schedule, record)
    outcome = Outcome(scoring.measure(task, schedule, trials))
    if job.code.is_users:
        outcome.checksum = _checksum(trials, outcome.measures)
    if job.keep == "all":
        outcome.details = record.details | _trial_details(trials)
    elif job.keep == "some":
        outcome.details = job.learner.keep_in_sweep(record.details)
    return outcome


def _learn(job: Job, schedule: Schedule) -> Record:
    """Take the job's learner through a schedule."""
    arguments = (job.learner, schedule.unlabelled(), job.settings)
    learner, unlabelled, settings = _copy_if_users(job, arguments)
    with fresh_class_data(type(learner)):  # again, since each silent guess is a run of its own
        record = learner.learn(unlabelled, settings, job.subject)
    if not isinstance(record, Record):
        raise InputError(f"A learner returns a scaffold.Record, not {type(record).__name__}.")
    return record


def _copy_if_users[T](job: Job, thing: T) -> T:
    """Copy what the user's code gets, so that it can change no answer and keep nothing."""
    return copy_of(thing) if job.code.is_users else thing


def _trial_details(trials: dict[str, Trials]) -> Details:
    """Give each column of each phase's trials the names of its dimensions."""
    dims = ("trial", "slot")
    details: Details = {}
    for phase, columns in trials.items():
        details[phase] = {name: (dims[: values.ndim], values) for name, values in columns.items()}
    return details


def _checksum(trials: dict[str, Trials], measures: scoring.Measures) -> str:
    """Hash every trial and measure, to tell later whether the job still gives the same."""
    rows = [(list(row), np.array(list(row.values()))) for row in measures.values()]
    return digest(trials, rows)
