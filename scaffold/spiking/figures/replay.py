"""Single replay events, and the overview in the manner of Lerner's Figure 2."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold.core.errors import InputError, unknown
from scaffold.plots import learning
from scaffold.plots.style import PALETTE, axes, canvas, styled
from scaffold.results.result import Result
from scaffold.spiking.figures import matrices
from scaffold.spiking.views import Recordings

MAX_LEGEND = 8


@styled
def raster(
    result: Result | Recordings,
    phase: str,
    event: int | None = None,
    condition: str = "sleep",
    subject: int = 0,
    ax: Axes | None = None,
) -> Figure:
    """The spikes of one event of a wake phase, a probe or a night; by default its last.

    Colour is the cell's item, and crosses are intrusions.
    """
    view, (figure, ax) = Recordings.of(result), axes(ax)
    phases = view.details(condition, "replay", subject).during.values
    if phase not in phases:
        raise unknown("phase", phase, phases)
    spikes = view.spikes(condition, subject).query("during == @phase")
    spikes = spikes[spikes.event == (spikes.event.max() if event is None else event)]
    labels = view.details(condition, "assemblies", subject)
    slots = int(labels["slot"].max()) + 1
    per_slot = int(labels["slot"].count() * labels["size"][0]) // slots
    for index, token in enumerate(view.result.tokens):
        own = spikes[(" " + spikes["item"]).str.endswith(f" {token}")]
        for intrusion, group in own.groupby("intrusion"):
            ax.plot(
                group.time_ms,
                group.cell / per_slot + 0.5,
                "x" if intrusion else "|",
                color=PALETTE[index % len(PALETTE)],
                markersize=3.5,
                markeredgewidth=1.2,
            )
    for slot in range(0, slots, 2):
        ax.axhspan(slot + 0.5, slot + 1.5, color="0.95", linewidth=0, zorder=0)
    ax.set(xlabel="Time (ms)", ylabel="Cells, by position", ylim=(0.4, slots + 0.6))
    ax.set_yticks(range(1, slots + 1, -(-slots // 10)))
    ax.set_xlim(left=0)
    return figure


@styled
def voltages(
    result: Result | Recordings,
    phase: str,
    event: int | None = None,
    condition: str = "sleep",
    subject: int = 0,
    ax: Axes | None = None,
) -> Figure:
    """Each token's Tempotron on one trial, with the window shaded and the decision marked."""
    view, (figure, ax) = Recordings.of(result), axes(ax)
    traces = view.details(condition, "voltages", subject)
    found = np.flatnonzero((traces.during == phase) & (event is None or traces.event == event))
    if not len(found):
        raise InputError(f"No voltage was kept for that trial of {phase!r}: see record.events.")
    trace = traces.isel(trace=found[-1])
    trial = view.trials(condition, phase).isel(subject=subject, trial=int(trace.event))
    time = np.linspace(0, float(trace.closes_ms), trace.sizes["sample"])
    shown = []
    for index, token in enumerate(view.result.tokens):
        right = index == trial.target
        (line,) = ax.plot(time, trace.voltage[:, index], linewidth=1.8 if right else 0.9)
        if right or len(view.result.tokens) <= MAX_LEGEND:
            shown.append((line, token + " (right)" * bool(right)))
        if index == trial.predicted:
            peak = np.interp(trial.decision_ms, time, trace.voltage[:, index])
            ax.plot(trial.decision_ms, peak, "o", color=line.get_color(), markersize=4)
    ax.axvspan(float(trace.opens_ms), time[-1], color="0.92", linewidth=0, zorder=0)
    ax.axhline(1, color="0.4", linestyle="--", linewidth=0.7)
    ax.set(xlabel="Time (ms)", ylabel="Tempotron voltage", xlim=(0, time[-1]))
    box: dict[str, Any] = {"frameon": True, "framealpha": 1, "edgecolor": "none"}
    ax.legend(*zip(*shown, strict=True), loc="upper left", fontsize=6.5, handlelength=1.2, **box)
    return figure


@styled
def overview(result: Result | Recordings, condition: str = "sleep") -> Figure:
    """Replay and readout in the first and last wake phase, the night's weights, and the errors."""
    view, figure = Recordings.of(result), canvas(11, 6.8)
    top, bottom = np.ravel(figure.subfigures(2, 1, height_ratios=[1.35, 1]))  # type: ignore[arg-type]
    examples, curves = top.subfigures(1, 2, width_ratios=[1.45, 1])
    phases = [p for p in view.phases(condition) if p in view.details(condition, "replay").during]
    shown = [phases[0], phases[-1]]
    panels = examples.subplots(2, 2, sharex=True, sharey="col")
    for (left, right), phase, event in zip(
        panels, shown, _same_cue(view, condition, shown), strict=True
    ):
        raster(result, phase, event, condition, ax=left)
        voltages(result, phase, event, condition, ax=right)
        trials = view.trials(condition, phase)
        cue = ""
        if "episode" in trials:
            cue = ": " + " ".join(
                view.result.tokens[int(n)] for n in trials.episode[0, event].dropna("slot")
            )
        left.set_title(f"Hippocampus, {phase}{cue}")
        right.set_title(f"Prefrontal readout, {phase}")
    for panel in panels[0]:
        panel.set_xlabel("")
    learning.errors(view.result, ax=curves.subplots())
    count = min(5, len(view.weights(condition, snapshot=slice(None))))
    matrices.night(result, condition, ax=list(bottom.subplots(1, count, squeeze=False)[0]))
    for part, letter in ((examples, "A"), (bottom, "B"), (curves, "C")):
        part.suptitle(letter, x=0.01, ha="left", fontsize=12, fontweight="bold")
    return figure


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
    """When the winning Tempotron peaks, over the last 50 trials of each wake phase."""
    view, (figure, ax) = Recordings.of(result), axes(ax)
    phases = view.phases(condition)
    times = [
        view.trials(condition, p)["decision_ms"].to_series().dropna().groupby("subject").tail(50)
        for p in phases
    ]
    bins = np.linspace(0, 1.2 * np.concatenate(times).max(), 50).tolist()
    for phase, values in zip(phases, times, strict=True):
        ax.hist(values, bins, weights=np.full(len(values), 1 / len(values)), alpha=0.6, label=phase)
    ax.set(xlabel="Decision time in the replay (ms)", ylabel="Share of trials")
    ax.legend()
    return figure
