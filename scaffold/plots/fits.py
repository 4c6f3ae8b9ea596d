"""A fit: the loss over the ranges, the points that fit about as well, and the best one's scores."""

from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold.core.errors import InputError
from scaffold.plots.labels import measure_label, setting_label
from scaffold.plots.layout import legend_above, small_panels
from scaffold.plots.scales import choose_scale
from scaffold.plots.style import PALETTE, axes, legend_beside, styled
from scaffold.results.fit import Fit
from scaffold.statistics.intervals import share_interval

MAX_PAIRS = 15


@styled
def fit_loss(fit: Fit) -> Figure:
    """Plot the loss at every point that was tried, against each setting.

    Args:
        fit: What `scaffold.fit` gave.

    Example:
        >>> scaffold.plots.fit_loss(fit)
    """
    figure, panels = small_panels(len(fit.ranges), sharey=True)
    for ax, row in zip(panels, fit.ranges.itertuples(), strict=True):
        _draw_points(ax, fit, row.setting, "loss")
        choose_scale(ax, fit.points[row.setting], row.range)
        ax.set(xlabel=setting_label(row.setting, 28), title=row.verdict.capitalize())
    if "participant" in fit.scores:
        loss_name = "minus mean added R²"
    else:
        loss_name = "deviance"
        ax = panels[-1]  # the others share its y axis
        ax.set_yscale("symlog", linthresh=1)
        ax.yaxis.set_major_formatter("{x:,g}")
        ax.set_ylim(bottom=-0.15)
    figure.supylabel(f"Loss ({loss_name})", fontsize="medium")
    legend_above(figure, panels[-1])
    return figure


@styled
def fit_pairs(fit: Fit) -> Figure:
    """Plot the points on each pair of settings. A slanting near-best band is a trade-off.

    Args:
        fit: One of at least two settings. Of more than six, those that trade off come first.

    Example:
        >>> scaffold.plots.fit_pairs(fit)
    """
    rows = fit.ranges.sort_values("trades_off_with", key=lambda names: names == "", kind="stable")
    pairs = list(combinations(rows.itertuples(), 2))[:MAX_PAIRS]
    if not pairs:
        raise InputError("This fit has one setting, and so no pairs: see plots.fit_loss.")
    figure, panels = small_panels(len(pairs))
    for ax, (x, y) in zip(panels, pairs, strict=True):
        _draw_points(ax, fit, x.setting, y.setting)
        choose_scale(ax, fit.points[x.setting], x.range)
        choose_scale(ax, fit.points[y.setting], y.range, "y")
        ax.set(xlabel=setting_label(x.setting, 26), ylabel=setting_label(y.setting, 26))
    legend_above(figure, panels[-1])
    return figure


@styled
def fit_scores(fit: Fit) -> Figure:
    """Plot the best point beside each target and its 95% interval, or on each participant.

    Args:
        fit: What `scaffold.fit` gave.

    Example:
        >>> scaffold.plots.fit_scores(fit)
    """
    if "participant" in fit.scores:
        return _participant_scores(fit.scores)
    measures = fit.scores.groupby(["measure", "phase"], sort=False)
    figure, panels = small_panels(len(measures))
    for ax, ((measure, phase), rows) in zip(panels, measures, strict=True):
        x = np.arange(len(rows))
        low, high = np.transpose([_target_interval(row) for _, row in rows.iterrows()])
        ax.vlines(x - 0.15, low, high, "0.2")
        ax.plot(x - 0.15, rows.value, "o", color="0.2", mfc="white", label="Target")
        ax.plot(x, rows.model, "o", color=PALETTE[5], label="In the search")
        ax.plot(x + 0.15, rows.new_seed_model, "o", color=PALETTE[0], label="New seed")
        ax.set_xticks(x, rows.condition, rotation=30 if len(rows) > 3 else 0)
        ax.set(xlim=(-0.5, len(rows) - 0.5), ylabel=measure_label(measure, phase, 30))
    legend_above(figure, panels[-1])
    return figure


def _target_interval(target: pd.Series) -> tuple[float, float]:
    """Return a target's 95% interval: as a share of `n` people, or from its standard error."""
    if target.n > 0:
        return share_interval(round(target.value * target.n), int(target.n), 0.95)
    return target.value - 1.96 * target.se, target.value + 1.96 * target.se


def _participant_scores(scores: pd.DataFrame) -> Figure:
    """Plot each participant's added R² at the best point against that before the fit."""
    figure, ax = axes(None, 4.8, 3)
    for left_out, rows in scores.groupby("left_out"):
        label = "Left out" if left_out else "In the fit"
        colour = PALETTE[1] if left_out else PALETTE[0]
        ax.plot(rows.added_r2_before, rows.added_r2, "o", ms=4, color=colour, label=label)
    start = scores.added_r2.mean()
    ax.axline((start, start), slope=1, color="0.5", ls=":", lw=0.8, label="No change")
    ax.set(xlabel="A participant's added R² before the fit", ylabel="Added R² at the best point")
    legend_beside(ax)
    return figure


def _draw_points(ax: Axes, fit: Fit, x: str, y: str) -> None:
    """Draw the points that have a loss on two columns, and mark the near-best and the best."""
    scored = fit.points[np.isfinite(fit.points.loss)]
    near = scored[scored.near_best]
    best = scored.loc[[scored.loss.idxmin()]]
    ax.plot(scored[x], scored[y], ".", color="0.7", ms=3, label="Tried")
    ax.plot(near[x], near[y], ".", color=PALETTE[0], ms=4, label="Fits about as well")
    ax.plot(best[x], best[y], "*", color=PALETTE[1], ms=8, label="Best")
