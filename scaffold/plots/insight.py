"""Figures of Wagner's experiment: who gains insight, and how early they can then answer."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold import statistics
from scaffold.plots.learning import criterion, look
from scaffold.plots.style import CONDITIONS, axes, canvas, styled
from scaffold.results.result import Result
from scaffold.tasks.nrt_human import GUESSES, PEOPLE, RESPONSES

MARKERS = {"Wagner": "o", "Lacaux": "s"}
AROUND = np.arange(-60, 41)  # trials from the moment of insight


@styled
def insight_by_trial(result: Result, ax: Axes | None = None) -> Figure:
    """The share with insight by each trial of the retest, and people's with 95% intervals.

    Args:
        result: A run of `nrt-human`. Subjects who solved it in training are left out.
        ax: Where to draw; by default in a new figure.

    Example:
        >>> plots.insight_by_trial(scaffold.run("nrt-human", engine="fast"))
    """
    figure, ax = axes(ax, 4.6, 3)
    criterion(result, "retest", ax)
    run = {condition for _, condition in result.groups}
    for place, group in enumerate(people for people in PEOPLE if people.condition in run):
        share = group.solved / group.of
        low, high = statistics.interval(np.arange(group.of) < group.solved)
        trial, colour = group.trials + 4 * (place % 3), CONDITIONS[group.condition]
        ax.vlines(trial, low, high, color=colour, linewidth=0.8)
        ax.plot(trial, share, MARKERS[group.study], color=colour, mfc="white", ms=4)
    for study, shape in MARKERS.items():
        ax.plot([], [], shape, color="0.3", mfc="white", ms=4, label=f"People: {study} et al.")
    ax.set(xlabel="Trial of the retest", ylabel="Share with insight")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    return figure


@styled
def responses_needed(result: Result, ax: Axes | None = None) -> Figure:
    """After how many responses the silent guess is first right, around each solver's insight.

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
        right = [(trials[f"guess_{cue}"] == trials["target"]).values for cue in GUESSES]
        needed = pd.DataFrame(np.select(right, GUESSES, RESPONSES))
        moments = rows.trials_to_criterion.to_numpy(int) - 1
        aligned = np.array([needed.iloc[n].reindex(at + AROUND) for n, at in enumerate(moments)])
        known = ~np.isnan(aligned).all(axis=0)
        line = look(result, learner, condition)
        ax.plot(AROUND[known], np.nanmean(aligned[:, known], axis=0), **line)
    ax.axvline(0, color="0.5", linestyle=":", linewidth=0.8)
    ax.set(xlabel="Trials from meeting the criterion", ylabel="Responses needed (mean of solvers)")
    ax.set(xlim=AROUND[[0, -1]], ylim=(1.8, RESPONSES + 0.2))
    return figure


@styled
def _both(result: Result) -> Figure:
    left, right = canvas(8.2, 3.4).subplots(1, 2, width_ratios=[1.3, 1])
    insight_by_trial(result, left)
    return responses_needed(result, right)


FIGURES = {"nrt-human": {"insight": _both}}
