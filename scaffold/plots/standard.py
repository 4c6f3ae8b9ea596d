"""The figures that a run or a sweep gets by default."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from scaffold.errors import unknown
from scaffold.plots import human, learning, matrices, replay, structure, sweeps
from scaffold.plots.style import save
from scaffold.result import DRAWN, Result

FORMATS = ("png", "svg", "pdf")


def standard_figures(result: Result) -> dict[str, Callable[[Result], Figure]]:
    """The figures that this result has the data for, by file name."""
    figures: dict[str, Callable[[Result], Figure]] = {}
    spiking = [condition for learner, condition in result.groups if learner == "spiking"]
    condition = "sleep" if "sleep" in spiking else next(iter(spiking), "")
    kept = result.tree["spiking"][condition].children if "spiking" in result.tree else {}
    if result.axes:
        for measure in ("accuracy", "reached", "completion"):
            if measure == "reached" or (
                measure in result.summary and result.summary[measure].count()
            ):
                figures[measure] = partial(sweeps.grid, measure=measure)
        if "assemblies" in kept:
            figures["weights"] = partial(matrices.along_sweep, condition=condition)
        return figures
    if result.summary.empty:  # a schedule of probes alone
        return figures
    figures |= {"errors": learning.errors, "criterion": learning.criterion}
    if "accuracy_position_0" in result.summary:
        figures["positions"] = learning.positions
    if "assemblies" in kept:
        figures["weights"] = partial(matrices.night, condition=condition)
    if "voltages" in kept:
        figures["overview"] = partial(replay.overview, condition=condition)
    return figures | (structure.FIGURES | human.FIGURES).get(result.protocol, {})


def save_figures(
    result: Result, folder: str | Path, formats: Iterable[str] = ("png",)
) -> list[Path]:
    """Write the standard figures into a folder."""
    formats = [suffix.lower() for suffix in formats]
    for suffix in formats:
        if suffix not in FORMATS:
            raise unknown("format", suffix, FORMATS)
    figures = standard_figures(result).items()
    paths = [
        path for name, draw in figures for path in save(draw(result), Path(folder, name), formats)
    ]
    if paths:
        with Path(folder, DRAWN).open("a") as listing:
            listing.writelines(f"{path.name}\n" for path in paths)
    return paths
