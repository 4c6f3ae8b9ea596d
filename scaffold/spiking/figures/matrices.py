"""Figures of the lateral weights, on a colour scale centred on zero."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.animation import FuncAnimation, PillowWriter
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure, SubFigure
from matplotlib.image import AxesImage

from scaffold.core.errors import InputError
from scaffold.plots.labels import all_short, setting_label, short
from scaffold.plots.style import axes, canvas, styled
from scaffold.results.result import Result
from scaffold.spiking.recording.grouping import Grouping
from scaffold.spiking.recording.views import Level, Recordings

MAX_PIXELS = 700  # on a side; larger matrices are pooled
POINTS_PER_INCH = 72
SMALLEST_FONT = 4.5  # of an item's label, in points
LARGEST_FONT = 7
LETTER_WIDTH = 0.62  # as a share of the font's size
MAX_LABELS = 100  # a lone matrix grows to make room for up to this many
LAGS_PER_ROW = 4
MAX_SNAPSHOTS = 5  # in the figure of a night
MAX_SWEPT_VALUES = 6  # in the figure of a sweep


def colour_limit(matrices: Sequence[xr.DataArray]) -> float:
    """Return the weight at the ends of a colour scale for these matrices, or 1 if that would be 0.

    It covers all but the largest thousandth of any matrix, so a few weights cannot wash it out.
    """
    return max(float(np.quantile(abs(matrix.values), 0.999)) for matrix in matrices) or 1.0


@styled
def weights(matrix: xr.DataArray, limit: float | None = None, ax: Axes | None = None) -> Figure:
    """Draw a matrix of weights. Rows and columns are named wherever there is room to read them.

    Args:
        matrix: From `Result.weights`, a difference of two, or a part of one. One that is
            `by="lag"` gets a panel for each lag.
        limit: The weight at both ends of the colour scale. By default nearly the largest.
        ax: Axes to draw a single matrix in.

    Example:
        >>> plots.weights(result.weights(by="item"))
        >>> plots.weights(result.weights(by="lag").sel(lag=[1, 3, 5]))
    """
    if matrix.dims == ("lag", "pre", "post") and matrix.size and ax is None:
        return _draw_lags(matrix, limit)
    _check_drawable(matrix)
    inches = _panel_inches(matrix, least=4)
    figure, ax = axes(ax, inches + 0.6, inches)
    image = _draw_matrix(matrix, limit or colour_limit([matrix]), ax)
    figure.colorbar(image, ax=ax, label="Weight", shrink=0.8, extend="both")
    return figure


@styled
def strip(
    matrices: dict[str, xr.DataArray], ax: Sequence[Axes] | None = None, limit: float | None = None
) -> Figure:
    """Draw matrices side by side, on one colour scale.

    Args:
        matrices: The matrices, by title.
        ax: Axes for each matrix.
        limit: The weight at both ends of the colour scale. By default nearly the largest.

    Example:
        >>> plots.strip({name: result.weights(name) for name in ("wake", "sleep")})
    """
    if not matrices or (ax is not None and len(ax) != len(matrices)):
        raise InputError("Give at least one matrix, and as many axes as matrices or none.")
    for matrix in matrices.values():
        _check_drawable(matrix)
    if ax is None:
        label_inches = max(map(_longest_label_points, matrices.values())) / POINTS_PER_INCH
        figure = canvas(2.3 * len(matrices) + 0.9 + label_inches, 2.9 + label_inches)
        ax = row_of_panels(figure, len(matrices))
    limit = limit or colour_limit(list(matrices.values()))

    first_matrix = next(iter(matrices.values()))
    for panel, (title, matrix) in zip(ax, matrices.items(), strict=True):
        # Rows are named at the left of the figure, and again only where they differ.
        grid_position = panel.get_subplotspec()
        is_leftmost = panel is ax[0] or grid_position is None or grid_position.is_first_col()
        label_rows = is_leftmost or not np.array_equal(matrix.pre, first_matrix.pre)
        image = _draw_matrix(matrix, limit, panel, label_rows)
        panel.set_title("\n".join(short(line, 30) for line in title.splitlines()))
    ax[0].figure.colorbar(image, ax=ax, label="Weight", shrink=0.7, extend="both", pad=0.01)
    figure, _ = axes(ax[0])
    return figure


def by_lag(matrix: xr.DataArray) -> dict[str, xr.DataArray]:
    """Split a matrix that is `by="lag"` into a titled matrix for each lag, for `strip`."""
    return {f"Lag {int(at_lag.lag)}": at_lag for at_lag in matrix}


def row_of_panels(figure: Figure | SubFigure, count: int) -> list[Axes]:
    """Fill a figure with this many panels, side by side."""
    return list(figure.subplots(1, count, squeeze=False)[0])


def night(
    result: Result | Recordings,
    condition: str = "sleep",
    ax: Sequence[Axes] | None = None,
    **which: Any,
) -> Figure:
    """Draw the weights at up to five of their snapshots, from the first to the last.

    Args:
        result: A run.
        condition: Such as `sleep`.
        ax: Axes for each snapshot.
        which: `subject` and `by`, as for `Result.weights`.

    Example:
        >>> plots.night(result, subject=None, by="item")
    """
    snapshots = Recordings.of(result).weights(condition, snapshot=slice(None), **which)
    shown = [snapshots[index] for index in _evenly_spaced(len(snapshots), MAX_SNAPSHOTS)]
    return strip({_snapshot_title(snapshot): snapshot for snapshot in shown}, ax)


def along_sweep(
    result: Result | Recordings,
    condition: str = "sleep",
    ax: Sequence[Axes] | None = None,
    by: Level | Grouping = "assembly",
) -> Figure:
    """Draw subject 0's final weights at up to six values of a sweep's first axis.

    Args:
        result: A sweep.
        condition: Such as `sleep`.
        ax: Axes for each value.
        by: As for `Result.weights`.

    Example:
        >>> plots.along_sweep(scaffold.sweep("nrt", {"sleep.compression": [5, 20, 80]}))
    """
    view = Recordings.of(result)
    values = sorted(view.swept_values(condition))
    setting = setting_label(view.result.axes[0], 24)
    matrices = {}
    for index in _evenly_spaced(len(values), MAX_SWEPT_VALUES):
        value = values[index]
        title = f"{setting}\n{str(value).removesuffix('.0')}"
        matrices[title] = view.weights(condition, by=by, at=value)
    return strip(matrices, ax)


@styled
def animate(
    result: Result | Recordings, path: str | Path, condition: str = "sleep", **which: Any
) -> Path:
    """Write a GIF with a frame for each snapshot. `record.snapshots` sets how many there are.

    Args:
        result: A run.
        path: The file to write.
        condition: Such as `sleep`.
        which: `subject` and `by`, as for `Result.weights`.

    Example:
        >>> plots.animate(result, "night.gif")
    """
    path = Path(path).expanduser()
    snapshots = Recordings.of(result).weights(condition, snapshot=slice(None), **which)
    _check_drawable(snapshots[0])
    figure = weights(snapshots[0], colour_limit(list(snapshots)))
    panel = figure.axes[0]

    def show(frame: int) -> list[Any]:
        panel.images[0].set_data(_pooled(snapshots[frame].values))
        return [panel.set_title(_snapshot_title(snapshots[frame]))]

    FuncAnimation(figure, show, len(snapshots)).save(path, writer=PillowWriter(fps=4), dpi=120)
    return path


def _check_drawable(matrix: xr.DataArray) -> None:
    """Refuse anything but a single matrix of weights."""
    if matrix.dims != ("pre", "post") or not matrix.size:
        raise InputError(
            f"A weight matrix has the dimensions pre and post, not {dict(matrix.sizes)}. "
            "Select one lag or snapshot, as in .sel(lag=1)."
        )


def _draw_lags(matrix: xr.DataArray, limit: float | None) -> Figure:
    """Draw a matrix that is `by="lag"` in a new figure, with a panel for each lag."""
    lags = len(matrix)
    rows = math.ceil(lags / LAGS_PER_ROW)
    columns = min(lags, LAGS_PER_ROW)
    inches = _panel_inches(matrix[0], least=1.7)
    figure = canvas(inches * columns + 1.2, (inches + 0.6) * rows)
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(lags)]
    return strip(by_lag(matrix), panels, limit)


def _draw_matrix(
    matrix: xr.DataArray, limit: float, ax: Axes, label_rows: bool = True
) -> AxesImage:
    """Draw one matrix, with its labels and with lines between the slots."""
    rows, columns = matrix.shape
    panel_points = np.array(ax.bbox.size) * POINTS_PER_INCH / ax.figure.dpi
    width, height = panel_points - _longest_label_points(matrix) / 2
    entry_points = max(min(width / columns, height / rows), 1e-3)
    image = ax.imshow(
        _pooled(matrix.values),
        cmap="RdBu_r",
        vmin=-limit,
        vmax=limit,
        extent=(0, columns, rows, 0),
        interpolation="nearest",
    )
    for axis, draw_line, side in ((ax.xaxis, ax.axvline, "post"), (ax.yaxis, ax.axhline, "pre")):
        if f"{side}_slot" in matrix.coords:
            for edge in np.flatnonzero(np.diff(matrix[f"{side}_slot"])) + 1:
                draw_line(int(edge), color="0.6", linewidth=0.4)
        axis.set_ticks([])
        if side == "post" or label_rows:
            _label_axis(axis, matrix, side, entry_points)
    ax.spines[:].set_visible(False)
    return image


def _label_axis(axis: Axis, matrix: xr.DataArray, side: str, entry_points: float) -> None:
    """Name the items or groups if they fit, and outside them the positions.

    `entry_points` is the width of one entry of the matrix, in points.
    """
    middles, names = _label_runs(matrix, side)
    points_per_name = entry_points * matrix.sizes[side] / len(names)
    position_pad = 3.0
    labelled_by = []
    if points_per_name >= SMALLEST_FONT:
        position_pad += _tick_names(axis, middles, names, side, points_per_name)
        has_items = "lag" in matrix.coords or f"{side}_item" in matrix.coords
        labelled_by.append("item" if has_items else "group")
    if f"{side}_slot" in matrix.coords:
        _tick_positions(axis, matrix[f"{side}_slot"].values, entry_points, position_pad)
        labelled_by.insert(0, "position")
    direction = "From" if side == "pre" else "To"
    axis.set_label_text(f"{direction} {' and '.join(labelled_by)}")


def _tick_names(
    axis: Axis, middles: np.ndarray, names: list[str], side: str, points_per_name: float
) -> float:
    """Put names on the minor ticks, and return how far they reach from the axis, in points."""
    font_size = min(max(0.85 * points_per_name, SMALLEST_FONT), LARGEST_FONT)
    longest = LETTER_WIDTH * font_size * max(map(len, names))
    rotated = side == "post" and longest > points_per_name
    axis.remove_overlapping_locs = False  # a name may be at the same place as a position
    axis.set_ticks(middles, names, minor=True)
    axis.set_tick_params(
        "minor", length=0, labelsize=font_size, pad=1.5, rotation=90 if rotated else 0
    )
    if rotated or side == "pre":
        return longest + 2
    return font_size + 1


def _tick_positions(axis: Axis, slot: np.ndarray, entry_points: float, pad: float) -> None:
    """Number the slots from 1 on the major ticks, and skip some if they would be crowded."""
    edges = np.flatnonzero(np.diff(slot, prepend=-1, append=-1))
    middles = (edges[:-1] + edges[1:]) / 2
    positions = [str(number + 1) for number in slot[edges[:-1]]]
    stride = int(10 * len(edges) / (entry_points * len(slot))) + 1  # about 10 points for each
    axis.set_ticks(middles[::stride], positions[::stride])
    axis.set_tick_params("major", length=0, pad=pad)


def _label_runs(matrix: xr.DataArray, side: str) -> tuple[np.ndarray, list[str]]:
    """Return the middle and the name of each run of rows or columns with one slot and item."""
    names = matrix.coords.get(f"{side}_item", matrix[side]).values
    slot = matrix.coords.get(f"{side}_slot", matrix[side]).values
    differs_from_previous = (names[1:] != names[:-1]) | (slot[1:] != slot[:-1])
    edges = np.flatnonzero(np.r_[True, differs_from_previous, True])
    return (edges[:-1] + edges[1:]) / 2, all_short(names[edges[:-1]])


def _label_names(matrix: xr.DataArray, side: str) -> list[str]:
    _, names = _label_runs(matrix, side)
    return names


def _longest_label_points(matrix: xr.DataArray) -> float:
    """Estimate the length of the longest name of a row or column, in the largest font."""
    names = _label_names(matrix, "pre") + _label_names(matrix, "post")
    return LETTER_WIDTH * LARGEST_FONT * max(map(len, names))


def _panel_inches(matrix: xr.DataArray, least: float) -> float:
    """Return the side of a panel that has room for every label, unless there are too many."""
    labels = max(len(_label_names(matrix, side)) for side in ("pre", "post"))
    if labels > MAX_LABELS:
        return least
    needed = 0.6 + 0.1 * labels + _longest_label_points(matrix) / POINTS_PER_INCH
    return max(least, needed)


def _pooled(values: np.ndarray) -> np.ndarray:
    """Average a matrix in blocks, so that it has fewer entries than a figure has pixels."""
    block = math.ceil(max(values.shape) / MAX_PIXELS)
    blocks = xr.DataArray(values).coarsen(dim_0=block, dim_1=block, boundary="pad")
    return blocks.reduce(np.nanmean).values


def _snapshot_title(snapshot: xr.DataArray) -> str:
    """Say when a snapshot was taken: at the start, after a wake phase, or during a night."""
    night_number = int(snapshot.night)
    replays = int(snapshot.replays)
    if not replays:
        after = str(snapshot.after.values) if "after" in snapshot.coords else ""
        return f"After {after}" if after else "At the start"
    if night_number > 1:
        return f"Night {night_number}: {replays:,} replays"
    return f"{replays:,} replays"


def _evenly_spaced(count: int, most: int) -> list[int]:
    """Choose up to `most` of `count` indices, evenly spaced from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
