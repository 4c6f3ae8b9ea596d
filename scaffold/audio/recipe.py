"""The settings of a pretraining run. The command line imports them, so they need no pydantic."""

from dataclasses import dataclass
from math import inf

from scaffold.core.errors import InputError, unknown

SIZE_NAMES = ("base", "small")
MINIMUMS = {"steps": 1, "batch": 1, "clip_s": 0.5, "learning_rate": 0, "seed": 0}


@dataclass(frozen=True)
class Recipe:
    """All that a run depends on, apart from its audio. The size and steps are Orhan et al.'s."""

    size: str = "base"
    steps: int = 100_000
    batch: int = 8
    clip_s: float = 10.0
    learning_rate: float = 5e-4
    seed: int = 0

    def __post_init__(self) -> None:
        if self.size not in SIZE_NAMES:
            raise unknown("size", self.size, SIZE_NAMES)
        for name, minimum in MINIMUMS.items():
            value = getattr(self, name)
            if not minimum <= value < inf:
                raise InputError(f"{name} is {value}, but must be finite and at least {minimum}.")
