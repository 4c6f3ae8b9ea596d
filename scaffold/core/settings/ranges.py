"""A setting's range, written `log:5:640`, and quasi-random points within several."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self, get_args

import numpy as np
import scipy
from numpy.typing import ArrayLike

from scaffold.core.errors import InputError
from scaffold.core.schedule import Array
from scaffold.core.settings.grid import MAX_POINTS
from scaffold.core.settings.section import Flat, Section, plain_type, setting


class Sampling(Section):
    """How a sweep samples its ranges."""

    points: int = setting(..., "Quasi-random points", ge=1, le=MAX_POINTS)
    indices: bool = setting(True, "Add the points that Sobol' indices need")

    def size(self, ranges: int) -> int:
        """Return how many points are simulated for this number of ranges."""
        return self.points * (ranges + 2 if self.indices else 1)


@dataclass(frozen=True)
class Range:
    """Maps the unit interval to a setting's values. Each whole number gets a stretch of it."""

    low: float
    high: float
    log: bool
    integer: bool

    @classmethod
    def parse(cls, axis: str, text: Any, types: Sequence[Any]) -> Self:
        """Read `lin:LOW:HIGH` or `log:LOW:HIGH`, for an axis whose settings have `types`."""
        number_types = [_number_type(annotation) for annotation in types]
        if None in number_types:
            raise InputError(f"{axis} is not a number, so it has no range. List it in a design.")
        try:
            spacing, *ends = (part.strip() for part in text.split(":"))
            low, high = map(float, ends)
            is_finite = abs(low) < 1e100 and abs(high) < 1e100
            if spacing not in ("lin", "log") or not is_finite:
                raise ValueError
        except ValueError, AttributeError:
            raise InputError(
                f"{axis} = {text!r} is no range. Write lin:LOW:HIGH or log:LOW:HIGH."
            ) from None
        if low >= high:
            raise InputError(f"The range {axis} = {text} is empty: LOW must be below HIGH.")
        if spacing == "log" and low <= 0:
            raise InputError(f"The range {axis} = {text} is logarithmic, so LOW must be above 0.")
        integer = int in number_types
        if integer and not (low.is_integer() and high.is_integer()):
            raise InputError(f"{axis} is a whole number, so the ends of {text} must be too.")
        return cls(low, high, log=spacing == "log", integer=integer)

    def __str__(self) -> str:
        return f"{'log' if self.log else 'lin'}:{self.low:.15g}:{self.high:.15g}"

    def at(self, place: float) -> Any:
        """Return the value at a place from 0 to 1, to six digits as on a grid."""
        low = self.low
        # One more, so that the highest whole number gets its stretch too.
        high = self.high + 1 if self.integer else self.high
        value = low * (high / low) ** place if self.log else low + (high - low) * place
        rounded = value // 1 if self.integer else float(f"{value:.6g}")
        clipped = min(max(rounded, self.low), self.high)
        return int(clipped) if self.integer else clipped

    def place(self, values: ArrayLike) -> Array:
        """Return how far along the range these values lie, from 0 to 1."""
        scale: Any = np.log if self.log else np.asarray
        return (scale(values) - scale(self.low)) / (scale(self.high) - scale(self.low))


def point_at(ranges: dict[str, Range], places: Array) -> Flat:
    """Return the settings at a point of the unit cube, which has one place for each range."""
    return {axis: ranges[axis].at(float(place)) for axis, place in zip(ranges, places, strict=True)}


def quasi_random(count: int, dimensions: int, seed: int) -> Array:
    """Return the first points of a scrambled Sobol' sequence, so a larger count keeps them."""
    sequence = scipy.stats.qmc.Sobol(dimensions, rng=seed)
    exponent = (count - 1).bit_length()  # of the smallest power of 2 that is enough
    return sequence.random_base2(exponent)[:count]


def sample(ranges: dict[str, Range], sampling: Sampling, seed: int) -> dict[str, list[Any]]:
    """Return a quasi-random design within the ranges, as a column of values for each."""
    if sampling.indices:
        places = _saltelli_design(sampling.points, len(ranges), seed)
    else:
        places = quasi_random(sampling.points, len(ranges), seed)
    design = {}
    for axis, column in zip(ranges, places.T.tolist(), strict=True):
        design[axis] = [ranges[axis].at(place) for place in column]
    return design


def _saltelli_design(blocks: int, dimensions: int, seed: int) -> Array:
    """Return the points of the unit cube that Sobol' indices need, as (point, dimension).

    A block has two independent points A and B, and then for each setting, A with B's value of it.
    """
    if blocks < 2 or blocks.bit_count() != 1:
        raise InputError(
            f"Sensitivity indices need --points to be a power of 2, such as "
            f"{2 ** blocks.bit_length():,}. For exactly {blocks:,} points and no indices, add "
            "--no-indices (in Python, indices=False)."
        )
    pairs = quasi_random(blocks, 2 * dimensions, seed)
    point_a, point_b = np.split(pairs[:, None], 2, axis=-1)
    from_b = np.vstack([np.zeros(dimensions), np.ones(dimensions), np.eye(dimensions)])
    return np.where(from_b, point_b, point_a).reshape(-1, dimensions)


def _number_type(annotation: Any) -> type | None:
    """Return float, int or None for neither, looking inside unions such as that of `dt_ms`."""
    if annotation in (int, float):
        return annotation
    members = [_number_type(plain_type(member)) for member in get_args(annotation)]
    if float in members:
        return float
    if int in members:
        return int
    return None
