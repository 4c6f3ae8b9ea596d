"""The parts of one subject that learn: a hippocampus and its prefrontal readout."""

from copy import deepcopy
from dataclasses import dataclass

import numpy as np

from scaffold.core.schedule import Schedule
from scaffold.core.seeds import Subject
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.engines.fast import FastEngine
from scaffold.spiking.plan import Engine
from scaffold.spiking.readout.base import Readout
from scaffold.spiking.recording.saved import SavedSubject
from scaffold.spiking.replay.memories import Recruits


@dataclass
class Circuit:
    """A subject's cells, and all that they have learnt so far."""

    code: Code
    hippocampus: Engine
    readout: Readout
    recruits: Recruits


def make_circuit(
    schedule: Schedule, settings: Settings, subject: Subject, readout_class: type[Readout]
) -> Circuit:
    """Return a subject's circuit with its initial weights, or those of `hippocampus.start_from`."""
    code = Code.of(schedule, settings)
    saved = None
    if settings.hippocampus.start_from:
        saved = SavedSubject(settings.hippocampus.start_from, code, subject.number)
        code = code.with_keys(saved.keys)

    readout = readout_class(deepcopy(code), settings, subject)
    seed = subject.sequence("lateral weights")
    weights = code.lateral_weights(seed, settings.hippocampus.weight_sd)
    # Without context, each token has its cells from the start.
    met = np.full(len(code.keys), code.context == 0)
    if saved:
        saved.restore(code, weights, readout.weights)
        met |= np.isin(code.keys, saved.keys)

    hippocampus = _make_engine(code, settings)
    hippocampus.weights = weights
    return Circuit(code, hippocampus, readout, Recruits(met))


def _make_engine(code: Code, settings: Settings) -> Engine:
    if settings.run.engine != "brian2":
        return FastEngine(code, settings)
    from scaffold.spiking.engines.standalone import Brian2Engine  # importing Brian2 takes a second

    return Brian2Engine(code, settings)
