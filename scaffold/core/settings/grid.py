"""The values that a sweep gives to a setting."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scaffold.core.errors import InputError
from scaffold.core.settings.draws import is_drawn

MAX_POINTS = 100_000
RANGES: dict[str, Any] = {"lin": np.linspace, "log": np.geomspace}


def axis_values(axis: str, given: Any, types: Sequence[Any]) -> list[Any]:
    """From a list, `V1,V2,...`, `lin:FIRST:LAST:COUNT` or `log:FIRST:LAST:COUNT`.

    An axis is one key, or several joined by `+`. `types` are theirs.
    """
    if isinstance(given, str) and given.strip().startswith(tuple(f"{name}:" for name in RANGES)):
        given = _range(axis, given, integer=int in types)
    elif isinstance(given, str):
        given = [part.strip() for part in given.split(",") if part.strip()]
    return listed_values(axis, given)


def listed_values(axis: str, given: Any) -> list[Any]:
    listed = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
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
