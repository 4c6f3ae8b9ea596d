"""Trials to criterion, which are censored: some subjects have not reached it when a phase ends."""

import numpy as np
import pandas as pd
import scipy

from scaffold.core.errors import InputError
from scaffold.core.schedule import Array
from scaffold.statistics.columns import cells, distinct_cells
from scaffold.statistics.groups import counted, numbers, split_groups


def criterion(summary: pd.DataFrame) -> pd.DataFrame:
    """Count how many of each group reach criterion, and give their censored median.

    Args:
        summary: A result's summary, or some of its rows.

    Example:
        >>> criterion(result.summary)
    """
    kept = counted(summary)
    groups, positions = split_groups(kept, distinct_cells(summary))
    times, reached = _observed_times(kept)
    to_criterion = numbers(kept["trials_to_criterion"])
    return groups.assign(
        subjects=[len(rows) for rows in positions],
        reached=[int(np.isfinite(to_criterion[rows]).sum()) for rows in positions],
        median_trials=[_censored_median(times[rows], reached[rows]) for rows in positions],
    )


def median_trials(rows: pd.DataFrame) -> float:
    """Return the median trials to criterion; infinite unless more than half reach it.

    It is where the Kaplan-Meier curve passes one half. Where the curve rests at exactly one half,
    it is the middle of that stretch, as the ordinary median of an even number is.

    Args:
        rows: The summary of one group in one phase.

    Example:
        >>> median_trials(result.summary.query("condition == 'sleep' and phase == 'retest'"))
    """
    times, reached = _observed_times(_one_group(rows))
    return _censored_median(times, reached)


def kaplan_meier(rows: pd.DataFrame) -> tuple[Array, Array]:
    """Return trials, and the share of subjects at criterion by each.

    Those who do not reach it are censored at the end of the phase.

    Args:
        rows: The summary of one group in one phase.

    Example:
        >>> trials, share = kaplan_meier(result.summary.query("condition=='wake'&phase=='retest'"))
    """
    curve = scipy.stats.ecdf(censored_times(_one_group(rows))).cdf
    return curve.quantiles, curve.probabilities


def censored_times(rows: pd.DataFrame) -> scipy.stats.CensoredData:
    """Return the subjects' trials to criterion as SciPy's survival statistics take them."""
    times, reached = _observed_times(rows)
    return scipy.stats.CensoredData.right_censored(times, ~reached)


def _one_group(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows that count, and refuse to pool several groups."""
    for key in cells(rows):
        if rows[key].nunique() > 1:
            raise InputError(
                f"These rows are of several groups, which differ in {key}. Select one."
            )
    return counted(rows)


def _observed_times(rows: pd.DataFrame) -> tuple[Array, Array]:
    """Return each subject's trials to criterion, or else in all, and whether they reached it."""
    to_criterion = numbers(rows["trials_to_criterion"])
    reached = ~np.isnan(to_criterion)
    return np.where(reached, to_criterion, numbers(rows["trials"])), reached


def _censored_median(times: Array, reached: Array) -> float:
    """Return the mean of where the Kaplan-Meier curve reaches one half and where it passes it."""
    order = np.lexsort((~reached, times))  # whoever is censored on a trial was still trying on it
    still_trying = np.arange(len(order), 0, -1)
    share = 1 - np.cumprod(1 - reached[order] / still_trying)
    sorted_times = times[order]
    tolerance = 1e-9  # for rounding in the product
    reaches_half = sorted_times[share > 0.5 - tolerance].min(initial=np.inf)
    passes_half = sorted_times[share > 0.5 + tolerance].min(initial=np.inf)
    return float(reaches_half + passes_half) / 2
