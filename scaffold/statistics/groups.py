"""Who counts, and what each group of subjects did."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from scaffold.core.errors import InputError, unknown
from scaffold.core.schedule import Array
from scaffold.statistics.intervals import intervals


def counted(summary: pd.DataFrame, measure: str = "reached") -> pd.DataFrame:
    """The rows that statistics are about, with `reached` (0 or 1) as a measure.

    Whoever solved a task in training is left out of its retest, as in the studies of people.

    Args:
        summary: A result's summary, or some of its rows.
        measure: What will be asked of them. The share of `early_solver` is one of everybody.

    Example:
        >>> counted(result.summary).groupby(["phase", "condition"]).reached.mean()
    """
    if "early_solver" in summary and measure != "early_solver":
        summary = summary[summary["early_solver"] != 1]
    summary = summary.assign(reached=summary["trials_to_criterion"].notna().astype(float))
    if measure not in summary:
        raise unknown("measure", measure, summary.loc[:, "phase":].columns[1:])
    return summary


def uncensored(summary: pd.DataFrame, measure: str) -> pd.DataFrame:
    """The counted rows, for a mean of this measure."""
    if measure == "trials_to_criterion":
        raise InputError(
            "trials_to_criterion is censored, so it has no mean: use criterion, kaplan_meier or "
            "log_rank."
        )
    return counted(summary, measure)


def cells(summary: pd.DataFrame) -> list[str]:
    """The columns that tell groups of subjects apart.

    Args:
        summary: A result's summary, or some of its rows.

    Example:
        >>> result.summary.groupby(cells(result.summary)).accuracy.median()
    """
    return [column for column in summary.loc[:, :"phase"].columns if column != "subject"]


def split(table: pd.DataFrame, keys: list[str]) -> tuple[pd.DataFrame, list[Array]]:
    """Each group's keys, and the positions of its rows. Far quicker than a table for each."""
    number = table.groupby(keys, sort=False).ngroup().to_numpy()
    places = np.split(np.argsort(number, kind="stable"), np.cumsum(np.bincount(number)))[:-1]
    return table[keys].iloc[[rows[0] for rows in places]].reset_index(drop=True), places


def numbers(column: pd.Series) -> Array:
    return column.to_numpy(float, na_value=np.nan)


def last_phase(summary: pd.DataFrame) -> pd.DataFrame:
    """Each subject's last wake phase, which need not have the same name at every grid point.

    Args:
        summary: A result's summary, or some of its rows.

    Example:
        >>> means(last_phase(result.summary))
    """
    rows = summary.groupby(keys := list(summary.loc[:, :"subject"]), sort=False).tail(1)
    # Subjects with fewer sessions than others still belong in their group's mean.
    mixed = rows.groupby(keys[:-1], sort=False).phase.transform("nunique") > 1
    return rows.assign(phase=rows.phase.mask(mixed, "last phase"))


def means(summary: pd.DataFrame, measure: str = "accuracy") -> pd.DataFrame:
    """Each group's size, mean and 95% interval.

    Args:
        summary: A result's summary, or some of its rows.
        measure: One of its columns, or `reached`.

    Example:
        >>> means(result.summary, "reached")
    """
    kept = uncensored(summary, measure)
    (groups, places), values = split(kept, cells(kept)), numbers(kept[measure])
    samples = [values[rows] for rows in places]
    return with_means(groups, samples, intervals(samples))


def with_means(groups: pd.DataFrame, samples: Sequence[Array], limits: Array) -> pd.DataFrame:
    sizes, centres = [len(each) for each in samples], [each.mean() for each in samples]
    return groups.assign(subjects=sizes, mean=centres, low=limits[:, 0], high=limits[:, 1])


def criterion(summary: pd.DataFrame) -> pd.DataFrame:
    """How many of each group reach criterion, and their censored median.

    Args:
        summary: A result's summary, or some of its rows.

    Example:
        >>> criterion(result.summary)
    """
    kept = counted(summary)
    (groups, places), (met, trials) = split(kept, cells(kept)), _times(kept)
    return groups.assign(
        subjects=[len(rows) for rows in places],
        reached=[int(np.isfinite(met[rows]).sum()) for rows in places],
        median_trials=[_median(met[rows], trials[rows]) for rows in places],
    )


def median_trials(rows: pd.DataFrame) -> float:
    """The median trials to criterion; infinite unless more than half of the subjects reach it.

    Args:
        rows: The summary of one group in one phase.

    Example:
        >>> median_trials(result.summary.query("condition == 'sleep' and phase == 'retest'"))
    """
    return _median(*_times(counted(rows)))


def kaplan_meier(rows: pd.DataFrame) -> tuple[Array, Array]:
    """Trials, and the share at criterion by then. The rest are censored at the end of the phase.

    Args:
        rows: The summary of one group in one phase.

    Example:
        >>> trials, share = kaplan_meier(result.summary.query("phase == 'retest'"))
    """
    curve = scipy.stats.ecdf(censored(counted(rows))).cdf
    return curve.quantiles, curve.probabilities


def censored(rows: pd.DataFrame) -> scipy.stats.CensoredData:
    return _censored(*_times(rows))


def _times(rows: pd.DataFrame) -> tuple[Array, Array]:
    return numbers(rows["trials_to_criterion"]), numbers(rows["trials"])


def _censored(met: Array, trials: Array) -> scipy.stats.CensoredData:
    never = np.isnan(met)
    return scipy.stats.CensoredData.right_censored(np.where(never, trials, met), never)


def _median(met: Array, trials: Array) -> float:
    if len(set(trials)) > 1:
        curve = scipy.stats.ecdf(_censored(met, trials)).cdf
        return float(curve.quantiles[curve.probabilities > 0.5].min(initial=np.inf))
    return float(np.median(np.where(np.isnan(met), np.inf, met)))
