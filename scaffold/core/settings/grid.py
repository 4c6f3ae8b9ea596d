"""The values that a sweep gives to a setting."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from scaffold.core.errors import InputError
from scaffold.core.settings.draws import is_drawn

MAX_POINTS = 100_000
RANGES: dict[str, Any] = {"lin": np.linspace, "log": np.geomspace}


def axis_values(axis: str, given: Any, types: Sequence[Any]) -> list[Any]:
    """Return the values of one axis of a grid.

    Args:
        axis: One key, or several joined by `+`.
        given: A list, `V1,V2,...`, `lin:FIRST:LAST:COUNT` or `log:FIRST:LAST:COUNT`.
        types: The types of the axis's settings.
    """
    if isinstance(given, str):
        spacing, colon, _ = given.strip().partition(":")
        if colon and spacing in RANGES:
            given = _spaced_values(axis, given, integer=int in types)
        else:
            given = [part.strip() for part in given.split(",") if part.strip()]
    return listed_values(axis, given)


def listed_values(axis: str, given: Any) -> list[Any]:
    """Return one value or several as a list, refusing an empty one and distributions."""
    listed = list(given) if np.iterable(given) and not isinstance(given, str) else [given]
    if not listed:
        raise InputError(f"{axis} is varied over an empty list. Give at least one value.")
    if any(map(is_drawn, listed)):
        raise InputError(f"{axis} is varied, so its values cannot be distributions.")
    return listed


def _spaced_values(axis: str, text: str, integer: bool) -> list[Any]:
    """Expand `lin:FIRST:LAST:COUNT` or `log:FIRST:LAST:COUNT`."""
    try:
        spacing, first, last, count = text.strip().split(":")
        ends = np.array([float(first), float(last)])
        is_finite = (abs(ends) < 1e100).all()
        suits_spacing = spacing == "lin" or ends.min() > 0
        if not (is_finite and suits_spacing and 1 <= int(count) <= MAX_POINTS):
            raise ValueError
    except ValueError:
        raise InputError(
            f"{axis} = {text!r} is no range. Write lin:FIRST:LAST:COUNT or log:FIRST:LAST:COUNT, "
            f"with finite ends (above 0 for log) and a count from 1 to {MAX_POINTS:,}."
        ) from None
    spaced = RANGES[spacing](*ends, int(count))
    if integer:
        return [round(value) for value in spaced]
    # Six digits, so that 80 on one grid is the same point as 80 on another.
    return [float(f"{value:.6g}") for value in spaced]
