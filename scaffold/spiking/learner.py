"""The spiking model as a learner."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from scaffold.core.learner import VIEWS, Case, Cost, Learner
from scaffold.core.schedule import Details, Record, Schedule
from scaffold.core.seeds import Subject
from scaffold.core.settings.section import Flat, Section, without
from scaffold.core.settings.shared import Settings
from scaffold.core.task import Task
from scaffold.spiking import checks, cost, defaults
from scaffold.spiking.brain import Brain
from scaffold.spiking.plan import time_step
from scaffold.spiking.readout.base import Readout, Tempotrons
from scaffold.spiking.recording import saved
from scaffold.spiking.replay.source import ReplaySource, Scripted
from scaffold.spiking.settings import (
    Brian2,
    Clock,
    Day,
    Hippocampus,
    Night,
    Prefrontal,
    Recording,
    Replay,
    Stdp,
)


class Spiking(Learner):
    """A hippocampus that learns in sleep, and a prefrontal readout that learns awake.

    To replace a part, derive from it and set `readout` to your own `Readout` class, or `source` to
    your own `ReplaySource` class.
    """

    readout: ClassVar[type[Readout]] = Tempotrons
    source: ClassVar[type[ReplaySource]] = Scripted
    groups: ClassVar[Mapping[str, type[Section]]] = {
        "": Clock,
        "hippocampus": Hippocampus,
        "replay": Replay,
        "stdp": Stdp,
        "sleep": Night,
        "wake": Day,
        "readout": Prefrontal,
        "record": Recording,
        "brian2": Brian2,
    }
    controls: ClassVar[Mapping[str, Flat]] = {
        "uncompressed": {"sleep.compression": 1.0},
        "shuffled": {"sleep.shuffle": True},
        "no-depression": {"stdp.a_minus": 0.0},
        "shuffled-weights": {"sleep.shuffle_weights": True},
    }
    switches: ClassVar[Mapping[str, str]] = checks.SWITCHES
    in_sweep: ClassVar[Flat] = {"record.subjects": 0, "record.snapshots": 1, "record.cohort": True}

    def learn(self, schedule: Schedule, settings: Settings, subject: Subject) -> Record:
        return Brain(schedule, settings, subject, self.readout, self.source).follow_schedule()

    @classmethod
    def defaults(cls, task: Task, chosen: Flat) -> Flat:
        return defaults.for_task(task, chosen)

    def reads(self, schedule: Schedule, settings: Settings) -> Flat:
        values = without(self.own_values(settings), "readout.") | self.readout.reads(settings)
        return checks.in_effect(values, schedule, settings)

    def inputs(self, settings: Settings) -> dict[str, str]:
        folder = settings.hippocampus.start_from
        return saved.fingerprint(folder) if folder else {}

    def check(self, schedule: Schedule, settings: Settings) -> None:
        checks.check_source(self.source, settings)
        checks.check(schedule, settings)

    def notices(self, schedule: Schedule, settings: Settings, chosen: Flat) -> Iterator[str]:
        return checks.notices(schedule, settings, chosen)

    def cost(self, schedule: Schedule, settings: Settings) -> Cost:
        return cost.estimate(schedule, settings, super().cost(schedule, settings))

    @classmethod
    def choose_engine(cls, every: Sequence[Settings], run: Sequence[Case], local: bool) -> str:
        return cost.choose_engine(every, run, local)

    def time_steps(self, settings: Settings) -> dict[str, float]:
        return {"sleep_dt_ms": time_step(settings, True), "wake_dt_ms": time_step(settings, False)}

    def keep_in_sweep(self, details: Details) -> Details:
        """Keep only the final weights by assembly."""
        return {
            "assemblies": {
                name: (dims, values[-1:] if dims[0] == "snapshot" else values)
                for name, (dims, values) in details["assemblies"].items()
            }
        }

    @classmethod
    def view(cls, result: Any) -> Any:
        return _recordings(result, cls.name)

    @classmethod
    def figures(cls, result: Any) -> dict[str, Callable[[Any], Any]]:
        from scaffold.spiking.figures import standard  # workers need no Matplotlib

        return standard(cls.view(result))


def _recordings(result: Any, learner: str | None = None) -> Any:
    """Return the view of a learner's weights and spikes; by default the first that has any."""
    from scaffold.spiking.recording.views import Recordings  # workers need no xarray

    return Recordings(result, learner)


VIEWS["assemblies"] = _recordings
