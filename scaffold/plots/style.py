"""The look that all figures share."""

from collections.abc import Iterable
from io import BytesIO
from pathlib import Path
from typing import Any, cast

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import NullFormatter

from scaffold.core.schedule import Array

# Okabe and Ito's colours, which colour-blind readers can tell apart.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555", "#000000"]
CONDITIONS = {
    "sleep": "#009E73",
    "wake": "#0072B2",
    "uncompressed": "#E69F00",
    "shuffled": "#CC79A7",
    "no-depression": "#D55E00",
    "shuffled-weights": "#555555",
    "untrained": "#E69F00",
}
STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "font.size": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "text.parse_math": False,  # tokens such as $x$ stay text
}

styled = mpl.rc_context(STYLE)  # decorates every function that draws or saves


class _Figure(Figure):
    """A figure whose panels take the shared style, and that a notebook can show."""

    add_subplot = styled(Figure.add_subplot)  # so that a user's own panels match

    def _repr_png_(self) -> bytes:
        """Render for a notebook, which shows an ordinary figure only once pyplot is set up."""
        return rendered(self, "png", dpi=110)


def canvas(width: float = 3.6, height: float = 2.7) -> Figure:
    """Return a figure that needs no screen and that pyplot does not keep alive.

    Args:
        width: In inches.
        height: In inches.

    Example:
        >>> left, right = plots.canvas(8, 3).subplots(1, 2)
    """
    return _Figure(figsize=(width, height), layout="constrained")


def axes(ax: Axes | None, width: float = 3.6, height: float = 2.7) -> tuple[Figure, Axes]:
    """Return a figure and axes: the caller's if given, or else new ones of this size."""
    ax = ax or canvas(width, height).subplots()
    return cast(Figure, ax.get_figure(root=True)), ax


def log_scale(ax: Axes, scale: str = "log", **options: Any) -> None:
    """Make the x axis logarithmic, with plain numbers as labels.

    Args:
        ax: The axes to change.
        scale: `log` or `symlog`.
        options: Passed to `Axes.set_xscale`.

    Example:
        >>> plots.log_scale(plots.errors(result).axes[0])
    """
    ax.set_xscale(scale, **options)
    plain_tick_labels(ax.xaxis)


def plain_tick_labels(axis: Axis) -> None:
    """Label a log axis with plain numbers. The usual labels need math text, which is off."""
    axis.set_major_formatter("{x:,g}")
    axis.set_minor_formatter(NullFormatter())


def legend_beside(ax: Axes, **options: Any) -> None:
    """Put a legend to the right of the axes, where it covers no data.

    Args:
        ax: The axes whose labelled lines it lists.
        options: Passed to `Axes.legend`.

    Example:
        >>> plots.legend_beside(ax, title="Condition")
    """
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), **options)


def legend(ax: Axes) -> None:
    """Put a legend of one or two entries inside the axes, and a longer one beside them."""
    if len(ax.get_legend_handles_labels()[1]) > 2:
        legend_beside(ax)
    else:
        ax.legend()


def band(ax: Axes, x: Array, values: Array, **line: Any) -> None:
    """Draw the median over subjects, the first axis, and shade the interquartile range.

    Args:
        ax: Where to draw.
        x: A place for each column of `values`.
        values: By subject and place.
        line: Passed to `Axes.plot`.

    Example:
        >>> plots.band(ax, [20, 40, 80], accuracies, label="sleep")
    """
    low, median, high = np.nanquantile(values, [0.25, 0.5, 0.75], axis=0)
    (drawn,) = ax.plot(x, median, **line)
    ax.fill_between(x, low, high, color=drawn.get_color(), alpha=0.2, linewidth=0)


@styled
def rendered(figure: Figure, suffix: str, dpi: int = 200) -> bytes:
    """Return the content of an image file, in a format such as `png`."""
    content = BytesIO()
    figure.savefig(content, format=suffix, dpi=dpi)
    return content.getvalue()


def save(figure: Figure, stem: str | Path, formats: Iterable[str] = ("png",)) -> list[Path]:
    """Write the figure once for each format.

    Args:
        figure: Any Matplotlib figure.
        stem: The path without its ending.
        formats: Endings such as `png`, `svg` and `pdf`.

    Example:
        >>> plots.save(plots.errors(result), "errors", ["png", "pdf"])
    """
    paths = [Path(f"{stem}.{suffix}").expanduser() for suffix in formats]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(rendered(figure, path.suffix[1:]))
    return paths
