"""Figures from a result. Most take `ax`, and all return the figure."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scaffold.plots.learning import criterion, errors, positions
from scaffold.plots.standard import save_figures
from scaffold.plots.style import canvas, save
from scaffold.plots.sweeps import curves, grid, heat_map

if TYPE_CHECKING:
    from scaffold.spiking.figures import (
        along_sweep,
        animate,
        decision_times,
        night,
        overview,
        raster,
        strip,
        voltages,
        weights,
    )

__all__ = [
    "along_sweep",
    "animate",
    "canvas",
    "criterion",
    "curves",
    "decision_times",
    "errors",
    "grid",
    "heat_map",
    "night",
    "overview",
    "positions",
    "raster",
    "save",
    "save_figures",
    "strip",
    "voltages",
    "weights",
]


def __getattr__(name: str) -> Any:
    """The default learner's own figures are listed here too. They build on this package."""
    if name in __all__:
        return getattr(import_module("scaffold.spiking.figures"), name)
    raise AttributeError(f"module 'scaffold.plots' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
