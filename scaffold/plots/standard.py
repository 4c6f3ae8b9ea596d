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
    """The figures that this result has the data for, by file name.

    Args:
        result: A run, a sweep or a fit. Each figure is a function of it.

    Example:
        >>> plots.standard_figures(result)["errors"](result)
    """
    if isinstance(result, Fit):
        pairs: Figures = {"pairs": fits.fit_pairs} if len(result.ranges) > 1 else {}
        return {"loss": fits.fit_loss, "scores": fits.fit_scores} | pairs
    figures: Figures = {}
    if result.summary.empty:  # a schedule of probes alone
        return figures
    if not result.design.empty:
        figures |= _of_design(result)
    elif result.axes:
        last = statistics.counted(statistics.last_phase(result.summary)).dropna(axis=1, how="all")
        for measure in ("accuracy", "reached", "completion", "added_r2"):
            if measure in last:
                figures[measure] = partial(sweeps.grid, measure=measure)
        if "trials_to_criterion" in last:
            figures["median-trials"] = partial(sweeps.grid, measure=sweeps.MEDIAN)
    else:
        figures |= {"errors": learning.errors, "criterion": learning.criterion}
        if "accuracy_position_0" in result.summary:
            figures["positions"] = learning.positions
        if "added_r2" in result.summary:
            figures |= reaction_times.FIGURES
        figures |= BY_PROTOCOL.get(result.protocol, {})
    for learner in result.learners.values():
        for name, draw in learner.figures(result).items():
            figures[f"{name}-{learner.name}" if name in figures else name] = draw
    return figures


def _of_design(result: Result) -> Figures:
    """For each measure that differs between points in the last phase."""
    means = result.point_means.xs(designs.last_phase(result), level="phase")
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
    folder, formats = Path(folder).expanduser(), [suffix.lower() for suffix in formats]
    for suffix in formats:
        if suffix not in FORMATS:
            raise unknown("format", suffix, FORMATS)
    ours, contents = ownership.ours(folder), {}
    for stem, draw in standard_figures(result).items():
        figure = draw(result)
        for suffix in formats:
            if (name := f"{stem}.{suffix}") in ours or not (folder / name).exists():
                contents[name] = rendered(figure, suffix)
            else:
                log.warning(f"{folder / name} is your own file, and is left as it is.")
    ownership.write(folder, contents, ours)
    return [folder / name for name in contents]
