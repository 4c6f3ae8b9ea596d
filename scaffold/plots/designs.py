"""A sweep over ranges or a design: measures against settings, and sensitivity indices."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold import statistics
from scaffold.core.errors import InputError, unknown
from scaffold.plots.labels import measure_label, setting_label
from scaffold.plots.layout import legend_above, small_panels
from scaffold.plots.lines import group_line, is_solid
from scaffold.plots.scales import chance_line, choose_scale
from scaffold.plots.style import PALETTE, canvas, styled
from scaffold.results.result import Result
from scaffold.results.tables import design_of
from scaffold.statistics.sensitivity import EFFECT

BINS = 8  # along a trend line


def default_phase(result: Result) -> str:
    """Return the name of the phase that is most often a subject's last."""
    return statistics.last_phase(result.summary).phase.mode()[0]


@styled
def against_settings(result: Result, measure: str = "accuracy", phase: str | None = None) -> Figure:
    """Plot a measure against each setting: a dot for each point's mean, and a trend line.

    Args:
        result: A sweep over ranges or a design.
        measure: A column of the summary, or `reached`.
        phase: By default the last.

    Example:
        >>> scaffold.plots.against_settings(result, "reached")
    """
    means = result.point_means
    design = result.design
    phase = phase or default_phase(result)
    _check_choices(means.reset_index(), measure, list(means), phase)
    values = means[measure].xs(phase, level="phase")
    values = values.drop(EFFECT, level="condition", errors="ignore").dropna()
    ranges = design_of(result.tree)["ranges"]

    figure, panels = small_panels(design.shape[1], sharey=True)
    for ax, setting in zip(panels, design, strict=True):
        for (learner, condition), y in values.groupby(["learner", "condition"], sort=False):
            x = design[setting][y.index.get_level_values("point")]
            _draw_points(ax, x, y, group_line(result, learner, condition))
        ax.set_xmargin(0.05 if _is_numeric(design[setting]) else 0.25)
        choose_scale(ax, design[setting], ranges.get(setting))
        chance_line(ax, result, measure)
        ax.set_xlabel(setting_label(setting, 28))
    figure.supylabel(measure_label(measure, phase), fontsize="medium")
    legend_above(figure, panels[0])
    return figure


@styled
def sensitivity(result: Result, measure: str = "accuracy", phase: str | None = None) -> Figure:
    """Plot first-order and total Sobol' indices with 95% intervals, by condition and effect.

    Args:
        result: A sweep over ranges.
        measure: A column of the summary, or `reached`.
        phase: By default the last.

    Example:
        >>> scaffold.plots.sensitivity(result, "completion")
    """
    table = result.sensitivity
    phase = phase or default_phase(result)
    _check_choices(table, measure, table.measure.unique(), phase)
    indices = table[(table.measure == measure) & (table.phase == phase)]
    groups = indices.groupby(["learner", "condition"], sort=False)
    settings = list(result.design)
    one_learner = indices.learner.nunique() == 1

    columns = min(len(groups), 3)
    rows = ceil(len(groups) / columns)
    figure = canvas(2.4 + 2.3 * columns, 0.7 + rows * (0.7 + 0.3 * len(settings)))
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    for ax, ((learner, condition), group) in zip(grid.flat, groups, strict=False):
        _draw_indices(ax, group)
        title = "sleep minus wake" if condition == EFFECT else condition
        ax.set_title(title.capitalize() if one_learner else f"{learner}, {title}")
    for ax in grid.flat[len(groups) :]:
        ax.set_visible(False)

    first_panel = grid.flat[0]  # the others share its axes
    first_panel.set_yticks(range(len(settings)), [setting_label(name, 36) for name in settings])
    first_panel.set_ylim(len(settings) - 0.5, -0.5)
    figure.supxlabel(f"Share of variance: {measure_label(measure, phase, 70)}", fontsize="medium")
    legend_above(figure, first_panel, columns=2)
    return figure


def _draw_indices(ax: Axes, rows: pd.DataFrame) -> None:
    """Draw one group's two indices for each setting, as bars with their intervals."""
    for index, label, offset, colour in (
        ("first_order", "Alone (first order)", -0.2, PALETTE[5]),
        ("total", "With the others (total)", 0.2, PALETTE[0]),
    ):
        y = np.arange(len(rows)) + offset
        ax.barh(y, rows[index], 0.38, color=colour, label=label)
        ax.hlines(y, rows[f"{index}_low"], rows[f"{index}_high"], color="0.1", linewidth=0.7)
    ax.axvline(0, color="0.5", linewidth=0.6)
    ax.set_xlim(-0.2, 1.3)  # with few points, an interval can be a hundred times as wide
    if rows.total.isna().all():
        ax.text(0.5, 0.5, "No variance, or\npoints missing", ha="center", transform=ax.transAxes)


def _draw_points(ax: Axes, x: pd.Series, y: pd.Series, line: dict[str, Any]) -> None:
    """Draw one group's points: faintly under a trend line if there are enough, or else boldly."""
    marker = "." if is_solid(line) else "X"
    if _is_numeric(x) and len(x) >= 4 * BINS:
        alpha = min(0.6, 8 / len(x) ** 0.5)
        ax.plot(x, y, marker, c=line["color"], mew=0, ms=4, alpha=alpha)
        ax.plot(*_trend(x.to_numpy(), y.to_numpy()), zorder=3, **line)
    else:
        places = x if _is_numeric(x) else x.astype(str)
        ax.plot(places, y, marker, c=line["color"], mew=0, ms=7, label=line["label"])


def _is_numeric(values: pd.Series) -> bool:
    """Tell whether these are integers or floats, and neither text nor true or false."""
    return values.dtype.kind in "if"


def _trend(x: np.ndarray, y: np.ndarray) -> tuple[pd.Series, pd.Series]:
    """Return the mean of y at each value of x, or in bins of equal count where there are many."""
    bins = x if len(set(x)) <= BINS else pd.qcut(x, BINS, labels=False, duplicates="drop")
    return pd.Series(x).groupby(bins).median(), pd.Series(y).groupby(bins).mean()


def _check_choices(table: pd.DataFrame, measure: str, measures: Sequence[str], phase: str) -> None:
    """Refuse a measure or a phase that cannot be plotted from this table."""
    if measure == "trials_to_criterion":
        raise InputError("A mean would drop the subjects that never learn: plot 'reached' instead.")
    if measure not in measures:
        raise unknown("measure", measure, measures)
    if phase not in set(table.phase):
        raise unknown("phase", phase, table.phase.unique())
