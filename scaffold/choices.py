"""Turn the arguments of `run`, `sweep` and `fit` into a request.

Names become classes, and files become settings.
"""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from scaffold.builtin import LEARNERS, PROTOCOLS
from scaffold.core.errors import InputError, unknown
from scaffold.core.learner import Function, Learner
from scaffold.core.settings.files import read_model
from scaffold.core.settings.schema import Schema
from scaffold.core.settings.section import Flat, flatten, under, without
from scaffold.core.settings.tables import Table, read_table
from scaffold.core.task import Task
from scaffold.running.request import Request

type Protocol = str | type[Task]
type AnyLearner = str | type[Learner] | Learner | Callable[..., Any]


class Choices(NamedTuple):
    """A request, and where its settings came from."""

    request: Request
    explicit: Flat  # what was set one by one, and not by a file
    provenance: Flat  # of the model file, if a run saved it


def build_request(
    protocol: Protocol,
    *,
    vary: Mapping[str, Any] | None = None,
    ranges: Mapping[str, str] | None = None,
    points: int | None = None,
    indices: bool | None = None,
    design: Table | None = None,
    learners: Iterable[AnyLearner] | AnyLearner | None = None,
    conditions: Iterable[str] | None = None,
    subjects: int | None = None,
    seed: int | None = None,
    engine: str | None = None,
    model: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    data: pd.DataFrame | None = None,
) -> Choices:
    """Build a request from the arguments of `scaffold.sweep`. None is as if left out.

    Later layers win: the model file, the settings of `Learner` instances, `settings`, and the
    other arguments.
    """
    from_file = read_model(model) if model else {}
    explicit = flatten(settings or {})
    learners_by_name, from_instances = _read_learners(learners)
    if isinstance(conditions, Iterable) and not isinstance(conditions, str):
        conditions = list(conditions)
    explicit |= _given_settings(
        "run",
        conditions=conditions,
        subjects=subjects,
        seed=seed,
        engine=engine,
        learners=None if learners is None else list(learners_by_name),
    )

    chosen = without(from_file, "provenance.") | from_instances | explicit
    chosen |= {f"vary.{axis}": values for axis, values in (vary or {}).items()}
    chosen |= {f"ranges.{axis}": text for axis, text in (ranges or {}).items()}
    chosen |= _given_settings("sampling", points=points, indices=indices)

    schema = _build_schema(protocol, learners_by_name.values(), data)
    if design is not None:
        chosen = without(chosen, "design.") | _design_columns(design, schema)
    return Choices(Request(schema, chosen), explicit, under(from_file, "provenance."))


def _given_settings(group: str, **values: Any) -> Flat:
    """Return the values that are not None, under their keys in `group`."""
    return {f"{group}.{name}": value for name, value in values.items() if value is not None}


def _read_learners(learners: Any) -> tuple[dict[str, type[Learner] | None], Flat]:
    """Return each learner's class by name, and the settings of any that were given as instances.

    An unknown name has None for its class. The request refuses it later.
    """
    classes: dict[str, type[Learner] | None] = {}
    given_by_name: dict[str, Any] = {}
    from_instances: Flat = {}
    for given in _as_list(learners):
        if isinstance(given, str):
            name = given
            learner = LEARNERS.get(name)
        else:
            learner = _class_of(given)
            name = learner.name
        earlier = given_by_name.get(name, given)
        if earlier is not given and earlier != given:
            raise InputError(f"Two learners are called {name!r}. Give yours a name of its own.")
        given_by_name[name] = given
        classes[name] = learner
        if isinstance(given, Learner):
            from_instances |= _instance_settings(given)
    return classes, from_instances


def _instance_settings(learner: Learner) -> Flat:
    """Return the settings that an instance was made with, refusing one that has other state."""
    if learner.__pydantic_private__ != learner.model_construct().__pydantic_private__:
        name = type(learner).name
        raise InputError(f"Only the settings of {name} reach its jobs: make the rest so.")
    return learner.qualified(flatten(learner.model_dump(exclude_unset=True)))


def _build_schema(
    protocol: Protocol, learners: Iterable[type[Learner] | None], data: pd.DataFrame | None
) -> Schema:
    """Collect the settings of the protocol, the built-in learners and the user's own."""
    task = task_for(protocol)
    built_in = LEARNERS.values()
    user_learners = [
        learner for learner in learners if learner is not None and learner not in built_in
    ]
    csv = "" if data is None else _as_csv(data, task)
    return Schema(task, built_in, user_learners, csv)


def _as_csv(data: pd.DataFrame, task: type[Task]) -> str:
    """Write a table as its file would have it, so that both give the same result."""
    if not task.takes_data:
        raise InputError(f"data= is for the sequence protocol; {task.name} makes its own trials.")
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"data= takes a pandas DataFrame, not {type(data).__name__}. For a file, set task.file."
        )
    # An index with a name, such as participant, is a column that was set aside.
    levels = [name for name in data.index.names if name is not None and name not in data.columns]
    table = data.reset_index(levels) if levels else data
    names = [str(name).strip() for name in table.columns]
    if table.empty or table.columns.nlevels > 1 or len(set(names)) < len(names):
        raise InputError("data= needs at least one row, and one name of its own for each column.")
    return table.to_csv(index=False, lineterminator="\n")


def _design_columns(design: Table, schema: Schema) -> Flat:
    """Read a design into `design.*` settings, with a list of values for each axis."""
    rows = read_table(design, "design", schema.fields)
    columns: Flat = {}
    for where, row in rows.items():
        for axis, cell in row.items():
            if isinstance(cell, str) and not cell:
                raise InputError(f"{where} has no value for {axis}.")
            without_spaces = "".join(axis.split())
            columns.setdefault(f"design.{without_spaces}", []).append(cell)
    return columns


def task_for(protocol: Protocol) -> type[Task]:
    """Return the task class that a protocol names, or is."""
    if isinstance(protocol, type) and issubclass(protocol, Task):
        return protocol
    if not isinstance(protocol, str) or protocol not in PROTOCOLS:
        raise unknown("protocol", str(protocol), PROTOCOLS)
    return PROTOCOLS[protocol]


def _as_list(learners: Any) -> list[Any]:
    """List the learners, whether given as one, as several, or as names between commas."""
    if learners is None:
        return []
    if isinstance(learners, str):
        return [name.strip() for name in learners.split(",")]
    if isinstance(learners, Learner) or not np.iterable(learners):
        return [learners]
    # `str` makes plain strings of NumPy's.
    return [str(learner) if isinstance(learner, str) else learner for learner in learners]


def _class_of(given: Any) -> type[Learner]:
    """Return the class of a learner that is given as an instance, a class or a function."""
    if isinstance(given, Learner):
        return type(given)
    if isinstance(given, type) and issubclass(given, Learner):
        return given
    if not callable(given):
        raise InputError(f"{given!r} is no learner: give a name, a Learner class or a function.")
    return Function.wrap(given)
