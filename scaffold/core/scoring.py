"""From a learner's scores to marked trials, and from those to the task's measures."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from scaffold.core.calibration import calibrated_surprise, even_belief, surprise_by_run
from scaffold.core.errors import InputError
from scaffold.core.schedule import Array, Probe, Record, Schedule, Trials, Wake
from scaffold.core.settings.section import under
from scaffold.core.task import Task

type Measures = dict[str, dict[str, float]]  # by wake phase

RESERVED = {"learner", "condition", "subject", "phase", "point", "seed", "dt_ms"}
RESERVED |= {"subjects", "reached", "median_trials", "share_reached", "sleep_minus_wake"}


def mark(schedule: Schedule, record: Record) -> dict[str, Trials]:
    """Compare a learner's scores with the answers, phase by phase."""
    if len(record.scores) != len(schedule.awake):
        raise InputError(
            f"The learner scored {len(record.scores)} phases, not {len(schedule.awake)}."
        )
    marked, belief = {}, even_belief()
    for index, (name, phase) in enumerate(zip(schedule.names, schedule.awake, strict=True)):
        scores = _single_precision(np.asarray(record.scores[index]), record.log_probabilities)
        target = schedule.targets(phase).astype(np.int16)
        shape = (len(target), len(schedule.tokens))
        if scores.shape != shape or not np.isfinite(scores.max(axis=None)):
            raise InputError(f"The learner's scores for {name} must be numbers of shape {shape}.")
        if record.log_probabilities:
            scores = _normalised(scores)
            surprise = scores[np.arange(len(target)), target] / -math.log(2)
        elif isinstance(phase, Probe):
            lengths = [len(run) if schedule.cue is None else 1 for run in phase.items]
            surprise = surprise_by_run(scores, target, belief, np.array(lengths))
        else:
            surprise = calibrated_surprise(scores, target, belief)
        predicted = scores.argmax(axis=1).astype(np.int16)
        marks = {
            **({} if schedule.cue is None else {"episode": np.asarray(phase.items, np.int16)}),
            "target": target,
            "predicted": predicted,
            "correct": predicted == target,
            "surprise": surprise,
        }
        columns = record.columns[index] if record.columns else {}
        marked[name] = _joined(name, len(target), dict(phase.labels), columns, marks)
    return marked


def _single_precision(scores: Array, are_logs: bool) -> Array:
    """Convert scores, first scaling up any trial's that would all vanish, as likelihoods can."""
    if scores.dtype == np.float64 and scores.ndim == 2 and not are_logs:
        largest = np.abs(scores).max(axis=1, keepdims=True, initial=0)
        scores = scores / np.where((largest > 0) & (largest < 1e-30), largest, 1)
    return np.ascontiguousarray(scores, np.float32)


def _normalised(scores: Array) -> Array:
    """Shift log probabilities so that each trial's add up to 1, and none can claim too much."""
    top = scores.max(axis=1, keepdims=True)
    excess = top + np.log(np.exp(scores - top).sum(axis=1, keepdims=True))
    if np.abs(excess).max() < 1e-3:
        return scores
    with np.errstate(over="ignore"):
        readings = {"plain probabilities": scores, "logs to base 2": 2.0**scores}
        readings["logs to base 10"] = 10.0**scores
    for kind, shares in readings.items():
        if shares.min() >= 0 and np.allclose(shares.sum(axis=1), 1, atol=1e-3):
            raise InputError(
                f"The learner's scores are {kind}. With log_probabilities=True, give natural logs."
            )
    return scores - excess


def _joined(phase: str, trials: int, *parts: Trials) -> Trials:
    """Join the task's labels, the learner's columns and the marks, which none may then change."""
    joined: Trials = {}
    for name, values in (pair for part in parts for pair in part.items()):
        if name in joined:
            raise InputError(
                f"The trials of {phase} would have two columns called {name!r}. Give the task's "
                "label or the learner's column another name."
            )
        joined[name] = np.asarray(values).view()
        joined[name].flags.writeable = False
        if joined[name].shape[:1] != (trials,):
            raise InputError(f"The column {name!r} of {phase} needs {trials} values, one a trial.")
    return joined


def sole(named: Array) -> Array:
    """For each row of (trial, token) choices: its one token, or -1 if it has none or several."""
    return np.where(named.sum(axis=1) == 1, named.argmax(axis=1), -1).astype(np.int16)


def with_guesses(record: Record, schedule: Schedule, learn: Callable[[Schedule], Record]) -> Record:
    """A learner that makes no silent guesses itself is run again for each, with that shorter cue.

    Its guess is a token that it finds likelier than not, or else that alone has the top score.
    """
    columns = [dict(each) for each in record.columns or [{}] * len(schedule.awake)]
    for cue in schedule.guesses:
        if not any(f"guess_{cue}" in each for each in columns):
            other = learn(replace(schedule, cue=cue, guesses=()))
            for each, scores in zip(columns, map(np.asarray, other.scores), strict=True):
                top = scores == scores.max(axis=1, keepdims=True)
                each[f"guess_{cue}"] = sole(
                    _normalised(scores) > -math.log(2) if other.log_probabilities else top
                )
    return replace(record, columns=columns)


def measure(task: Task, schedule: Schedule, trials: dict[str, Trials]) -> Measures:
    """Return each wake phase's row of the summary."""
    phases = zip(schedule.names, schedule.awake, strict=True)
    # The task gets dictionaries of its own, so that it cannot replace a column.
    wakes = [name for name, phase in phases if isinstance(phase, Wake)]
    rows = {}
    for name in wakes:
        probes = {probe: dict(own) for probe, own in under(trials, f"{name}.").items()}
        row = task.measure(dict(trials[name]), probes)
        if not row.keys() >= {"accuracy", "trials_to_criterion", "surprise"}:
            row = Task.measure(task, trials[name], probes) | row
        rows[name] = row | {"trials": len(trials[name]["correct"])}
    if wakes:
        given = {name: dict(trials[name]) for name in wakes}
        rows[wakes[-1]] |= task.measure_subject(list(given.values()))
        for name, own in given.items():  # it may add columns, as the predicted times are added
            trials[name] |= {key: values for key, values in own.items() if key not in trials[name]}
    if wakes and task.scores_probes:
        _add_probes(rows, trials)
    return {name: _as_numbers(row) for name, row in rows.items()}


def _as_numbers(row: dict[str, float]) -> dict[str, float]:
    """Refuse a measure that is no number, or whose name the summary or its statistics need."""
    numbers = {}
    for name, value in row.items():
        stem, _, ending = name.rpartition("_")
        limit = ending in ("low", "high", "subjects") and stem in row
        if "." in name or name in RESERVED or limit:
            raise InputError(
                f"Give the measure {name!r} another name. The tables use that one, and take any "
                "with a dot for a setting."
            )
        try:
            numbers[name] = float(value)
        except TypeError, ValueError:
            raise InputError(f"The measure {name!r} is {value!r}: give a number, or NaN.") from None
    return numbers


def _add_probes(rows: Measures, trials: dict[str, Trials]) -> None:
    """Add each probe's accuracy to its day's row, or if that has none, to the one before."""
    latest = next(iter(rows))
    for phase, own in trials.items():
        day, _, probe = phase.partition(".")
        probe = probe.replace(".", "_")
        if phase in rows:
            latest = phase
        elif day in rows:
            rows[day].setdefault(f"{probe}_accuracy", own["correct"].mean())
        else:
            rows[latest].setdefault(f"{day}_{probe}_accuracy", own["correct"].mean())
