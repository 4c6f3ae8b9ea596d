"""Settings as flat `section.key` values, which layer like dictionaries and are checked once."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import PurePath
from typing import Any, TypeVar, get_origin

import numpy as np
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from scaffold.errors import InputError, unknown
from scaffold.settings.model import Settings
from scaffold.settings.section import Section

Flat = dict[str, Any]
S = TypeVar("S", bound=Section)

CONSTANT = "brian2.constants."
BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}


def flatten(nested: Mapping[str, Any], prefix: str = "") -> Flat:
    flat: Flat = {}
    for key, value in nested.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def under(flat: Flat, prefix: str) -> Flat:
    """The values whose keys start with `prefix`, without it."""
    return {key.removeprefix(prefix): flat[key] for key in flat if key.startswith(prefix)}


def values(settings: Settings) -> Flat:
    return flatten(settings.model_dump(serialize_as_any=True))


def differing(flat: Flat, others: Iterable[Flat]) -> set[str]:
    """The keys for which any of the others has another value."""
    return {key for other in others for key in flat if other[key] != flat[key]}


@cache
def fields(task: type[Section]) -> dict[str, FieldInfo]:
    """Every setting of a protocol."""
    found: dict[str, FieldInfo] = {}
    for name, field in Settings.model_fields.items():
        section = task if name == "task" else type(field.default)
        if issubclass(section, Section):
            found |= {f"{name}.{key}": inner for key, inner in section.model_fields.items()}
        else:
            found[name] = field
    del found[CONSTANT[:-1]]
    return found


def type_of(key: str, task: type[Section]) -> Any:
    """A setting's type. Raises if there is no such setting."""
    if key.startswith(CONSTANT) and key.removeprefix(CONSTANT).isidentifier():
        return float
    if key not in fields(task):
        same_ending = [name for name in fields(task) if name.endswith(f".{key}")]
        raise unknown("setting", key, same_ending or fields(task))
    return fields(task)[key].annotation


def tidy(key: str, value: Any, task: type[Section]) -> Any:
    """A value as people type it, in a form that pydantic reads as they mean it."""
    wanted = type_of(key, task)
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, bool) and wanted in (int, float):
        return str(value)  # or it would pass for 0 or 1
    if isinstance(value, str) and get_origin(wanted) is tuple:
        return [part.strip(" '\"") for part in value.strip(" []").split(",") if part.strip()]
    if isinstance(value, str) and wanted is int and "e" in value.lower():
        with suppress(ValueError):
            return float(value)
    return value


def resolve(task: type[Section], flat: Flat) -> Settings:
    """Check every value, and fill in the rest from the defaults."""
    nested: dict[str, Any] = {"task": resolve_task(task, flat)}
    for key, value in flat.items():
        if not key.startswith("task."):
            value, section, (*path, name) = tidy(key, value, task), nested, key.split(".")
            for part in path:
                section = section.setdefault(part, {})
            section[name] = value
    return _validate(Settings, nested, "", task)


def resolve_task(task: type[S], flat: Flat) -> S:
    own = {key: tidy(f"task.{key}", value, task) for key, value in under(flat, "task.").items()}
    return _validate(task, own, "task.", task)


def allowed(field: FieldInfo) -> str:
    """A setting's range in words; empty if it has none."""
    limits = [
        f"{words} {getattr(rule, name):g}"
        for name, words in BOUNDS.items()
        for rule in field.metadata
        if hasattr(rule, name)
    ]
    return " and ".join(limits)


def _validate(section: type[S], given: dict[str, Any], prefix: str, task: type[Section]) -> S:
    try:
        return section.model_validate(given)
    except ValidationError as errors:
        error = errors.errors()[0]
    if not error["loc"]:  # a rule about several settings, which words its own message
        raise InputError(error["msg"].removeprefix("Value error, ").rstrip(".") + ".")
    key = prefix + ".".join(map(str, error["loc"]))
    key = next((name for name in fields(task) if f"{key}.".startswith(f"{name}.")), key)
    message = f"{key} = {error['input']!r} is not allowed. {error['msg']}."
    if field := fields(task).get(key):
        limits = allowed(field)
        message += f" ({field.description}{': ' if limits else ''}{limits}.)"
    raise InputError(message)
