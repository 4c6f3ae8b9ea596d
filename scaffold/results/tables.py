"""A result's arrays as tidy tables."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from scaffold.statistics.columns import is_setting

INDEX = ["learner", "condition", "subject", "phase"]
COUNTS = ("trials_to_criterion", "trials", "insight", "responses_needed", "early_solver")
# Text that starts as a spreadsheet formula does, and is not just a number.
FORMULA = r"^(?![+-]?\d*[.,]?\d+(?:[eE][+-]?\d+)?$)(?=[=+\-@\t\r])"


def axes_of(tree: xr.DataTree) -> list[str]:
    """List the dimensions along which a sweep varied its settings. A run has none."""
    dims = tree["trials"].dims if "trials" in tree else ()
    return [str(dim) for dim in dims if dim not in INDEX]


def design_of(tree: xr.DataTree) -> dict[str, Any]:
    """Return a design's `settings`, any `ranges` sampled, and whether it is for `indices`."""
    return json.loads(tree.attrs.get("design", '{"settings": [], "ranges": {}, "indices": false}'))


def summary_of(tree: xr.DataTree) -> pd.DataFrame:
    """Return a row for each grid point, learner, condition, subject and phase that was run."""
    if "trials" not in tree:  # a schedule of probes alone
        return pd.DataFrame(columns=[*INDEX, "accuracy", *COUNTS])
    axes = axes_of(tree)
    rows = tree.to_dataset().to_dataframe([*axes, *INDEX]).reset_index().dropna(subset="trials")

    # The varied settings come first. An axis such as `a+b` gives a column for each of its keys.
    axes += design_of(tree)["settings"]
    varied = {}
    for axis in axes:
        for key in axis.split("+"):
            varied[key] = rows[axis]
    rows = pd.concat([pd.DataFrame(varied), rows.drop(columns=axes)], axis=1)
    rows = rows.reset_index(drop=True)

    rows = rows.astype({name: "Int64" for name in COUNTS if name in rows})
    rows.attrs["drawn"] = [name for name in rows if is_setting(name) and name not in varied]
    return rows


def trial_rows(trials: xr.Dataset, tokens: Sequence[str]) -> pd.DataFrame:
    """Return a row for each subject and trial of one phase, with tokens as text."""
    by_slot = [name for name in trials.data_vars if trials[name].ndim > 2]
    rows = trials.drop_vars(by_slot).to_dataframe(["subject", "trial"]).reset_index()
    names = np.array([*tokens, ""], object)  # so that the index -1 gives no text
    if "episode" in trials:
        episodes = trials["episode"].fillna(-1).values.astype(int).reshape(len(rows), -1)
        rows["episode"] = [" ".join(episode).rstrip() for episode in names[episodes]]
    if "completion" in by_slot:
        rows["completion"] = trials["completion"].values[..., -1].ravel()
    rows = rows.dropna(subset="target").astype({"correct": bool})  # subjects differ in length
    items = rows.filter(regex=r"^(target|predicted|guess_\d+)$").astype(int)
    return rows.assign(**{name: names[items[name]] for name in items})


def csv_text(table: pd.DataFrame) -> str:
    """Return a table as CSV in which a spreadsheet takes nothing for a formula."""
    header = list(_escape_formulas(pd.Series(table.columns)))
    escaped = table.assign(**{str(name): _escape_formulas(table[name]) for name in table})
    return escaped.to_csv(index=False, header=header, lineterminator="\n")


def _escape_formulas(values: pd.Series) -> pd.Series:
    """Put an apostrophe before any text that a spreadsheet would take for a formula."""
    if pd.api.types.is_numeric_dtype(values):
        return values
    risky = [text for text in values.unique() if isinstance(text, str) and re.match(FORMULA, text)]
    return values.replace({text: f"'{text}" for text in risky}) if risky else values
