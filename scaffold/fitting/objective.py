"""What a fit asks of the data that it is fitted to."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd

from scaffold.core.schedule import Array
from scaffold.core.settings.section import Flat

CHI_SQUARE = 3.841  # the 95th percentile with one degree of freedom


@dataclass(frozen=True)
class Score:
    """How one point did. It has no `parts` if it has an `error`."""

    loss: float
    parts: pd.DataFrame | None = None  # a row for each target or participant
    error: str = ""

    @classmethod
    def failed(cls, error: object) -> Score:
        return cls(np.inf, error=str(error))

    @property
    def table(self) -> pd.DataFrame:
        assert self.parts is not None
        return self.parts


class Simulate(Protocol):
    def __call__(self, subjects: Array, changed: Flat, fitted: bool = True) -> pd.DataFrame:
        """These subjects' summary at the best point, or with the settings as they were before."""


class Objective(Protocol):
    """Group results, or reaction times."""

    subjects: Array  # the numbers of those that the search sees
    identity: str  # changes with the data

    def check(self, summary: pd.DataFrame) -> None:
        """Raise InputError if one subject's summary shows that it cannot be scored."""

    def score(self, summary: pd.DataFrame) -> Score: ...

    def excess(self, score: Score, best: Score) -> float:
        """How much worse than the best, in units such that up to 1 fits about as well."""

    def validate(self, best: Score, simulate: Simulate, seed: int) -> pd.DataFrame:
        """The best point's scores, beside those on what the search never saw."""

    def verdict(self, scores: pd.DataFrame, best: Score, settings: int) -> Iterator[str]:
        """What to make of those scores, in words."""
