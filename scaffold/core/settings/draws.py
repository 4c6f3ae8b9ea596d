"""Settings that are drawn anew for each subject, written as `lognormal(0.005, 0.3)`."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from scaffold.core.errors import InputError
from scaffold.core.seeds import Subject

DISTRIBUTIONS: dict[str, Callable[[np.random.Generator, float, float], float]] = {
    "normal": lambda rng, mean, sd: rng.normal(mean, sd),
    "lognormal": lambda rng, median, log_sd: rng.lognormal(math.log(median), log_sd),
    "uniform": lambda rng, low, high: rng.uniform(low, high),
    "loguniform": lambda rng, low, high: math.exp(rng.uniform(math.log(low), math.log(high))),
}
CALL = re.compile(rf"\s*({'|'.join(DISTRIBUTIONS)}|choice)\((.*)\)\s*")


def is_drawn(value: Any) -> bool:
    return isinstance(value, str) and CALL.fullmatch(value) is not None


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
    except (ValueError, OverflowError):
        raise InputError(
            f"{key} = {text!r} is no distribution. Write normal(mean, sd), "
            "lognormal(median, sd of the log), uniform(low, high), loguniform(low, high) "
            "or choice(a, b, ...)."
        ) from None
