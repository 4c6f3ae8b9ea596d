"""The base of every group of settings."""

import re
from contextlib import suppress
from pathlib import PurePath
from types import NoneType
from typing import Annotated, Any, TypeAliasType, get_args, get_origin

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from scaffold.core.units import plain

type Flat = dict[str, Any]  # values by `group.name`, which layer like dictionaries


class Section(BaseModel):
    """Bounded, read-only settings."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _interpret(cls, value: Any, info: ValidationInfo) -> Any:
        """Convert a value as people type it to a form that pydantic reads as they mean it."""
        name = str(info.field_name)
        wanted = plain_type(cls.model_fields[name].annotation)
        value = plain(value, name)
        if isinstance(value, np.generic | np.ndarray):
            value = value.tolist()
        if isinstance(value, str) and value == "None" and NoneType in get_args(wanted):
            return None
        if isinstance(value, PurePath):
            return str(value)
        if isinstance(value, bool) and wanted in (int, float):
            return str(value)  # or it would pass for 0 or 1
        if isinstance(value, str) and get_origin(wanted) is tuple:
            return [part.strip(" '\"") for part in value.strip(" []").split(",") if part.strip()]
        if isinstance(value, str) and wanted is int and "e" in value.lower():
            with suppress(ValueError):  # pydantic takes 1e5 for a whole number, but not "1e5"
                return float(value)
        return value


def setting(default: Any, meaning: str, *, paper: bool = False, **bounds: Any) -> Any:
    """Declare a setting of a task or a learner.

    Args:
        default: Its value unless the user gives another.
        meaning: A few words for `scaffold settings` and for error messages.
        paper: Whether the default comes from a source paper.
        bounds: Pydantic's limits, such as `gt=0` or `le=1`.

    Example:
        >>> memory: float = setting(0.9, "What is left of a count after one use", gt=0, le=1)
    """
    return Field(default, description=meaning, json_schema_extra={"paper": paper}, **bounds)


def plain_type(annotation: Any) -> Any:
    """Return the type behind any alias and bounds, as in `type Rate = Annotated[float, ...]`."""
    if isinstance(annotation, TypeAliasType):
        return plain_type(annotation.__value__)
    if get_origin(annotation) is Annotated:
        return plain_type(get_args(annotation)[0])
    return annotation


def hyphenated(kind: type) -> str:
    """Return a class's name as commands spell it: `chunked-rnn` for ChunkedRnn."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", kind.__name__).lower()


def flatten(nested: Any, prefix: str = "") -> Flat:
    """Turn nested dictionaries into one, whose keys are joined by dots."""
    flat: Flat = {}
    for key, value in nested.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def under(flat: Flat, prefix: str) -> Flat:
    """Return the values whose keys start with `prefix`, and take it off their keys."""
    return {key.removeprefix(prefix): flat[key] for key in flat if key.startswith(prefix)}


def without(flat: Flat, *prefixes: str) -> Flat:
    """Return the values whose keys start with none of the prefixes."""
    return {key: value for key, value in flat.items() if not key.startswith(prefixes)}
