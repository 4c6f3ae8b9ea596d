"""The same model in Brian2's C++ standalone mode, without all that a timed run can spare."""

import numpy as np

from scaffold.spiking.engines.standalone import Build, own_device
from scaffold.spiking.network import Network

REPEATS = 3


class Asleep(Network):
    """No monitors: the weights show whether the spikes were the same."""

    def __init__(self, code, settings):
        super().__init__(code, settings)
        self.network.remove(self.spikes, self.intrusions)


class Awake(Network):
    """No plasticity, and no test for intrusions, which then have no effect."""

    def __init__(self, code, settings):
        super().__init__(code, settings)
        self.network.remove(self.intrusions)
        cells, synapses = self.cells, self.synapses
        unused = (synapses.potentiation, synapses.depression)
        for part in (*unused, cells.thresholder["intrusion"], cells.resetter["intrusion"]):
            part.active = False


def with_constants(settings):
    """Time constants as numbers in the code, so that the compiler can fold them."""
    model, cell, stdp = settings.brian2, settings.hippocampus, settings.stdp
    texts = {name: getattr(model, name) for name in ("equations", "potentiation", "depression")}
    for section in (cell, stdp):
        for key, value in section:
            if key.startswith("tau_"):
                texts = {
                    n: t.replace(key.removesuffix("_ms"), f"({value} * ms)")
                    for n, t in texts.items()
                }
    return settings.model_copy(update={"brian2": model.model_copy(update=texts)})


def with_traces(settings):
    """A trace in each cell, not an exponential in each synapse: faster in a large network."""
    model = settings.brian2
    traced = {
        "equations": model.equations + "dtag/dt = -tag / tau_plus : 1\n",
        "reset": "tag = 1",
        "rest": model.rest + "; tag = 0",
        "potentiation": "w += a_plus * tag_pre",
        "depression": "w -= a_minus * tag_pre",
    }
    return settings.model_copy(update={"brian2": model.model_copy(update=traced)})


def run(settings, code, weights, plan):
    """Seconds in Brian2's time loop alone, and the final weights or the (step, cell) of spikes."""
    peer = with_traces(settings) if plan.plastic and code.cells > 1000 else settings
    build = Build(code, with_constants(peer), Asleep if plan.plastic else Awake)
    model = build.model
    with own_device(build.device):
        times = []
        for _ in range(REPEATS):
            build.run(model.inputs(plan, settings) | {model.synapses.w: weights[code.lateral()]})
            times.append(build.device._last_run_time)
        seconds = np.median(times)
        if plan.plastic:
            return seconds, model.synapses.w[:].copy()
        return seconds, np.array([np.rint(model.spikes.t_[:] / model.clock.dt_), model.spikes.i[:]])
