"""How the answers change: error curves, criterion, and accuracy by position."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold import statistics
from scaffold.core.errors import InputError, unknown
from scaffold.core.schedule import Array
from scaffold.plots.labels import phase_label
from scaffold.plots.lines import group_line, is_solid
from scaffold.plots.style import axes, band, legend, legend_beside, log_scale, styled
from scaffold.results.result import Result

POINTS = 400  # drawn along a curve


def _phase_rows(result: Result, phase: str | None) -> pd.DataFrame:
    """Return a run's summary of one phase, by default each subject's last. Refuse a sweep."""
    summary = result.summary
    if result.axes:
        raise InputError("This plot would pool a sweep's grid points: use plots.curves.")
    if not phase:
        return statistics.last_phase(summary)
    if phase not in set(summary.phase):
        raise unknown("phase", phase, summary.phase.unique())
    return summary[summary.phase == phase]


def running_mean(values: Array, window: int) -> tuple[Array, Array]:
    """Return trial numbers, and each subject's mean over the `window` trials up to each.

    Before `window` trials have passed, it is the mean of those so far.

    Args:
        values: By subject and trial.
        window: How many trials to average over.

    Example:
        >>> plots.running_mean(result.trials(condition="sleep", phase="retest").correct.values, 20)
    """
    length = values.shape[1]
    first = min(max(window // 4, 1), length)
    ends = np.unique(np.geomspace(first, length, POINTS).round().astype(int))
    counts = np.minimum(ends, window)  # early in a phase, the trials so far
    cumulative = np.pad(np.cumsum(values, axis=1, dtype=float), ((0, 0), (1, 0)))
    return ends, (cumulative[:, ends] - cumulative[:, ends - counts]) / counts


@styled
def errors(result: Result, window: int | None = None, ax: Axes | None = None) -> Figure:
    """Plot running error against trials: the median and interquartile range of subjects.

    Dotted lines mark where one wake phase ends and the next begins.

    Args:
        result: A run.
        window: Trials to average over; by default those of the criterion.
        ax: Where to draw; by default in a new figure.

    Example:
        >>> plots.errors(scaffold.run("nrt")).savefig("errors.pdf")
    """
    figure, ax = axes(ax, 5, 3)
    window = window or result.settings.get("task.criterion_trials", 20)
    phase_lengths = result.summary.groupby(["learner", "phase"]).trials.max()
    learners_differ = phase_lengths.groupby("phase").nunique().max() > 1
    totals = []
    for learner, condition in result.groups:
        line = group_line(result, learner, condition)
        boundary_colour = line["color"] if learners_differ else "0.5"
        phases = result.phases(learner, condition)
        trials_before = 0
        if "training" not in phases:  # start late, to line up with the others at the night
            trials_before = phase_lengths[learner].get("training", 0)
        for phase in phases:
            if trials_before:
                ax.axvline(trials_before, color=boundary_colour, linestyle=":", linewidth=0.7)
            correct = result.trials(learner, condition, phase)["correct"].values
            trials, error = running_mean(1.0 - correct, window)
            band(ax, trials_before + trials, error, **line)
            line["label"] = None  # one entry in the legend for all phases
            trials_before += correct.shape[1]
        totals.append(trials_before)
    if max(totals) > 3 * min(totals):
        log_scale(ax)
    label = f"Error over the last {window:,} trials\n(or fewer, early in a phase)"
    ax.set(xlabel="Trials experienced", ylabel=label)
    ax.set_ylim(bottom=-0.02)
    legend(ax)
    return figure


@styled
def criterion(result: Result, phase: str | None = None, ax: Axes | None = None) -> Figure:
    """Plot Kaplan–Meier curves of the share of subjects at criterion.

    Args:
        result: A run.
        phase: A wake phase; by default the last.
        ax: Where to draw; by default in a new figure.

    Example:
        >>> plots.criterion(result, "retest")
    """
    figure, ax = axes(ax, 5, 3)
    rows = statistics.counted(_phase_rows(result, phase))
    for (learner, condition), group in rows.groupby(["learner", "condition"], sort=False):
        trials, share = statistics.kaplan_meier(group)
        # From the origin, and level from the last step to the end of the phase.
        x = [0, *trials, group.trials.max()]
        y = [0, *share, share[-1]]
        ax.step(x, y, where="post", **group_line(result, learner, condition))
    ax.set(
        xlabel=f"Trials of {phase_label(rows)}",
        ylabel="Share of subjects at criterion",
        ylim=(-0.03, 1.03),
    )
    legend(ax)
    return figure


def dots(ax: Axes, x: float, values: Sequence[float] | pd.Series, color: Any, **bar: Any) -> None:
    """Draw a bar at the median, with a dot for each subject.

    Args:
        ax: Where to draw.
        x: The bar's place.
        values: One for each subject.
        color: Any that Matplotlib knows.
        bar: Passed to `Axes.bar`.

    Example:
        >>> plots.dots(ax, 0, result.summary.accuracy, "black")
    """
    width = bar.setdefault("width", 0.8)
    ax.bar(x, np.median(values), color=color, alpha=0.45, **bar)
    spread = np.linspace(-0.3, 0.3, len(values) + 2)[1:-1] * width
    ax.plot(x + spread, values, ".", color=color, markersize=2.5)


@styled
def positions(result: Result, phase: str | None = None, ax: Axes | None = None) -> Figure:
    """Plot accuracy at each position of a visit, at the end of a phase.

    Args:
        result: A run of one of the SRTT protocols.
        phase: A wake phase; by default the last.
        ax: Where to draw; by default in a new figure.

    Example:
        >>> plots.positions(scaffold.run("srtt", subjects=2))
    """
    figure, ax = axes(ax, 5, 2.8)
    rows = _phase_rows(result, phase)
    if "accuracy_position_0" not in rows:
        raise InputError(f"{result.protocol} has no accuracy by position; the SRTT has.")
    columns = list(rows.filter(like="accuracy_position_"))
    cluster_width = 0.85  # of all the groups' bars at one position
    width = cluster_width / len(result.groups)
    groups = rows.groupby(["learner", "condition"], sort=False)
    for number, ((learner, condition), group) in enumerate(groups):
        line = group_line(result, learner, condition)
        hatch = "" if is_solid(line) else "////"
        for position, column in enumerate(columns):
            x = position - cluster_width / 2 + (number + 0.5) * width
            label = line["label"] if position == 0 else None
            dots(ax, x, group[column], line["color"], width=width, label=label, hatch=hatch)
    ax.set(
        xlabel="Position in the visit (0 is the hub)",
        ylabel=f"Accuracy at the end of {phase_label(rows)}",
        xticks=range(len(columns)),
    )
    ax.set_ylim(0, 1.03)
    legend_beside(ax)
    return figure
