"""Single replay events: their spikes, and the voltages of cells and of the readout."""

import re
import tomllib
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold.core.errors import InputError, unknown
from scaffold.core.settings.section import flatten
from scaffold.plots.labels import short
from scaffold.plots.style import PALETTE, axes, legend_beside, styled
from scaffold.results.result import Result, Who
from scaffold.spiking.recording.views import Recordings

MAX_LEGEND = len(PALETTE)


@styled
def raster(
    result: Result | Recordings,
    phase: str,
    event: int | None = None,
    condition: str = "sleep",
    subject: Who = "first",
    ax: Axes | None = None,
) -> Figure:
    """The spikes of one replay event. Colour is the cell's item, and crosses are intrusions.

    Args:
        result: A run.
        phase: A wake phase, a probe or a night, such as `retest` or `sleep`.
        event: Its number in the phase, from 0; by default the last. The last `record.events`
            are kept.
        condition: Such as `sleep`.
        subject: One of the first `record.subjects`.
        ax: Axes to draw in.

    Example:
        >>> plots.raster(result, "retest")
    """
    view, (figure, ax) = Recordings.of(result), axes(ax)
    spikes = _one_event(view, view.spikes(condition, subject), phase, event, condition, subject)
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
    stages = view.details(condition, "replay", subject)
    ax.set_xlim(0, stages.event_ms.values[stages.during == phase][0])
    return figure


@styled
def voltages(
    result: Result | Recordings,
    phase: str,
    event: int | None = None,
    condition: str = "sleep",
    subject: Who = "first",
    ax: Axes | None = None,
) -> Figure:
    """Each token's Tempotron on one trial, with the window shaded and the decision marked.

    Args:
        result: A run.
        phase: A wake phase or a probe, such as `retest`.
        event: Its number in the phase, from 0; by default the last. The last `record.events`
            are kept.
        condition: Such as `sleep`.
        subject: One of the first `record.subjects`.
        ax: Axes to draw in.

    Example:
        >>> plots.voltages(result, "training")
    """
    view, (figure, ax) = Recordings.of(result), axes(ax, 4.4)
    traces = view.details(condition, "voltages", subject)
    found = np.flatnonzero((traces.during == phase) & (event is None or traces.event == event))
    if not len(found):
        raise InputError(f"No voltage was kept for that trial of {phase!r}: see record.events.")
    trace = traces.isel(trace=found[-1])
    trials = view.trials(condition, phase).sel(subject=view.result.subject_number(subject))
    trial = trials.isel(trial=int(trace.event))
    time = np.linspace(0, float(trace.closes_ms), trace.sizes["sample"])
    shown = []
    for index, token in enumerate(view.result.tokens):
        right = index == trial.target
        (line,) = ax.plot(time, trace.voltage[:, index], linewidth=1.8 if right else 0.9)
        if right or len(view.result.tokens) <= MAX_LEGEND:
            shown.append((line, f"{short(token)} (right)" if right else short(token)))
        if index == trial.predicted:
            peak = np.interp(trial.decision_ms, time, trace.voltage[:, index])
            ax.plot(trial.decision_ms, peak, "o", color=line.get_color(), markeredgecolor="black")
    ax.axvspan(float(trace.opens_ms), time[-1], color="0.92", linewidth=0, zorder=0)
    ax.axhline(1, color="0.4", linestyle="--", linewidth=0.7)
    ax.set(xlabel="Time (ms)", ylabel="Voltage (threshold = 1)", xlim=(0, time[-1]))
    ax.margins(y=0.18)
    mark_cue(ax, stages(view, condition, subject).loc[phase])
    lines, names = zip(*shown, strict=True)
    legend_beside(ax, handles=lines, labels=names, fontsize=6.5, handlelength=1.2, borderaxespad=0)
    return figure


@styled
def membrane(
    result: Result | Recordings,
    phase: str,
    event: int | None = None,
    condition: str = "sleep",
    subject: Who = "first",
    ax: Axes | None = None,
) -> Figure:
    """The cells of `record.voltages` in one event. Dots are spikes, and crosses are intrusions.

    A dot below threshold is a spike that replay forced. By default, voltage is not reset.
    At wake, intrusions are marked only with `wake.plasticity`, as they do nothing otherwise.

    Args:
        result: A run.
        phase: A wake phase, a probe or a night, such as `retest` or `sleep`.
        event: Its number in the phase, from 0; by default the last. The last `record.events`
            are kept.
        condition: Such as `sleep`.
        subject: One of the first `record.subjects`.
        ax: Axes to draw in.

    Example:
        >>> plots.membrane(scaffold.run("nrt", settings={"record.voltages": [72, 76]}), "sleep")
    """
    view, (figure, ax) = Recordings.of(result), axes(ax, 5.4)
    which = phase, event, condition, subject
    samples = _one_event(view, view.membrane(condition, subject), *which)
    if samples.empty:
        raise InputError(f"No voltage was kept for that event of {phase!r}: see record.events.")
    spikes = _one_event(view, view.spikes(condition, subject), *which)
    for cell, own in samples.groupby("cell"):
        name = f"{cell}: position {own.slot.iloc[0] + 1}, {short(own['item'].iloc[0])}"
        (line,) = ax.plot(own.time_ms, own.voltage, linewidth=1, label=name)
        for spike in spikes[spikes.cell == cell].itertuples():
            height = np.interp(spike.time_ms, own.time_ms, own.voltage)
            mark = "x" if spike.intrusion else "o"
            ax.plot(spike.time_ms, height, mark, color=line.get_color(), markersize=4)
    ax.set(xlabel="Time (ms)", ylabel="Voltage", xlim=(0, samples.time_ms.max()))
    threshold = _threshold(view, condition)
    if threshold is not None:
        ax.axhline(threshold, color="0.4", linestyle="--", linewidth=0.7)
        ax.set_ylabel(f"Voltage (threshold = {threshold:g})")
    if samples.cell.nunique() <= MAX_LEGEND:
        legend_beside(ax, title="Cell", fontsize=6.5, handlelength=1.2)
    return figure


def _threshold(view: Recordings, condition: str) -> float | None:
    """Return the model's threshold, if in this condition it is a plain number."""
    saved = flatten(tomllib.loads(view.result.tree.attrs["settings"]))
    text = saved.get(f"conditions.{condition}.brian2.threshold", saved.get("brian2.threshold", ""))
    number = re.fullmatch(r"\s*v\s*>=?\s*(-?\d*\.?\d+)\s*", str(text))
    return float(number[1]) if number else None


def mark_cue(ax: Axes, stage: pd.Series, words: bool = True) -> None:
    """A line at the end of the cue's last slot. What the hippocampus adds comes after it."""
    if "cue" not in stage:  # which release 0.1.0 did not save
        return
    end = stage.cue * stage.slot_ms
    ax.axvline(end, color="0.3", linestyle=":", linewidth=0.8)
    for text, side, offset in (("cue", "right", -3), ("completion", "left", 3)) if words else ():
        place: dict[str, Any] = {
            "xycoords": ax.get_xaxis_transform(),
            "textcoords": "offset points",
        }
        ax.annotate(text, (end, 1), (offset, -1), ha=side, va="top", fontsize=6.5, **place)


def stages(view: Recordings, condition: str, subject: Who = "first") -> pd.DataFrame:
    """The timing of the events of each phase, by its name."""
    return view.details(condition, "replay", subject).to_pandas().dropna().set_index("during")


def _one_event(
    view: Recordings,
    table: pd.DataFrame,
    phase: str,
    event: int | None,
    condition: str,
    subject: Who,
) -> pd.DataFrame:
    counts = stages(view, condition, subject).events
    if phase not in counts:
        raise unknown("phase", phase, counts.index)
    event = counts[phase] - 1 if event is None else event
    if not 0 <= event < counts[phase]:
        raise InputError(f"The events of {phase!r} are 0 to {int(counts[phase]) - 1}.")
    return table[(table.during == phase) & (table.event == event)]
