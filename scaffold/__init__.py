"""A simulator of sleep-dependent sequence learning."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scaffold.api import prepare, run, sweep
    from scaffold.errors import InputError
    from scaffold.export import to_neo
    from scaffold.result import Result, load
    from scaffold.schedule import Probe, Record, Schedule, Sleep, Wake
    from scaffold.settings.section import setting
    from scaffold.spiking.tempotron import Patterns, Tempotron
    from scaffold.tasks.base import StreamTask, Task

__version__ = "0.1.0"

__all__ = [
    "InputError", "Patterns", "Probe", "Record", "Result", "Schedule", "Sleep", "StreamTask",
    "Task", "Tempotron", "Wake", "load", "prepare", "run", "setting", "sweep", "to_neo",
]  # fmt: skip

_HOMES = {
    "api": ("prepare", "run", "sweep"),
    "errors": ("InputError",),
    "export": ("to_neo",),
    "result": ("Result", "load"),
    "schedule": ("Probe", "Record", "Schedule", "Sleep", "Wake"),
    "settings.section": ("setting",),
    "spiking.tempotron": ("Patterns", "Tempotron"),
    "tasks.base": ("StreamTask", "Task"),
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `scaffold --help` and workers start quickly."""
    if name in ("plots", "statistics"):
        return import_module(f"scaffold.{name}")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"scaffold.{module}"), name)
    raise AttributeError(f"module 'scaffold' has no attribute {name!r}")
