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
    found = compare(as_table(phases), np.exp2(-surprise))
    ends = np.cumsum([len(phase["rt"]) for phase in phases])
    for phase, times in zip(phases, np.split(found.predicted[0], ends[:-1]), strict=True):
        phase["predicted_rt"] = times
    return {"baseline_r2": found.baseline_r2, "added_r2": found.added_r2[0]}


def as_table(phases: Sequence[Trials]) -> pd.DataFrame:
    """Join a participant's phases into the table that `compare` takes."""
    names = ("target", "no_error", "session", "block", "rt")
    table = pd.DataFrame({name: np.concatenate([p[name] for p in phases]) for name in names})
    return table.rename(columns={"target": "item", "no_error": "correct"})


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
        given = np.isfinite(probability[:, used]).all(axis=1)
        models = probability[given][:, used].T
        fold = folds(trials.session.to_numpy()[used])
        fitted = _held_out(observed, _baseline(trials)[used], models, fold).T
        scores[np.r_[True, given]] = 1 - ((fitted - observed) ** 2).mean(1) / observed.var()
        times[np.ix_(np.r_[True, given], used)] = np.exp(fitted)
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
    within = pd.Series(session).groupby(session)
    longest = np.clip(len(session) // STRETCHES, 1, STRETCH_TRIALS)
    length = np.clip(within.transform("size") // FOLDS, 1, longest)
    stretch = (within.cumcount() % length == 0).cumsum().to_numpy() - 1
    # Each round begins one fold later, so that no fold keeps step with a repeating sequence.
    return (stretch + stretch // FOLDS) % FOLDS


def _usable(trials: pd.DataFrame) -> np.ndarray:
    rt = trials.rt.to_numpy(float)
    timed = trials.correct.to_numpy(bool) & np.isfinite(rt) & (rt > 0)
    if not timed.any():
        return timed
    low, high = np.percentile(rt[timed], [1, 99])
    return timed & (rt >= low) & (rt <= high)


def _baseline(trials: pd.DataFrame) -> np.ndarray:
    """What explains times without any learning of the sequence: (trial, term)."""
    item, number = trials["item"], np.arange(1, len(trials) + 1)
    terms = [
        pd.get_dummies(item),
        pd.get_dummies(trials.session),
        number / len(trials),
        np.log(number),
        ~trials.correct.astype(bool).shift(fill_value=True),
        _block_starts(trials),
        item == item.shift(1),
        item == item.shift(2),
    ]
    return np.column_stack(terms).astype(float)


def _block_starts(trials: pd.DataFrame) -> np.ndarray:
    return ((trials.block.diff() != 0) | (trials.session.diff() != 0)).to_numpy()


def _held_out(
    observed: np.ndarray, baseline: np.ndarray, models: np.ndarray, fold: np.ndarray
) -> np.ndarray:
    """Predictions from the baseline alone, and then with each model: (trial, 1 + model)."""
    targets = np.column_stack([observed, models])
    fitted = np.empty_like(targets)
    for held in (fold == number for number in np.unique(fold)):
        terms, mean = baseline - baseline[~held].mean(axis=0), targets[~held].mean(axis=0)
        known = terms[~held]
        # Terms may be redundant, or constant in these folds; the pseudo-inverse allows for that.
        inverse = np.linalg.pinv(known.T @ known, rcond=1e-11, hermitian=True)
        explained = mean + terms @ (inverse @ (known.T @ (targets[~held] - mean)))
        # One fit of the baseline serves every model: a model's coefficient is the slope between
        # what the baseline leaves of the times and of that model (Frisch, Waugh and Lovell).
        left = targets - explained
        spread = (left[~held, 1:] ** 2).sum(axis=0)
        new = spread > 1e-14 * (models[~held] ** 2).sum(axis=0)
        slope = np.where(new, left[~held, 0] @ left[~held, 1:], 0) / np.where(new, spread, 1)
        # A slope fitted to a model that hardly varies says nothing about a value far outside.
        low, high = left[~held].min(axis=0), left[~held].max(axis=0)
        within = np.clip(left[held], 1.5 * low, 1.5 * high)
        fitted[held] = explained[held, :1] + within * np.r_[0, slope]
    return fitted
