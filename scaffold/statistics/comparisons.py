"""One condition against another, at each grid point and for each learner and phase."""

import logging
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import scipy

from scaffold.core.errors import InputError, unknown
from scaffold.core.schedule import Array
from scaffold.statistics.columns import distinct_cells
from scaffold.statistics.groups import counted, numbers, rows_for_mean, split_groups, with_means
from scaffold.statistics.intervals import is_share, paired_interval, share_difference
from scaffold.statistics.survival import censored_times

log = logging.getLogger("scaffold")

# Takes the rows of two conditions, and returns the columns that it adds to the result.
type Test = Callable[[pd.DataFrame, pd.DataFrame], dict[str, float]]


def paired_effect(
    summary: pd.DataFrame, measure: str = "accuracy", first: str = "sleep", second: str = "wake"
) -> pd.DataFrame:
    """Return the mean of first minus second within subjects, with its 95% interval.

    Args:
        summary: A result's summary, or some of its rows.
        measure: One of its columns, or `reached`.
        first: A condition.
        second: The condition to compare it with.

    Example:
        >>> paired_effect(result.summary, "accuracy", "sleep", "shuffled")
    """
    _require_conditions(summary, first, second)
    keys = _comparison_keys(summary)
    kept = rows_for_mean(summary, measure)
    both = pair_subjects(kept, first, second, keys)
    values = np.column_stack([numbers(both[f"{measure}_x"]), numbers(both[f"{measure}_y"])])
    groups, positions = split_groups(both, keys)
    pairs_by_group = [values[rows] for rows in positions]
    differences = [pairs[:, 0] - pairs[:, 1] for pairs in pairs_by_group]
    intervals = [paired_interval(pairs, measure) for pairs in pairs_by_group]
    return with_means(groups, differences, intervals)


def pair_subjects(rows: pd.DataFrame, first: str, second: str, keys: list[str]) -> pd.DataFrame:
    """Return a row for each subject who is in both conditions.

    The first condition's measures end in `_x`, and the second's in `_y`.
    """
    first_rows = rows[rows.condition == first].drop(columns="condition")
    second_rows = rows[rows.condition == second].drop(columns="condition")
    return first_rows.merge(second_rows, on=[*keys, "subject"])


def independent_groups(summary: pd.DataFrame) -> pd.DataFrame:
    """Keep each subject in one condition only, as in an experiment between subjects.

    A simulated subject takes part in every condition, whereas the unpaired tests assume different
    subjects. They are dealt to the conditions in turn.

    Args:
        summary: A result's summary, or its rows for the conditions to compare.

    Example:
        >>> fisher(independent_groups(scaffold.run("nrt-human", subjects=44).summary))
    """
    condition_number, conditions = pd.factorize(summary["condition"])
    return summary[summary["subject"] % len(conditions) == condition_number]


def unpaired_effect(
    summary: pd.DataFrame, measure: str = "accuracy", first: str = "sleep", second: str = "wake"
) -> pd.DataFrame:
    """Return the difference of two groups' means, its 95% interval and a two-sided `p`.

    These are Welch's. Where all values are 0 or 1, they are Newcombe's interval and Fisher's `p`.

    Args:
        summary: A result's summary, or some of its rows; see `independent_groups`.
        measure: One of its columns, or `reached`.
        first: A condition.
        second: The condition to compare it with.

    Example:
        >>> unpaired_effect(independent_groups(result.summary), "accuracy")
    """
    kept = rows_for_mean(summary, measure)
    return _compare(summary, kept, first, second, partial(_unpaired_test, measure=measure))


def fisher(
    summary: pd.DataFrame, measure: str = "reached", first: str = "sleep", second: str = "wake"
) -> pd.DataFrame:
    """Run Fisher's exact test of two shares, two-sided, with an odds ratio and 95% interval.

    The odds ratio is the conditional estimate that R's `fisher.test` gives. Above 1, the first
    condition has the larger share.

    Args:
        summary: A result's summary, or some of its rows; see `independent_groups`.
        measure: One that is 0 or 1, such as `reached` or `insight`.
        first: A condition.
        second: The condition to compare it with.

    Example:
        >>> fisher(independent_groups(result.summary), "insight")
    """
    kept = rows_for_mean(summary, measure)
    return _compare(summary, kept, first, second, partial(_fisher_test, measure=measure))


def log_rank(summary: pd.DataFrame, first: str = "sleep", second: str = "wake") -> pd.DataFrame:
    """Run the two-sided log-rank test of trials to criterion. `z` > 0 if the first is sooner.

    Whoever does not reach criterion is censored at the end of the phase. If nobody does, `z` and
    `p` are missing.

    Args:
        summary: A result's summary, or some of its rows; see `independent_groups`.
        first: A condition.
        second: The condition to compare it with.

    Example:
        >>> log_rank(independent_groups(result.summary))
    """
    return _compare(summary, counted(summary), first, second, _log_rank_test)


def _unpaired_test(
    first_rows: pd.DataFrame, second_rows: pd.DataFrame, measure: str
) -> dict[str, float]:
    """Compare two means. The interval and `p` are missing where Welch's test is undefined."""
    first = numbers(first_rows[measure])
    second = numbers(second_rows[measure])
    low = high = p = np.nan
    if is_share(first, measure) and is_share(second, measure):
        low, high = share_difference(first, second, "wilson")
        p = scipy.stats.fisher_exact(_contingency_table(first, second)).pvalue
    elif min(len(first), len(second)) > 1 and (np.ptp(first) or np.ptp(second)):
        with warnings.catch_warnings():  # a group at ceiling has no variance, which is fine
            warnings.filterwarnings("ignore", "Precision loss")
            welch = scipy.stats.ttest_ind(first, second, equal_var=False)
        low, high = welch.confidence_interval()
        p = welch.pvalue
    return {"mean": first.mean() - second.mean(), "low": low, "high": high, "p": p}


def _fisher_test(
    first_rows: pd.DataFrame, second_rows: pd.DataFrame, measure: str
) -> dict[str, float]:
    """Compare two shares, and refuse a measure that is not 0 or 1."""
    first = numbers(first_rows[measure])
    second = numbers(second_rows[measure])
    if not (is_share(first) and is_share(second)):
        raise InputError(f"{measure} is not always 0 or 1: use unpaired_effect.")
    counts = _contingency_table(first, second)
    odds_ratio = scipy.stats.contingency.odds_ratio(counts)
    low, high = odds_ratio.confidence_interval()
    return {
        "count_first": counts[0][0],
        "count_second": counts[1][0],
        "odds_ratio": odds_ratio.statistic,
        "low": low,
        "high": high,
        "p": scipy.stats.fisher_exact(counts).pvalue,
    }


def _log_rank_test(first_rows: pd.DataFrame, second_rows: pd.DataFrame) -> dict[str, float]:
    with np.errstate(invalid="ignore", divide="ignore"):  # if nobody reaches criterion
        test = scipy.stats.logrank(censored_times(first_rows), censored_times(second_rows))
    return {"z": test.statistic, "p": test.pvalue}


def _contingency_table(first: Array, second: Array) -> list[list[int]]:
    """Count the ones and the zeros, in a row for each sample."""
    return [[int((sample == 1).sum()), int((sample == 0).sum())] for sample in (first, second)]


def _compare(
    summary: pd.DataFrame, kept: pd.DataFrame, first: str, second: str, test: Test
) -> pd.DataFrame:
    """Run an unpaired test on the `kept` rows, for each grid point, learner and phase."""
    _require_conditions(summary, first, second)
    keys = _comparison_keys(summary)
    if len(pair_subjects(kept, first, second, keys)):
        log.warning(
            f"{first} and {second} have the same subjects, but this test is for different ones. "
            "Use paired_effect, or independent_groups first."
        )
    comparisons = []
    for key_values, rows in kept.groupby(keys, sort=False, dropna=False):
        first_rows = rows[rows.condition == first]
        second_rows = rows[rows.condition == second]
        if len(first_rows) and len(second_rows):
            labels = dict(zip(keys, key_values, strict=True))
            sizes = {"subjects_first": len(first_rows), "subjects_second": len(second_rows)}
            comparisons.append(labels | sizes | test(first_rows, second_rows))
    if not comparisons:
        raise InputError(f"No phase has subjects that count in both {first} and {second}.")
    return pd.DataFrame(comparisons)


def _comparison_keys(summary: pd.DataFrame) -> list[str]:
    """List the columns that tell comparisons apart."""
    return [key for key in distinct_cells(summary) if key != "condition"]


def _require_conditions(summary: pd.DataFrame, *conditions: str) -> None:
    """Refuse a condition that the summary does not have."""
    present = summary["condition"].unique()
    for condition in conditions:
        if condition not in present:
            raise unknown("condition", condition, present)
