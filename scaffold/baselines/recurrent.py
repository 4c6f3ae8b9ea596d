"""What the naive and the chunked RNN share as learners."""

from typing import Any

from scaffold.baselines.network import Start
from scaffold.core.learner import Cost, Learner
from scaffold.core.schedule import Schedule
from scaffold.core.settings.section import Flat, without
from scaffold.core.settings.shared import Settings
from scaffold.core.task import Task
from scaffold.tasks.srtt import Srtt, SrttTransfer

# Bounds and descriptions of the settings that both RNNs have.
UNITS: dict[str, Any] = {"ge": 1, "le": 1024}
WINDOW: dict[str, Any] = {"ge": 1, "le": 1000}
RATE: dict[str, Any] = {"ge": 0, "le": 10}
CLIP = "Largest norm of a gradient; 0 is no limit"
START = (
    "State that a window starts from: zero, the last window's final one, "
    "or the one aligned with its first item"
)


class Recurrent(Learner):
    """A ReLU Elman network that predicts each token, then takes a step of gradient descent."""

    units: int
    window: int
    start: Start
    rate: float
    momentum: float
    clip: float

    @classmethod
    def defaults(cls, task: Task, chosen: Flat) -> Flat:
        """Lengthen the SRTT, because the RNNs need the long streams of Dey et al."""
        if isinstance(task, SrttTransfer):
            return {"task.training": 40_000, "task.retest": 100_000, "task.novel": 140_000}
        if isinstance(task, Srtt):
            return {"task.training": 40_000, "task.retest": 200_000}
        return {}

    def own_values_but(self, schedule: Schedule, settings: Settings, unused: list[str]) -> Flat:
        """Return this learner's settings, without the `unused` and any that the task ignores."""
        if schedule.cue is not None:  # an episode is read whole, from a zero state
            unused = [*unused, "window", "start"]
        return without(self.own_values(settings), *(f"{self.prefix}.{name}" for name in unused))

    def training_cost(
        self, schedule: Schedule, settings: Settings, layers: int, replays: int
    ) -> Cost:
        """Estimate the time and memory needed to train on every trial and replay."""
        weights = self.units * (self.units * (2 * layers - 1) + 2 * len(schedule.tokens))
        steps = (schedule.cue or self.window) + 1  # the update costs about as much as a step
        seconds = (schedule.trials + replays) * (5e-7 + 1e-10 * weights * steps)
        base_cost = Learner.cost(self, schedule, settings)
        return base_cost._replace(seconds=2e-3 + seconds, memory=base_cost.memory + 24 * weights)
