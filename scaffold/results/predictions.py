"""The user's own rows, kept with a result, and each learner's predictions beside them."""

import io
import zlib
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

from scaffold.core.errors import InputError

GROUP = "input_rows"
ADDED_COLUMNS = ["learner", "condition", "predicted", "probability", "surprise"]


def pack(by_condition: Mapping[str, pd.DataFrame]) -> xr.Dataset:
    """Store each distinct table once, as compressed CSV: far quicker than NetCDF's strings."""
    distinct_tables = {id(table): table for table in by_condition.values()}
    variables = {}
    for number, table in enumerate(distinct_tables.values()):
        compressed = zlib.compress(table.to_csv(index=False).encode(), 1)
        content = np.frombuffer(compressed, np.uint8)
        conditions = "/".join(name for name, rows in by_condition.items() if rows is table)
        variables[f"csv_{number}"] = (f"byte_{number}", content, {"conditions": conditions})
    return xr.Dataset(variables)


def unpack(tree: xr.DataTree) -> dict[str, pd.DataFrame]:
    """Return the tables that `pack` stored, by condition, with every column as text."""
    if GROUP not in tree.children:
        raise InputError("Only a run of the sequence protocol has predictions: see trial_table.")
    by_condition: dict[str, pd.DataFrame] = {}
    for variable in tree[GROUP].data_vars.values():
        text = io.BytesIO(zlib.decompress(variable.values.tobytes()))
        rows = pd.read_csv(text, dtype=str, keep_default_na=False, skip_blank_lines=False)
        by_condition |= dict.fromkeys(variable.attrs["conditions"].split("/"), rows)
    return by_condition


def add_to_rows(
    rows: pd.DataFrame,
    phases: Sequence[xr.Dataset],
    tokens: Sequence[str],
    learner: str,
    condition: str,
) -> pd.DataFrame:
    """Add a learner's predictions to the user's rows. Rows that were no trial get none."""
    columns = ["row", "predicted", "surprise"]
    by_phase = [phase[columns].to_dataframe(["subject", "trial"]) for phase in phases]
    trials = pd.concat(by_phase).dropna().reset_index()
    trials = trials.astype({"row": int, "predicted": int})
    # Where several subjects saw the same rows, the first one's predictions are shown.
    first_subject = trials.groupby("row").subject.transform("min")
    trials = trials[trials.subject == first_subject].set_index("row")
    added = pd.DataFrame(
        {
            "predicted": np.array(tokens, object)[trials.predicted],
            "probability": np.exp2(-trials.surprise),
            "surprise": trials.surprise,
        }
    )
    renamed = rows.rename(columns={name: f"{name}_in_file" for name in ADDED_COLUMNS})
    return renamed.assign(learner=learner, condition=condition).join(added)


def comparison(summary: pd.DataFrame) -> pd.DataFrame:
    """Return the variance explained, by grid point, participant, learner and condition."""
    if "added_r2" not in summary:
        raise InputError("This result has no reaction times to compare with: give --rt.")
    varied = list(summary.loc[:, :"learner"])[:-1]  # the columns before `learner`
    last_phases = summary.groupby([*varied, "learner", "condition", "subject"], sort=False).tail(1)
    groups = last_phases.groupby([*varied, "participant", "learner", "condition"], sort=False)
    return groups[["baseline_r2", "added_r2"]].mean().reset_index()
