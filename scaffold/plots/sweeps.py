"""A measure over a sweep's grid."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold import statistics
from scaffold.core.errors import InputError, unknown
from scaffold.plots.learning import look, phase_label
from scaffold.plots.style import axes, canvas, log_scale, styled
from scaffold.results.result import Result

MAX_PANELS = 24


def rows_for(result: Result, measure: str, where: dict[str, Any]) -> pd.DataFrame:
    """The summary of the last phase, unless `where` names another. `reached` is a measure too."""
    rows = result.summary
    if measure == "trials_to_criterion":
        raise InputError("A mean would drop the subjects that never learn: plot 'reached' instead.")
    where = {key.split("+")[0]: value for key, value in where.items()}
    rows = rows if "phase" in where else statistics.last_phase(rows)
    rows = statistics.counted(rows)
    for column in (measure, *where):
        if column not in rows:
            raise unknown("summary column", column, rows)
    rows = rows[(rows[list(where)] == pd.Series(where)).all(axis=1)].dropna(subset=measure)
    if rows.empty:
        raise InputError(f"The sweep has no {measure} where {where}.")
    return rows


@styled
def curves(
    result: Result,
    measure: str = "accuracy",
    where: dict[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The mean over subjects and its 95% interval, along the one axis that `where` leaves free."""
    figure, ax = axes(ax)
    (axis,) = _free_axes(result, where or {}, 1)
    table, key = (
        statistics.means(rows_for(result, measure, where or {}), measure),
        axis.split("+")[0],
    )
    if table[key].dtype == bool:
        table[key] = table[key].astype(str)
    for (learner, condition), group in table.sort_values(key).groupby(["learner", "condition"]):
        line = look(result, learner, condition)
        ax.plot(group[key], group["mean"], marker="o", markersize=2.5, **line)
        ax.fill_between(
            group[key], group.low, group.high, color=line["color"], alpha=0.2, linewidth=0
        )
    if table[key].dtype.kind in "if" and 0 < 10 * table[key].min() <= table[key].max():
        log_scale(ax)
    ax.set(xlabel=axis, ylabel=f"{measure}, {phase_label(table)}")
    ax.legend()
    return figure


@styled
def heat_map(
    result: Result,
    measure: str = "accuracy",
    where: dict[str, Any] | None = None,
    ax: Axes | None = None,
) -> Figure:
    """The mean over subjects on two axes; by default for the first learner and condition."""
    figure, ax = axes(ax, 4.2, 3.2)
    where = dict(zip(("learner", "condition"), result.groups[0], strict=True)) | (where or {})
    x, y = _free_axes(result, where, 2)
    rows = rows_for(result, measure, where)
    grid = rows.groupby([y.split("+")[0], x.split("+")[0]])[measure].mean().unstack()
    share = result.summary.get(measure, rows[measure]).dropna().between(0, 1).all()
    low, high = (0, 1) if share else result.summary[measure].agg(["min", "max"])
    image = ax.imshow(grid.to_numpy(float), origin="lower", aspect="auto", vmin=low, vmax=high)
    for axis, values in ((ax.xaxis, grid.columns), (ax.yaxis, grid.index)):
        ticks = range(0, len(values), -(-len(values) // 10))
        axis.set_ticks(
            ticks, [f"{v:.4g}" if isinstance(v, float) else str(v) for v in values[ticks]]
        )
    ax.set(xlabel=x, ylabel=y, title=_title(where))
    figure.colorbar(image, ax=ax, label=f"{measure}, {phase_label(rows)}")
    return figure


@styled
def grid(result: Result, measure: str = "accuracy") -> Figure:
    """Curves for one axis; for more, a heat map for each group and value of the further axes."""
    if len(result.axes) == 1:
        return curves(result, measure)
    keys = ["learner", "condition", *(axis.split("+")[0] for axis in result.axes[2:])]
    panels = rows_for(result, measure, {})[keys].drop_duplicates().to_dict("records")
    count = min(len(panels), MAX_PANELS)
    columns = min(count, 4)
    lines = -(-count // columns)
    figure = canvas(4 * columns, 3.2 * lines)
    for index, where in enumerate(panels[:count], 1):
        heat_map(result, measure, where, figure.add_subplot(lines, columns, index))
    if count < len(panels):
        figure.suptitle(f"The first {count} of {len(panels)} panels; plots.heat_map draws any")
    return figure


def _free_axes(result: Result, where: dict[str, Any], count: int) -> Sequence[str]:
    fixed = {key.split("+")[0] for key in where}
    free = [axis for axis in result.axes if axis.split("+")[0] not in fixed]
    if len(free) != count:
        raise InputError(f"This plot has {count} free axes, but `where` leaves {free}.")
    return free


def _title(where: dict[str, Any]) -> str:
    named = ("learner", "condition", "phase")
    return ", ".join(str(v) if key in named else f"{key} = {v}" for key, v in where.items())
