"""Which subjects and phases count in statistics, and each group's mean."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError, unknown
from scaffold.core.schedule import Array
from scaffold.statistics.columns import cells, distinct_cells, measure_columns
from scaffold.statistics.intervals import mean_interval


def counted(summary: pd.DataFrame, measure: str = "reached") -> pd.DataFrame:
    """Return the rows that count in statistics, with `reached` (0 or 1) as a measure.

    Whoever solved a task in training is left out of its retest, as in the studies of people.

    Args:
        summary: A result's summary, or some of its rows.
        measure: The one to be analysed. For `early_solver`, nobody is left out.

    Example:
        >>> counted(result.summary).groupby(["phase", "condition"]).reached.mean()
    """
    if "early_solver" in summary and measure != "early_solver":
        summary = summary[summary["early_solver"] != 1]
    summary = summary.assign(reached=summary["trials_to_criterion"].notna().astype(float))
    if measure not in summary:
        raise unknown("measure", measure, measure_columns(summary))
    return summary


def rows_for_mean(summary: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Return the rows that count in a measure's mean. Refuse a censored measure."""
    if measure == "trials_to_criterion":
        raise InputError(
            "trials_to_criterion is censored, so it has no mean: use criterion, kaplan_meier or "
            "log_rank."
        )
    return counted(summary, measure)


def split_groups(table: pd.DataFrame, keys: list[str]) -> tuple[pd.DataFrame, list[Array]]:
    """Return each group's keys and its rows' positions. Far quicker than a table for each."""
    group_of_row = table.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()
    rows_by_group = np.argsort(group_of_row, kind="stable")
    group_ends = np.cumsum(np.bincount(group_of_row))
    positions = np.split(rows_by_group, group_ends)[:-1]  # the piece after the last end is empty
    first_rows = [rows[0] for rows in positions]
    return table[keys].iloc[first_rows].reset_index(drop=True), positions


def numbers(column: pd.Series) -> Array:
    """Return a column as floats, with NaN for missing values."""
    return column.to_numpy(float, na_value=np.nan)


def last_phase(summary: pd.DataFrame) -> pd.DataFrame:
    """Keep each subject's last wake phase, whose name may differ between grid points.

    Args:
        summary: A result's summary, or some of its rows.

    Example:
        >>> means(last_phase(result.summary))
    """
    keys = [key for key in cells(summary) if key != "phase"]
    rank = _phase_ranks(summary, keys)
    subject_keys = [summary[key].to_numpy() for key in (*keys, "subject")]
    last_rank = rank.groupby(subject_keys, dropna=False).transform("max")
    rows = summary[(rank == last_rank).to_numpy()]
    # Subjects with fewer sessions than others still belong in their group's mean.
    names_differ = rows.groupby(keys, sort=False, dropna=False).phase.transform("nunique") > 1
    return rows.assign(phase=rows.phase.mask(names_differ.to_numpy(), "last phase"))


def _phase_ranks(summary: pd.DataFrame, keys: list[str]) -> pd.Series:
    """Give each row a number that is greater for a subject's later phases.

    The usual names say when a phase came. For any others, the order of the rows must.
    """
    ranks = {name: _rank_from_name(name) for name in summary.phase.unique()}
    if None in ranks.values():
        return summary.groupby([*keys, "subject", "phase"], sort=False, dropna=False).ngroup()
    return summary.phase.map(ranks).astype(float).reset_index(drop=True)


def _rank_from_name(phase: str) -> float | None:
    """Rank a name such as `training` or `retest-2`, with every retest after all training."""
    match = re.fullmatch(r"(training|retest)(?:-(\d+))?", phase)
    if match is None:
        return None
    offset = 1e9 if match[1] == "retest" else 0.0
    return offset + int(match[2] or 1)


def means(summary: pd.DataFrame, measure: str = "accuracy") -> pd.DataFrame:
    """Return each group's size, mean and 95% interval.

    Args:
        summary: A result's summary, or some of its rows.
        measure: One of its columns, or `reached`.

    Example:
        >>> means(result.summary, "reached")
    """
    return group_means(summary, measure, distinct_cells(summary))


def group_means(summary: pd.DataFrame, measure: str, keys: list[str]) -> pd.DataFrame:
    """Return what `means` does, for the groups that these columns tell apart."""
    kept = rows_for_mean(summary, measure)
    groups, positions = split_groups(kept, keys)
    values = numbers(kept[measure])
    samples = [values[rows] for rows in positions]
    intervals = [mean_interval(sample, measure) for sample in samples]
    return with_means(groups, samples, intervals)


def with_means(
    groups: pd.DataFrame, samples: Sequence[Array], intervals: Sequence[tuple[float, float]]
) -> pd.DataFrame:
    """Add each group's size, mean and interval to its keys."""
    low, high = np.reshape(intervals, (-1, 2)).T
    return groups.assign(
        subjects=[len(sample) for sample in samples],
        mean=[sample.mean() for sample in samples],
        low=low,
        high=high,
    )
