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
    """How well one point fits the data. It has no `parts` if it has an `error`."""

    loss: float
    parts: pd.DataFrame | None = None  # a row for each target or participant
    error: str = ""

    @classmethod
    def failed(cls, error: object) -> Score:
        """Return the score of a point that could not be simulated or scored."""
        return cls(np.inf, error=str(error))

    @property
    def table(self) -> pd.DataFrame:
        """The `parts` of a score that is known not to have failed."""
        assert self.parts is not None
        return self.parts


class Simulate(Protocol):
    """A function with which an objective simulates again, once the search is over."""

    def __call__(self, subjects: Array, changed: Flat, fitted: bool = True) -> pd.DataFrame:
        """Return these subjects' summary at the best point, with the `changed` settings.

        If not `fitted`, the fitted settings have the values that they had before the fit.
        """


class Objective(Protocol):
    """The data of a fit, and how to score against them: group results, or reaction times."""

    subjects: Array  # the numbers of those that the search sees
    identity: str  # changes with the data

    def check(self, summary: pd.DataFrame) -> None:
        """Raise InputError if one subject's summary shows that it cannot be scored."""

    def score(self, summary: pd.DataFrame) -> Score:
        """Compare the summary of one point's subjects with the data."""

    def excess(self, score: Score, best: Score) -> float:
        """Return how much worse than the best a score is. Up to 1, it fits about as well."""

    def validate(self, best: Score, simulate: Simulate, seed: int) -> pd.DataFrame:
        """Return the best point's scores, beside those on what the search never saw."""

    def verdict(self, scores: pd.DataFrame, best: Score, settings: int) -> Iterator[str]:
        """Say what to make of the `scores` from `validate`. `settings` counts those fitted."""
