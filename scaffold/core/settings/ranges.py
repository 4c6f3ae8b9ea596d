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
        """`types` are those of the settings that `axis` joins."""
        kinds = [_number_type(kind) for kind in types]
        if None in kinds:
            raise InputError(f"{axis} is not a number, so it has no range. List it in a design.")
        try:
            spacing, *ends = (part.strip() for part in text.split(":"))
            low, high = map(float, ends)
            if spacing not in ("lin", "log") or not (abs(low) < 1e100 and abs(high) < 1e100):
                raise ValueError
        except ValueError, AttributeError:
            raise InputError(
                f"{axis} = {text!r} is no range. Write lin:LOW:HIGH or log:LOW:HIGH."
            ) from None
        if low >= high:
            raise InputError(f"The range {axis} = {text} is empty: LOW must be below HIGH.")
        if spacing == "log" and low <= 0:
            raise InputError(f"The range {axis} = {text} is logarithmic, so LOW must be above 0.")
        if int in kinds and (low % 1 or high % 1):
            raise InputError(f"{axis} is a whole number, so the ends of {text} must be too.")
        return cls(low, high, spacing == "log", int in kinds)

    def __str__(self) -> str:
        return f"{'log' if self.log else 'lin'}:{self.low:.15g}:{self.high:.15g}"

    def at(self, place: float) -> Any:
        """The value at a place from 0 to 1, to six digits as on a grid."""
        low, high = self.low, self.high + self.integer
        value = low * (high / low) ** place if self.log else low + (high - low) * place
        value = min(max(value // 1 if self.integer else float(f"{value:.6g}"), low), self.high)
        return int(value) if self.integer else value

    def place(self, values: ArrayLike) -> Array:
        """How far along the range these values lie, from 0 to 1."""
        scale: Any = np.log if self.log else np.asarray
        return (scale(values) - scale(self.low)) / (scale(self.high) - scale(self.low))


def point_at(ranges: dict[str, Range], places: Array) -> Flat:
    return {axis: ranges[axis].at(float(x)) for axis, x in zip(ranges, places, strict=True)}


def quasi_random(count: int, dimensions: int, seed: int) -> Array:
    """The first points of a scrambled Sobol' sequence, so that a larger count keeps them."""
    sequence = scipy.stats.qmc.Sobol(dimensions, rng=seed)
    return sequence.random_base2((count - 1).bit_length())[:count]


def sample(ranges: dict[str, Range], sampling: Sampling, seed: int) -> dict[str, list[Any]]:
    """A design, by column.

    For indices it is Saltelli's, in blocks: two independent points A and B, and then for each
    setting, A with B's value of it.
    """
    count, width = sampling.points, len(ranges)
    if not sampling.indices:
        places = quasi_random(count, width, seed)
    elif count < 2 or count & (count - 1):
        raise InputError(
            f"Sensitivity indices need --points to be a power of 2, such as "
            f"{2 ** count.bit_length():,}. For exactly {count:,} points and no indices, add "
            "--no-indices (in Python, indices=False)."
        )
    else:
        a, b = np.split(quasi_random(count, 2 * width, seed)[:, None], 2, axis=-1)
        from_b = np.vstack([np.zeros(width), np.ones(width), np.eye(width)])
        places = np.where(from_b, b, a).reshape(-1, width)
    columns = zip(ranges.items(), places.T.tolist(), strict=True)
    return {axis: [span.at(x) for x in column] for (axis, span), column in columns}


def _number_type(kind: Any) -> type | None:
    """Float or int, looking inside unions such as that of `dt_ms`."""
    if kind in (int, float):
        return kind
    inner = [_number_type(plain_type(each)) for each in get_args(kind)]
    return float if float in inner else int if int in inner else None
