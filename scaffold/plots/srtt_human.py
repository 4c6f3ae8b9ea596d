"""Figures of the human SRTT protocol, with surprise in place of reaction time.

Each function draws one learner, by default the run's first, in every condition.
"""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold.plots.structure import compare_columns, learners, panels, series
from scaffold.plots.style import axes, band, styled
from scaffold.results.result import Result
from scaffold.tasks.srtt_human import BLOCK, Catch

SESSIONS = {"training": "first session", "retest": "second session"}


@styled
def surprise_by_block(result: Result, learner: str | None = None, ax: Axes | None = None) -> Figure:
    """Mean surprise on unaltered trials: its median and interquartile range over subjects."""
    figure, ax = axes(ax)
    learner = learner or learners(result)[0]
    for condition, _, line in series(result, learner, "retest"):
        sessions = [result.trials(learner, condition, phase) for phase in SESSIONS]
        surprise, catch = (
            np.hstack([trials[name] for trials in sessions]) for name in ("surprise", "catch")
        )
        shape = (len(surprise), -1, BLOCK)
        means = surprise.reshape(shape).mean(axis=2, where=catch.reshape(shape) == Catch.NONE)
        band(ax, np.arange(means.shape[1]) + 1, means, marker=".", **line)
    ax.axvline(sessions[0].sizes["trial"] / BLOCK + 0.5, color="0.5", ls=":", label="night")
    ax.set(xlabel="Block", ylabel="Surprise (bits)", title=learner)
    ax.set_ylim(bottom=0)
    ax.locator_params(axis="x", integer=True)
    ax.legend()
    return figure


@styled
def catch_costs(
    result: Result, learner: str | None = None, phase: str = "retest", ax: Axes | None = None
) -> Figure:
    """The extra surprise at each kind of catch. Awake people slowed for the first two only."""
    columns = {kind.name.title(): f"catch_cost_{kind.name.lower()}" for kind in Catch if kind}
    figure, ax = axes(ax)
    compare_columns(ax, result, learner, phase, columns)
    ax.set(xlabel=f"Kind of catch, {SESSIONS[phase]}", ylabel="Extra surprise (bits)")
    return figure


@styled
def generation(
    result: Result, learner: str | None = None, phase: str = "retest", ax: Axes | None = None
) -> Figure:
    """Accuracy by position in the generation test. Guessing the direction gives a half at 2."""
    prefix = "generation_position_"
    columns = {c.removeprefix(prefix): c for c in result.summary.columns if c.startswith(prefix)}
    figure, ax = axes(ax)
    compare_columns(ax, result, learner, phase, columns)
    ax.hlines(0.5, 1.55, 2.45, color="k", ls=":", lw=1)
    ax.set(xlabel=f"Position, {SESSIONS[phase]}", ylabel="Generation accuracy", ylim=(0, 1.03))
    return figure


@styled
def familiar_and_novel(
    result: Result, learner: str | None = None, measure: str = "generation", ax: Axes | None = None
) -> Figure:
    """The second session's `generation` accuracy or `surprise`, by how the visit was entered."""
    label = {"generation": "Generation accuracy", "surprise": "Surprise (bits)"}[measure]
    columns = {entry.capitalize(): f"{measure}_{entry}" for entry in ("familiar", "novel")}
    figure, ax = axes(ax)
    compare_columns(ax, result, learner, "retest", columns)
    ax.set(xlabel="Entry", ylabel=label)
    return figure


BY_SESSION = [{"phase": phase} for phase in SESSIONS]

FIGURES: dict[str, dict[str, Callable[[Result], Figure]]] = {
    "srtt-human": {
        "blocks": panels(surprise_by_block),
        "catches": panels(catch_costs, BY_SESSION),
        "generation": panels(generation, BY_SESSION),
        "novel": panels(familiar_and_novel, [{"measure": "generation"}, {"measure": "surprise"}]),
    }
}
