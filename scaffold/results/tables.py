"""A result's arrays as tidy tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

INDEX = ["learner", "condition", "subject", "phase"]
COUNTS = ("trials_to_criterion", "trials")


def axes_of(tree: xr.DataTree) -> list[str]:
    dims = tree["trials"].dims if "trials" in tree else ()
    return [str(dim) for dim in dims if dim not in INDEX]


def summary_of(tree: xr.DataTree) -> pd.DataFrame:
    if "trials" not in tree:  # a schedule of probes alone
        return pd.DataFrame(columns=[*INDEX, "accuracy", *COUNTS])
    axes = axes_of(tree)
    rows = tree.to_dataset().to_dataframe([*axes, *INDEX]).reset_index().dropna(subset="trials")
    grid = pd.DataFrame({key: rows[axis] for axis in axes for key in axis.split("+")})
    rows = pd.concat([grid, rows.drop(columns=axes)], axis=1).reset_index(drop=True)
    return rows.astype({name: "Int64" for name in COUNTS if name in rows})


def trial_rows(trials: xr.Dataset, tokens: Sequence[str]) -> pd.DataFrame:
    """A row for each subject and trial of one phase, with tokens as text."""
    by_slot = [name for name in trials.data_vars if trials[name].ndim > 2]
    rows = trials.drop_vars(by_slot).to_dataframe(["subject", "trial"]).reset_index()
    names = np.array([*tokens, ""], object)
    if "episode" in trials:
        items = trials["episode"].fillna(-1).values.astype(int).reshape(len(rows), -1)
        rows["episode"] = [" ".join(episode).rstrip() for episode in names[items]]
    if "completion" in by_slot:
        rows["completion"] = trials["completion"].values[..., -1].ravel()
    rows = rows.dropna(subset="target").astype({"correct": bool})  # subjects differ in length
    return rows.assign(**{name: names[rows[name].astype(int)] for name in ("target", "predicted")})


def csv_text(table: pd.DataFrame) -> str:
    """With an apostrophe before text that a spreadsheet would take for a formula."""
    safe = table.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    return safe.to_csv(index=False, lineterminator="\n")
