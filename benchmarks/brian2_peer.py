"""The same model in Brian2's C++ standalone mode, without all that a timed run can spare."""

import gc
from typing import Any

import numpy as np

from benchmarks.timing import cpu_seconds
from benchmarks.workloads import Work
from scaffold.core.schedule import Array
from scaffold.core.settings.shared import Settings
from scaffold.spiking.engines.standalone import Build
from scaffold.spiking.network import Network
from scaffold.spiking.plan import Plan
from scaffold.spiking.plasticity import rules

REPEATS = 3
LONG_SECONDS = 2  # such a run is steady enough to time once
LARGE = 1000  # cells


class Asleep(Network):
    """No monitors: the weights show whether the spikes were the same."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.network.remove(self.spikes, self.intrusions)
        # The reset only sets the trace of `with_traces`, which an intrusion must leave alone.
        for part in self.cells.contained_objects:
            if part.name.startswith(("cells_silent_crossing", "cells_above")):
                part.active = False


class Awake(Network):
    """No plasticity, and no test for intrusions, which then have no effect."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.network.remove(self.intrusions)
        cells, synapses = self.cells, self.synapses
        unused = (synapses.potentiation, synapses.depression)
        for part in (*unused, cells.thresholder["intrusion"], cells.resetter["intrusion"]):
            part.active = False


def edited(settings: Settings, texts: dict[str, str]) -> Settings:
    return settings.with_group("brian2", settings.brian2.model_copy(update=texts))


def with_constants(settings: Settings) -> Settings:
    """Time constants as numbers in the code, so that the compiler can fold them."""
    texts = {name: getattr(settings.brian2, name) for name in ("equations", *rules.RULES)}
    for name, value in rules.parameters(settings.hippocampus, settings.stdp).items():
        if name in rules.TIMES:
            texts = {key: text.replace(name, f"({value} * ms)") for key, text in texts.items()}
    return edited(settings, texts)


def with_traces(settings: Settings) -> Settings:
    """A trace in each cell, not an exponential in each synapse: faster in a large network."""
    model = settings.brian2
    traced = {
        "equations": model.equations + "dtag/dt = -tag / tau_plus : 1\n",
        "reset": "tag = 1",
        "rest": model.rest + "; tag = 0",
        "potentiation": model.potentiation.replace("exp(-lag / tau_plus)", "tag_pre"),
        "depression": model.depression.replace("exp(-lag / tau_minus)", "tag_pre"),
    }
    return edited(settings, traced)


def run(work: Work) -> tuple[float, Array]:
    """CPU seconds in Brian2's time loop, and the final weights or the (step, cell) of spikes."""
    settings, code, weights, plan = work
    peer = with_traces(settings) if plan.asleep and code.cells > LARGE else settings
    gc.collect()  # frees the names of the last network, so that the same code finds its program
    build = Build(code, with_constants(peer), plan.dt_ms, Asleep if plan.asleep else Awake)
    model = build.model

    def timed(events: Plan) -> tuple[float, Array]:
        inputs = model.inputs(events, settings) | {model.synapses.w: weights[code.lateral()]}
        start = cpu_seconds()
        with build.run(inputs, events.bounds[-1]) as read:
            seconds = cpu_seconds() - start
            if plan.asleep:
                return seconds, read(model.synapses, "w")
            steps = np.rint(read(model.spikes, "t") * 1000 / plan.dt_ms)
            return seconds, np.array([steps, read(model.spikes, "i")])

    # A run of one event takes what it costs to start the program and to read and write its files.
    overhead = min(timed(plan[:1])[0] for _ in range(2))
    runs = [timed(plan)]
    runs += [timed(plan) for _ in range(REPEATS - 1 if runs[0][0] < LONG_SECONDS else 0)]
    return float(np.median([seconds for seconds, _ in runs])) - overhead, runs[0][1]
