"""A measure over a sweep's grid."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from scaffold import statistics
from scaffold.core.errors import InputError, unknown
from scaffold.plots.labels import measure_label, setting_label
from scaffold.plots.learning import look, phase_label
from scaffold.plots.style import axes, canvas, legend_beside, styled
from scaffold.results.result import Result

MAX_PANELS = 24
MEDIAN = "median_trials"


def table_for(result: Result, measure: str, where: dict[str, Any]) -> pd.DataFrame:
    """Each group's `mean`, `low` and `high`, in the last phase unless `where` names another."""
    if not result.design.empty:
        raise InputError("These points lie on no grid: use plots.against_settings.")
    if measure == "trials_to_criterion":
        raise InputError(
            "A mean would drop the subjects that never learn: plot 'reached' or 'median_trials'."
        )
    where = {key.split("+")[0]: value for key, value in where.items()}
    rows = result.summary if "phase" in where else statistics.last_phase(result.summary)
    for column in where:
        if column not in rows:
            raise unknown("summary column", column, rows)
    rows = rows[(rows[list(where)] == pd.Series(where)).all(axis=1)]
    if measure == MEDIAN:
        table = statistics.criterion(rows).rename(columns={MEDIAN: "mean"})
    else:
        table = statistics.means(statistics.counted(rows, measure).dropna(subset=measure), measure)
    if table.empty:
        raise InputError(f"The sweep has no {measure} where {where}.")
    return table


@styled
def curves(
    result: Result,
    measure: str = "accuracy",
    where: dict[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The mean over subjects and its 95% interval along one axis. Accuracy has a line at chance.

    Args:
        result: A sweep over a grid.
        measure: A column of the summary, `reached`, or `median_trials`. That median has no
            interval, and is marked at the top where no more than half reach criterion.
        where: A value for each other axis; also any `learner`, `condition` or `phase`.
        ax: Where to draw; by default in a new figure.

    Example:
        >>> scaffold.plots.curves(result, "median_trials")
    """
    figure, ax = axes(ax, 4.8, 2.8)
    table = table_for(result, measure, where or {})
    (axis,) = _free_axes(result, where or {}, 1)
    key = axis.split("+")[0]
    if table[key].dtype == bool:
        table[key] = table[key].astype(str)
    groups = table.sort_values(key).groupby(["learner", "condition"])
    for place, ((learner, condition), group) in enumerate(groups):
        line = look(result, learner, condition)
        ax.plot(group[key], group["mean"], marker="o", markersize=2.5, **line)
        if measure == MEDIAN:
            _mark_unreached(ax, group[key][np.isinf(group["mean"])], place, line["color"])
        else:
            shade = {"color": line["color"], "alpha": 0.2, "linewidth": 0}
            ax.fill_between(group[key], group.low, group.high, **shade)
    if measure == MEDIAN:
        ax.set_ylim(0, result.summary.trials.max() * (1.05 + 0.06 * len(groups)))
        if np.isinf(table["mean"]).any():
            ax.plot([], [], "^", color="0.4", markersize=3, label="Not reached")
    fit_scale(ax, table[key])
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
    """The mean over subjects on two axes; by default for the first learner and condition.

    Args:
        result: A sweep over a grid.
        measure: As for `curves`. A median that is not reached is grey.
        where: A value for each other axis; also any `learner`, `condition` or `phase`.
        ax: Where to draw; by default in a new figure.

    Example:
        >>> scaffold.plots.heat_map(result, "reached", {"condition": "wake"})
    """
    figure, ax = axes(ax, 4.2, 3.2)
    where = dict(zip(("learner", "condition"), result.groups[0], strict=True)) | (where or {})
    table = table_for(result, measure, where)
    x, y = _free_axes(result, where, 2)
    grid = table.pivot(index=y.split("+")[0], columns=x.split("+")[0], values="mean")
    low, high = _colour_limits(result.summary, measure)
    image = ax.imshow(grid.to_numpy(float), origin="lower", aspect="auto", vmin=low, vmax=high)
    for axis, values in ((ax.xaxis, grid.columns), (ax.yaxis, grid.index)):
        ticks = range(0, len(values), -(-len(values) // 8))
        axis.set_ticks(ticks, [_shown(value) for value in values[ticks]])
    if measure == MEDIAN:
        ax.set_facecolor("0.85")
    ax.set(xlabel=setting_label(x, 40), ylabel=setting_label(y, 40), title=_title(where))
    label = measure_label(measure, phase_label(table), 40)
    figure.colorbar(
        image, ax=ax, label=f"{label}\n(grey: not reached)" if measure == MEDIAN else label
    )
    return figure


@styled
def grid(result: Result, measure: str = "accuracy") -> Figure:
    """Curves for one axis; for more, a heat map for each group and value of the further axes.

    Args:
        result: A sweep over a grid.
        measure: As for `curves`.

    Example:
        >>> scaffold.plots.grid(result, "completion")
    """
    if len(result.axes) == 1:
        return curves(result, measure)
    keys = ["learner", "condition", *(axis.split("+")[0] for axis in result.axes[2:])]
    panels = table_for(result, measure, {})[keys].drop_duplicates().to_dict("records")
    count = min(len(panels), MAX_PANELS)
    columns = min(count, 4)
    lines = -(-count // columns)
    figure = canvas(4 * columns, 3.2 * lines)
    for index, where in enumerate(panels[:count], 1):
        heat_map(result, measure, where, figure.add_subplot(lines, columns, index))
    if count < len(panels):
        figure.suptitle(f"The first {count} of {len(panels)} panels; plots.heat_map draws any")
    return figure


def chance_line(ax: Axes, result: Result, measure: str) -> None:
    """The accuracy of an even guess among the tokens, if all points have as many."""
    sizes = json.loads(result.tree.attrs.get("alphabet_sizes", "[]"))
    if measure == "accuracy" and len(sizes) == 1:
        ax.axhline(1 / sizes[0], color="0.4", ls=":", lw=0.8, label=f"Chance (1 in {sizes[0]})")


def fit_scale(ax: Axes, values: pd.Series, span: str | None = None, side: str = "x") -> None:
    """Logarithmic if the range that the values came from is, or with none, if they span tenfold."""
    if values.dtype.kind not in "if":
        return
    axis, low, high = getattr(ax, f"{side}axis"), values.min(), values.max()
    if span.startswith("log") if span else 0 < 10 * low <= high:
        ax.set(**{f"{side}scale": "log"})
        if high < 100 * low:  # powers of ten alone would be too few to read
            steps = LogLocator(subs=(1, 2, 5) if high < 20 * low else (1, 3))
            axis.set_major_locator(steps if high > 3.9 * low else MaxNLocator(4))
        axis.set_major_formatter("{x:,g}")
        axis.set_minor_formatter(NullFormatter())
    elif values.dtype.kind == "i":
        axis.set_major_locator(MaxNLocator(5, integer=True))


def _mark_unreached(ax: Axes, x: pd.Series, place: int, colour: str) -> None:
    """Each group has its own row of marks along the top."""
    y = np.full(len(x), 0.98 - 0.04 * place)
    ax.plot(x, y, "^", color=colour, markersize=3, transform=ax.get_xaxis_transform())


def _colour_limits(summary: pd.DataFrame, measure: str) -> tuple[float, float]:
    """The same for every panel of a sweep."""
    if measure == MEDIAN:
        return 0, summary.trials.max()
    values = statistics.counted(summary, measure)[measure].dropna()
    return (0, 1) if values.between(0, 1).all() else (values.min(), values.max())


def _shown(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _free_axes(result: Result, where: dict[str, Any], count: int) -> Sequence[str]:
    fixed = {key.split("+")[0] for key in where}
    free = [axis for axis in result.axes if axis.split("+")[0] not in fixed]
    if len(free) != count:
        raise InputError(f"This plot has {count} free axes, but `where` leaves {free}.")
    return free


def _title(where: dict[str, Any]) -> str:
    named = ("learner", "condition", "phase")
    group = ", ".join(str(where[key]) for key in named if key in where)
    others = (f"{setting_label(k, 36)}: {_shown(v)}" for k, v in where.items() if k not in named)
    return "\n".join([group, *others])
