"""How the answers change: error curves, criterion, accuracy by position and decision times."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold import statistics
from scaffold.core.errors import InputError, unknown
from scaffold.core.schedule import Array
from scaffold.plots.style import (
    CONDITIONS,
    PALETTE,
    axes,
    band,
    legend,
    legend_beside,
    log_scale,
    styled,
)
from scaffold.results.result import Result

POINTS = 400  # drawn along a curve


def look(result: Result, learner: str, condition: str) -> dict[str, Any]:
    """Colour tells conditions apart; or learners, when there are several."""
    learners, conditions = (
        list(dict.fromkeys(names)) for names in zip(*result.groups, strict=True)
    )
    if len(learners) == 1:
        spare = PALETTE[::-1][conditions.index(condition) % len(PALETTE)]
        return {"color": CONDITIONS.get(condition, spare), "label": condition}
    return {
        "color": PALETTE[learners.index(learner) % len(PALETTE)],
        "linestyle": ["-", "--", ":", "-."][conditions.index(condition) % 4],
        "label": f"{learner}, {condition}",
    }


def phase_label(rows: pd.DataFrame) -> str:
    """In words, for an axis."""
    name = rows.phase.iloc[0] if rows.phase.nunique() == 1 else "last phase"
    return name if name == "training" else f"the {name.replace('-', ' ')}"


def _rows(result: Result, phase: str | None) -> pd.DataFrame:
    summary = result.summary
    if result.axes:
        raise InputError("This plot would pool a sweep's grid points: use plots.curves.")
    if phase and phase not in set(summary.phase):
        raise unknown("phase", phase, summary.phase.unique())
    return summary[summary.phase == phase] if phase else statistics.last_phase(summary)


def running_mean(values: Array, window: int) -> tuple[Array, Array]:
    """Trial numbers, and each subject's mean over the trials up to each.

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
    total = np.pad(np.cumsum(values, axis=1, dtype=float), ((0, 0), (1, 0)))
    return ends, (total[:, ends] - total[:, ends - counts]) / counts


@styled
def errors(result: Result, window: int | None = None, ax: Axes | None = None) -> Figure:
    """Running error against trials experienced: the median and interquartile range of subjects.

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
    totals, lengths = [], result.summary.groupby(["learner", "phase"]).trials.max()
    for learner, condition in result.groups:
        line, phases = look(result, learner, condition), result.phases(learner, condition)
        own = lengths[learner]
        done = own.get("training", 0) if "training" not in phases else 0  # to line up at the night
        for phase in phases:
            if done:
                colour = line["color"] if lengths.groupby("phase").nunique().max() > 1 else "0.5"
                ax.axvline(done, color=colour, linestyle=":", linewidth=0.7)
            correct = result.trials(learner, condition, phase)["correct"].values
            trials, error = running_mean(1.0 - correct, window)
            band(ax, done + trials, error, **line)
            line["label"] = None
            done += correct.shape[1]
        totals.append(done)
    if max(totals) > 3 * min(totals):
        log_scale(ax)
    label = f"Error over the last {window:,} trials\n(or fewer, early in a phase)"
    ax.set(xlabel="Trials experienced", ylabel=label)
    ax.set_ylim(bottom=-0.02)
    legend(ax)
    return figure


@styled
def criterion(result: Result, phase: str | None = None, ax: Axes | None = None) -> Figure:
    """Kaplan–Meier curves of the share of subjects at criterion.

    Args:
        result: A run.
        phase: A wake phase; by default the last.
        ax: Where to draw; by default in a new figure.

    Example:
        >>> plots.criterion(result, "retest")
    """
    figure, ax = axes(ax, 5, 3)
    rows = statistics.counted(_rows(result, phase))
    for (learner, condition), group in rows.groupby(["learner", "condition"], sort=False):
        trials, share = statistics.kaplan_meier(group)
        steps = [0, *trials, group.trials.max()], [0, *share, share[-1]]
        ax.step(*steps, where="post", **look(result, learner, condition))
    ax.set(
        xlabel=f"Trials of {phase_label(rows)}",
        ylabel="Share of subjects at criterion",
        ylim=(-0.03, 1.03),
    )
    legend(ax)
    return figure


def dots(ax: Axes, x: float, values: Sequence[float] | pd.Series, color: Any, **bar: Any) -> None:
    """A bar at the median, with a dot for each subject.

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
    """Accuracy at each position of a visit, at the end of a phase.

    Args:
        result: A run of one of the SRTT protocols.
        phase: A wake phase; by default the last.
        ax: Where to draw; by default in a new figure.

    Example:
        >>> plots.positions(scaffold.run("srtt", subjects=2))
    """
    figure, ax = axes(ax, 5, 2.8)
    rows = _rows(result, phase)
    if "accuracy_position_0" not in rows:
        raise InputError(f"{result.protocol} has no accuracy by position; the SRTT has.")
    columns, width = list(rows.filter(like="accuracy_position_")), 0.85 / len(result.groups)
    for n, (key, group) in enumerate(rows.groupby(["learner", "condition"], sort=False)):
        line = look(result, *key)
        hatch = "" if line.get("linestyle", "-") == "-" else "////"
        for position, column in enumerate(columns):
            x, label = position - 0.425 + (n + 0.5) * width, None if position else line["label"]
            dots(ax, x, group[column], line["color"], width=width, label=label, hatch=hatch)
    ax.set(
        xlabel="Position in the visit (0 is the hub)",
        ylabel=f"Accuracy at the end of {phase_label(rows)}",
        xticks=range(len(columns)),
    )
    ax.set_ylim(0, 1.03)
    legend_beside(ax)
    return figure
