"""A sweep over ranges or a design: measures against settings, and sensitivity indices."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold import statistics
from scaffold.core.errors import InputError, unknown
from scaffold.plots.labels import measure_label, setting_label
from scaffold.plots.learning import look
from scaffold.plots.style import PALETTE, canvas, styled
from scaffold.plots.sweeps import chance_line, fit_scale
from scaffold.results.result import Result
from scaffold.results.tables import design_of
from scaffold.statistics.sensitivity import EFFECT

COLUMNS = 5  # of panels
BINS = 8


def last_phase(result: Result) -> str:
    return statistics.last_phase(result.summary).phase.mode()[0]


@styled
def against_settings(result: Result, measure: str = "accuracy", phase: str | None = None) -> Figure:
    """A measure against each setting: a dot for each point's mean, and a line for their trend.

    Args:
        result: A sweep over ranges or a design.
        measure: A column of the summary, or `reached`.
        phase: By default the last.

    Example:
        >>> scaffold.plots.against_settings(result, "reached")
    """
    means, design, phase = result.point_means, result.design, phase or last_phase(result)
    _require(means.reset_index(), measure, list(means), phase)
    values = means[measure].xs(phase, level="phase").drop(EFFECT, level=1, errors="ignore").dropna()
    figure, panels = panels_for(design.shape[1], sharey=True)
    for ax, axis in zip(panels, design, strict=True):
        numeric = design[axis].dtype.kind in "if"
        for (learner, condition), own in values.groupby(["learner", "condition"], sort=False):
            x = design[axis][own.index.get_level_values("point")]
            line = look(result, learner, condition)
            trend = numeric and len(x) >= 4 * BINS
            shape = "." if line.get("linestyle", "-") == "-" else "X"
            faint = {"ms": 4, "alpha": min(0.6, 8 / len(x) ** 0.5)}
            dots = faint if trend else {"ms": 7, "label": line["label"]}
            ax.plot(x if numeric else x.astype(str), own, shape, c=line["color"], mew=0, **dots)
            if trend:
                ax.plot(*_trend(x.to_numpy(), own.to_numpy()), zorder=3, **line)
        ax.set_xmargin(0.05 if numeric else 0.25)
        fit_scale(ax, design[axis], design_of(result.tree)["ranges"].get(axis))
        chance_line(ax, result, measure)
        ax.set_xlabel(setting_label(axis, 28))
    figure.supylabel(measure_label(measure, phase), fontsize="medium")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


@styled
def sensitivity(result: Result, measure: str = "accuracy", phase: str | None = None) -> Figure:
    """First-order and total Sobol' indices with 95% intervals, for each condition and the effect.

    Args:
        result: A sweep over ranges.
        measure: A column of the summary, or `reached`.
        phase: By default the last.

    Example:
        >>> scaffold.plots.sensitivity(result, "completion")
    """
    table, phase = result.sensitivity, phase or last_phase(result)
    _require(table, measure, table.measure.unique(), phase)
    rows = table[(table.measure == measure) & (table.phase == phase)]
    groups, names = rows.groupby(["learner", "condition"], sort=False), list(result.design)
    columns = min(len(groups), 3)
    lines = -(-len(groups) // columns)
    figure = canvas(2.4 + 2.3 * columns, 0.7 + lines * (0.7 + 0.3 * len(names)))
    grid = figure.subplots(lines, columns, sharex=True, sharey=True, squeeze=False)
    for ax, ((learner, condition), own) in zip(grid.flat, groups, strict=False):
        _bars(ax, own)
        title = "sleep minus wake" if condition == EFFECT else condition
        ax.set_title(title.capitalize() if rows.learner.nunique() == 1 else f"{learner}, {title}")
    for ax in grid.flat[len(groups) :]:
        ax.set_visible(False)
    ax = grid.flat[0]
    ax.set_yticks(range(len(names)), [setting_label(name, 36) for name in names])
    ax.set_ylim(len(names) - 0.5, -0.5)
    figure.supxlabel(f"Share of variance: {measure_label(measure, phase, 70)}", fontsize="medium")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def panels_for(count: int, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    lines = -(-count // COLUMNS)
    columns = -(-count // lines)
    figure = canvas(max(3.8, 0.6 + 2.1 * columns), 0.7 + 2.1 * lines)
    panels = list(figure.subplots(lines, columns, sharey=sharey, squeeze=False).flat)
    for ax in panels[count:]:
        ax.remove()
    return figure, panels[:count]


def _bars(ax: Axes, rows: pd.DataFrame) -> None:
    kinds = {"first_order": "Alone (first order)", "total": "With the others (total)"}
    for offset, colour, (index, label) in zip(
        (-0.2, 0.2), (PALETTE[5], PALETTE[0]), kinds.items(), strict=True
    ):
        y = np.arange(len(rows)) + offset
        ax.barh(y, rows[index], 0.38, color=colour, label=label)
        ax.hlines(y, rows[f"{index}_low"], rows[f"{index}_high"], color="0.1", linewidth=0.7)
    ax.axvline(0, color="0.5", linewidth=0.6)
    ax.set_xlim(-0.2, 1.3)  # with few points, an interval can be a hundred times as wide
    if rows.total.isna().all():
        ax.text(0.5, 0.5, "No variance, or\npoints missing", ha="center", transform=ax.transAxes)


def _trend(x: np.ndarray, y: np.ndarray) -> tuple[pd.Series, pd.Series]:
    """The mean of y at each value of x, or in bins of equal count where there are many."""
    bins = x if len(set(x)) <= BINS else pd.qcut(x, BINS, labels=False, duplicates="drop")
    return pd.Series(x).groupby(bins).median(), pd.Series(y).groupby(bins).mean()


def _require(table: pd.DataFrame, measure: str, measures: Sequence[str], phase: str) -> None:
    if measure == "trials_to_criterion":
        raise InputError("A mean would drop the subjects that never learn: plot 'reached' instead.")
    if measure not in measures:
        raise unknown("measure", measure, measures)
    if phase not in set(table.phase):
        raise unknown("phase", phase, table.phase.unique())
