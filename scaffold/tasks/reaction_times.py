"""How much of a participant's reaction times a learner's predictions explain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from scaffold.core.schedule import Trials

FOLDS = 5
STRETCHES = 50  # at least this many are dealt to the folds
STRETCH_TRIALS = 10  # the most in one
TRIALS_PER_TERM = 5  # with fewer usable trials for each term of the regression, no score is given
MIN_TRIALS = 100
OTHER_TERMS = 6  # of the baseline, beside those for the items and the sessions


class Comparison(NamedTuple):
    """Held-out scores, and held-out times in the unit of `rt`.

    The times are geometric means, since the regression is of log time. They are NaN for trials
    that were not used, so average observed times over the same trials, and in the same way.
    """

    baseline_r2: float
    added_r2: np.ndarray  # (model,)
    predicted: np.ndarray  # (model, trial)


def add_comparison(phases: Sequence[Trials]) -> dict[str, float]:
    """Return one participant's two scores, and add the learner's expected times to each phase."""
    surprise = np.concatenate([phase["surprise"] for phase in phases]).astype(float)
    comparison = compare(as_table(phases), probability=np.exp2(-surprise))
    phase_ends = np.cumsum([len(phase["rt"]) for phase in phases])
    times_by_phase = np.split(comparison.predicted[0], phase_ends[:-1])
    for phase, times in zip(phases, times_by_phase, strict=True):
        phase["predicted_rt"] = times
    return {"baseline_r2": comparison.baseline_r2, "added_r2": comparison.added_r2[0]}


def as_table(phases: Sequence[Trials]) -> pd.DataFrame:
    """Join a participant's phases into the table that `compare` takes."""
    names = ("target", "no_error", "session", "block", "rt")
    columns = {name: np.concatenate([phase[name] for phase in phases]) for name in names}
    return pd.DataFrame(columns).rename(columns={"target": "item", "no_error": "correct"})


def compare(trials: pd.DataFrame, probability: np.ndarray) -> Comparison:
    """Regress one participant's log times on a baseline, and then on each model as well.

    Only correct trials are used, from the 1st to the 99th percentile of their times. Short
    stretches of them are dealt to five folds, and each fold is predicted from the other four.
    Everything is NaN if `why_no_score` has a reason, and a model's values are NaN if it gives no
    probability for a trial. A score can be below zero: a useless term costs a little.

    Args:
        trials: Every trial in order, with `item`, `session`, `block`, `rt` and `correct`.
        probability: For each model and trial, the probability of the item that came.
    """
    probability = np.atleast_2d(np.asarray(probability, float))
    if probability.shape[1:] != (len(trials),):
        raise ValueError(f"There are {len(trials)} trials, but probabilities {probability.shape}.")
    times = np.full((len(probability) + 1, len(trials)), np.nan)  # the baseline's come first
    scores = np.full(len(times), np.nan)
    if not why_no_score(trials):
        used = _usable(trials)
        observed = np.log(trials.rt.to_numpy(float)[used])
        complete = np.isfinite(probability[:, used]).all(axis=1)
        models = probability[complete][:, used].T
        fold = folds(trials.session.to_numpy()[used])
        fitted = _cross_validate(observed, _baseline(trials)[used], models, fold).T
        scored = np.r_[True, complete]  # the baseline always is
        scores[scored] = 1 - ((fitted - observed) ** 2).mean(axis=1) / observed.var()
        times[np.ix_(scored, used)] = np.exp(fitted)
    return Comparison(float(scores[0]), scores[1:] - scores[0], times[1:])


def why_no_score(trials: pd.DataFrame) -> str:
    """Say why these times cannot be compared with a model. Return "" if they can."""
    used = trials[_usable(trials)]
    terms = used["item"].nunique() + used.session.nunique() + OTHER_TERMS
    needed = max(MIN_TRIALS, TRIALS_PER_TERM * terms)
    if len(used) < needed:
        return f"there are {len(used):,} usable times, and the regression needs {needed:,}"
    return "" if used.rt.nunique() > 1 else "all the usable times are the same"


def folds(session: np.ndarray) -> np.ndarray:
    """Deal each session's trials to the folds, in short stretches.

    Whole blocks will not do: the speeding-up of the first would have to be extrapolated from the
    later ones, and any model that rises with practice would be credited with mending that.
    """
    by_session = pd.Series(session).groupby(session)
    longest = np.clip(len(session) // STRETCHES, 1, STRETCH_TRIALS)
    length = np.clip(by_session.transform("size") // FOLDS, 1, longest)
    starts_stretch = by_session.cumcount() % length == 0
    stretch = starts_stretch.cumsum().to_numpy() - 1
    # Each round begins one fold later, so that no fold keeps step with a repeating sequence.
    return (stretch + stretch // FOLDS) % FOLDS


def _usable(trials: pd.DataFrame) -> np.ndarray:
    """Mark the correct trials with a time from the 1st to the 99th percentile."""
    rt = trials.rt.to_numpy(float)
    timed = trials.correct.to_numpy(bool) & np.isfinite(rt) & (rt > 0)
    if not timed.any():
        return timed
    low, high = np.percentile(rt[timed], [1, 99])
    return timed & (rt >= low) & (rt <= high)


def _baseline(trials: pd.DataFrame) -> np.ndarray:
    """Return the terms that explain times without any learning of the sequence: (trial, term)."""
    item = trials["item"]
    number = np.arange(1, len(trials) + 1)
    after_error = ~trials.correct.astype(bool).shift(fill_value=True)
    starts_block = (trials.block.diff() != 0) | (trials.session.diff() != 0)
    terms = [
        pd.get_dummies(item),
        pd.get_dummies(trials.session),
        number / len(trials),
        np.log(number),
        after_error,
        starts_block,
        item == item.shift(1),
        item == item.shift(2),
    ]
    return np.column_stack(terms).astype(float)


def _cross_validate(
    observed: np.ndarray, baseline: np.ndarray, models: np.ndarray, fold: np.ndarray
) -> np.ndarray:
    """Predict each fold from the others, by the baseline alone and then with each model.

    One fit of the baseline serves every model: a model's coefficient is the slope between
    what the baseline leaves of the times and of that model (Frisch, Waugh and Lovell).

    Returns:
        The predicted log times: (trial, 1 + model).
    """
    targets = np.column_stack([observed, models])
    fitted = np.empty_like(targets)
    for number in np.unique(fold):
        test = fold == number
        train = ~test
        explained = _regress(targets, baseline, train)
        residuals = targets - explained

        spread = (residuals[train, 1:] ** 2).sum(axis=0)
        # A model that the baseline explains, but for rounding, gets a slope of zero.
        informative = spread > 1e-14 * (models[train] ** 2).sum(axis=0)
        cross_products = residuals[train, 0] @ residuals[train, 1:]
        slope = np.where(informative, cross_products, 0) / np.where(informative, spread, 1)

        # A slope fitted to a model that hardly varies says nothing about a value far outside.
        low = residuals[train].min(axis=0)
        high = residuals[train].max(axis=0)
        clipped = np.clip(residuals[test], 1.5 * low, 1.5 * high)
        # The first column is the baseline alone, so nothing is added to it.
        fitted[test] = explained[test, :1] + clipped * np.r_[0, slope]
    return fitted


def _regress(targets: np.ndarray, terms: np.ndarray, train: np.ndarray) -> np.ndarray:
    """Fit each column of `targets` on the training trials, and predict it for all trials."""
    centred = terms - terms[train].mean(axis=0)
    intercept = targets[train].mean(axis=0)
    design = centred[train]
    # Terms may be redundant, or constant in these folds; the pseudo-inverse allows for that.
    inverse = np.linalg.pinv(design.T @ design, rcond=1e-11, hermitian=True)
    coefficients = inverse @ (design.T @ (targets[train] - intercept))
    return intercept + centred @ coefficients
