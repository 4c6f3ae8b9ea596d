"""Numbers that come with a unit, at the boundary. Inside, every time is plain milliseconds."""

from typing import Any

import numpy as np

from scaffold.core.errors import InputError

SECONDS = {"ms": 1e-3, "s": 1.0}


def plain(value: Any, name: str) -> Any:
    """Convert a Brian2 quantity to plain numbers in the unit that `name` ends in.

    Any other quantity is refused, since NumPy would silently drop its unit.
    """
    if isinstance(value, list | tuple):
        return [plain(element, name) for element in value]
    if isinstance(value, dict):
        return {key: plain(element, name) for key, element in value.items()}
    unit = name.rpartition("_")[2]
    if type(value).__module__.startswith("brian2"):
        import brian2

        if unit in SECONDS and brian2.have_same_dimensions(value, brian2.second):
            return np.round(np.asarray(value) / SECONDS[unit], 12)
        if brian2.is_dimensionless(value):
            return np.asarray(value)
    elif not _has_unit(value):
        return value
    wanted = f"a number of {unit}, or a Brian2 time" if unit in SECONDS else "a plain number"
    raise InputError(f"{name} has the wrong unit: give {wanted}.")


def _has_unit(value: Any) -> bool:
    """Tell whether a value is another library's quantity, or a NumPy duration."""
    if hasattr(value, "units") or hasattr(value, "unit"):
        return True
    return isinstance(value, np.generic | np.ndarray) and value.dtype.kind == "m"
