"""Patterns of two sounds, from simple to complex (Al Roumi et al. 2023)."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from scaffold.core.schedule import Schedule, Trials, Wake
from scaffold.core.settings.section import setting
from scaffold.core.task import mean
from scaffold.tasks.paradigms import (
    COMPLEXITY,
    PATTERN_INTERVAL_MS,
    PATTERN_SOUNDS,
    PATTERNS,
    TONES,
    Stretch,
    alroumi_trial,
)
from scaffold.tasks.structure import (
    MATERIALS,
    ROUNDS,
    Round,
    StructureTask,
    contrast,
    select,
)


class AlRoumi(StructureTask):
    """A round plays all ten patterns on the sounds A and B. New pairs are two of the tones."""

    name: ClassVar[str] = "alroumi"
    tokens: ClassVar[Sequence[str]] = (*PATTERN_SOUNDS, *TONES)
    replay: ClassVar[Mapping[str, int]] = {"replay.span": 16, "sleep.replays": 40_000}

    interval_ms: float = setting(
        PATTERN_INTERVAL_MS, "Time between sounds", paper=True, gt=0, le=1e6
    )
    training: int = setting(8, "Rounds of ten trials before sleep", **ROUNDS)
    retest: int = setting(6, "Rounds after sleep", **ROUNDS)
    tests: int = setting(2, "Trials for each pattern in each probe", **ROUNDS)

    def schedule(self, rng: np.random.Generator) -> Schedule:
        training_rng, retest_rng, test_rng = rng.spawn(3)
        patterns = list(enumerate(PATTERNS))

        def familiar(rng: np.random.Generator, repeats: int = 1) -> Round:
            return [(number, alroumi_trial(rng, name)) for number, name in patterns * repeats]

        def exposure(rng: np.random.Generator, rounds: int) -> Wake:
            return self._wake(rng, [familiar(rng) for _ in range(rounds)])

        new: Round = []
        for number, name in patterns * self.tests:
            pair = test_rng.choice(list(TONES), 2, replace=False)
            new.append((number, alroumi_trial(test_rng, name, pair)))
        training = exposure(training_rng, self.training)
        retest = exposure(retest_rng, self.retest)
        probes = [self._probe("familiar", familiar(test_rng, self.tests)), self._probe("new", new)]
        return self._schedule(training, retest, probes)

    def measure(self, trials: Trials, probes: Mapping[str, Trials]) -> dict[str, float]:
        measures = super().measure(trials, probes)
        for material in MATERIALS:
            probe = probes[material]
            by_pattern = {
                name: select(probe, probe["variant"] == number)
                for number, name in enumerate(PATTERNS)
            }
            for measure, score in (("contrast", contrast), ("surprise", _regular_surprise)):
                scores = {name: score(by_pattern[name]) for name in PATTERNS}
                for name, value in scores.items():
                    measures[column(measure, material, name)] = value
                measures[f"{measure}_{material}_slope"] = _slope(scores)
        return measures


def column(measure: str, material: str, pattern: str) -> str:
    """Name a pattern's column in the summary, such as `contrast_new_pairs_alt1`."""
    suffix = pattern.lower().replace("&", "_").replace(".", "")
    return f"{measure}_{material}_{suffix}"


def _regular_surprise(trials: Trials) -> float:
    """Return the mean surprise while the pattern plays."""
    return mean(trials["surprise"][trials["stretch"] == Stretch.REGULAR])


def _slope(scores: Mapping[str, float]) -> float:
    """Return the least-squares slope against complexity, over the rated patterns."""
    complexity = np.array(list(COMPLEXITY.values()))
    centred = complexity - complexity.mean()
    rated_scores = [scores[name] for name in COMPLEXITY]
    return float(centred @ rated_scores / (centred @ centred))
