"""The user's own rows, kept with a result, and each learner's predictions beside them."""

import io
import zlib
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from scaffold.core.errors import InputError

GROUP = "input_rows"
ADDED = ["learner", "condition", "predicted", "probability", "surprise"]


def pack(by_condition: Mapping[str, pd.DataFrame]) -> xr.Dataset:
    """Each different table once, as compressed CSV, which is far quicker than NetCDF's strings."""
    tables = {id(table): table for table in by_condition.values()}
    variables = {}
    for number, (identity, table) in enumerate(tables.items()):
        content = np.frombuffer(zlib.compress(table.to_csv(index=False).encode(), 1), np.uint8)
        conditions = "/".join(name for name, own in by_condition.items() if id(own) == identity)
        variables[f"csv_{number}"] = (f"byte_{number}", content, {"conditions": conditions})
    return xr.Dataset(variables)


def unpack(tree: xr.DataTree) -> dict[str, pd.DataFrame]:
    if GROUP not in tree.children:
        raise InputError("Only a run of the sequence protocol has predictions: see trial_table.")
    by_condition: dict[str, pd.DataFrame] = {}
    for variable in tree[GROUP].data_vars.values():
        text = io.BytesIO(zlib.decompress(variable.values.tobytes()))
        rows = pd.read_csv(text, dtype=str, keep_default_na=False, skip_blank_lines=False)
        by_condition |= dict.fromkeys(variable.attrs["conditions"].split("/"), rows)
    return by_condition


def beside(
    rows: pd.DataFrame,
    phases: Sequence[xr.Dataset],
    tokens: Sequence[str],
    learner: str,
    condition: str,
) -> pd.DataFrame:
    """All the rows, with nothing added to those that were no trial."""
    columns = ["row", "predicted", "surprise"]
    trials = pd.concat(
        phase[columns].to_dataframe(["subject", "trial"]) for phase in phases
    ).dropna()
    # Where several subjects saw the same rows, the first speaks for them.
    trials = trials.reset_index().astype({"row": int, "predicted": int})
    trials = trials[trials.subject == trials.groupby("row").subject.transform("min")].set_index(
        "row"
    )
    added = pd.DataFrame(
        {
            "predicted": np.array(tokens, object)[trials.predicted],
            "probability": np.exp2(-trials.surprise),
            "surprise": trials.surprise,
        }
    )
    theirs = rows.rename(columns={name: f"{name}_in_file" for name in ADDED})
    return theirs.assign(learner=learner, condition=condition).join(added)


def comparison(summary: pd.DataFrame) -> pd.DataFrame:
    """A row for each grid point, participant, learner and condition."""
    if "added_r2" not in summary:
        raise InputError("This result has no reaction times to compare with: give --rt.")
    grid = list(summary.loc[:, :"learner"])[:-1]
    last = summary.groupby([*grid, "learner", "condition", "subject"], sort=False).tail(1)
    groups = last.groupby([*grid, "participant", "learner", "condition"], sort=False)
    return groups[["baseline_r2", "added_r2"]].mean().reset_index()
