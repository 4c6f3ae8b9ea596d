"""Figures from a result. Most take `ax`, and all return the figure."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scaffold.plots.designs import against_settings, sensitivity
from scaffold.plots.fits import fit_loss, fit_pairs, fit_scores
from scaffold.plots.insight import insight_by_trial, responses_needed
from scaffold.plots.labels import measure_label, setting_label
from scaffold.plots.learning import criterion, dots, errors, positions, running_mean
from scaffold.plots.reaction_times import added_variance, times_by_block
from scaffold.plots.standard import save_figures, standard_figures
from scaffold.plots.style import (
    CONDITIONS,
    PALETTE,
    band,
    canvas,
    legend_beside,
    log_scale,
    save,
    styled,
)
from scaffold.plots.sweeps import curves, grid, heat_map

if TYPE_CHECKING:
    from scaffold.spiking.figures import (
        along_sweep,
        animate,
        decision_times,
        membrane,
        night,
        overview,
        raster,
        strip,
        voltages,
        weights,
    )

__all__ = [
    "CONDITIONS",
    "PALETTE",
    "added_variance",
    "against_settings",
    "along_sweep",
    "animate",
    "band",
    "canvas",
    "criterion",
    "curves",
    "decision_times",
    "dots",
    "errors",
    "fit_loss",
    "fit_pairs",
    "fit_scores",
    "grid",
    "heat_map",
    "insight_by_trial",
    "legend_beside",
    "log_scale",
    "measure_label",
    "membrane",
    "night",
    "overview",
    "positions",
    "raster",
    "responses_needed",
    "running_mean",
    "save",
    "save_figures",
    "sensitivity",
    "setting_label",
    "standard_figures",
    "strip",
    "styled",
    "times_by_block",
    "voltages",
    "weights",
]


def __getattr__(name: str) -> Any:
    """Import the spiking model's figures on first use, since they build on this package."""
    if name in __all__:
        return getattr(import_module("scaffold.spiking.figures"), name)
    raise AttributeError(f"module 'scaffold.plots' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
