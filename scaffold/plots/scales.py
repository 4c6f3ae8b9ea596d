"""The scale of an axis that shows a setting, and the level of chance on one that shows accuracy."""

import json

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import Locator, LogLocator, MaxNLocator

from scaffold.plots.style import plain_tick_labels
from scaffold.results.result import Result


def chance_line(ax: Axes, result: Result, measure: str) -> None:
    """Draw the accuracy of an even guess among the tokens, if all points have as many tokens."""
    sizes = json.loads(result.tree.attrs.get("alphabet_sizes", "[]"))
    if measure == "accuracy" and len(sizes) == 1:
        ax.axhline(1 / sizes[0], color="0.4", ls=":", lw=0.8, label=f"Chance (1 in {sizes[0]})")


def choose_scale(
    ax: Axes, values: pd.Series, range_text: str | None = None, side: str = "x"
) -> None:
    """Give the `x` or `y` axis a scale and ticks that suit a setting's values.

    It is logarithmic if the range that they came from is, such as `log:1:100`. Without a range,
    it is so if they span a factor of ten.
    """
    if values.dtype.kind not in "if":  # neither integers nor floats
        return
    axis = ax.xaxis if side == "x" else ax.yaxis
    low = values.min()
    high = values.max()
    logarithmic = range_text.startswith("log") if range_text else 0 < 10 * low <= high
    if logarithmic:
        ax.set(**{f"{side}scale": "log"})
        if high < 100 * low:  # powers of ten alone would be too few to read
            axis.set_major_locator(_ticks_for_short_log_axis(low, high))
        plain_tick_labels(axis)
    elif values.dtype.kind == "i":
        axis.set_major_locator(MaxNLocator(5, integer=True))


def _ticks_for_short_log_axis(low: float, high: float) -> Locator:
    """Choose ticks that lie closer together as the axis spans less."""
    if high <= 3.9 * low:
        return MaxNLocator(4)
    if high < 20 * low:
        return LogLocator(subs=(1, 2, 5))
    return LogLocator(subs=(1, 3))
