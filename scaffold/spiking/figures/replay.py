"""Figures of single replay events: their spikes, and the voltages of cells and of the readout."""

import math
import re
import tomllib

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from scaffold.core.errors import InputError, unknown
from scaffold.core.settings.section import flatten
from scaffold.plots.labels import short
from scaffold.plots.style import PALETTE, axes, legend_beside, styled
from scaffold.results.result import Result, Who
from scaffold.spiking.recording.views import Recordings

MAX_LEGEND = len(PALETTE)  # with more lines than this, colours repeat


@styled
def raster(
    result: Result | Recordings,
    phase: str,
    event: int | None = None,
    condition: str = "sleep",
    subject: Who = "first",
    ax: Axes | None = None,
) -> Figure:
    """Draw the spikes of one replay event. Colour is the cell's item, and crosses are intrusions.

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
    view = Recordings.of(result)
    figure, ax = axes(ax)
    spikes = _one_event(view, view.spikes(condition, subject), phase, event, condition, subject)
    labels = view.details(condition, "assemblies", subject)
    slots = int(labels["slot"].max()) + 1
    cells_per_slot = int(labels["slot"].count() * labels["size"][0]) // slots

    for index, token in enumerate(view.result.tokens):
        # An assembly's name ends with its item, after any context.
        token_spikes = spikes[(" " + spikes["item"]).str.endswith(f" {token}")]
        for intrusion, group in token_spikes.groupby("intrusion"):
            ax.plot(
                group.time_ms,
                group.cell / cells_per_slot + 0.5,  # so that slot 0 is centred on position 1
                "x" if intrusion else "|",
                color=PALETTE[index % len(PALETTE)],
                markersize=3.5,
                markeredgewidth=1.2,
            )

    for slot in range(0, slots, 2):
        ax.axhspan(slot + 0.5, slot + 1.5, color="0.95", linewidth=0, zorder=0)
    ax.set(xlabel="Time (ms)", ylabel="Cells, by position", ylim=(0.4, slots + 0.6))
    ax.set_yticks(range(1, slots + 1, math.ceil(slots / 10)))
    lengths = view.event_lengths(phase, condition, subject)
    ax.set_xlim(0, lengths[-1 if event is None else event])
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
    """Draw each token's Tempotron on one trial, with the window shaded and the decision marked.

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
    view = Recordings.of(result)
    figure, ax = axes(ax, 4.4)
    trace = _readout_trace(view, phase, event, condition, subject)
    trials = view.trials(condition, phase).sel(subject=view.result.subject_number(subject))
    trial = trials.isel(trial=int(trace.event))
    time = np.linspace(0, float(trace.closes_ms), trace.sizes["sample"])

    legend_lines = []
    legend_names = []
    for index, token in enumerate(view.result.tokens):
        is_target = index == trial.target
        voltage = trace.voltage[:, index]
        (line,) = ax.plot(time, voltage, linewidth=1.8 if is_target else 0.9)
        if is_target or len(view.result.tokens) <= MAX_LEGEND:
            legend_lines.append(line)
            legend_names.append(f"{short(token)} (right)" if is_target else short(token))
        if index == trial.predicted:
            peak = np.interp(trial.decision_ms, time, voltage)
            ax.plot(trial.decision_ms, peak, "o", color=line.get_color(), markeredgecolor="black")

    ax.axvspan(float(trace.opens_ms), time[-1], color="0.92", linewidth=0, zorder=0)
    _mark_threshold(ax, 1)
    ax.set(xlabel="Time (ms)", ylabel="Voltage (threshold = 1)", xlim=(0, time[-1]))
    ax.margins(y=0.18)
    mark_cue(ax, stages(view, condition, subject).loc[phase])
    legend_beside(
        ax,
        handles=legend_lines,
        labels=legend_names,
        fontsize=6.5,
        handlelength=1.2,
        borderaxespad=0,
    )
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
    """Draw the voltages of the cells in `record.voltages` during one event.

    Dots are spikes, and crosses are intrusions. A dot below threshold is a spike that replay
    forced. By default, voltage is not reset. At wake, intrusions are marked only with
    `wake.plasticity`, as they do nothing otherwise.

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
    view = Recordings.of(result)
    figure, ax = axes(ax, 5.4)
    samples = _one_event(view, view.membrane(condition, subject), phase, event, condition, subject)
    if samples.empty:
        raise InputError(f"No voltage was kept for that event of {phase!r}: see record.events.")
    spikes = _one_event(view, view.spikes(condition, subject), phase, event, condition, subject)

    for cell, trace in samples.groupby("cell"):
        name = f"{cell}: position {trace.slot.iloc[0] + 1}, {short(trace['item'].iloc[0])}"
        (line,) = ax.plot(trace.time_ms, trace.voltage, linewidth=1, label=name)
        for spike in spikes[spikes.cell == cell].itertuples():
            height = np.interp(spike.time_ms, trace.time_ms, trace.voltage)
            marker = "x" if spike.intrusion else "o"
            ax.plot(spike.time_ms, height, marker, color=line.get_color(), markersize=4)

    ax.set(xlabel="Time (ms)", ylabel="Voltage", xlim=(0, samples.time_ms.max()))
    threshold = _threshold(view, condition)
    if threshold is not None:
        _mark_threshold(ax, threshold)
        ax.set_ylabel(f"Voltage (threshold = {threshold:g})")
    if samples.cell.nunique() <= MAX_LEGEND:
        legend_beside(ax, title="Cell", fontsize=6.5, handlelength=1.2)
    return figure


def mark_cue(ax: Axes, stage: pd.Series, words: bool = True) -> None:
    """Draw a line at the end of the cue's last slot. What the hippocampus adds comes after it.

    `stage` is a row of `stages`. With `words`, both sides of the line are named.
    """
    if "cue" not in stage:  # which release 0.1.0 did not save
        return
    end_ms = stage.cue * stage.slot_ms
    ax.axvline(end_ms, color="0.3", linestyle=":", linewidth=0.8)
    if not words:
        return
    for text, alignment, offset in (("cue", "right", -3), ("completion", "left", 3)):
        ax.annotate(
            text,
            xy=(end_ms, 1),
            xycoords=ax.get_xaxis_transform(),
            xytext=(offset, -1),
            textcoords="offset points",
            ha=alignment,
            va="top",
            fontsize=6.5,
        )


def stages(view: Recordings, condition: str, subject: Who = "first") -> pd.DataFrame:
    """Return the number and timing of each phase's events, with its name as the index."""
    return view.details(condition, "replay", subject).to_pandas().dropna().set_index("during")


def _mark_threshold(ax: Axes, threshold: float) -> None:
    ax.axhline(threshold, color="0.4", linestyle="--", linewidth=0.7)


def _threshold(view: Recordings, condition: str) -> float | None:
    """Return the model's threshold, if in this condition it is a plain number."""
    settings = flatten(tomllib.loads(view.result.tree.attrs["settings"]))
    shared = settings.get("brian2.threshold", "")
    code = settings.get(f"conditions.{condition}.brian2.threshold", shared)
    match = re.fullmatch(r"\s*v\s*>=?\s*(-?\d*\.?\d+)\s*", str(code))  # such as v >= 1
    return float(match[1]) if match else None


def _readout_trace(
    view: Recordings, phase: str, event: int | None, condition: str, subject: Who
) -> xr.Dataset:
    """Return the readout's recorded voltages on one trial; by default the phase's last."""
    traces = view.details(condition, "voltages", subject)
    wanted = traces.during == phase
    if event is not None:
        wanted = wanted & (traces.event == event)
    matches = np.flatnonzero(wanted)
    if not len(matches):
        raise InputError(f"No voltage was kept for that trial of {phase!r}: see record.events.")
    return traces.isel(trace=matches[-1])


def _one_event(
    view: Recordings,
    table: pd.DataFrame,
    phase: str,
    event: int | None,
    condition: str,
    subject: Who,
) -> pd.DataFrame:
    """Keep the rows of a table that belong to one event; by default the phase's last."""
    event_counts = stages(view, condition, subject).events
    if phase not in event_counts:
        raise unknown("phase", phase, event_counts.index)
    count = event_counts[phase]
    if event is None:
        event = count - 1
    if not 0 <= event < count:
        raise InputError(f"The events of {phase!r} are 0 to {int(count) - 1}.")
    return table[(table.during == phase) & (table.event == event)]
