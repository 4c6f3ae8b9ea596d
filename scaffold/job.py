"""One subject in one condition: the unit of work that goes to a worker."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from scaffold.calibration import calibrated_surprise, even_belief, surprise_by_run
from scaffold.errors import InputError
from scaffold.learners import Learner
from scaffold.schedule import Details, Probe, Record, Schedule, Trials, Wake
from scaffold.seeds import Subject
from scaffold.settings.model import Settings


@dataclass(frozen=True)
class Job:
    key: str  # changes with anything that could change the outcome
    learn: Learner
    settings: Settings
    subject: Subject
    keep: Literal["all", "weights", "summary"]


@dataclass
class Outcome:
    measures: dict[str, dict[str, float]] = field(default_factory=dict)  # by wake phase
    details: Details = field(default_factory=dict)
    error: Exception | None = None


def schedule_for(settings: Settings, subject: Subject) -> Schedule:
    return settings.task.schedule(subject.rng("stimuli"))


def do_all(jobs: Sequence[Job]) -> list[Outcome]:
    """A job that fails does not take the others with it."""
    outcomes = []
    for job in jobs:
        try:
            outcomes.append(do(job))
        except Exception as error:
            outcomes.append(Outcome(error=error))
    return outcomes


def do(job: Job) -> Outcome:
    schedule = schedule_for(job.settings, job.subject)
    record = job.learn(schedule.unlabelled(), job.settings, job.subject)
    trials = mark(schedule, record)
    outcome = Outcome()
    for name, phase in zip(schedule.names, schedule.awake, strict=True):
        if isinstance(phase, Wake):
            owned = {
                key.split(".", 1)[1]: t for key, t in trials.items() if key.startswith(f"{name}.")
            }
            measures = job.settings.task.measure(trials[name], owned)
            measures["trials"] = len(trials[name]["correct"])
            outcome.measures[name] = {key: float(value) for key, value in measures.items()}
    if job.keep == "all":
        outcome.details = record.details | {
            name: {key: (("trial", "slot")[: x.ndim], x) for key, x in columns.items()}
            for name, columns in trials.items()
        }
    elif job.keep == "weights" and "assemblies" in record.details:
        outcome.details["assemblies"] = {
            key: (dims, x[-1:] if dims[0] == "snapshot" else x)
            for key, (dims, x) in record.details["assemblies"].items()
        }
    return outcome


def mark(schedule: Schedule, record: Record) -> dict[str, Trials]:
    """Compare a learner's scores with the answers, phase by phase."""
    if len(record.scores) != len(schedule.awake):
        raise InputError(
            f"The learner scored {len(record.scores)} phases, not {len(schedule.awake)}."
        )
    marked, belief = {}, even_belief()
    for index, (name, phase) in enumerate(zip(schedule.names, schedule.awake, strict=True)):
        scores = np.ascontiguousarray(record.scores[index], np.float32)
        target = schedule.targets(phase).astype(np.int16)
        shape = (len(target), len(schedule.tokens))
        if scores.shape != shape or not np.isfinite(scores.max(axis=None)):
            raise InputError(f"The learner's scores for {name} must be numbers of shape {shape}.")
        if record.log_probabilities:
            surprise = scores[np.arange(len(target)), target] / -math.log(2)
        elif isinstance(phase, Probe):
            lengths = [len(run) if schedule.cue is None else 1 for run in phase.items]
            surprise = surprise_by_run(scores, target, belief, np.array(lengths))
        else:
            surprise = calibrated_surprise(scores, target, belief)
        predicted = scores.argmax(axis=1).astype(np.int16)
        marked[name] = {
            **{label: np.asarray(values) for label, values in phase.labels.items()},
            **(record.columns[index] if record.columns else {}),
            **({} if schedule.cue is None else {"episode": np.asarray(phase.items, np.int16)}),
            "target": target,
            "predicted": predicted,
            "correct": predicted == target,
            "surprise": surprise,
        }
    return marked
