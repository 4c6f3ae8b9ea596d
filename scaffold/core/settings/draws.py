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
    return isinstance(value, str) and CALL.fullmatch(value) is not None


def parameter_of(key: str) -> str:
    """The setting whose centre or spread this key would be; empty if it is neither."""
    stem, _, name = key.rpartition(".")
    return stem if name in PARAMETERS else ""


def reshaped(key: str, text: str, point: Flat) -> str:
    """The distribution with the centre and the spread that the point gives it, if any."""
    given = [point.get(f"{key}.{name}") for name in PARAMETERS]
    if given == [None, None]:
        return text
    name, listed = CALL.findall(text)[0]
    if name not in ("normal", "lognormal") or listed.count(",") != 1:
        raise InputError(
            f"{key} = {text!r} has no centre and spread to vary. Draw it from normal(mean, sd) "
            "or lognormal(median, sd of the log)."
        )
    pairs = zip(listed.split(","), given, strict=True)
    return "{}({}, {})".format(name, *(old.strip() if new is None else new for old, new in pairs))


def draw(key: str, text: str, subject: Subject, integer: bool) -> Any:
    """This subject's value, the same in every condition and at every grid point."""
    name, listed = CALL.findall(text)[0]
    arguments, rng = [part.strip() for part in listed.split(",")], subject.rng(f"draw {key}")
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
