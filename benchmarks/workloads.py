"""The replay that both engines are timed on."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

import scaffold
from scaffold.core.schedule import Array
from scaffold.core.settings.section import Flat
from scaffold.core.settings.shared import Settings
from scaffold.spiking.brain import Brain
from scaffold.spiking.code import FREE, Code
from scaffold.spiking.plan import BLOCK, Plan, make_plan
from scaffold.spiking.readout.base import Tempotrons
from scaffold.spiking.replay.source import Scripted

EVENTS = BLOCK
MOST_SLEPT = 120_000


class Work(NamedTuple):
    settings: Settings
    code: Code
    weights: Array
    plan: Plan


@dataclass
class Workload:
    name: str
    protocol: str
    chosen: Flat = field(default_factory=dict)
    asleep: bool = True
    slept: int = 0  # replays before the timed ones
    gain: float = 1  # multiplies the weights at that point

    def prepare(self) -> Work:
        before, after = self._brain(min(self.slept, MOST_SLEPT)), self._brain(EVENTS)
        before.sleep()
        (plan,) = after.plans(night=2)
        if not self.asleep:
            plan.kinds[:, -1] = FREE
            plan = make_plan(plan.kinds, after.settings, np.random.default_rng(0), asleep=False)
        weights = before.circuit.hippocampus.weights * self.gain
        return Work(after.settings, after.circuit.code, weights, plan)

    def _brain(self, replays: int) -> Brain:
        """Subject 0, after its first day."""
        settings = self.chosen | {"sleep.replays": max(replays, 1), "record.subjects": 0}
        choices = {"conditions": ["sleep"], "subjects": 1, "engine": "fast"}
        job = scaffold.prepare(self.protocol, settings=settings, **choices).entries[0].job
        schedule = job.settings.task.schedule(job.subject.rng("stimuli"))
        brain = Brain(schedule, job.settings, job.subject, Tempotrons, Scripted)
        brain.wakes.append(schedule.phases[0])
        brain.circuit.recruits.met[:] = True
        return brain


FINE, STRONG = {"dt_ms": 0.1}, {"hippocampus.weight_sd": 0.15}
SOFT = {
    "brian2.potentiation": "w += a_plus * exp(-lag / tau_plus) * (1 - w / w_max)",
    "brian2.constants.w_max": 0.5,
}
WORKLOADS = [
    Workload("NRT night", "nrt"),
    Workload("NRT night, soft bound", "nrt", SOFT),
    Workload("NRT night, dt 0.1 ms", "nrt", FINE),
    *(Workload(f"NRT night, compression {c}", "nrt", {"sleep.compression": c}) for c in (1, 160)),
    Workload("NRT night, half in reverse", "nrt", {"sleep.reverse": 0.5}),
    Workload("NRT night, initial weights × 30", "nrt", STRONG),
    Workload("NRT night, learned weights × 30", "nrt", slept=5000, gain=30),
    Workload("NRT wake replay", "nrt", asleep=False, slept=5000),
    Workload("SRTT night, from its middle", "srtt", slept=60_000),
    Workload("SRTT night, soft bound", "srtt", SOFT, slept=60_000),
    Workload("SRTT wake replay", "srtt", asleep=False, slept=120_000),
]
