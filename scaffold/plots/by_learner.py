"""Panels that each show one learner in every condition, and figures made of such panels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold.core.schedule import Array
from scaffold.plots.style import CONDITIONS, canvas, styled
from scaffold.results.result import Result

type Plot = Callable[..., Figure]


@dataclass
class ConditionSeries:
    """What a panel draws of one condition.

    Attributes:
        condition: Its name.
        rows: Its rows of the summary, one for each subject.
        line: Its label and colour, as `Axes.plot` takes them.
        shift: An offset along x that puts the conditions side by side within one unit.
    """

    condition: str
    rows: pd.DataFrame
    line: dict[str, Any]
    shift: float


def learner_names(result: Result) -> list[str]:
    return list(result.summary["learner"].unique())


def learner_or_first(result: Result, learner: str | None) -> str:
    return learner or learner_names(result)[0]


def condition_series(result: Result, learner: str, phase: str) -> list[ConditionSeries]:
    """Return a series for each condition in which the learner has this phase."""
    summary = result.summary
    rows = summary[(summary["learner"] == learner) & (summary["phase"] == phase)]
    if rows.empty:
        raise ValueError(
            f"There is no phase {phase!r} of learner {learner!r}; the learners are "
            f"{learner_names(result)} and the phases {list(summary['phase'].unique())}"
        )
    groups = rows.groupby("condition", sort=False)
    count = len(groups)
    shifts = 0.8 * (np.arange(count) - (count - 1) / 2) / count
    all_series = []
    for (condition, condition_rows), shift in zip(groups, shifts, strict=True):
        line = {"label": condition, "color": CONDITIONS.get(condition)}
        all_series.append(ConditionSeries(condition, condition_rows, line, shift))
    return all_series


def subject_dots(ax: Axes, x: Array, values: Array, color: Any) -> None:
    """Draw a dot for each of `values`, which are by subject and place along `x`."""
    ax.plot(np.resize(x, values.size), values.ravel(), ".", ms=3, alpha=0.7, color=color)


def compare_columns(
    ax: Axes, result: Result, learner: str | None, phase: str, columns: dict[str, str]
) -> None:
    """Draw bars for medians and dots for subjects. `columns` maps labels to summary columns."""
    learner = learner_or_first(result, learner)
    all_series = condition_series(result, learner, phase)
    for series in all_series:
        values = series.rows[list(columns.values())]
        x = np.arange(len(columns)) + series.shift
        bars = ax.bar(x, values.median(), 0.7 / len(all_series), alpha=0.4, **series.line)
        subject_dots(ax, x, values.to_numpy(), bars[0].get_facecolor())
    ax.set_xticks(range(len(columns)), list(columns))
    ax.set_title(learner)
    ax.legend()


def learner_panels(
    plot: Plot, rows: Sequence[dict[str, Any]] = ({},), beside: Plot | None = None
) -> Callable[[Result], Figure]:
    """Return a function that draws `plot` in a column for each learner, under one legend.

    Args:
        plot: Draws one panel, given the result, a learner and `ax`.
        rows: For each row of panels, the further arguments of `plot`.
        beside: Draws one more panel, to the right of the last row, given only `ax`.
    """

    @styled
    def draw(result: Result) -> Figure:
        learners = learner_names(result)
        columns = len(learners) + 1 if beside else len(learners)
        figure = canvas(max(2.7 * columns, 4), 2 * len(rows) + 0.4)
        grid = figure.add_gridspec(len(rows), columns)
        legend: dict[str, Any] = {}
        for row, arguments in enumerate(rows):
            for column, learner in enumerate(learners):
                ax = figure.add_subplot(grid[row, column])
                plot(result, learner, ax=ax, **arguments)
                handles, labels = ax.get_legend_handles_labels()
                legend |= dict(zip(labels, handles, strict=True))
                ax.legend().remove()
        if beside:
            beside(ax=figure.add_subplot(grid[-1, -1]))
        figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=4)
        return figure

    return draw
