"""The replay that both engines are timed on."""

from dataclasses import dataclass, field

import numpy as np

from scaffold.choices import settings_for
from scaffold.core.seeds import Subject
from scaffold.running.job import schedule_for
from scaffold.spiking.code import FREE
from scaffold.spiking.learner import Brain
from scaffold.spiking.plan import BLOCK, make_plan, night_plans


@dataclass
class Workload:
    name: str
    target: float  # the least speed-up that we aim for
    protocol: str
    chosen: dict = field(default_factory=dict)
    asleep: bool = True
    slept: int = 0  # replays before the timed ones
    gain: float = 1  # multiplies the weights at that point

    def prepare(self):
        """The settings, the cells, their weights, and one block of events."""
        subject = Subject(0, 0)
        settings = settings_for(self.protocol, self.chosen | {"sleep.replays": self.slept})
        schedule = schedule_for(settings, subject)
        brain = Brain(schedule, settings, subject)
        brain.experience.append(schedule.phases[0].items)
        brain.sleep()
        settings = settings_for(self.protocol, self.chosen | {"sleep.replays": BLOCK})
        (plan,) = night_plans(*brain.memories(), settings, subject, night=2)
        if not self.asleep:
            plan.kinds[:, -1] = FREE
            plan = make_plan(plan.kinds, settings, np.random.default_rng(0), asleep=False)
        return settings, brain.code, brain.hippocampus.weights * self.gain, plan


FINE, STRONG = {"dt_ms": 0.1}, {"hippocampus.weight_sd": 0.15}
WORKLOADS = [
    Workload("NRT night, dt 0.5 ms", 20, "nrt"),
    Workload("NRT night, dt 0.1 ms", 75, "nrt", FINE),
    Workload("NRT night, compression 1", 1000, "nrt", {"sleep.compression": 1}),
    Workload("SRTT night, from its middle", 200, "srtt", slept=60_000),
    Workload("NRT wake replay", 10, "nrt", asleep=False, slept=5000),
    Workload("SRTT wake replay", 100, "srtt", asleep=False, slept=120_000),
    *(
        Workload(f"NRT night, compression {c}", 5, "nrt", {"sleep.compression": c})
        for c in (20, 160, 320, 640)
    ),
    Workload("NRT night, initial weights × 30", 5, "nrt", STRONG),
    Workload("NRT night, learned weights × 30", 5, "nrt", slept=5000, gain=30),
    Workload("NRT wake replay, learned weights × 30", 5, "nrt", asleep=False, slept=5000, gain=30),
    Workload(
        "NRT night, compression 640, initial weights × 30",
        5,
        "nrt",
        STRONG | {"sleep.compression": 640},
    ),
]
