"""The values that a sweep gives to a setting."""

from typing import Any, get_origin

import numpy as np

from scaffold.core.errors import InputError
from scaffold.core.settings.draws import is_drawn
from scaffold.core.settings.schema import Schema

MAX_POINTS = 100_000
RANGES: dict[str, Any] = {"lin": np.linspace, "log": np.geomspace}


def axis_values(axis: str, given: Any, schema: Schema) -> list[Any]:
    """From a list, `V1,V2,...`, `lin:FIRST:LAST:COUNT` or `log:FIRST:LAST:COUNT`.

    An axis is one key, or several joined by `+`.
    """
    types = [schema.type_of(key) for key in axis.split("+")]
    if "+run." in f"+{axis}" or any(get_origin(kind) is tuple for kind in types):
        raise InputError(f"{axis} cannot be varied: it is a list, or it says who takes part.")
    if not isinstance(given, str):
        listed = list(given) if np.iterable(given) else [given]
    elif given.strip().startswith(tuple(f"{name}:" for name in RANGES)):
        listed = _range(axis, given, integer=int in types)
    else:
        listed = [part.strip() for part in given.split(",") if part.strip()]
    if not listed:
        raise InputError(f"{axis} is varied over an empty list. Give at least one value.")
    if any(map(is_drawn, listed)):
        raise InputError(f"{axis} is varied, so its values cannot be distributions.")
    return listed


def _range(axis: str, text: str, integer: bool) -> list[Any]:
    try:
        spacing, first, last, count = text.strip().split(":")
        ends = np.array([float(first), float(last)])
        valid = (abs(ends) < 1e100).all() and (spacing == "lin" or ends.min() > 0)
        if not (valid and 1 <= int(count) <= MAX_POINTS):
            raise ValueError
    except ValueError:
        raise InputError(
            f"{axis} = {text!r} is no range. Write lin:FIRST:LAST:COUNT or log:FIRST:LAST:COUNT, "
            f"with finite ends (above 0 for log) and a count from 1 to {MAX_POINTS:,}."
        ) from None
    spaced = RANGES[spacing](*ends, int(count))
    # Six digits, so that 80 on one grid is the same point as 80 on another.
    return [round(value) if integer else float(f"{value:.6g}") for value in spaced]
