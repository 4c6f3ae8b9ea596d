"""Lateral weights, on a colour scale centred on zero."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.animation import FuncAnimation, PillowWriter
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold.core.errors import InputError
from scaffold.plots.style import axes, canvas, styled
from scaffold.results.result import Result
from scaffold.spiking.views import Recordings

MAX_LABELS = 48  # more assemblies than this are labelled by slot only
MAX_PIXELS = 700  # a side; larger matrices are pooled


def colour_limit(matrices: Sequence[xr.DataArray]) -> float:
    """Wide enough for all but the largest thousandth of any matrix, so a few cannot wash it out."""
    return max(float(np.quantile(abs(matrix.values), 0.999)) for matrix in matrices) or 1.0


@styled
def weights(matrix: xr.DataArray, limit: float | None = None, ax: Axes | None = None) -> Figure:
    """One matrix from `Result.weights`, a difference of two, or a part of one."""
    figure, ax = axes(ax, 4.6, 4)
    image = _draw(matrix, limit or colour_limit([matrix]), ax)
    figure.colorbar(image, ax=ax, label="Weight", shrink=0.8, extend="both")
    return figure


@styled
def strip(matrices: dict[str, xr.DataArray], ax: Sequence[Axes] | None = None) -> Figure:
    """Matrices side by side under their titles, on one scale. `ax` has axes for each."""
    if ax is None:
        ax = list(
            canvas(2.3 * len(matrices) + 0.9, 2.9).subplots(1, len(matrices), squeeze=False)[0]
        )
    limit = colour_limit(list(matrices.values()))
    for index, (panel, (title, matrix)) in enumerate(zip(ax, matrices.items(), strict=True)):
        same_rows = index > 0 and np.array_equal(matrix.pre, next(iter(matrices.values())).pre)
        image = _draw(matrix, limit, panel, label_rows=not same_rows)
        panel.set_title(title)
    ax[0].figure.colorbar(image, ax=ax, label="Weight", shrink=0.7, extend="both", pad=0.01)
    return axes(ax[0])[0]


def night(
    result: Result | Recordings,
    condition: str = "sleep",
    ax: Sequence[Axes] | None = None,
    **which: Any,
) -> Figure:
    """The weights at up to five times of the night. `which` is passed to `Result.weights`."""
    snapshots = Recordings.of(result).weights(condition, snapshot=slice(None), **which)
    return strip({_title(snapshots[n]): snapshots[n] for n in _evenly(len(snapshots), 5)}, ax)


def along_sweep(
    result: Result | Recordings, condition: str = "sleep", ax: Sequence[Axes] | None = None
) -> Figure:
    """Subject 0's final weights at up to six values of a sweep's first axis."""
    view = Recordings.of(result)
    values, axis = sorted(view.swept_values(condition)), view.result.axes[0]
    chosen = [values[n] for n in _evenly(len(values), 6)]
    return strip({f"{axis}\n{value}": view.weights(condition, at=value) for value in chosen}, ax)


@styled
def animate(
    result: Result | Recordings, path: str | Path, condition: str = "sleep", **which: Any
) -> Path:
    """Write a GIF with a frame for each snapshot. `record.snapshots` sets how many there are."""
    path = Path(path).expanduser()
    snapshots = Recordings.of(result).weights(condition, snapshot=slice(None), **which)
    figure = weights(snapshots[0], colour_limit(list(snapshots)))
    panel = figure.axes[0]

    def show(frame: int) -> list[Any]:
        panel.images[0].set_data(_pooled(snapshots[frame].values))
        return [panel.set_title(_title(snapshots[frame]))]

    FuncAnimation(figure, show, len(snapshots)).save(path, writer=PillowWriter(fps=4), dpi=120)
    return path


def _draw(matrix: xr.DataArray, limit: float, ax: Axes, label_rows: bool = True) -> Any:
    if matrix.dims != ("pre", "post") or not matrix.size:
        raise InputError(
            f"A weight matrix has the dimensions pre and post, not {dict(matrix.sizes)}."
        )
    rows, columns = matrix.shape
    image = ax.imshow(
        _pooled(matrix.values),
        cmap="RdBu_r",
        vmin=-limit,
        vmax=limit,
        extent=(0, columns, rows, 0),
        interpolation="nearest",
    )
    for axis, line, side, name in (
        (ax.xaxis, ax.axvline, "post", "To"),
        (ax.yaxis, ax.axhline, "pre", "From"),
    ):
        slot, item = matrix[f"{side}_slot"].values, matrix[f"{side}_item"].values
        edges = np.flatnonzero(np.diff(slot, prepend=-1, append=-1))
        for edge in edges[1:-1]:
            line(edge, color="0.6", linewidth=0.4)
        if side == "pre" and not label_rows:
            axis.set_ticks([])
            continue
        axis.set_ticks((edges[:-1] + edges[1:]) / 2, [str(n + 1) for n in slot[edges[:-1]]])
        starts = np.flatnonzero(
            np.r_[True, (item[1:] != item[:-1]) | (slot[1:] != slot[:-1]), True]
        )
        labelled = len(starts) <= MAX_LABELS + 1
        if labelled:
            longest = max(map(len, item))
            turn = 90 * (side == "post" and longest > 1)
            axis.remove_overlapping_locs = False
            axis.set_ticks((starts[:-1] + starts[1:]) / 2, item[starts[:-1]], minor=True)
            axis.set_tick_params("minor", length=0, labelsize=5.5, pad=1.5, rotation=turn)
        axis.set_tick_params("major", length=0, pad=6 + 3.5 * longest if labelled else 3)
        axis.set_label_text(f"{name} position" + " and item" * labelled)
    ax.spines[:].set_visible(False)
    return image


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
    return f"{f'Night {number}: ' * (number > 1)}{replays:,} replays" if number else "Before sleep"


def _evenly(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
