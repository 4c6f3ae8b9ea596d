"""Random streams named by purpose, so that no draw depends on which others were made."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np


@dataclass(frozen=True)
class Subject:
    """One member of a cohort: the same person in every condition and for every learner."""

    seed: int
    number: int

    def sequence(self, purpose: str, *indices: int) -> np.random.SeedSequence:
        """Return the seed of this subject's random stream for one purpose."""
        key = (self.number, crc32(purpose.encode()), *indices)
        return np.random.SeedSequence(self.seed, spawn_key=key)

    def rng(self, purpose: str, *indices: int) -> np.random.Generator:
        """Return a generator that is at the start of this subject's stream for one purpose."""
        return np.random.default_rng(self.sequence(purpose, *indices))
