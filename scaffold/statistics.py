"""Statistics over subjects, on a summary table. Subjects that never learn are never dropped."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
import scipy  # its stats module is slow to import, and loads on first use
from numpy.typing import ArrayLike

from scaffold.core.errors import InputError

RESAMPLES = 2000


def interval(values: ArrayLike, confidence: float = 0.95) -> tuple[float, float]:
    """For the mean: Wilson's interval if all values are 0 or 1, or else a seeded bootstrap."""
    sample = np.asarray(values, float)
    if len(sample) and np.isin(sample, (0, 1)).all():
        return _wilson(int(sample.sum()), len(sample), confidence)
    if len(sample) < 2 or np.isnan(sample).any():
        return np.nan, np.nan
    if np.ptp(sample) == 0:
        return sample[0], sample[0]
    found = scipy.stats.bootstrap(
        (sample,),
        np.mean,
        n_resamples=RESAMPLES,
        batch=200,
        confidence_level=confidence,
        method="percentile",
        rng=0,
    )
    return found.confidence_interval


@cache
def _wilson(count: int, total: int, confidence: float) -> tuple[float, float]:
    return scipy.stats.binomtest(count, total).proportion_ci(confidence, "wilson")


def _difference_interval(differences: np.ndarray) -> tuple[float, float]:
    """For paired shares, from those of the subjects who gain and who lose (Newcombe's way)."""
    if not np.isin(differences, (-1, 0, 1)).all():
        return interval(differences)
    gain, loss = (
        np.subtract(interval(differences == d), np.mean(differences == d)) for d in (1, -1)
    )
    return differences.mean() - np.hypot(gain[0], loss[1]), differences.mean() + np.hypot(
        gain[1], loss[0]
    )


def counted(summary: pd.DataFrame) -> pd.DataFrame:
    """The rows that statistics are about, with `reached` (0 or 1) as a measure.

    Whoever solved a task in training is left out of its retest, as in the studies of people.
    """
    if "early_solver" in summary:
        summary = summary[summary["early_solver"] != 1]
    return summary.assign(reached=summary["trials_to_criterion"].notna().astype(float))


def median_trials(rows: pd.DataFrame) -> float:
    """The median trials to criterion; infinite unless more than half of the subjects reach it."""
    rows = counted(rows)
    if rows["trials"].nunique() > 1:
        trials, reached = kaplan_meier(rows)
        return float(trials[reached > 0.5].min(initial=np.inf))
    return float(np.median(rows["trials_to_criterion"].to_numpy(float, na_value=np.inf)))


def kaplan_meier(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Trials, and the share at criterion by then. The rest are censored at the end of the phase."""
    rows = counted(rows)
    censored = rows["trials_to_criterion"].isna().to_numpy()
    trials = rows["trials_to_criterion"].fillna(rows["trials"]).to_numpy(float)
    curve = scipy.stats.ecdf(scipy.stats.CensoredData.right_censored(trials, censored)).cdf
    return curve.quantiles, curve.probabilities


def cells(summary: pd.DataFrame) -> list[str]:
    """The columns that tell groups of subjects apart."""
    return [column for column in summary.loc[:, :"phase"].columns if column != "subject"]


def last_phase(summary: pd.DataFrame) -> pd.DataFrame:
    """Each subject's last wake phase, which need not have the same name at every grid point."""
    return summary.groupby(list(summary.loc[:, :"subject"]), sort=False).tail(1)


def means(summary: pd.DataFrame, measure: str = "accuracy") -> pd.DataFrame:
    """Each group's size, mean and 95% interval."""
    return _means(counted(summary), measure, interval)


def _means(
    table: pd.DataFrame, measure: str, limits: Callable[..., tuple[float, float]]
) -> pd.DataFrame:
    if measure == "trials_to_criterion":
        raise InputError("trials_to_criterion is censored: use criterion or kaplan_meier.")
    keys = cells(table)
    rows = [
        (*group, len(values), values.mean(skipna=False), *limits(values.to_numpy(float)))
        for group, values in table.groupby(keys, sort=False)[measure]
    ]
    return pd.DataFrame(rows, columns=[*keys, "subjects", "mean", "low", "high"])


def paired_effect(
    summary: pd.DataFrame, measure: str = "accuracy", first: str = "sleep", second: str = "wake"
) -> pd.DataFrame:
    """The mean of first minus second within subjects, with its 95% interval."""
    if measure == "trials_to_criterion":
        raise InputError("trials_to_criterion is censored: use kaplan_meier, not a difference.")
    summary = counted(summary)
    index = [column for column in summary.loc[:, :"phase"].columns if column != "condition"]
    both = summary[summary.condition == first].merge(summary[summary.condition == second], on=index)
    effects = both[index].assign(effect=both[f"{measure}_x"] - both[f"{measure}_y"])
    return _means(effects, "effect", _difference_interval)


def criterion(summary: pd.DataFrame) -> pd.DataFrame:
    """How many of each group reach criterion, and their censored median."""
    keys = cells(summary)
    rows = [
        (*group, len(part), part["trials_to_criterion"].count(), median_trials(part))
        for group, part in counted(summary).groupby(keys, sort=False)
    ]
    return pd.DataFrame(rows, columns=[*keys, "subjects", "reached", "median_trials"])


def describe(summary: pd.DataFrame) -> pd.DataFrame:
    """Accuracy, criterion and the effect of sleep, for each group."""

    def named(table: pd.DataFrame, name: str) -> pd.DataFrame:
        return table.rename(columns={"mean": name, "low": f"{name}_low", "high": f"{name}_high"})

    table = named(means(summary), "accuracy").merge(criterion(summary))
    table = table.merge(named(means(summary, "reached"), "share_reached"))
    if {"sleep", "wake"} <= set(summary.condition):
        effect = named(paired_effect(summary), "sleep_minus_wake").drop(columns="subjects")
        table = table.merge(effect.assign(condition="sleep"), how="left")
    return table


def overview(summary: pd.DataFrame) -> pd.DataFrame:
    """A short table for people to read."""
    rows = []
    for group, part in summary.groupby(cells(summary), sort=False):
        kept, accuracy = counted(part), part["accuracy"].agg(["median", "min", "max"])
        median = median_trials(kept) if len(kept) else np.inf
        row = dict(zip(cells(summary), group, strict=True)) | {
            "accuracy: median (range)": "{:.2f} ({:.2f}-{:.2f})".format(*accuracy),
            "with insight"
            if "insight" in part
            else "at criterion": f"{kept.reached.sum():.0f}/{len(kept)}",
            "median trials": f"{median:g}" if median < np.inf else "not reached",
        }
        if "early_solver" in part:
            row["early solvers left out"] = len(part) - len(kept)
        if "added_r2" in part:
            row["mean added R²"] = f"{part.added_r2.mean():.4f}" if part.added_r2.count() else ""
        rows.append(row)
    return pd.DataFrame(rows)
