"""The two standard tables: one to save, and one to read."""

import re

import numpy as np
import pandas as pd

from scaffold.statistics.columns import cells, measure_columns
from scaffold.statistics.comparisons import paired_effect
from scaffold.statistics.groups import counted, group_means, last_phase, means
from scaffold.statistics.survival import criterion

NO_MEAN = ("trials", "trials_to_criterion")
# What every task or the learner gives, and what the overview shows in its own way.
STANDARD_MEASURES = (
    r"accuracy|trials(_to_criterion)?|surprise|completion(_lag_\d+)?|insight|early_solver|added_r2"
)


def describe(summary: pd.DataFrame) -> pd.DataFrame:
    """Tabulate criterion, the effect of sleep and each measure's mean, as `statistics.csv`.

    Args:
        summary: A result's summary, or some of its rows.

    Example:
        >>> describe(result.summary)
    """
    keys = cells(summary)
    table = _name_mean(means(summary), "accuracy").merge(criterion(summary))
    table = table.merge(_name_mean(means(summary, "reached"), "share_reached"))
    if {"sleep", "wake"} <= set(summary.condition.unique()):
        effect = _name_mean(paired_effect(summary), "sleep_minus_wake").drop(columns="subjects")
        table = table.merge(effect.assign(condition="sleep"), how="left")
    for measure in measure_columns(summary):
        if measure not in ("accuracy", *NO_MEAN) and measure not in table:
            table = _add_measure(table, summary, measure, keys)
    return table


def _name_mean(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """Rename the columns `mean`, `low` and `high` after what they are of."""
    return table.rename(columns={"mean": name, "low": f"{name}_low", "high": f"{name}_high"})


def _add_measure(
    table: pd.DataFrame, summary: pd.DataFrame, measure: str, keys: list[str]
) -> pd.DataFrame:
    """Add a measure's mean and interval, and its own count of subjects if that ever differs."""
    measured = summary.dropna(subset=measure)  # a phase may have no such probe, a subject no score
    count_column = f"{measure}_subjects"
    added = _name_mean(group_means(measured, measure, keys), measure)
    table = table.merge(added.rename(columns={"subjects": count_column}), how="left")
    if table[count_column].fillna(table.subjects).eq(table.subjects).all():
        del table[count_column]
    return table


def as_text(summary: pd.DataFrame, max_rows: int | None = None) -> str:
    """Lay out the overview, and below it the means of the task's own measures and probes."""
    text = overview(summary).to_string(index=False, max_rows=max_rows)
    task_measures = [
        name for name in measure_columns(summary) if not re.fullmatch(STANDARD_MEASURES, name)
    ]
    if not task_measures or summary.empty or not summary[task_measures].notna().any(axis=None):
        return text
    table = _means_by_condition(summary, task_measures)
    return f"{text}\n\n{table.to_string(index=False, max_rows=max_rows, na_rep='')}"


def _means_by_condition(summary: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    """Return these measures' means as text, in a column for each condition.

    A mean that is of only some of its group's subjects says of how many.
    """
    keys = cells(summary)
    groups = counted(summary).groupby(keys, sort=False, dropna=False)[measures]
    texts = groups.mean().astype(float).map("{:.3g}".format)
    counts = groups.count()
    incomplete = counts.lt(groups.size(), axis=0)
    texts = texts.mask(incomplete, texts + " (n=" + counts.astype(str) + ")")
    row_per_measure = texts.where(counts > 0).rename_axis(columns="mean of").stack().dropna()
    return row_per_measure.unstack("condition", sort=False).rename_axis(columns=None).reset_index()


def overview(summary: pd.DataFrame) -> pd.DataFrame:
    """Return a short table of each group's accuracy and criterion, for people to read.

    Args:
        summary: A result's summary, or some of its rows.

    Example:
        >>> print(overview(result.summary))
    """
    if summary.empty:
        return pd.DataFrame()
    keys = cells(summary)
    group_sizes = summary.groupby(keys, sort=False, dropna=False).size()
    groups = group_sizes.reset_index()[keys]

    table = groups.copy()
    table["accuracy: median (range)"] = _accuracy_texts(summary, groups)

    # A group of early solvers alone has no row in `criterion`.
    progress = groups.merge(criterion(summary), how="left").fillna({"subjects": 0, "reached": 0})
    heading = "with insight" if "insight" in summary else "at criterion"
    table[heading] = [
        f"{reached:.0f}/{subjects:.0f}"
        for reached, subjects in zip(progress.reached, progress.subjects, strict=True)
    ]
    table["median trials"] = [
        f"{median:g}" if median < np.inf else "not reached" for median in progress.median_trials
    ]
    if "early_solver" in summary:
        table["early solvers left out"] = group_sizes.to_numpy() - progress.subjects.astype(int)
    if "added_r2" in summary:
        table["mean added_r2"] = _added_r2_texts(summary, groups)
    return table


def _accuracy_texts(summary: pd.DataFrame, groups: pd.DataFrame) -> list[str]:
    """Format the median and range of accuracy for each row of `groups`."""
    keys = list(groups)
    by_group = counted(summary).groupby(keys, dropna=False)["accuracy"]
    accuracy = by_group.agg(["median", "min", "max"]).reset_index()
    in_order = groups.merge(accuracy, how="left").drop(columns=keys)
    return [f"{median:.2f} ({low:.2f}-{high:.2f})" for median, low, high in in_order.to_numpy()]


def _added_r2_texts(summary: pd.DataFrame, groups: pd.DataFrame) -> pd.Series:
    """Format the mean `added_r2` for each row of `groups`.

    It is about all of a participant's sessions, so it stands only beside a group's last phase.
    """
    keys = list(groups)[:-1]  # all but the phase
    mean_by_group = last_phase(summary).groupby(keys).added_r2.mean()
    added_r2 = groups.join(mean_by_group, on=keys).added_r2
    is_last_phase = ~groups.duplicated(keys, keep="last")
    return added_r2.map("{:.4f}".format).where(is_last_phase & added_r2.notna(), "")
