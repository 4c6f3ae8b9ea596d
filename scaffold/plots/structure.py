"""Figures of the structure-detection tasks.

Each function draws one learner, by default the run's first, in every condition. It shows the
median and interquartile range over subjects of the probes that follow the wake phase `phase`.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas import DataFrame

from scaffold.core.schedule import Array
from scaffold.plots.style import CONDITIONS, axes, band, canvas, styled
from scaffold.results.result import Result
from scaffold.tasks.alroumi import column
from scaffold.tasks.paradigms import (
    COMPLEXITY,
    CYCLE_REPEATS,
    HUMAN_DELAY,
    HUMAN_INTERCEPT,
    HUMAN_SLOPE,
    PATTERNS,
    Stretch,
)
from scaffold.tasks.saffran import Kind
from scaffold.tasks.structure import MATERIALS

type Plot = Callable[..., Figure]
RATED = np.array(list(COMPLEXITY.values()))
RATED_RANGE = np.array([RATED.min(), RATED.max()])
MISSED = 66  # where a median delay that does not exist is drawn: past the end of every trial


@styled
def surprise_along_trial(
    result: Result,
    learner: str | None = None,
    material: str = "new",
    variant: int = 0,
    phase: str = "retest",
    ax: Axes | None = None,
) -> Figure:
    """`variant` is a cycle length or a pattern's number. The regular stretch is shaded."""
    figure, ax = axes(ax)
    learner = learner or learners(result)[0]
    for condition, _, line in series(result, learner, phase):
        trials = result.trials(learner, condition, f"{phase}.{material}")
        chosen = trials["variant"].values == variant
        if not chosen.any():
            variants = np.unique(trials["variant"]).tolist()
            raise ValueError(f"variant = {variant} is not one of {variants}")
        elements = trials["element"].values[chosen].max() + 1
        shape = (trials.sizes["subject"], -1, elements)
        surprise = trials["surprise"].values[chosen].reshape(shape).mean(axis=1)
        band(ax, np.arange(elements), surprise, **line)
    regular = np.flatnonzero(trials["stretch"].values[chosen][:elements] == Stretch.REGULAR)
    ax.axvspan(regular[0] - 0.5, regular[-1] + 0.5, color="0.93", zorder=0)
    ax.set(xlabel="Element", ylabel="Surprise (bits)", title=f"{learner}: {material}")
    ax.set_ylim(bottom=0)
    ax.legend()
    return figure


@styled
def word_test(
    result: Result, learner: str | None = None, phase: str = "retest", ax: Axes | None = None
) -> Figure:
    """Surprise at the second and third syllables of Saffran's test items."""
    names = [kind.name.lower() for kind in Kind]
    columns = {name.replace("_", "-").capitalize(): f"surprise_{name}" for name in names}
    figure, ax = axes(ax)
    compare_columns(ax, result, learner, phase, columns)
    ax.set_ylabel("Surprise (bits)")
    ax.set_ylim(bottom=0)
    return figure


@styled
def detection_delay(
    result: Result,
    learner: str | None = None,
    material: str = "new",
    phase: str = "retest",
    ax: Axes | None = None,
) -> Figure:
    """A dot for each subject. One that missed half the trials or more is drawn as missed."""
    figure, ax = axes(ax)
    learner = learner or learners(result)[0]
    lengths = np.array(list(CYCLE_REPEATS))
    conditions = list(series(result, learner, phase))
    for shift, (_, rows, line) in zip(_shifts(len(conditions)), conditions, strict=True):
        delays = rows[[f"delay_{material}_{n}" for n in lengths]].fillna(np.inf).to_numpy()
        x = lengths + 3 * shift
        _dots(ax, x, np.minimum(delays, MISSED), line.get("color"))
        ax.plot(x, np.minimum(np.median(delays, axis=0), MISSED), marker="_", ms=9, **line)
    if material == "new":
        ax.plot(list(HUMAN_DELAY), list(HUMAN_DELAY.values()), "kD--", ms=4, label="people")
    ax.plot(lengths, lengths, ":", color="0.5", label="one cycle")
    ax.set_yticks([0, 20, 40, 60, MISSED], ["0", "20", "40", "60", "missed"])
    ax.set(xticks=lengths, xlabel="Tones in the cycle", ylabel="Tones until detection")
    ax.set(ylim=(0, MISSED + 3), title=f"{learner}: {material}")
    ax.legend()
    return figure


@styled
def complexity(
    result: Result,
    learner: str | None = None,
    material: str = "new",
    phase: str = "retest",
    ax: Axes | None = None,
) -> Figure:
    """Contrast on each rated pattern, and the least-squares line through the medians.

    People's slope, from `human_complexity`, is in other units: compare only its direction.
    """
    figure, ax = axes(ax)
    learner = learner or learners(result)[0]
    conditions = list(series(result, learner, phase))
    for shift, (_, rows, line) in zip(_shifts(len(conditions)), conditions, strict=True):
        scores = rows[[column("contrast", material, name) for name in COMPLEXITY]].to_numpy()
        low, median, high = np.quantile(scores, [0.25, 0.5, 0.75], axis=0)
        (fit,) = ax.plot(RATED_RANGE, np.polyval(np.polyfit(RATED, median, 1), RATED_RANGE), **line)
        spread = [median - low, high - median]
        ax.errorbar(RATED + shift, median, spread, fmt="o", ms=3, lw=0.8, color=fit.get_color())
    ax.axhline(0, color="0.8", lw=0.8, zorder=0)
    ax.set(xlabel="Complexity", ylabel="Contrast (bits)", title=f"{learner}: {material}")
    ax.legend()
    return figure


@styled
def human_complexity(ax: Axes | None = None) -> Figure:
    """The line that Al Roumi et al. fitted to people's detection of a deviant sound."""
    figure, ax = axes(ax)
    ax.plot(RATED_RANGE, HUMAN_INTERCEPT + HUMAN_SLOPE * RATED_RANGE, "k--")
    ax.set(xlabel="Complexity", ylabel="d′ for a deviant", title="people", ylim=(0, None))
    return figure


def learners(result: Result) -> list[str]:
    return list(result.summary["learner"].unique())


def series(
    result: Result, learner: str, phase: str
) -> Iterator[tuple[str, DataFrame, dict[str, Any]]]:
    """Each of the learner's conditions, with its rows of the summary and the look of its line."""
    summary = result.summary
    rows = summary[(summary["learner"] == learner) & (summary["phase"] == phase)]
    if rows.empty:
        raise ValueError(
            f"There is no phase {phase!r} of learner {learner!r}; the learners are "
            f"{learners(result)} and the phases {list(summary['phase'].unique())}"
        )
    for condition, own in rows.groupby("condition", sort=False):
        yield condition, own, {"label": condition, "color": CONDITIONS.get(condition)}


def compare_columns(
    ax: Axes, result: Result, learner: str | None, phase: str, columns: dict[str, str]
) -> None:
    """For each named column of the summary: bars for the medians and dots for the subjects."""
    learner = learner or learners(result)[0]
    conditions = list(series(result, learner, phase))
    for shift, (_, rows, line) in zip(_shifts(len(conditions)), conditions, strict=True):
        values, x = rows[list(columns.values())], np.arange(len(columns)) + shift
        bars = ax.bar(x, values.median(), 0.7 / len(conditions), alpha=0.4, **line)
        _dots(ax, x, values.to_numpy(), bars[0].get_facecolor())
    ax.set_xticks(range(len(columns)), list(columns))
    ax.set_title(learner)
    ax.legend()


def panels(
    plot: Plot, rows: Sequence[dict[str, Any]] = ({},), beside: Plot | None = None
) -> Callable[[Result], Figure]:
    """A figure with a column for each learner, and a row for each set of `plot`'s arguments."""

    @styled
    def draw(result: Result) -> Figure:
        names = learners(result)
        columns = len(names) + bool(beside)
        figure = canvas(max(2.7 * columns, 4), 2 * len(rows) + 0.4)
        grid = figure.add_gridspec(len(rows), columns)
        legend: dict[str, Any] = {}
        for (row, arguments), (place, learner) in product(enumerate(rows), enumerate(names)):
            ax = figure.add_subplot(grid[row, place])
            plot(result, learner, ax=ax, **arguments)
            handles, labels = ax.get_legend_handles_labels()
            legend |= dict(zip(labels, handles, strict=True))
            ax.legend().remove()
        if beside:
            beside(ax=figure.add_subplot(grid[-1, -1]))
        figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=4)
        return figure

    return draw


def _shifts(count: int) -> Array:
    """Offsets that put this many conditions side by side within one unit."""
    return 0.8 * (np.arange(count) - (count - 1) / 2) / count


def _dots(ax: Axes, x: Array, values: Array, color: Any) -> None:
    ax.plot(np.resize(x, values.size), values.ravel(), ".", ms=3, alpha=0.7, color=color)


def _along_trials(variants: dict[int, str]) -> Callable[[Result], Figure]:
    def titled(result: Result, learner: str, ax: Axes, material: str, variant: int) -> Figure:
        figure = surprise_along_trial(result, learner, material, variant, ax=ax)
        ax.set_title(f"{ax.get_title()} {variants[variant]}")
        return figure

    return panels(titled, [{"variant": v, **row} for v in variants for row in BY_MATERIAL])


BY_MATERIAL = [{"material": material} for material in MATERIALS]
SHOWN_PATTERNS = {list(PATTERNS).index(name): f"pair, {name}" for name in ("Pairs", "Complex")}

FIGURES: dict[str, dict[str, Callable[[Result], Figure]]] = {
    "saffran": {"surprise": _along_trials({0: "words"}), "words": panels(word_test)},
    "barascud": {
        "surprise": _along_trials({length: f"cycle of {length}" for length in CYCLE_REPEATS}),
        "delay": panels(detection_delay, BY_MATERIAL),
    },
    "alroumi": {
        "surprise": _along_trials(SHOWN_PATTERNS),
        "complexity": panels(complexity, BY_MATERIAL, beside=human_complexity),
    },
}
