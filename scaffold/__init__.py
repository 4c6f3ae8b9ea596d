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

# Searched in order, the lightest first.
_MODULES = (
    "errors", "schedule", "settings.section", "tasks.base", "spiking.tempotron", "result", "api",
    "export",
)  # fmt: skip


def __getattr__(name: str) -> Any:
    """Import on first use, so that `scaffold --help` and workers start quickly."""
    if name in __all__:
        for module in _MODULES:
            if found := getattr(import_module(f"scaffold.{module}"), name, None):
                return found
    raise AttributeError(f"module 'scaffold' has no attribute {name!r}")
