"""Orhan et al.'s detection score, for one checkpoint and over a pretraining run."""

from pathlib import Path
from typing import Any

import pandas as pd
from scipy import stats
from tqdm import tqdm

from scaffold.audio.model import checkpoints, load
from scaffold.audio.probe import probe_sound
from scaffold.audio.stimuli import read_onsets

STIMULUS = ["paradigm", "stimulus"]  # the columns that together name a stimulus


def surprise(
    checkpoint: str | Path, stimuli: Path, seed: int = 0, scored_only: bool = False
) -> pd.DataFrame:
    """Return the table of onsets, with the checkpoint's surprise at each element.

    With `scored_only`, keep just the elements that the detection score needs.
    """
    onsets = read_onsets(stimuli)
    model = load(checkpoint)
    files: Any = onsets.groupby("file", sort=False)
    tables = []
    for file, elements in tqdm(files, Path(checkpoint).name, disable=None):
        selected = _scored_part(elements).notna().to_numpy() if scored_only else None
        tables.append(probe_sound(model, stimuli / file, elements, seed, selected))
    return pd.concat(tables)


def scores(table: pd.DataFrame) -> pd.DataFrame:
    """Score each trial: its surprise on the closing stretch minus that on the last repeat."""
    part = _scored_part(table)
    columns = {
        "last_repeat": table["surprise"].where(part == "last_repeat"),
        "closing": table["surprise"].where(part == "closing"),
        "chance": table["chance"].where(part.notna()),
    }
    trial_keys = [table[column] for column in [*STIMULUS, "trial"]]
    means = pd.DataFrame(columns).groupby(trial_keys, sort=False).mean()
    return means.assign(score=means["closing"] - means["last_repeat"]).reset_index()


def emergence(run: Path, stimuli: Path, seed: int = 0) -> pd.DataFrame:
    """Return each trial's score at each checkpoint of a run."""
    by_step = {
        step: scores(surprise(folder, stimuli, seed, scored_only=True))
        for step, folder in checkpoints(run).items()
    }
    return pd.concat(by_step, names=["step"]).reset_index("step").reset_index(drop=True)


def summarise(table: pd.DataFrame, by: list[str], column: str = "score") -> pd.DataFrame:
    """Return a column's mean over trials, with Student's 95% confidence interval."""
    summary = table.groupby(by, sort=False)[column].agg(trials="size", mean="mean", error="sem")
    margin = summary.pop("error") * stats.t.ppf(0.975, summary["trials"] - 1)
    return summary.assign(low=summary["mean"] - margin, high=summary["mean"] + margin).reset_index()


def _scored_part(table: pd.DataFrame) -> pd.Series:
    """Label each element "closing" or "last_repeat", or NaN if the score leaves it out."""
    highest_repeat = table.groupby("file")["repeat"].transform("max")
    in_last_repeat = (table["repeat"] == highest_repeat) & (table["stretch"] == "regular")
    labels = table["stretch"].where(table["stretch"] == "closing")
    return labels.mask(in_last_repeat, "last_repeat")
