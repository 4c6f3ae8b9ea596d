"""A simulator of sleep-dependent sequence learning.

Start with `run`, `sweep`, `fit` and `load`; `settings` lists what can be changed. To extend it,
derive from `Task`, `Learner`, `Readout` or `ReplaySource`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scaffold import plots, statistics
    from scaffold.api import fit, load, prepare, run, settings, sweep
    from scaffold.core.errors import InputError
    from scaffold.core.learner import Cost, Learner
    from scaffold.core.schedule import Probe, Record, Schedule, Sleep, Wake
    from scaffold.core.settings.section import setting
    from scaffold.core.task import StreamTask, Task
    from scaffold.results.fit import Fit
    from scaffold.results.result import Result
    from scaffold.spiking.learner import Spiking
    from scaffold.spiking.readout.base import Readout
    from scaffold.spiking.readout.tempotron import Patterns, Tempotron
    from scaffold.spiking.recording.export import to_neo
    from scaffold.spiking.replay.memories import Experience
    from scaffold.spiking.replay.source import Replays, ReplaySource

__version__ = "0.3.0.dev0"

_HOMES = {
    "api": ("Result", "fit", "load", "prepare", "run", "settings", "sweep"),
    "core.errors": ("InputError",),
    "core.learner": ("Cost", "Learner"),
    "core.schedule": ("Probe", "Record", "Schedule", "Sleep", "Wake"),
    "core.settings.section": ("setting",),
    "core.task": ("StreamTask", "Task"),
    "results.fit": ("Fit",),
    "spiking.recording.export": ("to_neo",),
    "spiking.learner": ("Spiking",),
    "spiking.readout.base": ("Readout",),
    "spiking.readout.tempotron": ("Patterns", "Tempotron"),
    "spiking.replay.memories": ("Experience",),
    "spiking.replay.source": ("ReplaySource", "Replays"),
}
__all__ = ["plots", "statistics", *(name for names in _HOMES.values() for name in names)]


def __getattr__(name: str) -> Any:
    """Import on first use, so that `scaffold --help` and workers start quickly."""
    if name in ("plots", "statistics"):
        return import_module(f"scaffold.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"scaffold.{module}"), name)
    raise AttributeError(f"module 'scaffold' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
