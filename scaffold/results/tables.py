"""A result's arrays as tidy tables."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from scaffold.statistics.groups import is_setting

INDEX = ["learner", "condition", "subject", "phase"]
COUNTS = ("trials_to_criterion", "trials", "insight", "responses_needed", "early_solver")
FORMULA = r"^(?![+-]?\d*[.,]?\d+(?:[eE][+-]?\d+)?$)(?=[=+\-@\t\r])"  # but not a number


def axes_of(tree: xr.DataTree) -> list[str]:
    dims = tree["trials"].dims if "trials" in tree else ()
    return [str(dim) for dim in dims if dim not in INDEX]


def design_of(tree: xr.DataTree) -> dict[str, Any]:
    """A design's `settings`, any `ranges` that they were sampled from, and if for `indices`."""
    return json.loads(tree.attrs.get("design", '{"settings": [], "ranges": {}, "indices": false}'))


def summary_of(tree: xr.DataTree) -> pd.DataFrame:
    if "trials" not in tree:  # a schedule of probes alone
        return pd.DataFrame(columns=[*INDEX, "accuracy", *COUNTS])
    axes = axes_of(tree)
    rows = tree.to_dataset().to_dataframe([*axes, *INDEX]).reset_index().dropna(subset="trials")
    axes += design_of(tree)["settings"]
    grid = pd.DataFrame({key: rows[axis] for axis in axes for key in axis.split("+")})
    rows = pd.concat([grid, rows.drop(columns=axes)], axis=1).reset_index(drop=True)
    rows = rows.astype({name: "Int64" for name in COUNTS if name in rows})
    rows.attrs["drawn"] = [name for name in rows if is_setting(name) and name not in grid]
    return rows


def trial_rows(trials: xr.Dataset, tokens: Sequence[str]) -> pd.DataFrame:
    """A row for each subject and trial of one phase, with tokens as text."""
    by_slot = [name for name in trials.data_vars if trials[name].ndim > 2]
    rows = trials.drop_vars(by_slot).to_dataframe(["subject", "trial"]).reset_index()
    names = np.array([*tokens, ""], object)
    if "episode" in trials:
        episodes = trials["episode"].fillna(-1).values.astype(int).reshape(len(rows), -1)
        rows["episode"] = [" ".join(episode).rstrip() for episode in names[episodes]]
    if "completion" in by_slot:
        rows["completion"] = trials["completion"].values[..., -1].ravel()
    rows = rows.dropna(subset="target").astype({"correct": bool})  # subjects differ in length
    items = rows.filter(regex=r"^(target|predicted|guess_\d+)$").astype(int)
    return rows.assign(**{name: names[items[name]] for name in items})


def csv_text(table: pd.DataFrame) -> str:
    """With an apostrophe before text that a spreadsheet would take for a formula."""

    def safe(values: pd.Series) -> pd.Series:
        if pd.api.types.is_numeric_dtype(values):
            return values
        risky = [
            text for text in values.unique() if isinstance(text, str) and re.match(FORMULA, text)
        ]
        return values.replace({text: f"'{text}" for text in risky}) if risky else values

    header = list(safe(pd.Series(table.columns)))
    escaped = table.assign(**{str(name): safe(table[name]) for name in table})
    return escaped.to_csv(index=False, header=header, lineterminator="\n")
