"""One condition against another, at each grid point and for each learner and phase."""

import logging
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy

from scaffold.core.errors import InputError, unknown
from scaffold.statistics.groups import (
    censored,
    counted,
    distinct_cells,
    numbers,
    split,
    uncensored,
    with_means,
)
from scaffold.statistics.intervals import is_share, paired_interval, share_difference

log = logging.getLogger("scaffold")

type Test = Callable[[pd.DataFrame, pd.DataFrame], dict[str, float]]


def paired_effect(
    summary: pd.DataFrame, measure: str = "accuracy", first: str = "sleep", second: str = "wake"
) -> pd.DataFrame:
    """The mean of first minus second within subjects, with its 95% interval.

    Args:
        summary: A result's summary, or some of its rows.
        measure: One of its columns, or `reached`.
        first: A condition.
        second: The condition to compare it with.

    Example:
        >>> paired_effect(result.summary, "accuracy", "sleep", "shuffled")
    """
    _require(summary, first, second)
    keys = _keys(summary)
    kept = uncensored(summary, measure)
    both = paired(kept, first, second, keys)
    values = np.column_stack([numbers(both[f"{measure}_{side}"]) for side in "xy"])
    groups, places = split(both, keys)
    pairs = [values[rows] for rows in places]
    limits = [paired_interval(each, measure) for each in pairs]
    return with_means(groups, [each[:, 0] - each[:, 1] for each in pairs], limits)


def paired(rows: pd.DataFrame, first: str, second: str, keys: list[str]) -> pd.DataFrame:
    """A row for each subject who is in both. The first's measures end in _x, the second's in _y."""
    one, other = (rows[rows.condition == c].drop(columns="condition") for c in (first, second))
    return one.merge(other, on=[*keys, "subject"])


def independent_groups(summary: pd.DataFrame) -> pd.DataFrame:
    """Keep each subject in one condition only, as in an experiment between subjects.

    A simulated subject takes part in every condition, whereas the unpaired tests assume different
    subjects. They are dealt to the conditions in turn.

    Args:
        summary: A result's summary, or its rows for the conditions to compare.

    Example:
        >>> fisher(independent_groups(scaffold.run("nrt-human", subjects=44).summary))
    """
    number, conditions = pd.factorize(summary["condition"])
    return summary[summary["subject"] % len(conditions) == number]


def unpaired_effect(
    summary: pd.DataFrame, measure: str = "accuracy", first: str = "sleep", second: str = "wake"
) -> pd.DataFrame:
    """The difference of two groups' means, with its 95% interval and a two-sided `p`.

    These are Welch's. Where all values are 0 or 1, they are Newcombe's interval and Fisher's `p`.

    Args:
        summary: A result's summary, or some of its rows; see `independent_groups`.
        measure: One of its columns, or `reached`.
        first: A condition.
        second: The condition to compare it with.

    Example:
        >>> unpaired_effect(independent_groups(result.summary), "accuracy")
    """
    kept = uncensored(summary, measure)

    def test(*groups: pd.DataFrame) -> dict[str, float]:
        one, other = (numbers(group[measure]) for group in groups)
        low = high = p = np.nan
        if is_share(one, measure) and is_share(other, measure):
            low, high = share_difference(one, other, "wilson")
            p = scipy.stats.fisher_exact(_counts(groups, measure)).pvalue
        elif min(len(one), len(other)) > 1 and (np.ptp(one) or np.ptp(other)):
            with warnings.catch_warnings():  # a group at ceiling has no variance, which is fine
                warnings.filterwarnings("ignore", "Precision loss")
                found = scipy.stats.ttest_ind(one, other, equal_var=False)
            (low, high), p = found.confidence_interval(), found.pvalue
        return {"mean": one.mean() - other.mean(), "low": low, "high": high, "p": p}

    return _compare(summary, kept, first, second, test)


def fisher(
    summary: pd.DataFrame, measure: str = "reached", first: str = "sleep", second: str = "wake"
) -> pd.DataFrame:
    """Fisher's exact test of two shares, two-sided, and the odds ratio with its 95% interval.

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

    def test(*groups: pd.DataFrame) -> dict[str, float]:
        if not all(is_share(numbers(group[measure])) for group in groups):
            raise InputError(f"{measure} is not always 0 or 1: use unpaired_effect.")
        counts = _counts(groups, measure)
        odds = scipy.stats.contingency.odds_ratio(counts)
        low, high = odds.confidence_interval()
        return {
            "count_first": counts[0][0],
            "count_second": counts[1][0],
            "odds_ratio": odds.statistic,
            "low": low,
            "high": high,
            "p": scipy.stats.fisher_exact(counts).pvalue,
        }

    return _compare(summary, uncensored(summary, measure), first, second, test)


def log_rank(summary: pd.DataFrame, first: str = "sleep", second: str = "wake") -> pd.DataFrame:
    """The log-rank test of trials to criterion, two-sided. Above 0, `z` says the first is sooner.

    Whoever does not reach criterion is censored at the end of the phase. If nobody does, `z` and
    `p` are missing.

    Args:
        summary: A result's summary, or some of its rows; see `independent_groups`.
        first: A condition.
        second: The condition to compare it with.

    Example:
        >>> log_rank(independent_groups(result.summary))
    """

    def test(one: pd.DataFrame, other: pd.DataFrame) -> dict[str, float]:
        with np.errstate(invalid="ignore", divide="ignore"):
            found = scipy.stats.logrank(censored(one), censored(other))
        return {"z": found.statistic, "p": found.pvalue}

    return _compare(summary, counted(summary), first, second, test)


def _compare(
    summary: pd.DataFrame, kept: pd.DataFrame, first: str, second: str, test: Test
) -> pd.DataFrame:
    _require(summary, first, second)
    keys, rows = _keys(summary), []
    if len(paired(kept, first, second, keys)):
        log.warning(
            f"{first} and {second} have the same subjects, but this test is for different ones. "
            "Use paired_effect, or independent_groups first."
        )
    for labels, part in kept.groupby(keys, sort=False, dropna=False):
        one, other = part[part.condition == first], part[part.condition == second]
        if len(one) and len(other):
            sizes = {"subjects_first": len(one), "subjects_second": len(other)}
            rows.append(dict(zip(keys, labels, strict=True)) | sizes | test(one, other))
    if not rows:
        raise InputError(f"No phase has subjects that count in both {first} and {second}.")
    return pd.DataFrame(rows)


def _keys(summary: pd.DataFrame) -> list[str]:
    """List the columns that tell comparisons apart."""
    return [key for key in distinct_cells(summary) if key != "condition"]


def _require(summary: pd.DataFrame, *conditions: str) -> None:
    for condition in conditions:
        if condition not in (present := summary["condition"].unique()):
            raise unknown("condition", condition, present)


def _counts(groups: tuple[pd.DataFrame, ...], measure: str) -> list[list[int]]:
    return [[int((group[measure] == value).sum()) for value in (1, 0)] for group in groups]
