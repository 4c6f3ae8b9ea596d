"""The prefrontal readout: one Tempotron for each token, reading the spikes of wake replay."""

from copy import deepcopy

import numpy as np

from scaffold.errors import InputError
from scaffold.schedule import Array, Probe, Schedule, Wake
from scaffold.settings.model import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.plan import Spikes, pieces, timing
from scaffold.spiking.tempotron import Patterns, Tempotron

VOLTAGE_SAMPLES = 400


def decision_window(settings: Settings, slots: int, cue: int) -> tuple[float, float]:
    """When the readout may reach its peak, in ms. Earlier spikes still count through the kernel."""
    readout, onset_ms = settings.readout, timing(settings, slots, asleep=False)[0] * settings.dt_ms
    opens = 0.0 if readout.window == "whole" else onset_ms[cue] + readout.open_ms
    closes = onset_ms[-1] + readout.close_ms
    if opens > closes:
        raise InputError(
            f"readout.open_ms = {readout.open_ms:g} opens the window after "
            f"readout.close_ms = {readout.close_ms:g} has closed it."
        )
    return opens, closes


class Session:
    """The readout's way through one wake phase or probe."""

    def __init__(
        self, cortex: Tempotron, schedule: Schedule, phase: Wake | Probe, settings: Settings,
        window: tuple[float, float],
    ) -> None:  # fmt: skip
        self.cortex = self._original = cortex
        self.targets, self.window, self.dt_ms = schedule.targets(phase), window, settings.dt_ms
        self.peak, self.t_max = np.empty((2, len(self.targets), len(schedule.tokens)), np.float32)
        rate, practice = settings.readout.rate, np.arange(len(self.targets))
        self._restarts: set[int] = set()  # trials on which a probe takes a new copy
        if isinstance(phase, Probe) and schedule.cue is None:
            practice = np.concatenate([np.arange(len(stream)) for stream in phase.items])
            self._restarts = set(np.flatnonzero(practice == 0).tolist())
        elif isinstance(phase, Probe):
            rate = 0  # an episode is one trial, so its copy would never use what it learnt
        # The rate falls with practice, which averages over the noise in a rule.
        slowing = np.sqrt(1 + practice / settings.readout.rate_trials)
        self.rate = rate / settings.hippocampus.assembly / slowing

    def decide(self, spikes: Spikes, first: int, events: int, traced: range) -> dict[int, Array]:
        """Answer the trials from `first` on. Returns the voltages on those that are `traced`."""
        bounds = np.searchsorted(spikes.event, np.arange(events + 1, dtype=spikes.event.dtype))
        patterns, voltages = Patterns(bounds, spikes.step * self.dt_ms, spikes.cell), {}
        for start, stop in pieces(first, first + events, [*self._restarts, *traced]):
            if start in self._restarts:
                self.cortex = deepcopy(self._original)
            trials = patterns.trials(start - first, stop - first)
            if start in traced:
                time = np.linspace(0, self.window[1], VOLTAGE_SAMPLES)
                voltages[start] = self.cortex.voltage(trials, 0, time)
            wanted = self.targets[start:stop, None] == np.arange(self.peak.shape[1])
            response = self.cortex.learn(trials, wanted, self.rate[start:stop], self.window)
            self.peak[start:stop], self.t_max[start:stop] = response
        return voltages


def completion(spikes: Spikes, truth: Array, code: Code, cue: int) -> Array:
    """(event, slot after the cue): whether the right assembly alone had the most spikes there."""
    kinds, first_cell = len(code.keys), cue * len(code.keys) * code.assembly
    free = np.flatnonzero(spikes.cell >= first_cell)
    shape = (len(truth), code.slots - cue, kinds)
    assembly = (spikes.cell[free] - first_cell) // code.assembly
    counts = np.bincount(
        spikes.event[free] * (shape[1] * kinds) + assembly, minlength=np.prod(shape)
    )
    counts = counts.reshape(shape)
    right = np.take_along_axis(counts, truth[:, cue:, None], axis=2)
    return (truth[:, cue:] >= 0) & (right[..., 0] > 0) & ((counts >= right).sum(axis=2) == 1)
