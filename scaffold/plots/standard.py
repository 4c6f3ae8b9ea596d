"""The figures that a run or a sweep gets by default."""

import logging
import re
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from scaffold import statistics
from scaffold.core.errors import unknown
from scaffold.plots import (
    designs,
    fits,
    insight,
    learning,
    reaction_times,
    srtt_human,
    structure,
    sweeps,
)
from scaffold.plots.style import rendered
from scaffold.results import ownership
from scaffold.results.fit import Fit
from scaffold.results.result import Result

log = logging.getLogger("scaffold")

FORMATS = ("png", "svg", "pdf")
BY_PROTOCOL = structure.FIGURES | srtt_human.FIGURES | insight.FIGURES
MAX_MEASURES = 12  # of a design

type Figures = dict[str, Callable[[Any], Figure]]


def standard_figures(result: Result | Fit) -> Figures:
    """Return the figures that this result has the data for, by file name.

    Args:
        result: A run, a sweep or a fit. Each figure is a function of it.

    Example:
        >>> plots.standard_figures(result)["errors"](result)
    """
    if isinstance(result, Fit):
        return _fit_figures(result)
    if result.summary.empty:  # a schedule of probes alone
        return {}
    if not result.design.empty:
        figures = _design_figures(result)
    elif result.axes:
        figures = _grid_figures(result)
    else:
        figures = _run_figures(result)
    for learner in result.learners.values():
        for name, draw in learner.figures(result).items():
            free_name = f"{name}-{learner.name}" if name in figures else name
            figures[free_name] = draw
    return figures


def _fit_figures(fit: Fit) -> Figures:
    figures: Figures = {"loss": fits.fit_loss, "scores": fits.fit_scores}
    if len(fit.ranges) > 1:
        figures["pairs"] = fits.fit_pairs
    return figures


def _run_figures(result: Result) -> Figures:
    figures: Figures = {"errors": learning.errors, "criterion": learning.criterion}
    if "accuracy_position_0" in result.summary:
        figures["positions"] = learning.positions
    if "added_r2" in result.summary:
        figures |= reaction_times.FIGURES
    return figures | BY_PROTOCOL.get(result.protocol, {})


def _grid_figures(result: Result) -> Figures:
    """Choose a figure for each of the usual measures that has values in the last phase."""
    last_phase = statistics.counted(statistics.last_phase(result.summary))
    available = last_phase.dropna(axis=1, how="all").columns
    figures: Figures = {}
    for measure in ("accuracy", "reached", "completion", "added_r2"):
        if measure in available:
            figures[measure] = partial(sweeps.grid, measure=measure)
    if "trials_to_criterion" in available:
        figures["median-trials"] = partial(sweeps.grid, measure=sweeps.MEDIAN)
    return figures


def _design_figures(result: Result) -> Figures:
    """Choose figures for each measure that differs between points in the last phase."""
    means = result.point_means.xs(designs.default_phase(result), level="phase")
    differs = (means.groupby(["learner", "condition"]).nunique() > 1).any()
    figures: Figures = {}
    for measure in differs.index[differs][:MAX_MEASURES]:
        name = re.sub(r"\W", "-", measure)
        figures[name] = partial(designs.against_settings, measure=measure)
        if result.has_indices:
            figures[f"sensitivity-{name}"] = partial(designs.sensitivity, measure=measure)
    return figures


def save_figures(
    result: Result | Fit, folder: str | Path, formats: Iterable[str] = ("png",)
) -> list[Path]:
    """Write the standard figures, and return their paths. No file of yours is replaced.

    Args:
        result: A run, a sweep or a fit.
        folder: Where to.
        formats: Any of `png`, `svg` and `pdf`.

    Example:
        >>> plots.save_figures(result, "figures", ["pdf"])
    """
    folder = Path(folder).expanduser()
    formats = [suffix.lower() for suffix in formats]
    for suffix in formats:
        if suffix not in FORMATS:
            raise unknown("format", suffix, FORMATS)
    ours = ownership.unchanged_files(folder)
    contents = {}
    for stem, draw in standard_figures(result).items():
        figure = draw(result)
        for suffix in formats:
            name = f"{stem}.{suffix}"
            if name in ours or not (folder / name).exists():
                contents[name] = rendered(figure, suffix)
            else:
                log.warning(f"{folder / name} is your own file, and is left as it is.")
    ownership.write(folder, contents, ours)
    return [folder / name for name in contents]
