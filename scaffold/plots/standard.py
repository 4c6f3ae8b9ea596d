"""The figures that a run or a sweep gets by default."""

import logging
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from scaffold.core.errors import unknown
from scaffold.plots import insight, learning, reaction_times, srtt_human, structure, sweeps
from scaffold.plots.style import rendered
from scaffold.results import ownership, storage
from scaffold.results.result import Result

log = logging.getLogger("scaffold")

FORMATS = ("png", "svg", "pdf")
BY_PROTOCOL = structure.FIGURES | srtt_human.FIGURES | insight.FIGURES


def standard_figures(result: Result) -> dict[str, Callable[[Result], Figure]]:
    """The figures that this result has the data for, by file name."""
    figures: dict[str, Callable[[Result], Figure]] = {}
    if result.summary.empty:  # a schedule of probes alone
        return figures
    if result.axes:
        measured = ["reached", *result.summary.dropna(axis=1, how="all")]
        for measure in ("accuracy", "reached", "completion", "added_r2"):
            if measure in measured:
                figures[measure] = partial(sweeps.grid, measure=measure)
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


def save_figures(
    result: Result, folder: str | Path, formats: Iterable[str] = ("png",)
) -> list[Path]:
    """Write the standard figures, and return their paths. No file of yours is replaced.

    Args:
        result: A run or a sweep.
        folder: Where to.
        formats: Any of `png`, `svg` and `pdf`.
    """
    folder, formats = Path(folder).expanduser(), [suffix.lower() for suffix in formats]
    for suffix in formats:
        if suffix not in FORMATS:
            raise unknown("format", suffix, FORMATS)
    ours, contents = storage.our_figures(folder), {}
    for stem, draw in standard_figures(result).items():
        figure = draw(result)
        for suffix in formats:
            if (name := f"{stem}.{suffix}") in ours or not (folder / name).exists():
                contents[name] = rendered(figure, suffix)
            else:
                log.warning(f"{folder / name} is your own file, and is left as it is.")
    ownership.write(folder, contents, ours, remove=False)
    return [folder / name for name in contents]
