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

# Columns of the summary and of its statistics, which no measure may be called.
RESERVED = {"learner", "condition", "subject", "phase", "point", "seed", "dt_ms"}
RESERVED |= {"subjects", "reached", "median_trials", "share_reached", "sleep_minus_wake"}
# The statistics add these to a measure's name, as in `accuracy_low`.
RESERVED_ENDINGS = ("low", "high", "subjects")
STANDARD_MEASURES = {"accuracy", "trials_to_criterion", "surprise"}


def mark(schedule: Schedule, record: Record) -> dict[str, Trials]:
    """Compare a learner's scores with the answers, phase by phase."""
    if len(record.scores) != len(schedule.awake):
        raise InputError(
            f"The learner scored {len(record.scores)} phases, not {len(schedule.awake)}."
        )
    marked = {}
    belief = even_belief()  # about the softmax's gain; each wake phase updates it in place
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
        marks = _marks(scores, target, surprise)
        if schedule.cue is not None:
            marks = {"episode": np.asarray(phase.items, np.int16)} | marks
        learner_columns = record.columns[index] if record.columns else {}
        marked[name] = _join_columns(name, len(target), dict(phase.labels), learner_columns, marks)
    return marked


def _marks(scores: Array, target: Array, surprise: Array) -> Trials:
    """Return the columns that every phase has. The prediction is the token with the top score."""
    predicted = scores.argmax(axis=1).astype(np.int16)
    return {
        "target": target,
        "predicted": predicted,
        "correct": predicted == target,
        "surprise": surprise,
    }


def _single_precision(scores: Array, are_logs: bool) -> Array:
    """Convert scores to float32, scaling up a trial whose scores would all round to 0.

    That can happen to likelihoods.
    """
    if scores.dtype == np.float64 and scores.ndim == 2 and not are_logs:
        largest = np.abs(scores).max(axis=1, keepdims=True, initial=0)
        would_vanish = (largest > 0) & (largest < 1e-30)
        scores = scores / np.where(would_vanish, largest, 1)
    return np.ascontiguousarray(scores, np.float32)


def _normalised(scores: Array) -> Array:
    """Shift log probabilities so that each trial's add up to 1, and none can claim too much."""
    top = scores.max(axis=1, keepdims=True)
    log_total = top + np.log(np.exp(scores - top).sum(axis=1, keepdims=True))
    if np.abs(log_total).max() < 1e-3:
        return scores
    _refuse_other_scales(scores)
    return scores - log_total


def _refuse_other_scales(scores: Array) -> None:
    """Refuse scores that are probabilities on another scale than natural logs."""
    with np.errstate(over="ignore"):
        probabilities_by_scale = {
            "plain probabilities": scores,
            "logs to base 2": 2.0**scores,
            "logs to base 10": 10.0**scores,
        }
    for scale, probabilities in probabilities_by_scale.items():
        if probabilities.min() >= 0 and np.allclose(probabilities.sum(axis=1), 1, atol=1e-3):
            raise InputError(
                f"The learner's scores are {scale}. With log_probabilities=True, give natural logs."
            )


def _join_columns(phase: str, trials: int, *parts: Trials) -> Trials:
    """Join the task's labels, the learner's columns and the marks, as read-only columns."""
    joined: Trials = {}
    for part in parts:
        for name, values in part.items():
            if name in joined:
                raise InputError(
                    f"The trials of {phase} would have two columns called {name!r}. Give the "
                    "task's label or the learner's column another name."
                )
            column = np.asarray(values).view()
            column.flags.writeable = False
            if column.shape[:1] != (trials,):
                raise InputError(
                    f"The column {name!r} of {phase} needs {trials} values, one a trial."
                )
            joined[name] = column
    return joined


def single_answer(named: Array) -> Array:
    """Return the one token that each (trial, token) row marks, or -1 for none or several."""
    return np.where(named.sum(axis=1) == 1, named.argmax(axis=1), -1).astype(np.int16)


def with_guesses(record: Record, schedule: Schedule, learn: Callable[[Schedule], Record]) -> Record:
    """Add the silent guesses that a learner did not make, by running it with each shorter cue."""
    if record.columns:
        columns = [dict(phase_columns) for phase_columns in record.columns]
    else:
        columns = [{} for _ in schedule.awake]
    for cue in schedule.guesses:
        name = f"guess_{cue}"
        if any(name in phase_columns for phase_columns in columns):
            continue
        rerun = learn(replace(schedule, cue=cue, guesses=()))
        for phase_columns, scores in zip(columns, rerun.scores, strict=True):
            phase_columns[name] = _guesses(np.asarray(scores), rerun.log_probabilities)
    return replace(record, columns=columns)


def _guesses(scores: Array, are_logs: bool) -> Array:
    """Return each trial's guess, or -1 where there is none.

    Of log probabilities, it is the token that is likelier than not. Of other scores, it is the
    token that alone has the top one.
    """
    if are_logs:
        return single_answer(_normalised(scores) > -math.log(2))
    return single_answer(scores == scores.max(axis=1, keepdims=True))


def measure(task: Task, schedule: Schedule, trials: dict[str, Trials]) -> Measures:
    """Return each wake phase's row of the summary.

    The task gets copies of the dictionaries in `trials`, so that it cannot replace a column.
    """
    phases = zip(schedule.names, schedule.awake, strict=True)
    wakes = [name for name, phase in phases if isinstance(phase, Wake)]
    if not wakes:
        return {}
    rows = {name: _measure_phase(task, name, trials) for name in wakes}
    rows[wakes[-1]] |= _measure_subject(task, wakes, trials)
    if task.scores_probes:
        _add_probes(rows, trials)
    return {name: _as_numbers(row) for name, row in rows.items()}


def _measure_phase(task: Task, name: str, trials: dict[str, Trials]) -> dict[str, float]:
    """Return the task's measures of one wake phase, with any standard ones that it left out."""
    probes = {probe: dict(columns) for probe, columns in under(trials, f"{name}.").items()}
    row = task.measure(dict(trials[name]), probes)
    if not row.keys() >= STANDARD_MEASURES:
        row = Task.measure(task, trials[name], probes) | row
    return row | {"trials": len(trials[name]["correct"])}


def _measure_subject(task: Task, wakes: list[str], trials: dict[str, Trials]) -> dict[str, float]:
    """Return the task's measures of all wake phases together.

    Columns that the task adds meanwhile, such as predicted reaction times, are kept in `trials`.
    """
    copies = {name: dict(trials[name]) for name in wakes}
    measures = task.measure_subject(list(copies.values()))
    for name, columns in copies.items():
        for column, values in columns.items():
            trials[name].setdefault(column, values)
    return measures


def _as_numbers(row: dict[str, float]) -> dict[str, float]:
    """Convert measures to floats, refusing one that is no number or has a reserved name."""
    numbers = {}
    for name, value in row.items():
        stem, _, ending = name.rpartition("_")
        names_a_statistic = ending in RESERVED_ENDINGS and stem in row
        if "." in name or name in RESERVED or names_a_statistic:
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
    latest_wake = next(iter(rows))
    for phase, columns in trials.items():
        if phase in rows:
            latest_wake = phase
            continue
        day, _, probe = phase.partition(".")
        probe = probe.replace(".", "_")
        accuracy = columns["correct"].mean()
        if day in rows:
            rows[day].setdefault(f"{probe}_accuracy", accuracy)
        else:
            rows[latest_wake].setdefault(f"{day}_{probe}_accuracy", accuracy)
