"""How sleep moves the decision, and the overview in the manner of Lerner's Figure 2."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from scaffold.core.errors import InputError
from scaffold.plots import learning
from scaffold.plots.labels import short
from scaffold.plots.style import axes, canvas, legend_beside, styled
from scaffold.results.result import Result
from scaffold.spiking.figures import matrices
from scaffold.spiking.figures.replay import mark_cue, raster, stages, voltages
from scaffold.spiking.recording.views import Recordings

MAX_LAGS = 8


@styled
def overview(result: Result | Recordings, condition: str = "sleep") -> Figure:
    """Replay and readout in the first and last wake phase, the weights, and the errors.

    Args:
        result: A run.
        condition: The one whose first subject is shown. The errors are those of all.

    Example:
        >>> plots.overview(scaffold.run("nrt")).savefig("overview.pdf")
    """
    view, figure = Recordings.of(result), canvas(11, 6.8)
    top, bottom = np.ravel(figure.subfigures(2, 1, height_ratios=[1.35, 1]))  # type: ignore[arg-type]
    examples, curves = top.subfigures(1, 2, width_ratios=[1.75, 1])
    timing = stages(view, condition)
    phases = [phase for phase in view.phases(condition) if phase in timing.index]
    shown = [phases[0], phases[-1]]
    panels = examples.subplots(2, 2, sharex=True, sharey="col")
    for (left, right), phase, event in zip(
        panels, shown, _same_cue(view, condition, shown), strict=True
    ):
        raster(result, phase, event, condition, ax=left)
        mark_cue(left, timing.loc[phase], words=False)
        voltages(result, phase, event, condition, ax=right)
        trial, title = view.trials(condition, phase).isel(subject=0, trial=event), short(phase)
        right.set_title(f"Readout, {title}: decides at {float(trial.decision_ms):.0f} ms")
        if "episode" in trial:
            episode = " ".join(view.result.tokens[int(n)] for n in trial.episode.dropna("slot"))
            title += f": {short(episode, 16)}"
        left.set_title(f"Hippocampus, {title}")
    for panel in panels[0]:
        panel.set_xlabel("")
    learning.errors(view.result, ax=curves.subplots())
    _weights(view, condition, bottom)
    for part, letter in ((examples, "A"), (bottom, "B"), (curves, "C")):
        part.suptitle(letter, x=0.01, ha="left", fontsize=12, fontweight="bold")
    return figure


def _weights(view: Recordings, condition: str, part: SubFigure) -> None:
    """Episodes show their rule by position, through the night. A stream shows it by lag."""
    if view.has_episodes(condition):
        count = min(5, len(view.weights(condition, snapshot=slice(None))))
        panels = list(part.subplots(1, count, squeeze=False)[0])
        matrices.night(view, condition, panels, by="item")
    else:
        lags = matrices.by_lag(view.weights(condition, by="lag").sel(lag=slice(1, MAX_LAGS)))
        matrices.strip(lags, list(part.subplots(1, len(lags), squeeze=False)[0]))


def _same_cue(view: Recordings, condition: str, phases: list[str]) -> list[int]:
    """The latest recorded trials of two phases that share an episode; failing that, the last."""
    traces = view.details(condition, "voltages")
    events = [traces.event.values[traces.during == phase].astype(int)[::-1] for phase in phases]
    before, after = (view.trials(condition, phase) for phase in phases)
    if "episode" in before:
        first, second = before.episode.values[0, events[0]], after.episode.values[0, events[1]]
        for late, early in np.argwhere((second[:, None] == first).all(axis=2))[:1]:
            return [events[0][early], events[1][late]]
    return [events[0][0], events[1][0]]


@styled
def decision_times(
    result: Result | Recordings, condition: str = "sleep", ax: Axes | None = None
) -> Figure:
    """When the winning Tempotron peaks, over the last 50 trials of each wake phase.

    Left of the dotted line it answers to the cue's last item, and right of it to a completed one.

    Args:
        result: A run.
        condition: Such as `sleep`.
        ax: Axes to draw in.

    Example:
        >>> plots.decision_times(scaffold.run("nrt"))
    """
    view, (figure, ax) = Recordings.of(result), axes(ax, 4.4)
    trials = {phase: view.trials(condition, phase) for phase in view.phases(condition)}
    if not all("decision_ms" in each for each in trials.values()):
        raise InputError("This learner's readout gives no decision times.")
    times = {
        phase: each["decision_ms"].to_series().dropna().groupby("subject").tail(50)
        for phase, each in trials.items()
    }
    every = np.concatenate(list(times.values()))
    margin = 0.15 * every.max() + 1
    bins = np.linspace(max(every.min() - margin, 0), every.max() + margin, 50).tolist()
    for phase, values in times.items():
        share = np.full(len(values), 1 / len(values))
        ax.hist(values, bins, weights=share, alpha=0.6, label=short(phase))
    ax.set(xlabel="Decision time in the replay (ms)", ylabel="Share of trials")
    ax.margins(x=0, y=0.12)
    if "replay" in view.result.tree[f"{view.learner}/{condition}"]:
        mark_cue(ax, stages(view, condition).loc[list(times)[-1]])
    legend_beside(ax)
    return figure
