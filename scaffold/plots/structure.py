"""Figures of the structure-detection tasks.

Each function draws one learner, by default the run's first, in every condition. It shows the
median and interquartile range over subjects of the probes that follow the wake phase `phase`.
"""

from collections.abc import Callable
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold.plots.by_learner import (
    compare_columns,
    condition_series,
    learner_or_first,
    learner_panels,
    subject_dots,
)
from scaffold.plots.style import axes, band, styled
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

RATED = np.array(list(COMPLEXITY.values()))  # each pattern's complexity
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
    """Plot surprise at each element of a trial, and shade the regular stretch.

    `variant` is a cycle length or a pattern's number.
    """
    figure, ax = axes(ax)
    learner = learner_or_first(result, learner)
    for series in condition_series(result, learner, phase):
        trials = result.trials(learner, series.condition, f"{phase}.{material}")
        chosen = trials["variant"].values == variant
        if not chosen.any():
            variants = np.unique(trials["variant"]).tolist()
            raise ValueError(f"variant = {variant} is not one of {variants}")
        elements = trials["element"].values[chosen].max() + 1
        shape = (trials.sizes["subject"], -1, elements)  # subject, trial, element
        surprise = trials["surprise"].values[chosen].reshape(shape).mean(axis=1)
        band(ax, np.arange(elements), surprise, **series.line)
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
    """Plot surprise at the second and third syllables of Saffran's test items."""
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
    """Plot the tones until a cycle is detected, with a dot for each subject.

    One that missed half the trials or more is drawn as missed.
    """
    figure, ax = axes(ax)
    learner = learner_or_first(result, learner)
    lengths = np.array(list(CYCLE_REPEATS))
    columns = [f"delay_{material}_{length}" for length in lengths]
    for series in condition_series(result, learner, phase):
        delays = series.rows[columns].fillna(np.inf).to_numpy()
        medians = np.median(delays, axis=0)
        x = lengths + 3 * series.shift
        subject_dots(ax, x, np.minimum(delays, MISSED), series.line["color"])
        ax.plot(x, np.minimum(medians, MISSED), marker="_", ms=9, **series.line)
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
    """Plot the contrast on each rated pattern, and the least-squares line through the medians.

    People's slope, from `human_complexity`, is in other units: compare only its direction.
    """
    figure, ax = axes(ax)
    learner = learner_or_first(result, learner)
    columns = [column("contrast", material, pattern) for pattern in COMPLEXITY]
    for series in condition_series(result, learner, phase):
        low, median, high = np.quantile(series.rows[columns].to_numpy(), [0.25, 0.5, 0.75], axis=0)
        coefficients = np.polyfit(RATED, median, 1)
        (fitted,) = ax.plot(RATED_RANGE, np.polyval(coefficients, RATED_RANGE), **series.line)
        x = RATED + series.shift
        spread = [median - low, high - median]
        ax.errorbar(x, median, spread, fmt="o", ms=3, lw=0.8, color=fitted.get_color())
    ax.axhline(0, color="0.8", lw=0.8, zorder=0)
    ax.set(xlabel="Complexity", ylabel="Contrast (bits)", title=f"{learner}: {material}")
    ax.legend()
    return figure


@styled
def human_complexity(ax: Axes | None = None) -> Figure:
    """Plot the line that Al Roumi et al. fitted to people's detection of a deviant sound."""
    figure, ax = axes(ax)
    ax.plot(RATED_RANGE, HUMAN_INTERCEPT + HUMAN_SLOPE * RATED_RANGE, "k--")
    ax.set(xlabel="Complexity", ylabel="d′ for a deviant", title="people", ylim=(0, None))
    return figure


def _surprise_panels(titles: dict[int, str]) -> Callable[[Result], Figure]:
    """Return a figure function with a row for each material of each variant that has a title."""

    def titled(result: Result, learner: str, ax: Axes, material: str, variant: int) -> Figure:
        figure = surprise_along_trial(result, learner, material, variant, ax=ax)
        ax.set_title(f"{ax.get_title()} {titles[variant]}")
        return figure

    rows = [
        {"variant": variant, "material": material}
        for variant, material in product(titles, MATERIALS)
    ]
    return learner_panels(titled, rows)


BY_MATERIAL = [{"material": material} for material in MATERIALS]
SHOWN_PATTERNS = {list(PATTERNS).index(name): f"pair, {name}" for name in ("Pairs", "Complex")}

FIGURES: dict[str, dict[str, Callable[[Result], Figure]]] = {
    "saffran": {"surprise": _surprise_panels({0: "words"}), "words": learner_panels(word_test)},
    "barascud": {
        "surprise": _surprise_panels({length: f"cycle of {length}" for length in CYCLE_REPEATS}),
        "delay": learner_panels(detection_delay, BY_MATERIAL),
    },
    "alroumi": {
        "surprise": _surprise_panels(SHOWN_PATTERNS),
        "complexity": learner_panels(complexity, BY_MATERIAL, beside=human_complexity),
    },
}
