"""One subject in one condition: the unit of work that goes to a worker."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from scaffold.core import scoring
from scaffold.core.errors import InputError
from scaffold.core.learner import Cost, Learner
from scaffold.core.machine import require_memory
from scaffold.core.schedule import Details, Record, Schedule
from scaffold.core.seeds import Subject
from scaffold.core.settings.shared import Settings
from scaffold.core.sources import package_hash
from scaffold.running.fingerprint import Stamps, UsersCode

Keep = Literal["all", "some", "summary"]


@dataclass(frozen=True)
class Job:
    key: str  # changes with anything that could change the outcome
    learner: Learner
    settings: Settings
    subject: Subject
    keep: Keep
    cost: Cost
    code: UsersCode


@dataclass
class Outcome:
    measures: scoring.Measures = field(default_factory=dict)
    details: Details = field(default_factory=dict)
    opened: Stamps = field(default_factory=dict)  # the files that the user's code read
    seconds: float = 0
    error: BaseException | None = None


def do_all(jobs: Sequence[Job], memory: float | None = None) -> list[Outcome]:
    """A job that fails does not take the others with it."""
    outcomes = []
    for job in jobs:
        began = time.perf_counter()
        try:
            if job.code.package != package_hash():
                raise InputError("A worker has another version of temporal-scaffold than this one.")
            require_memory(job.cost.memory, "On its worker, one subject", job.cost.advice, memory)
            with job.code.watching() as opened:
                outcome = do(job)
            outcome.opened = dict(opened)
        except Exception as error:
            outcome = Outcome(error=error)
        outcome.seconds = time.perf_counter() - began
        outcomes.append(outcome)
    return outcomes


def do(job: Job) -> Outcome:
    task = job.settings.task
    schedule = task.schedule(job.subject.rng("stimuli"))

    def learn(schedule: Schedule) -> Record:
        record = job.learner.learn(schedule.unlabelled(), job.settings, job.subject)
        if not isinstance(record, Record):
            raise InputError(f"A learner returns a scaffold.Record, not {type(record).__name__}.")
        return record

    record = scoring.with_guesses(learn(schedule), schedule, learn)
    trials = scoring.mark(schedule, record)
    outcome = Outcome(scoring.measure(task, schedule, trials))
    if job.keep == "all":
        outcome.details = record.details | {
            name: {key: (("trial", "slot")[: x.ndim], x) for key, x in columns.items()}
            for name, columns in trials.items()
        }
    elif job.keep == "some":
        outcome.details = job.learner.keep_in_sweep(record.details)
    return outcome
