"""Surprise along the trial, and detection along pretraining. Bands are 95% intervals."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold.audio.detection import STIMULUS, summarise
from scaffold.plots.style import PALETTE, canvas, log_scale, styled

MAX_COLUMNS = 4


@styled
def plot_surprise(tables: Mapping[str, pd.DataFrame]) -> Figure:
    """Draw a panel for each stimulus and a line for each model. The regular stretch is grey."""
    first_table = next(iter(tables.values()))
    stimuli = first_table.groupby(STIMULUS, sort=False)
    columns = min(MAX_COLUMNS, len(stimuli))
    rows = ceil(len(stimuli) / columns)
    figure = canvas(2.6 * columns + 0.4, 1.8 * rows + 0.6)
    for number, ((paradigm, stimulus), elements) in enumerate(stimuli, start=1):
        ax = figure.add_subplot(rows, columns, number, title=f"{paradigm}: {stimulus}")
        regular = elements["element"][elements["stretch"] == "regular"]
        ax.axvspan(regular.min() - 0.5, regular.max() + 0.5, color="0.93", linewidth=0)
        for name, table in tables.items():
            in_panel = (table["paradigm"] == paradigm) & (table["stimulus"] == stimulus)
            summary = summarise(table[in_panel], ["element"], "surprise")
            _plot_mean(ax, summary, "element", label=name)
    figure.supxlabel("Element")
    figure.supylabel("Contrastive loss (nats)")
    figure.legend(handles=figure.axes[0].lines, loc="outside upper right", ncols=len(tables))
    return figure


@styled
def plot_emergence(scores: pd.DataFrame) -> Figure:
    """Draw a panel for each paradigm. Dashes carry the untrained model's score, step 0, across."""
    paradigms = summarise(scores, [*STIMULUS, "step"]).groupby("paradigm", sort=False)
    figure = canvas(3.5 * len(paradigms), 3.8)
    for number, (paradigm, summary) in enumerate(paradigms, start=1):
        ax = figure.add_subplot(1, len(paradigms), number, title=paradigm)
        _plot_scores_by_step(ax, summary)
    figure.axes[0].set_ylabel("Closing loss − last repeat's loss (nats)")
    return figure


def _plot_scores_by_step(ax: Axes, summary: pd.DataFrame) -> None:
    """Draw one paradigm's panel, with a curve for each of its stimuli."""
    stimuli = summary.groupby("stimulus", sort=False)
    colours: Any = PALETTE
    if len(stimuli) > len(PALETTE):
        colours = mpl.colormaps["turbo"](np.linspace(0.05, 0.95, len(stimuli)))
    for colour, (stimulus, curve) in zip(colours, stimuli, strict=False):
        _plot_mean(ax, curve, "step", label=stimulus, color=colour, marker=".")
        for untrained in curve["mean"][curve["step"] == 0]:
            ax.axhline(untrained, color=colour, linestyle="--", linewidth=0.6)
    log_scale(ax, "symlog", linthresh=1, linscale=0.5)
    ax.set(xlabel="Pretraining step (dashes: untrained)", xlim=(-0.2, 1.5 * curve["step"].max()))
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=3, fontsize=7)


def _plot_mean(ax: Axes, summary: pd.DataFrame, x_column: str, **style: Any) -> None:
    """Draw the mean as a line, and its interval as a band of the same colour."""
    x = summary[x_column]
    (line,) = ax.plot(x, summary["mean"], **style)
    ax.fill_between(
        x, summary["low"], summary["high"], color=line.get_color(), alpha=0.2, linewidth=0
    )
