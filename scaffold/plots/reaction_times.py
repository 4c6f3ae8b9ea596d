"""Figures of how well each learner explains people's reaction times."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold.core.errors import InputError
from scaffold.plots.labels import all_short
from scaffold.plots.learning import look
from scaffold.plots.style import axes, legend_beside, styled
from scaffold.results.result import Result

MAX_NAMES = 30  # more participants than this are numbered, and not named


@styled
def added_variance(result: Result, ax: Axes | None = None) -> Figure:
    """For each participant, the share of variance in log time that each learner adds.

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
    for number, (group, rows) in enumerate(table.groupby(["learner", "condition"], sort=False)):
        line = look(result, *group)
        shift = 0.6 * ((number + 0.5) / len(result.groups) - 0.5)
        marker = "o" if line.pop("linestyle", "-") == "-" else "x"
        line["label"] += f" (mean {rows.added_r2.mean():.3f})"
        places = [names.index(name) + 1 + shift for name in rows.participant]
        ax.plot(places, rows.added_r2, marker, markersize=3.5, **line)
    ax.axhline(0, color="0.7", linewidth=0.7, zorder=0)
    if len(names) <= MAX_NAMES:
        upright = max(map(len, names)) <= 3
        ax.set_xticks(range(1, len(names) + 1), all_short(names), rotation=0 if upright else 90)
    ax.set(xlabel="Participant", ylabel="Added variance explained (held-out R²)")
    legend_beside(ax)
    return figure


@styled
def times_by_block(result: Result, ax: Axes | None = None) -> Figure:
    """Observed and predicted reaction times: geometric means over trials, then participants.

    Args:
        result: A run of `sequence` with reaction times.
        ax: Where to draw; by default in a new figure.

    Example:
        >>> plots.times_by_block(scaffold.load("study"))
    """
    figure, ax = axes(ax, 6.4, 3)
    for number, group in enumerate(result.groups):
        trials = result.trial_table(*group)
        if "predicted_rt" not in trials:
            raise InputError("This result has no reaction times to compare with: give --rt.")
        if not trials.block.any():  # a log without blocks is shown in tenths
            place = trials.groupby("subject").cumcount()
            trials["block"] = 10 * place // trials.groupby("subject").block.transform("size")
        used = trials.dropna(subset="predicted_rt")
        each = np.log(used[["rt", "predicted_rt"]]).groupby([used.block, used.subject]).mean()
        times = np.exp(each.groupby("block").mean())
        if number == 0:
            ax.plot(times.index + 1, times.rt, "ko", markersize=3, label="Observed", zorder=3)
        ax.plot(times.index + 1, times.predicted_rt, **look(result, *group))
    firsts = trials.groupby(["session", "subject"]).block.min().groupby("session").median().iloc[1:]
    for number, first in enumerate(firsts):
        ax.axvline(first + 0.5, color="0.5", linestyle=":", label=None if number else "Night")
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="Block, counted over all sessions", ylabel="Reaction time (in the file's unit)")
    legend_beside(ax)
    return figure


FIGURES = {"added-variance": added_variance, "times": times_by_block}
