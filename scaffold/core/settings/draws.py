"""Settings that are drawn anew for each subject, written as `lognormal(0.005, 0.3)`."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from scaffold.core.errors import InputError
from scaffold.core.seeds import Subject
from scaffold.core.settings.section import Flat

DISTRIBUTIONS: dict[str, Callable[[np.random.Generator, float, float], float]] = {
    "normal": lambda rng, mean, sd: rng.normal(mean, sd),
    "lognormal": lambda rng, median, log_sd: rng.lognormal(math.log(median), log_sd),
    "uniform": lambda rng, low, high: rng.uniform(low, high),
    "loguniform": lambda rng, low, high: math.exp(rng.uniform(math.log(low), math.log(high))),
}
CALL = re.compile(rf"\s*({'|'.join(DISTRIBUTIONS)}|choice)\((.*)\)\s*")
PARAMETERS = ("centre", "spread")  # a sweep or a fit varies them as KEY.centre and KEY.spread


def is_drawn(value: Any) -> bool:
    """Tell whether a setting's value names a distribution."""
    return isinstance(value, str) and CALL.fullmatch(value) is not None


def parameter_of(key: str) -> str:
    """Return the setting whose centre or spread this key names, or "" if it names neither."""
    stem, _, name = key.rpartition(".")
    return stem if name in PARAMETERS else ""


def reshaped(key: str, text: str, point: Flat) -> str:
    """Rewrite a distribution with the centre and the spread that `point` gives it, if any."""
    centre, spread = (point.get(f"{key}.{parameter}") for parameter in PARAMETERS)
    if centre is None and spread is None:
        return text
    name, arguments = _parse(text)
    if name not in ("normal", "lognormal") or len(arguments) != 2:
        raise InputError(
            f"{key} = {text!r} has no centre and spread to vary. Draw it from normal(mean, sd) "
            "or lognormal(median, sd of the log)."
        )
    if centre is None:
        centre = arguments[0]
    if spread is None:
        spread = arguments[1]
    return f"{name}({centre}, {spread})"


def draw(key: str, text: str, subject: Subject, integer: bool) -> Any:
    """Draw this subject's value, which is the same in every condition and at every grid point."""
    name, arguments = _parse(text)
    rng = subject.rng(f"draw {key}")
    if name == "choice":
        return arguments[rng.integers(len(arguments))]
    try:
        first, second = map(float, arguments)
        value = DISTRIBUTIONS[name](rng, first, second)
        return round(value) if integer else value
    except ValueError, OverflowError:
        raise InputError(
            f"{key} = {text!r} is no distribution. Write normal(mean, sd), "
            "lognormal(median, sd of the log), uniform(low, high), loguniform(low, high) "
            "or choice(a, b, ...)."
        ) from None


def _parse(text: str) -> tuple[str, list[str]]:
    """Split a distribution into its name and its arguments."""
    name, arguments = CALL.findall(text)[0]
    return name, [argument.strip() for argument in arguments.split(",")]
