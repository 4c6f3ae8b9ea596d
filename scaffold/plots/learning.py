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
from scaffold.plots.style import CONDITIONS, PALETTE, axes, band, log_scale, styled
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
    return rows.phase.iloc[0] if rows.phase.nunique() == 1 else "the last phase"


def _rows(result: Result, phase: str | None) -> pd.DataFrame:
    summary = result.summary
    if result.axes:
        raise InputError("This plot would pool a sweep's grid points: use plots.curves.")
    if phase and phase not in set(summary.phase):
        raise unknown("phase", phase, summary.phase.unique())
    return summary[summary.phase == phase] if phase else statistics.last_phase(summary)


def running_mean(values: Array, window: int) -> tuple[Array, Array]:
    """Trial numbers, and each subject's mean over the `window` trials up to each."""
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
    """
    figure, ax = axes(ax, 5, 3)
    window = window or result.settings.get("task.criterion_trials", 20)
    totals = []
    for learner, condition in result.groups:
        done, line = 0, look(result, learner, condition)
        for phase in result.phases(learner, condition):
            if done:
                colour = line["color"] if result.groups[0][0] != result.groups[-1][0] else "0.5"
                ax.axvline(done, color=colour, linestyle=":", linewidth=0.7)
            correct = result.trials(learner, condition, phase)["correct"].values
            trials, error = running_mean(1.0 - correct, window)
            band(ax, done + trials, error, **line)
            line["label"] = None
            done += correct.shape[1]
        totals.append(done)
    if max(totals) > 3 * min(totals):
        log_scale(ax)
    ax.set(xlabel="Trials experienced", ylabel=f"Error over the last {window:,} trials")
    ax.set_ylim(bottom=-0.02)
    ax.legend()
    return figure


@styled
def criterion(result: Result, phase: str | None = None, ax: Axes | None = None) -> Figure:
    """Kaplan–Meier curves of the share of subjects at criterion; by default in the last phase."""
    figure, ax = axes(ax)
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
    ax.legend()
    return figure


def dots(ax: Axes, x: float, values: Sequence[float] | pd.Series, color: Any, **bar: Any) -> None:
    """A bar at the median, with a dot for each subject."""
    width = bar.setdefault("width", 0.8)
    ax.bar(x, np.median(values), color=color, alpha=0.45, **bar)
    spread = np.linspace(-0.3, 0.3, len(values) + 2)[1:-1] * width
    ax.plot(x + spread, values, ".", color=color, markersize=2.5)


@styled
def positions(result: Result, phase: str | None = None, ax: Axes | None = None) -> Figure:
    """Accuracy at each position of a visit, at the end of a phase; by default the last."""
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
        xlabel="Position",
        ylabel=f"Accuracy, end of {phase_label(rows)}",
        xticks=range(len(columns)),
    )
    ax.set_ylim(0, 1.03)
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure
