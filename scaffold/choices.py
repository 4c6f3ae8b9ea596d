"""A protocol's settings, given what the user chose."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scaffold.errors import unknown
from scaffold.learners import MODULES
from scaffold.settings import layers
from scaffold.settings.files import read_model, to_toml
from scaffold.settings.layers import Flat
from scaffold.settings.model import Settings
from scaffold.tasks.base import Task
from scaffold.tasks.protocols import PROTOCOLS


def task_for(protocol: str | type[Task]) -> type[Task]:
    if isinstance(protocol, type) and issubclass(protocol, Task):
        return protocol
    if not isinstance(protocol, str) or protocol not in PROTOCOLS:
        raise unknown("protocol", str(protocol), PROTOCOLS)
    return PROTOCOLS[protocol]


def gather(model: str | Path | None, settings: Mapping[str, Any]) -> Flat:
    return (read_model(model) if model else {}) | layers.flatten(settings)


def settings_for(
    protocol: str | type[Task], chosen: Flat | None = None, learner: str = "spiking"
) -> Settings:
    """The defaults, then the protocol's own for this learner, then the chosen values."""
    task, chosen = task_for(protocol), chosen or {}
    return layers.resolve(
        task, layers.resolve_task(task, chosen).defaults(learner, chosen) | chosen
    )


def settings_toml(
    protocol: str, learner: str, model: str | None, settings: Mapping[str, Any]
) -> str:
    if learner not in MODULES:
        raise unknown("learner", learner, MODULES)
    chosen = {"run.learners": [learner]} | gather(model, settings)
    own = layers.values(settings_for(protocol, chosen, learner))
    # A file made from this must not pin one learner's stream lengths on the others.
    others = [layers.values(settings_for(protocol, chosen, name)) for name in MODULES]
    return to_toml(own, task_for(protocol), layers.differing(own, others))
