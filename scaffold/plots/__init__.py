"""Figures from a result. Each function takes `ax` and returns the figure."""

from scaffold.plots.learning import criterion, decision_times, errors, positions
from scaffold.plots.matrices import along_sweep, animate, night, strip, weights
from scaffold.plots.replay import overview, raster, voltages
from scaffold.plots.standard import save_figures
from scaffold.plots.style import canvas, save
from scaffold.plots.sweeps import curves, grid, heat_map

__all__ = [
    "along_sweep", "animate", "canvas", "criterion", "curves", "decision_times", "errors", "grid",
    "heat_map", "night", "overview", "positions", "raster", "save", "save_figures", "strip",
    "voltages", "weights",
]  # fmt: skip
