"""Figures of the human SRTT protocol, with surprise in place of reaction time.

Each function draws one learner, by default the run's first, in every condition.
"""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold.plots.by_learner import (
    compare_columns,
    condition_series,
    learner_or_first,
    learner_panels,
)
from scaffold.plots.style import axes, band, styled
from scaffold.results.result import Result
from scaffold.tasks.srtt_human import BLOCK, Catch

SESSIONS = {"training": "first session", "retest": "second session"}


@styled
def surprise_by_block(result: Result, learner: str | None = None, ax: Axes | None = None) -> Figure:
    """Plot mean surprise on unaltered trials: median and interquartile range over subjects."""
    figure, ax = axes(ax)
    learner = learner_or_first(result, learner)
    for series in condition_series(result, learner, "retest"):
        sessions = [result.trials(learner, series.condition, phase) for phase in SESSIONS]
        surprise = np.hstack([trials["surprise"] for trials in sessions])
        catch = np.hstack([trials["catch"] for trials in sessions])
        shape = (len(surprise), -1, BLOCK)  # subject, block, trial
        unaltered = catch.reshape(shape) == Catch.NONE
        means = surprise.reshape(shape).mean(axis=2, where=unaltered)
        band(ax, np.arange(means.shape[1]) + 1, means, marker=".", **series.line)
    blocks_before_night = sessions[0].sizes["trial"] / BLOCK
    ax.axvline(blocks_before_night + 0.5, color="0.5", ls=":", label="night")
    ax.set(xlabel="Block", ylabel="Surprise (bits)", title=learner)
    ax.set_ylim(bottom=0)
    ax.locator_params(axis="x", integer=True)
    ax.legend()
    return figure


@styled
def catch_costs(
    result: Result, learner: str | None = None, phase: str = "retest", ax: Axes | None = None
) -> Figure:
    """Plot the extra surprise at each kind of catch. Awake people slowed for only the first two."""
    kinds = [kind for kind in Catch if kind != Catch.NONE]
    columns = {kind.name.title(): f"catch_cost_{kind.name.lower()}" for kind in kinds}
    figure, ax = axes(ax)
    compare_columns(ax, result, learner, phase, columns)
    ax.set(xlabel=f"Kind of catch, {SESSIONS[phase]}", ylabel="Extra surprise (bits)")
    return figure


@styled
def generation(
    result: Result, learner: str | None = None, phase: str = "retest", ax: Axes | None = None
) -> Figure:
    """Plot accuracy by position in the generation test. Guessing direction gives a half at 2."""
    prefix = "generation_position_"
    names = [name for name in result.summary.columns if name.startswith(prefix)]
    columns = {name.removeprefix(prefix): name for name in names}
    figure, ax = axes(ax)
    compare_columns(ax, result, learner, phase, columns)
    ax.hlines(0.5, 1.55, 2.45, color="k", ls=":", lw=1)
    ax.set(xlabel=f"Position, {SESSIONS[phase]}", ylabel="Generation accuracy", ylim=(0, 1.03))
    return figure


@styled
def familiar_and_novel(
    result: Result, learner: str | None = None, measure: str = "generation", ax: Axes | None = None
) -> Figure:
    """Plot the second session's `generation` or `surprise`, by how the visit was entered."""
    label = {"generation": "Generation accuracy", "surprise": "Surprise (bits)"}[measure]
    columns = {entry.capitalize(): f"{measure}_{entry}" for entry in ("familiar", "novel")}
    figure, ax = axes(ax)
    compare_columns(ax, result, learner, "retest", columns)
    ax.set(xlabel="Entry", ylabel=label)
    return figure


BY_SESSION = [{"phase": phase} for phase in SESSIONS]
BY_MEASURE = [{"measure": "generation"}, {"measure": "surprise"}]

FIGURES: dict[str, dict[str, Callable[[Result], Figure]]] = {
    "srtt-human": {
        "blocks": learner_panels(surprise_by_block),
        "catches": learner_panels(catch_costs, BY_SESSION),
        "generation": learner_panels(generation, BY_SESSION),
        "novel": learner_panels(familiar_and_novel, BY_MEASURE),
    }
}
