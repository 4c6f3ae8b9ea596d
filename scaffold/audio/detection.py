"""Orhan et al.'s detection score, for one checkpoint and over a pretraining run."""

from pathlib import Path
from typing import Any

import pandas as pd
from scipy import stats
from tqdm import tqdm

from scaffold.audio.model import checkpoints, load
from scaffold.audio.probe import probe_sound
from scaffold.audio.stimuli import read_onsets

STIMULUS = ["paradigm", "stimulus"]


def surprise(
    checkpoint: str | Path, stimuli: Path, seed: int = 0, scored_only: bool = False
) -> pd.DataFrame:
    """The table of onsets, with the checkpoint's surprise at each element."""
    onsets, model = read_onsets(stimuli), load(checkpoint)
    files: Any = onsets.groupby("file", sort=False)
    tables = []
    for file, elements in tqdm(files, Path(checkpoint).name, disable=None):
        only = _part(elements).notna().to_numpy() if scored_only else None
        tables.append(probe_sound(model, stimuli / file, elements, seed, only))
    return pd.concat(tables)


def scores(table: pd.DataFrame) -> pd.DataFrame:
    """For each trial, the surprise on the closing stretch minus that on the last repeat."""
    trials = [table[column] for column in [*STIMULUS, "trial"]]
    part = _part(table)
    columns = {name: table["surprise"].where(part == name) for name in ("last_repeat", "closing")}
    columns["chance"] = table["chance"].where(part.notna())
    means = pd.DataFrame(columns).groupby(trials, sort=False).mean()
    return means.assign(score=means["closing"] - means["last_repeat"]).reset_index()


def emergence(run: Path, stimuli: Path, seed: int = 0) -> pd.DataFrame:
    """Each trial's score at each checkpoint of a run."""
    by_step = {
        step: scores(surprise(folder, stimuli, seed, scored_only=True))
        for step, folder in checkpoints(run).items()
    }
    return pd.concat(by_step, names=["step"]).reset_index("step").reset_index(drop=True)


def summarise(table: pd.DataFrame, by: list[str], column: str = "score") -> pd.DataFrame:
    """A column's mean over trials, with Student's 95% confidence interval."""
    summary = table.groupby(by, sort=False)[column].agg(trials="size", mean="mean", error="sem")
    margin = summary.pop("error") * stats.t.ppf(0.975, summary["trials"] - 1)
    return summary.assign(low=summary["mean"] - margin, high=summary["mean"] + margin).reset_index()


def _part(table: pd.DataFrame) -> pd.Series:
    """Which side of the score each element is on, if either."""
    last = table["repeat"] == table.groupby("file")["repeat"].transform("max")
    closing = table["stretch"].where(table["stretch"] == "closing")
    return closing.mask(last & (table["stretch"] == "regular"), "last_repeat")
