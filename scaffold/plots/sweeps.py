"""A measure over a sweep's grid."""

from collections.abc import Sequence
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold import statistics
from scaffold.core.errors import InputError, unknown
from scaffold.plots.labels import measure_label, phase_label, setting_label
from scaffold.plots.lines import group_line
from scaffold.plots.scales import chance_line, choose_scale
from scaffold.plots.style import axes, canvas, legend_beside, styled
from scaffold.results.result import Result

MAX_PANELS = 24
MAX_TICKS = 8  # on an axis of a heat map
MEDIAN = "median_trials"


@styled
def curves(
    result: Result,
    measure: str = "accuracy",
    where: dict[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot the mean over subjects and its 95% interval along one axis, and chance for accuracy.

    Args:
        result: A sweep over a grid.
        measure: A column of the summary, `reached`, or `median_trials`. That median has no
            interval, and is marked at the top where no more than half reach criterion.
        where: A value for each other axis; also any `learner`, `condition` or `phase`.
        ax: Where to draw; by default in a new figure.

    Example:
        >>> result = scaffold.sweep("mirror", {"sleep.compression": [20, 40, 80]})
        >>> scaffold.plots.curves(result, "median_trials")
    """
    figure, ax = axes(ax, 4.8, 2.8)
    where = where or {}
    table = _group_table(result, measure, where)
    (axis,) = _free_axes(result, where, 1)
    column = _column_of(axis)
    if table[column].dtype == bool:
        table[column] = table[column].astype(str)
    groups = table.sort_values(column).groupby(["learner", "condition"])
    for number, ((learner, condition), group) in enumerate(groups):
        line = group_line(result, learner, condition)
        ax.plot(group[column], group["mean"], marker="o", markersize=2.5, **line)
        if measure == MEDIAN:
            unreached = group[column][np.isinf(group["mean"])]
            _mark_unreached(ax, unreached, number, line["color"])
        else:
            shade = {"color": line["color"], "alpha": 0.2, "linewidth": 0}
            ax.fill_between(group[column], group.low, group.high, **shade)
    if measure == MEDIAN:
        headroom = 1.05 + 0.06 * len(groups)  # for the rows of marks
        ax.set_ylim(0, result.summary.trials.max() * headroom)
        if np.isinf(table["mean"]).any():
            ax.plot([], [], "^", color="0.4", markersize=3, label="Not reached")
    choose_scale(ax, table[column])
    chance_line(ax, result, measure)
    ax.set(xlabel=setting_label(axis), ylabel=measure_label(measure, phase_label(table), 40))
    legend_beside(ax)
    return figure


@styled
def heat_map(
    result: Result,
    measure: str = "accuracy",
    where: dict[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Plot the mean over subjects on two axes; by default for the first learner and condition.

    Args:
        result: A sweep over a grid.
        measure: As for `curves`. A median that is not reached is grey.
        where: A value for each other axis; also any `learner`, `condition` or `phase`.
        ax: Where to draw; by default in a new figure.

    Example:
        >>> scaffold.plots.heat_map(result, "reached", {"condition": "wake"})
    """
    figure, ax = axes(ax, 4.2, 3.2)
    first_learner, first_condition = result.groups[0]
    where = {"learner": first_learner, "condition": first_condition} | (where or {})
    table = _group_table(result, measure, where)
    x, y = _free_axes(result, where, 2)
    means = table.pivot(index=_column_of(y), columns=_column_of(x), values="mean")
    low, high = _colour_limits(result.summary, measure)
    image = ax.imshow(means.to_numpy(float), origin="lower", aspect="auto", vmin=low, vmax=high)
    for axis, values in ((ax.xaxis, means.columns), (ax.yaxis, means.index)):
        ticks = range(0, len(values), ceil(len(values) / MAX_TICKS))
        axis.set_ticks(ticks, [_format_value(value) for value in values[ticks]])
    ax.set(xlabel=setting_label(x, 40), ylabel=setting_label(y, 40), title=_title(where))
    label = measure_label(measure, phase_label(table), 40)
    if measure == MEDIAN:
        ax.set_facecolor("0.85")  # shows through where the median is infinite
        label += "\n(grey: not reached)"
    figure.colorbar(image, ax=ax, label=label)
    return figure


@styled
def grid(result: Result, measure: str = "accuracy") -> Figure:
    """Plot curves for one axis; for more, a heat map for each group and further axis value.

    Args:
        result: A sweep over a grid.
        measure: As for `curves`.

    Example:
        >>> scaffold.plots.grid(result, "completion")
    """
    if len(result.axes) == 1:
        return curves(result, measure)
    keys = ["learner", "condition", *(_column_of(axis) for axis in result.axes[2:])]
    panels = _group_table(result, measure, {})[keys].drop_duplicates().to_dict("records")
    count = min(len(panels), MAX_PANELS)
    columns = min(count, 4)
    rows = ceil(count / columns)
    figure = canvas(4 * columns, 3.2 * rows)
    for index, where in enumerate(panels[:count], 1):
        heat_map(result, measure, where, figure.add_subplot(rows, columns, index))
    if count < len(panels):
        figure.suptitle(f"The first {count} of {len(panels)} panels; plots.heat_map draws any")
    return figure


def _group_table(result: Result, measure: str, where: dict[str, Any]) -> pd.DataFrame:
    """Return each group's `mean`, `low` and `high`, in the last phase unless `where` has one."""
    if not result.design.empty:
        raise InputError("These points lie on no grid: use plots.against_settings.")
    if measure == "trials_to_criterion":
        raise InputError(
            "A mean would drop the subjects that never learn: plot 'reached' or 'median_trials'."
        )
    where = {_column_of(key): value for key, value in where.items()}
    rows = result.summary if "phase" in where else statistics.last_phase(result.summary)
    for column in where:
        if column not in rows:
            raise unknown("summary column", column, rows)
    matches = (rows[list(where)] == pd.Series(where)).all(axis=1)
    rows = rows[matches]
    if measure == MEDIAN:
        table = statistics.criterion(rows).rename(columns={MEDIAN: "mean"})
    else:
        measured = statistics.counted(rows, measure).dropna(subset=measure)
        table = statistics.means(measured, measure)
    if table.empty:
        raise InputError(f"The sweep has no {measure} where {where}.")
    return table


def _column_of(axis: str) -> str:
    """Return the summary's column for an axis. Keys joined by `+` share values: take the first."""
    return axis.split("+")[0]


def _mark_unreached(ax: Axes, x: pd.Series, group_number: int, colour: str) -> None:
    """Mark where a group's median is not reached. Each group has its own row along the top."""
    y = np.full(len(x), 0.98 - 0.04 * group_number)
    ax.plot(x, y, "^", color=colour, markersize=3, transform=ax.get_xaxis_transform())


def _colour_limits(summary: pd.DataFrame, measure: str) -> tuple[float, float]:
    """Return limits for the colour scale that are the same for every panel of a sweep."""
    if measure == MEDIAN:
        return 0, summary.trials.max()
    values = statistics.counted(summary, measure)[measure].dropna()
    if values.between(0, 1).all():
        return 0, 1
    return values.min(), values.max()


def _format_value(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _free_axes(result: Result, where: dict[str, Any], count: int) -> Sequence[str]:
    """Return the axes that `where` does not fix, and refuse any other `count` of them."""
    fixed = {_column_of(key) for key in where}
    free = [axis for axis in result.axes if _column_of(axis) not in fixed]
    if len(free) != count:
        raise InputError(f"This plot has {count} free axes, but `where` leaves {free}.")
    return free


def _title(where: dict[str, Any]) -> str:
    """Name a heat map's group, and then each fixed setting on a line of its own."""
    group_keys = ("learner", "condition", "phase")
    lines = [", ".join(str(where[key]) for key in group_keys if key in where)]
    for key, value in where.items():
        if key not in group_keys:
            lines.append(f"{setting_label(key, 36)}: {_format_value(value)}")
    return "\n".join(lines)
