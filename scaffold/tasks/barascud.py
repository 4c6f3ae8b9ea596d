"""Noticing that rapid tones have begun to repeat (Barascud et al. 2016)."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scaffold.core.schedule import Array, Schedule, Trials
from scaffold.core.settings.section import setting
from scaffold.core.task import mean
from scaffold.tasks.paradigms import (
    CYCLE_REPEATS,
    TONE_INTERVAL_MS,
    TONES,
    Stretch,
    barascud_trial,
    draw_cycle,
)
from scaffold.tasks.structure import MATERIALS, ROUNDS, Round, StructureTask


class Barascud(StructureTask):
    """Cycles of 5, 10 and 20 tones. A round has a familiar and a new cycle of each length."""

    name: ClassVar[str] = "barascud"
    tokens: ClassVar[Sequence[str]] = tuple(TONES)
    replay: ClassVar[Mapping[str, int]] = {"replay.span": 20, "sleep.replays": 20_000}

    interval_ms: float = setting(TONE_INTERVAL_MS, "Time between tones", paper=True, gt=0, le=1e6)
    training: int = setting(20, "Rounds of six trials before sleep", **ROUNDS)
    retest: int = setting(10, "Rounds after sleep", **ROUNDS)
    tests: int = setting(5, "Trials for each cycle length in each probe", **ROUNDS)
    run: int = setting(3, "Tones predicted in a row that count as a detection", ge=1, le=20)

    def schedule(self, rng: np.random.Generator) -> Schedule:
        before, after, test = rng.spawn(3)
        known = {length: draw_cycle(rng, length) for length in CYCLE_REPEATS}

        def familiar(rng: np.random.Generator, repeats: int = 1) -> Round:
            return [(n, barascud_trial(rng, known[n])) for n in [*known] * repeats]

        def new(rng: np.random.Generator, repeats: int = 1) -> Round:
            return [(n, barascud_trial(rng, draw_cycle(rng, n))) for n in [*known] * repeats]

        return self._schedule(
            self._wake(before, [familiar(before) + new(before) for _ in range(self.training)]),
            self._wake(after, [familiar(after) + new(after) for _ in range(self.retest)]),
            [
                self._probe("familiar", familiar(test, self.tests)),
                self._probe("new", new(test, self.tests)),
            ],
        )

    def measure(self, trials: Trials, probes: Mapping[str, Trials]) -> dict[str, float]:
        measures = super().measure(trials, probes)
        for material in MATERIALS:
            for length in CYCLE_REPEATS:
                delays = self._delays(probes[material], length, Stretch.REGULAR)
                # A miss counts as the longest delay, so half or more of them leave no median.
                median = float(np.median(delays))
                measures[f"delay_{material}_{length}"] = median if median < np.inf else np.nan
                measures[f"detected_{material}_{length}"] = mean(delays < np.inf)
        openings = [self._delays(probes["new"], n, Stretch.OPENING) for n in CYCLE_REPEATS]
        return measures | {"false_alarms": mean(np.concatenate(openings) < np.inf)}

    def _delays(self, trials: Trials, length: int, stretch: Stretch) -> Array:
        """For each trial, the tones from the stretch's onset to a detection in it."""
        chosen = (trials["variant"] == length) & (trials["stretch"] == stretch)
        return first_run(trials["correct"][chosen].reshape(self.tests, -1), self.run)


def first_run(correct: Array, run: int) -> Array:
    """How far into each row the first `run` hits in a row end; infinity if there are none."""
    met: Array = sliding_window_view(correct, run, axis=1).min(axis=2)
    return np.where(met.any(axis=1), met.argmax(axis=1) + run, np.inf)
