"""Lateral weights, on a colour scale centred on zero."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.animation import FuncAnimation, PillowWriter
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from scaffold.core.errors import InputError
from scaffold.plots.labels import all_short, setting_label, short
from scaffold.plots.style import axes, canvas, styled
from scaffold.results.result import Result
from scaffold.spiking.recording.grouping import Grouping
from scaffold.spiking.recording.views import Level, Recordings

MAX_PIXELS = 700  # a side; larger matrices are pooled
SMALLEST_FONT, LARGEST_FONT = 4.5, 7  # of an item's label, in points
LETTER_WIDTH = 0.62  # of a font's size
MAX_LABELS = 100  # a lone matrix grows to make room for up to this many
LAGS_A_ROW = 4


def colour_limit(matrices: Sequence[xr.DataArray]) -> float:
    """Wide enough for all but the largest thousandth of any matrix, so a few cannot wash it out."""
    return max(float(np.quantile(abs(matrix.values), 0.999)) for matrix in matrices) or 1.0


@styled
def weights(matrix: xr.DataArray, limit: float | None = None, ax: Axes | None = None) -> Figure:
    """One matrix of weights. Rows and columns are named wherever there is room to read them.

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
        rows, columns = -(-len(matrix) // LAGS_A_ROW), min(len(matrix), LAGS_A_ROW)
        side = _inches(matrix[0], least=1.7)
        figure = canvas(side * columns + 1.2, (side + 0.6) * rows)
        panels = [figure.add_subplot(rows, columns, n + 1) for n in range(len(matrix))]
        return strip(by_lag(matrix), panels, limit)
    _check(matrix)
    side = _inches(matrix, least=4)
    figure, ax = axes(ax, side + 0.6, side)
    image = _draw(matrix, limit or colour_limit([matrix]), ax)
    figure.colorbar(image, ax=ax, label="Weight", shrink=0.8, extend="both")
    return figure


@styled
def strip(
    matrices: dict[str, xr.DataArray], ax: Sequence[Axes] | None = None, limit: float | None = None
) -> Figure:
    """Matrices side by side, on one colour scale.

    Args:
        matrices: Each by its title.
        ax: Axes for each.
        limit: The weight at both ends of the colour scale. By default nearly the largest.

    Example:
        >>> plots.strip({name: result.weights(name) for name in ("wake", "sleep")})
    """
    if not matrices or (ax is not None and len(ax) != len(matrices)):
        raise InputError("Give at least one matrix, and as many axes as matrices or none.")
    for matrix in matrices.values():
        _check(matrix)
    if ax is None:
        text = max(_longest_label(matrix) for matrix in matrices.values()) / 72
        figure = canvas(2.3 * len(matrices) + 0.9 + text, 2.9 + text)
        ax = list(figure.subplots(1, len(matrices), squeeze=False)[0])
    limit, first = limit or colour_limit(list(matrices.values())), next(iter(matrices.values()))
    for panel, (title, matrix) in zip(ax, matrices.items(), strict=True):
        place = panel.get_subplotspec()
        leads = panel is ax[0] or place is None or place.is_first_col()
        image = _draw(matrix, limit, panel, leads or not np.array_equal(matrix.pre, first.pre))
        panel.set_title("\n".join(short(line, 30) for line in title.splitlines()))
    ax[0].figure.colorbar(image, ax=ax, label="Weight", shrink=0.7, extend="both", pad=0.01)
    return axes(ax[0])[0]


def by_lag(matrix: xr.DataArray) -> dict[str, xr.DataArray]:
    """The panels of a matrix that is `by="lag"`, for `strip`."""
    return {f"Lag {int(each.lag)}": each for each in matrix}


def night(
    result: Result | Recordings,
    condition: str = "sleep",
    ax: Sequence[Axes] | None = None,
    **which: Any,
) -> Figure:
    """The weights at up to five of their snapshots, from the first to the last.

    Args:
        result: A run.
        condition: Such as `sleep`.
        ax: Axes for each snapshot.
        which: `subject` and `by`, as for `Result.weights`.

    Example:
        >>> plots.night(result, subject=None, by="item")
    """
    snapshots = Recordings.of(result).weights(condition, snapshot=slice(None), **which)
    return strip({_title(snapshots[n]): snapshots[n] for n in _evenly(len(snapshots), 5)}, ax)


def along_sweep(
    result: Result | Recordings,
    condition: str = "sleep",
    ax: Sequence[Axes] | None = None,
    by: Level | Grouping = "assembly",
) -> Figure:
    """Subject 0's final weights at up to six values of a sweep's first axis.

    Args:
        result: A sweep.
        condition: Such as `sleep`.
        ax: Axes for each value.
        by: As for `Result.weights`.

    Example:
        >>> plots.along_sweep(scaffold.sweep("nrt", {"sleep.compression": [5, 20, 80]}))
    """
    view = Recordings.of(result)
    values, axis = sorted(view.swept_values(condition)), view.result.axes[0]
    chosen = [values[n] for n in _evenly(len(values), 6)]
    titles = {at: f"{setting_label(axis, 24)}\n{str(at).removesuffix('.0')}" for at in chosen}
    return strip({titles[at]: view.weights(condition, by=by, at=at) for at in chosen}, ax)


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
    _check(snapshots[0])
    figure = weights(snapshots[0], colour_limit(list(snapshots)))
    panel = figure.axes[0]

    def show(frame: int) -> list[Any]:
        panel.images[0].set_data(_pooled(snapshots[frame].values))
        return [panel.set_title(_title(snapshots[frame]))]

    FuncAnimation(figure, show, len(snapshots)).save(path, writer=PillowWriter(fps=4), dpi=120)
    return path


def _check(matrix: xr.DataArray) -> None:
    if matrix.dims != ("pre", "post") or not matrix.size:
        raise InputError(
            f"A weight matrix has the dimensions pre and post, not {dict(matrix.sizes)}. "
            "Select one lag or snapshot, as in .sel(lag=1)."
        )


def _inches(matrix: xr.DataArray, least: float) -> float:
    """The side of a panel that has room for every label, unless there are too many."""
    count = max(len(_runs(matrix, side)[1]) for side in ("pre", "post"))
    needed = 0.6 + 0.1 * count + _longest_label(matrix) / 72
    return max(least, needed) if count <= MAX_LABELS else least


def _longest_label(matrix: xr.DataArray) -> float:
    """In points."""
    names = [name for side in ("pre", "post") for name in _runs(matrix, side)[1]]
    return LETTER_WIDTH * LARGEST_FONT * max(map(len, names))


def _runs(matrix: xr.DataArray, side: str) -> tuple[np.ndarray, list[str]]:
    """The middle and the name of each run of rows or columns that stand for the same."""
    names = matrix.coords.get(f"{side}_item", matrix[side]).values
    slot = matrix.coords.get(f"{side}_slot", matrix[side]).values
    starts = np.flatnonzero(np.r_[True, (names[1:] != names[:-1]) | (slot[1:] != slot[:-1]), True])
    return (starts[:-1] + starts[1:]) / 2, all_short(names[starts[:-1]])


def _draw(matrix: xr.DataArray, limit: float, ax: Axes, label_rows: bool = True) -> Any:
    rows, columns = matrix.shape
    width, height = np.array(ax.bbox.size) * 72 / ax.figure.dpi - _longest_label(matrix) / 2
    image = ax.imshow(
        _pooled(matrix.values),
        cmap="RdBu_r",
        vmin=-limit,
        vmax=limit,
        extent=(0, columns, rows, 0),
        interpolation="nearest",
    )
    points = max(min(width / columns, height / rows), 1e-3)  # of one entry
    for axis, line, side in ((ax.xaxis, ax.axvline, "post"), (ax.yaxis, ax.axhline, "pre")):
        if f"{side}_slot" in matrix.coords:
            for edge in np.flatnonzero(np.diff(matrix[f"{side}_slot"])) + 1:
                line(int(edge), color="0.6", linewidth=0.4)
        axis.set_ticks([])
        if side == "post" or label_rows:
            _label(axis, matrix, side, points)
    ax.spines[:].set_visible(False)
    return image


def _label(axis: Axis, matrix: xr.DataArray, side: str, points: float) -> None:
    """Name the items or groups if they fit, and outside them the positions."""
    (middles, names), parts, pad = _runs(matrix, side), [], 3.0
    room = points * matrix.sizes[side] / len(names)
    if room >= SMALLEST_FONT:
        size = min(max(0.85 * room, SMALLEST_FONT), LARGEST_FONT)
        length = LETTER_WIDTH * size * max(map(len, names))
        turned = side == "post" and length > room
        axis.remove_overlapping_locs = False
        axis.set_ticks(middles, names, minor=True)
        axis.set_tick_params("minor", length=0, labelsize=size, pad=1.5, rotation=90 * turned)
        pad += length + 2 if turned or side == "pre" else size + 1
        parts.append("item" if {"lag", f"{side}_item"} & set(matrix.coords) else "group")
    if f"{side}_slot" in matrix.coords:
        slot = matrix[f"{side}_slot"].values
        edges = np.flatnonzero(np.diff(slot, prepend=-1, append=-1))
        every = int(10 * len(edges) / (points * len(slot))) + 1
        numbers = [str(n + 1) for n in slot[edges[:-1]]]
        axis.set_ticks(((edges[:-1] + edges[1:]) / 2)[::every], numbers[::every])
        axis.set_tick_params("major", length=0, pad=pad)
        parts.insert(0, "position")
    axis.set_label_text(f"{'From' if side == 'pre' else 'To'} {' and '.join(parts)}")


def _pooled(values: np.ndarray) -> np.ndarray:
    """Fewer entries than a figure has pixels: each block shows its mean."""
    size = -(-max(values.shape) // MAX_PIXELS)
    return (
        xr.DataArray(values)
        .coarsen(dim_0=size, dim_1=size, boundary="pad")
        .reduce(np.nanmean)
        .values
    )


def _title(snapshot: xr.DataArray) -> str:
    number, replays = int(snapshot.night), int(snapshot.replays)
    if not replays:
        after = str(snapshot.after.values) if "after" in snapshot.coords else ""
        return f"After {after}" if after else "At the start"
    return f"Night {number}: {replays:,} replays" if number > 1 else f"{replays:,} replays"


def _evenly(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
