"""Patterns of two sounds, from simple to complex (Al Roumi et al. 2023)."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from scaffold.core.schedule import Schedule, Trials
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
        before, after, test = rng.spawn(3)
        patterns = list(enumerate(PATTERNS))

        def familiar(rng: np.random.Generator, repeats: int = 1) -> Round:
            return [(number, alroumi_trial(rng, name)) for number, name in patterns * repeats]

        new = [
            (number, alroumi_trial(test, name, test.choice(list(TONES), 2, replace=False)))
            for number, name in patterns * self.tests
        ]
        return self._schedule(
            self._wake(before, [familiar(before) for _ in range(self.training)]),
            self._wake(after, [familiar(after) for _ in range(self.retest)]),
            [self._probe("familiar", familiar(test, self.tests)), self._probe("new", new)],
        )

    def measure(self, trials: Trials, probes: Mapping[str, Trials]) -> dict[str, float]:
        measures = super().measure(trials, probes)
        for material in MATERIALS:
            probe = probes[material]
            played = {name: select(probe, probe["variant"] == n) for n, name in enumerate(PATTERNS)}
            for measure, score in (("contrast", contrast), ("surprise", _regular_surprise)):
                scores = {name: score(each) for name, each in played.items()}
                measures |= {column(measure, material, name): scores[name] for name in scores}
                measures[f"{measure}_{material}_slope"] = _slope(scores)
        return measures


def column(measure: str, material: str, pattern: str) -> str:
    """A pattern's column in the summary, such as `contrast_new_pairs_alt1`."""
    return f"{measure}_{material}_{pattern.lower().replace('&', '_').replace('.', '')}"


def _regular_surprise(trials: Trials) -> float:
    return mean(trials["surprise"][trials["stretch"] == Stretch.REGULAR])


def _slope(scores: Mapping[str, float]) -> float:
    """The least-squares slope against complexity, over the rated patterns."""
    centred = np.array(list(COMPLEXITY.values())) - np.mean(list(COMPLEXITY.values()))
    return float(centred @ [scores[name] for name in COMPLEXITY] / (centred @ centred))
