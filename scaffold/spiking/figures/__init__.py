"""Figures of the spiking model's insides.

Each takes a result, or `result.view(NAME)` to choose among several spiking learners.
"""

from collections.abc import Callable
from typing import Any

from scaffold.spiking.figures.decisions import decision_times, forward_weights, overview
from scaffold.spiking.figures.matrices import along_sweep, animate, night, strip, weights
from scaffold.spiking.figures.replay import membrane, raster, voltages
from scaffold.spiking.recording.views import Recordings

__all__ = [
    "along_sweep",
    "animate",
    "decision_times",
    "membrane",
    "night",
    "overview",
    "raster",
    "strip",
    "voltages",
    "weights",
]


def standard(view: Recordings) -> dict[str, Callable[[Any], Any]]:
    """Return the figures that a run or a sweep gets by default, as drawing functions by name.

    Each function is called with the result, which it can ignore because it has `view`.
    """
    recorded = view.result.tree.children.get(view.learner)
    if recorded is None:
        return {}
    condition = "sleep" if "sleep" in recorded else next(iter(recorded))
    if view.result.axes:  # a sweep
        return {"weights": lambda _: along_sweep(view, condition, by="item")}

    figures: dict[str, Callable[[Any], Any]] = {}
    figures["weights"] = lambda _: night(view, condition, by="item")
    if not view.has_episodes(condition):
        figures["weights-by-lag"] = lambda _: weights(forward_weights(view, condition))
    if "voltages" in recorded[condition]:
        figures["overview"] = lambda _: overview(view, condition)
    if "membrane" in recorded[condition]:
        figures["membrane"] = lambda _: membrane(
            view, phase=view.phases(condition)[-1], condition=condition
        )
    return figures
