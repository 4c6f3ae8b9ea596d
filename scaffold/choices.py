"""From the arguments of `run` and its kin to a request: names become classes, files settings."""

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
    request: Request
    explicit: Flat  # what was set one by one, and not by a file
    provenance: Flat  # of the model file, if a run saved it


def build_request(
    protocol: Protocol,
    vary: Mapping[str, Any] | None = None,
    learners: Iterable[AnyLearner] | AnyLearner | None = None,
    model: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    ranges: Mapping[str, str] | None = None,
    points: int | None = None,
    indices: bool | None = None,
    design: Table | None = None,
    data: pd.DataFrame | None = None,
    **cohort: Any,
) -> Choices:
    """`cohort` has the other `run.*` settings by name. None is as if left out."""
    from_file, explicit = read_model(model) if model else {}, flatten(settings or {})
    chosen = without(from_file, "provenance.")
    classes: dict[str, Any] = {}
    for given in _listed(learners):
        learner = LEARNERS.get(given, given) if isinstance(given, str) else _class_of(given)
        name = learner if isinstance(learner, str) else learner.name
        if name in classes and classes[name][0] is not given and classes[name][0] != given:
            raise InputError(f"Two learners are called {name!r}. Give yours a name of its own.")
        classes[name] = given, learner
        if isinstance(given, Learner):
            if given.__pydantic_private__ != given.model_construct().__pydantic_private__:
                raise InputError(f"Only the settings of {name} reach its jobs: make the rest so.")
            chosen |= given.qualified(flatten(given.model_dump(exclude_unset=True)))
    cohort["learners"] = None if learners is None else list(classes)
    if isinstance(conditions := cohort.get("conditions"), Iterable) and not isinstance(
        conditions, str
    ):
        cohort["conditions"] = list(conditions)
    explicit |= {f"run.{name}": value for name, value in cohort.items() if value is not None}
    chosen |= explicit | {f"vary.{axis}": values for axis, values in (vary or {}).items()}
    chosen |= {f"ranges.{axis}": text for axis, text in (ranges or {}).items()}
    sampling = {"sampling.points": points, "sampling.indices": indices}
    chosen |= {key: value for key, value in sampling.items() if value is not None}
    own = [c for _, c in classes.values() if not isinstance(c, str) and c not in LEARNERS.values()]
    task = task_for(protocol)
    schema = Schema(task, LEARNERS.values(), own, "" if data is None else _as_csv(data, task))
    if design is not None:
        chosen = without(chosen, "design.") | _columns(design, schema)
    return Choices(Request(schema, chosen), explicit, under(from_file, "provenance."))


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


def _columns(design: Table, schema: Schema) -> Flat:
    rows = read_table(design, "design", schema.fields)
    columns: Flat = {}
    for where, row in rows.items():
        for axis, cell in row.items():
            if isinstance(cell, str) and not cell:
                raise InputError(f"{where} has no value for {axis}.")
            columns.setdefault(f"design.{''.join(axis.split())}", []).append(cell)
    return columns


def task_for(protocol: Protocol) -> type[Task]:
    if isinstance(protocol, type) and issubclass(protocol, Task):
        return protocol
    if not isinstance(protocol, str) or protocol not in PROTOCOLS:
        raise unknown("protocol", str(protocol), PROTOCOLS)
    return PROTOCOLS[protocol]


def _listed(learners: Any) -> list[Any]:
    if isinstance(learners, str):
        return [name.strip() for name in learners.split(",")]
    if isinstance(learners, Learner) or not np.iterable(learners):
        return [] if learners is None else [learners]
    return [str(each) if isinstance(each, str) else each for each in learners]


def _class_of(given: Any) -> type[Learner]:
    if isinstance(given, Learner):
        return type(given)
    if isinstance(given, type) and issubclass(given, Learner):
        return given
    if not callable(given):
        raise InputError(f"{given!r} is no learner: give a name, a Learner class or a function.")
    return Function.wrap(given)
