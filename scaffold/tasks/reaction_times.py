"""How much of a participant's reaction times a learner's predictions explain."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from scaffold.core.schedule import Trials

FOLDS = 5
STRETCHES = 10  # the parts into which a session is cut, where its blocks are too few
TRIALS_PER_TERM = 5  # with fewer usable trials for each term of the regression, no score is given
MIN_TRIALS = 100


class Comparison(NamedTuple):
    """Held-out scores, and held-out times in the unit of `rt`.

    The times are geometric means, since the regression is of log time. They are NaN for trials
    that were not used, so average observed times over the same trials, and in the same way.
    """

    baseline_r2: float
    added_r2: np.ndarray  # (model,)
    predicted: np.ndarray  # (model, trial)
    baseline_predicted: np.ndarray  # (trial,)


def add_comparison(phases: Sequence[Trials]) -> dict[str, float]:
    """One participant's two scores. Each phase also gets the times that the learner expects."""
    columns = {"item": "target", "correct": "no_error"} | {n: n for n in ("session", "block", "rt")}
    joined = {
        name: np.concatenate([p[name] for p in phases]) for name in (*columns.values(), "surprise")
    }
    trials = pd.DataFrame({name: joined[column] for name, column in columns.items()})
    found = compare(trials, np.exp2(-joined["surprise"].astype(float)))
    ends = np.cumsum([len(phase["rt"]) for phase in phases])
    for phase, times in zip(phases, np.split(found.predicted[0], ends[:-1]), strict=True):
        phase["predicted_rt"] = times
    return {"baseline_r2": found.baseline_r2, "added_r2": found.added_r2[0]}


def compare(trials: pd.DataFrame, probability: np.ndarray) -> Comparison:
    """Regress one participant's log times on a baseline, and then on each model as well.

    Only correct trials are used, from the 1st to the 99th percentile of their times.
    Blocks are dealt in turn to five folds, and each fold is predicted from the other four.
    Everything is NaN if those trials are too few, and a model's values are NaN if it gives no
    probability for one of them. A score can be below zero: a useless term costs a little.

    Args:
        trials: Every trial in order, with `item`, `session`, `block`, `rt` and `correct`.
        probability: For each model and trial, the probability of the item that came.
    """
    probability = np.atleast_2d(np.asarray(probability, float))
    if probability.shape[1:] != (len(trials),):
        raise ValueError(f"There are {len(trials)} trials, but probabilities {probability.shape}.")
    times = np.full((len(probability) + 1, len(trials)), np.nan)
    scores = np.full(len(times), np.nan)
    used = _usable(trials)
    if used.sum() >= MIN_TRIALS:
        baseline, fold = _baseline(trials)[used], _folds(trials, used)
        observed = np.log(trials.rt.to_numpy(float)[used])
        enough = len(observed) >= TRIALS_PER_TERM * baseline.any(axis=0).sum()
        if enough and len(set(fold)) > 1 and np.ptp(observed) > 0:
            given = np.isfinite(probability[:, used]).all(axis=1)
            fitted = _held_out(observed, baseline, probability[given][:, used].T, fold).T
            scores[np.r_[True, given]] = 1 - ((fitted - observed) ** 2).mean(1) / observed.var()
            times[np.ix_(np.r_[True, given], used)] = np.exp(fitted)
    return Comparison(float(scores[0]), scores[1:] - scores[0], times[1:], times[0])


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


def _folds(trials: pd.DataFrame, used: np.ndarray) -> np.ndarray:
    """The fold of each trial that is used.

    With fewer than five blocks, each session is cut into ten equal stretches, which are dealt in
    their place. So is a session of one block: held out whole, its speed could not be estimated.
    """
    block, session = _block_starts(trials).cumsum()[used], trials.session.to_numpy()[used]
    within = pd.Series(block).groupby(session)
    cut = (within.transform("nunique") == 1) | (len(set(block)) < FOLDS)
    stretch = within.cumcount() * STRETCHES // within.transform("size")
    unit = np.where(cut, -1 - stretch, block)
    starts = (np.diff(unit) != 0) | (np.diff(session) != 0)
    return np.r_[0, starts.cumsum()] % FOLDS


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
        fitted[held] = explained[held, :1] + left[held] * np.r_[0, slope]
    return fitted
