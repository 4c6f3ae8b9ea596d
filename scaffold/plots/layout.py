"""Figures of several panels."""

from math import ceil

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold.plots.style import canvas

MAX_COLUMNS = 5


def small_panels(count: int, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    """Return a figure with this many panels, spread evenly over as few rows as hold them."""
    rows = ceil(count / MAX_COLUMNS)
    columns = ceil(count / rows)
    figure = canvas(max(3.8, 0.6 + 2.1 * columns), 0.7 + 2.1 * rows)
    panels = list(figure.subplots(rows, columns, sharey=sharey, squeeze=False).flat)
    for ax in panels[count:]:
        ax.remove()
    return figure, panels[:count]


def legend_above(figure: Figure, ax: Axes, columns: int = 3) -> None:
    """Put one panel's legend above the whole figure."""
    handles, labels = ax.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=columns)
