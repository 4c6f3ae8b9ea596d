"""The two standard tables: one to save, and one to read."""

import numpy as np
import pandas as pd

from scaffold.statistics.comparisons import paired_effect
from scaffold.statistics.groups import cells, counted, criterion, last_phase, means


def describe(summary: pd.DataFrame) -> pd.DataFrame:
    """Accuracy, criterion and the effect of sleep, for each group: a sweep's `statistics.csv`.

    Args:
        summary: A result's summary, or some of its rows.

    Example:
        >>> describe(result.summary)
    """

    def named(table: pd.DataFrame, name: str) -> pd.DataFrame:
        return table.rename(columns={"mean": name, "low": f"{name}_low", "high": f"{name}_high"})

    table = named(means(summary), "accuracy").merge(criterion(summary))
    table = table.merge(named(means(summary, "reached"), "share_reached"))
    if {"sleep", "wake"} <= set(summary.condition.unique()):
        effect = named(paired_effect(summary), "sleep_minus_wake").drop(columns="subjects")
        table = table.merge(effect.assign(condition="sleep"), how="left")
    return table


def overview(summary: pd.DataFrame) -> pd.DataFrame:
    """A short table for people to read.

    Args:
        summary: A result's summary, or some of its rows.

    Example:
        >>> print(overview(result.summary))
    """
    if summary.empty:
        return pd.DataFrame()
    groups = summary.groupby(keys := cells(summary), sort=False)
    table = groups.size().reset_index()[keys]
    accuracy = counted(summary).groupby(keys)["accuracy"].agg(["median", "min", "max"])
    accuracy = table.join(accuracy, on=keys).drop(columns=keys)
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
        table["mean added R²"] = mean.added_r2.map("{:.4f}".format).where(final, "")
    return table
