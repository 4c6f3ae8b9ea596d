"""Numbers that come with a unit, at the boundary. Inside, every time is plain milliseconds."""

from typing import Any

import numpy as np

from scaffold.core.errors import InputError

SECONDS = {"ms": 1e-3, "s": 1.0}


def plain(value: Any, name: str) -> Any:
    """A Brian2 quantity in the unit that `name` ends in. NumPy would silently drop the unit."""
    if isinstance(value, list | tuple):
        return [plain(each, name) for each in value]
    if isinstance(value, dict):
        return {key: plain(each, name) for key, each in value.items()}
    unit = name.rpartition("_")[2]
    if type(value).__module__.startswith("brian2"):
        import brian2

        if unit in SECONDS and brian2.have_same_dimensions(value, brian2.second):
            return np.round(np.asarray(value) / SECONDS[unit], 12)
        if brian2.is_dimensionless(value):
            return np.asarray(value)
    elif not (hasattr(value, "units") or hasattr(value, "unit") or _is_duration(value)):
        return value
    wanted = f"a number of {unit}, or a Brian2 time" if unit in SECONDS else "a plain number"
    raise InputError(f"{name} has the wrong unit: give {wanted}.")


def _is_duration(value: Any) -> bool:
    return isinstance(value, np.generic | np.ndarray) and value.dtype.kind == "m"
