"""Figures of the spiking model's insides.

Each takes a result, or `result.view(NAME)` to choose among several spiking learners.
"""

from collections.abc import Callable
from typing import Any

from scaffold.spiking.figures.matrices import along_sweep, animate, night, strip, weights
from scaffold.spiking.figures.replay import decision_times, overview, raster, voltages
from scaffold.spiking.views import Recordings

__all__ = [
    "along_sweep",
    "animate",
    "decision_times",
    "night",
    "overview",
    "raster",
    "strip",
    "voltages",
    "weights",
]


def standard(view: Recordings) -> dict[str, Callable[[Any], Any]]:
    """Those that a run or a sweep gets by default."""
    recorded = view.result.tree.children.get(view.learner)
    if recorded is None:
        return {}
    condition = "sleep" if "sleep" in recorded else next(iter(recorded))
    if view.result.axes:
        return {"weights": lambda _: along_sweep(view, condition)}
    figures: dict[str, Callable[[Any], Any]] = {"weights": lambda _: night(view, condition)}
    if "voltages" in recorded[condition]:
        figures["overview"] = lambda _: overview(view, condition)
    return figures
