"""The two standard tables: one to save, and one to read."""

import re

import numpy as np
import pandas as pd

from scaffold.statistics.comparisons import paired_effect
from scaffold.statistics.groups import (
    cells,
    counted,
    criterion,
    group_means,
    last_phase,
    means,
    measures,
)

NO_MEAN = ("trials", "trials_to_criterion")
# What every task or the learner gives, and what the overview shows in its own way.
NOT_OWN = (
    r"accuracy|trials(_to_criterion)?|surprise|completion(_lag_\d+)?|insight|early_solver|added_r2"
)


def describe(summary: pd.DataFrame) -> pd.DataFrame:
    """Criterion, the effect of sleep and each measure's mean, by group: `statistics.csv`.

    Args:
        summary: A result's summary, or some of its rows.

    Example:
        >>> describe(result.summary)
    """

    def named(table: pd.DataFrame, name: str) -> pd.DataFrame:
        return table.rename(columns={"mean": name, "low": f"{name}_low", "high": f"{name}_high"})

    keys = cells(summary)
    table = named(means(summary), "accuracy").merge(criterion(summary))
    table = table.merge(named(means(summary, "reached"), "share_reached"))
    if {"sleep", "wake"} <= set(summary.condition.unique()):
        effect = named(paired_effect(summary), "sleep_minus_wake").drop(columns="subjects")
        table = table.merge(effect.assign(condition="sleep"), how="left")
    for measure in measures(summary):
        if measure not in ("accuracy", *NO_MEAN) and measure not in table:
            # A phase may have no such probe, and a participant no score.
            own = named(group_means(summary.dropna(subset=measure), measure, keys), measure)
            size = f"{measure}_subjects"
            table = table.merge(own.rename(columns={"subjects": size}), how="left")
            if table[size].fillna(table.subjects).eq(table.subjects).all():
                del table[size]
    return table


def as_text(summary: pd.DataFrame, max_rows: int | None = None) -> str:
    """Lay out the overview, and below it the means of the task's own measures and probes."""
    text = overview(summary).to_string(index=False, max_rows=max_rows)
    own = [name for name in measures(summary) if not re.fullmatch(NOT_OWN, name)]
    if not own or summary.empty or not summary[own].notna().any(axis=None):
        return text
    keys = cells(summary)
    groups = counted(summary).groupby(keys, sort=False, dropna=False)[own]
    mean, measured = groups.mean().astype(float), groups.count()
    texts = mean.map("{:.3g}".format)
    texts = texts.mask(
        measured.lt(groups.size(), axis=0), texts + " (n=" + measured.astype(str) + ")"
    )
    rows = texts.where(measured > 0).rename_axis(columns="mean of").stack().dropna()
    table = rows.unstack("condition", sort=False).rename_axis(columns=None).reset_index()
    return f"{text}\n\n{table.to_string(index=False, max_rows=max_rows, na_rep='')}"


def overview(summary: pd.DataFrame) -> pd.DataFrame:
    """A short table for people to read.

    Args:
        summary: A result's summary, or some of its rows.

    Example:
        >>> print(overview(result.summary))
    """
    if summary.empty:
        return pd.DataFrame()
    groups = summary.groupby(keys := cells(summary), sort=False, dropna=False)
    table = groups.size().reset_index()[keys]
    accuracy = (
        counted(summary).groupby(keys, dropna=False)["accuracy"].agg(["median", "min", "max"])
    )
    accuracy = table.merge(accuracy.reset_index(), how="left").drop(columns=keys)
    kept = table.merge(criterion(summary), how="left").fillna({"subjects": 0, "reached": 0})
    table["accuracy: median (range)"] = [
        "{:.2f} ({:.2f}-{:.2f})".format(*row) for row in accuracy.to_numpy()
    ]
    table["with insight" if "insight" in summary else "at criterion"] = [
        f"{count:.0f}/{of:.0f}" for count, of in zip(kept.reached, kept.subjects, strict=True)
    ]
    table["median trials"] = [f"{m:g}" if m < np.inf else "not reached" for m in kept.median_trials]
    if "early_solver" in summary:
        table["early solvers left out"] = groups.size().to_numpy() - kept.subjects.astype(int)
    if "added_r2" in summary:
        # It is about all of a participant's sessions, so it stands once for the whole group.
        mean = table.join(last_phase(summary).groupby(keys[:-1]).added_r2.mean(), on=keys[:-1])
        final = ~table.duplicated(keys[:-1], keep="last") & mean.added_r2.notna()
        table["mean added_r2"] = mean.added_r2.map("{:.4f}".format).where(final, "")
    return table
