"""The prefrontal readout: one Tempotron for each token, reading the spikes of wake replay."""

import numpy as np

from scaffold.errors import InputError
from scaffold.schedule import Array
from scaffold.settings.model import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.plan import Plan, Spikes
from scaffold.spiking.tempotron import Patterns


def decision_window(settings: Settings, onsets: Array, cue: int) -> tuple[float, float]:
    """When the readout may reach its peak, in ms. Earlier spikes still count through the kernel."""
    readout, onset_ms = settings.readout, onsets * settings.dt_ms
    opens = 0.0 if readout.window == "whole" else onset_ms[cue] + readout.open_ms
    closes = onset_ms[-1] + readout.close_ms
    if opens > closes:
        raise InputError(
            f"readout.open_ms = {readout.open_ms:g} opens the window after "
            f"readout.close_ms = {readout.close_ms:g} has closed it."
        )
    return opens, closes


def learning_rate(settings: Settings, trials: Array) -> Array:
    """The rate after this many trials of a wake phase. It falls, to average over noisy rules."""
    readout = settings.readout
    return readout.rate / settings.hippocampus.assembly / np.sqrt(1 + trials / readout.rate_trials)


def patterns(spikes: Spikes, events: int, dt_ms: float) -> Patterns:
    bounds = np.searchsorted(spikes.event, np.arange(events + 1, dtype=spikes.event.dtype))
    return Patterns(bounds, spikes.step * dt_ms, spikes.cell)


def completion(spikes: Spikes, plan: Plan, truth: Array, code: Code, cue: int) -> Array:
    """(event, slot after the cue): whether the right assembly alone had the most spikes there."""
    kinds, first_cell = len(code.keys), cue * len(code.keys) * code.assembly
    free = np.flatnonzero(spikes.cell >= first_cell)
    shape = (len(plan), code.slots - cue, kinds)
    assembly = spikes.event[free] * (shape[1] * kinds) + (spikes.cell[free] - first_cell) // code.assembly
    counts = np.bincount(assembly, minlength=np.prod(shape)).reshape(shape)
    right = np.take_along_axis(counts, truth[:, cue:, None], axis=2)
    return (truth[:, cue:] >= 0) & (right[..., 0] > 0) & ((counts >= right).sum(axis=2) == 1)
