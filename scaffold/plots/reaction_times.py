"""Figures of how well each learner explains people's reaction times."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold.core.errors import InputError
from scaffold.plots.labels import all_short
from scaffold.plots.lines import group_line, is_solid
from scaffold.plots.style import axes, legend_beside, styled
from scaffold.results.result import Result

MAX_NAMES = 30  # more participants than this are numbered, and not named


@styled
def added_variance(result: Result, ax: Axes | None = None) -> Figure:
    """Plot the share of variance in log time that each learner adds, for each participant.

    Args:
        result: A run of `sequence` with reaction times.
        ax: Where to draw; by default in a new figure.

    Example:
        >>> plots.added_variance(scaffold.load("study"))
    """
    if result.axes:
        raise InputError("For a sweep, use plots.curves(result, 'added_r2').")
    figure, ax = axes(ax, 6.4, 3)
    table = result.comparison
    names = list(table.participant.unique())
    groups = table.groupby(["learner", "condition"], sort=False)
    for number, ((learner, condition), rows) in enumerate(groups):
        line = group_line(result, learner, condition)
        shift = 0.6 * ((number + 0.5) / len(result.groups) - 0.5)
        marker = "o" if is_solid(line) else "x"
        label = f"{line['label']} (mean {rows.added_r2.mean():.3f})"
        places = [names.index(name) + 1 + shift for name in rows.participant]
        ax.plot(places, rows.added_r2, marker, markersize=3.5, color=line["color"], label=label)
    ax.axhline(0, color="0.7", linewidth=0.7, zorder=0)
    if len(names) <= MAX_NAMES:
        upright = max(map(len, names)) <= 3
        ax.set_xticks(range(1, len(names) + 1), all_short(names), rotation=0 if upright else 90)
    ax.set(xlabel="Participant", ylabel="Added variance explained (held-out R²)")
    legend_beside(ax)
    return figure


@styled
def times_by_block(result: Result, ax: Axes | None = None) -> Figure:
    """Plot observed and predicted times: geometric means over trials, then participants.

    Args:
        result: A run of `sequence` with reaction times.
        ax: Where to draw; by default in a new figure.

    Example:
        >>> plots.times_by_block(scaffold.load("study"))
    """
    figure, ax = axes(ax, 6.4, 3)
    for number, (learner, condition) in enumerate(result.groups):
        trials = _timed_trials(result, learner, condition)
        times = _geometric_means(trials)
        if number == 0:
            ax.plot(times.index + 1, times.rt, "ko", markersize=3, label="Observed", zorder=3)
        ax.plot(times.index + 1, times.predicted_rt, **group_line(result, learner, condition))
    _mark_nights(ax, trials)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="Block, counted over all sessions", ylabel="Reaction time (in the file's unit)")
    legend_beside(ax)
    return figure


def _timed_trials(result: Result, learner: str, condition: str) -> pd.DataFrame:
    """Return a group's trials with their times. A log without blocks is divided into tenths."""
    trials = result.trial_table(learner, condition)
    if "predicted_rt" not in trials:
        raise InputError("This result has no reaction times to compare with: give --rt.")
    if not trials.block.any():
        by_subject = trials.groupby("subject")
        trials["block"] = 10 * by_subject.cumcount() // by_subject.block.transform("size")
    return trials


def _geometric_means(trials: pd.DataFrame) -> pd.DataFrame:
    """Average `rt` and `predicted_rt` by block: within each subject, and then over subjects."""
    used = trials.dropna(subset="predicted_rt")
    log_times = np.log(used[["rt", "predicted_rt"]])
    subject_means = log_times.groupby([used.block, used.subject]).mean()
    return np.exp(subject_means.groupby("block").mean())


def _mark_nights(ax: Axes, trials: pd.DataFrame) -> None:
    """Draw a line where each session after the first begins, for the median subject."""
    first_blocks = trials.groupby(["session", "subject"]).block.min()
    session_starts = first_blocks.groupby("session").median()
    for number, start in enumerate(session_starts.iloc[1:]):
        label = "Night" if number == 0 else None
        ax.axvline(start + 0.5, color="0.5", linestyle=":", label=label)


FIGURES = {"added-variance": added_variance, "times": times_by_block}
