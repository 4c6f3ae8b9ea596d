"""Figures of Wagner's experiment: who gains insight, and how early they can then answer."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold import statistics
from scaffold.core.schedule import Array
from scaffold.plots.learning import criterion
from scaffold.plots.lines import group_line
from scaffold.plots.style import CONDITIONS, axes, canvas, styled
from scaffold.results.result import Result
from scaffold.tasks.nrt_human import GUESSES, PEOPLE, RESPONSES

MARKERS = {"Wagner": "o", "Lacaux": "s"}
AROUND = np.arange(-60, 41)  # trials from the moment of insight


@styled
def insight_by_trial(result: Result, ax: Axes | None = None) -> Figure:
    """Plot the share with insight by each retest trial, and people's with 95% intervals.

    Args:
        result: A run of `nrt-human`. Subjects who solved it in training are left out.
        ax: Where to draw; by default in a new figure.

    Example:
        >>> plots.insight_by_trial(scaffold.run("nrt-human", engine="fast"))
    """
    figure, ax = axes(ax, 4.6, 3)
    criterion(result, "retest", ax)
    _draw_people(ax, {condition for _, condition in result.groups})
    ax.set(xlabel="Trial of the retest", ylabel="Share with insight")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return figure


@styled
def responses_needed(result: Result, ax: Axes | None = None) -> Figure:
    """Plot how many responses the silent guess needs to be right, around the insight.

    Args:
        result: A run of `nrt-human`.
        ax: Where to draw; by default in a new figure.

    Example:
        >>> plots.responses_needed(result)
    """
    figure, ax = axes(ax, 3.6, 3)
    solvers = statistics.counted(result.summary).query("phase == 'retest' and reached == 1")
    for (learner, condition), rows in solvers.groupby(["learner", "condition"], sort=False):
        trials = result.trials(learner, condition, "retest").sel(subject=rows.subject.to_numpy())
        needed = _needed_around_insight(trials, rows.trials_to_criterion.to_numpy(int))
        known = ~np.isnan(needed).all(axis=0)
        line = group_line(result, learner, condition)
        ax.plot(AROUND[known], np.nanmean(needed[:, known], axis=0), **line)
    ax.axvline(0, color="0.5", linestyle=":", linewidth=0.8)
    ax.set(xlabel="Trials from meeting the criterion", ylabel="Responses needed (mean of solvers)")
    ax.set(xlim=AROUND[[0, -1]], ylim=(1.8, RESPONSES + 0.2))
    return figure


def _draw_people(ax: Axes, conditions: set[str]) -> None:
    """Mark the published shares with insight in these conditions, with their intervals."""
    groups = [group for group in PEOPLE if group.condition in conditions]
    for number, group in enumerate(groups):
        share = group.solved / group.of
        has_insight = np.arange(group.of) < group.solved  # one value for each person
        low, high = statistics.interval(has_insight)
        trial = group.trials + 4 * (number % 3)  # shifted, so that the intervals do not overlap
        colour = CONDITIONS[group.condition]
        ax.vlines(trial, low, high, color=colour, linewidth=0.8)
        ax.plot(trial, share, MARKERS[group.study], color=colour, mfc="white", ms=4)
    for study, marker in MARKERS.items():  # for the legend alone
        ax.plot([], [], marker, color="0.3", mfc="white", ms=4, label=f"People: {study} et al.")


def _needed_around_insight(trials: xr.Dataset, trials_to_criterion: Array) -> Array:
    """Return the responses before the first right guess, by solver and trial of `AROUND`.

    Trials that lie outside the phase are NaN.
    """
    guess_is_right = [(trials[f"guess_{cue}"] == trials["target"]).values for cue in GUESSES]
    needed = pd.DataFrame(np.select(guess_is_right, GUESSES, default=RESPONSES))
    aligned = []
    for solver, trial_number in enumerate(trials_to_criterion):
        aligned.append(needed.iloc[solver].reindex(trial_number - 1 + AROUND))
    return np.array(aligned)


@styled
def _insight_figure(result: Result) -> Figure:
    """Draw `insight_by_trial` and `responses_needed` side by side."""
    left, right = canvas(8.2, 3.4).subplots(1, 2, width_ratios=[1.3, 1])
    insight_by_trial(result, left)
    return responses_needed(result, right)


FIGURES = {"nrt-human": {"insight": _insight_figure}}
