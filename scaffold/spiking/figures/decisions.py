"""How sleep moves the decision, and the overview in the manner of Lerner's Figure 2."""

import numpy as np
import xarray as xr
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
LAST_TRIALS = 50  # of each phase and subject, in the histogram of decision times


@styled
def overview(result: Result | Recordings, condition: str = "sleep") -> Figure:
    """Draw replay and readout in the first and last wake phase, the weights, and the errors.

    Args:
        result: A run.
        condition: The one whose first subject is shown. The errors are those of all.

    Example:
        >>> plots.overview(scaffold.run("nrt")).savefig("overview.pdf")
    """
    view = Recordings.of(result)
    figure = canvas(11, 6.8)
    top, bottom = np.ravel(figure.subfigures(2, 1, height_ratios=[1.35, 1]))  # type: ignore[arg-type]
    examples, curves = top.subfigures(1, 2, width_ratios=[1.75, 1])
    _draw_example_trials(view, condition, examples)
    learning.errors(view.result, ax=curves.subplots())
    _draw_weights(view, condition, bottom)
    for part, letter in ((examples, "A"), (bottom, "B"), (curves, "C")):
        part.suptitle(letter, x=0.01, ha="left", fontsize=12, fontweight="bold")
    return figure


def forward_weights(view: Recordings, condition: str) -> xr.DataArray:
    """Return the first subject's final weights by lag, from 1 to `MAX_LAGS` slots ahead."""
    return view.weights(condition, by="lag").sel(lag=slice(1, MAX_LAGS))


def _draw_example_trials(view: Recordings, condition: str, part: SubFigure) -> None:
    """Draw a row for the first and for the last wake phase: one trial's spikes, and its readout."""
    timing = stages(view, condition)
    recorded_phases = [phase for phase in view.phases(condition) if phase in timing.index]
    phases = [recorded_phases[0], recorded_phases[-1]]
    panels = part.subplots(2, 2, sharex=True, sharey="col")
    events = _comparable_trials(view, condition, phases)
    for (spike_panel, readout_panel), phase, event in zip(panels, phases, events, strict=True):
        raster(view, phase, event, condition, ax=spike_panel)
        mark_cue(spike_panel, timing.loc[phase], words=False)
        voltages(view, phase, event, condition, ax=readout_panel)

        trial = view.trials(condition, phase).isel(subject=0, trial=event)
        title = short(phase)
        readout_panel.set_title(f"Readout, {title}: decides at {float(trial.decision_ms):.0f} ms")
        if "episode" in trial:
            tokens = [view.result.tokens[int(item)] for item in trial.episode.dropna("slot")]
            title += f": {short(' '.join(tokens), 16)}"
        spike_panel.set_title(f"Hippocampus, {title}")
    for panel in panels[0]:
        panel.set_xlabel("")


def _draw_weights(view: Recordings, condition: str, part: SubFigure) -> None:
    """Draw the weights so that they show the rule.

    For episodes that is by position, through the night. For a stream it is by lag.
    """
    if view.has_episodes(condition):
        snapshots = len(view.weights(condition, snapshot=slice(None)))
        panels = matrices.row_of_panels(part, min(matrices.MAX_SNAPSHOTS, snapshots))
        matrices.night(view, condition, panels, by="item")
    else:
        lags = matrices.by_lag(forward_weights(view, condition))
        matrices.strip(lags, matrices.row_of_panels(part, len(lags)))


def _comparable_trials(view: Recordings, condition: str, phases: list[str]) -> list[int]:
    """Choose a recorded trial from each of two phases.

    They are the latest two that have the same episode or, failing that, the last of each phase.
    """
    traces = view.details(condition, "voltages")
    early_phase, late_phase = phases
    # The latest trials come first.
    early_events = traces.event.values[traces.during == early_phase].astype(int)[::-1]
    late_events = traces.event.values[traces.during == late_phase].astype(int)[::-1]
    early_trials = view.trials(condition, early_phase)
    late_trials = view.trials(condition, late_phase)
    if "episode" in early_trials:
        early_episodes = early_trials.episode.values[0, early_events]
        late_episodes = late_trials.episode.values[0, late_events]
        matches = np.argwhere((late_episodes[:, None] == early_episodes).all(axis=2))
        if len(matches):
            late, early = matches[0]
            return [early_events[early], late_events[late]]
    return [early_events[0], late_events[0]]


@styled
def decision_times(
    result: Result | Recordings, condition: str = "sleep", ax: Axes | None = None
) -> Figure:
    """Draw when the winning Tempotron peaks, over the last 50 trials of each wake phase.

    Left of the dotted line it answers to the cue's last item, and right of it to a completed one.

    Args:
        result: A run.
        condition: Such as `sleep`.
        ax: Axes to draw in.

    Example:
        >>> plots.decision_times(scaffold.run("nrt"))
    """
    view = Recordings.of(result)
    figure, ax = axes(ax, 4.4)
    times_by_phase = {}
    for phase in view.phases(condition):
        trials = view.trials(condition, phase)
        if "decision_ms" not in trials:
            raise InputError("This learner's readout gives no decision times.")
        times = trials["decision_ms"].to_series().dropna()
        times_by_phase[phase] = times.groupby("subject").tail(LAST_TRIALS)

    all_times = np.concatenate(list(times_by_phase.values()))
    margin = 0.15 * all_times.max() + 1
    bins = np.linspace(max(all_times.min() - margin, 0), all_times.max() + margin, 50).tolist()
    for phase, times in times_by_phase.items():
        share = np.full(len(times), 1 / len(times))
        ax.hist(times, bins, weights=share, alpha=0.6, label=short(phase))
    ax.set(xlabel="Decision time in the replay (ms)", ylabel="Share of trials")
    ax.margins(x=0, y=0.12)
    if "replay" in view.result.tree[f"{view.learner}/{condition}"]:
        last_phase = list(times_by_phase)[-1]
        mark_cue(ax, stages(view, condition).loc[last_phase])
    legend_beside(ax)
    return figure
