"""Noticing that rapid tones have begun to repeat (Barascud et al. 2016)."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scaffold.core.schedule import Array, Schedule, Trials, Wake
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
        training_rng, retest_rng, test_rng = rng.spawn(3)
        lengths = list(CYCLE_REPEATS)
        cycles = {length: draw_cycle(rng, length) for length in lengths}

        def familiar(rng: np.random.Generator, repeats: int = 1) -> Round:
            return [(length, barascud_trial(rng, cycles[length])) for length in lengths * repeats]

        def new(rng: np.random.Generator, repeats: int = 1) -> Round:
            return [
                (length, barascud_trial(rng, draw_cycle(rng, length)))
                for length in lengths * repeats
            ]

        def exposure(rng: np.random.Generator, rounds: int) -> Wake:
            return self._wake(rng, [familiar(rng) + new(rng) for _ in range(rounds)])

        training = exposure(training_rng, self.training)
        retest = exposure(retest_rng, self.retest)
        probes = [
            self._probe("familiar", familiar(test_rng, self.tests)),
            self._probe("new", new(test_rng, self.tests)),
        ]
        return self._schedule(training, retest, probes)

    def measure(self, trials: Trials, probes: Mapping[str, Trials]) -> dict[str, float]:
        measures = super().measure(trials, probes)
        for material in MATERIALS:
            for length in CYCLE_REPEATS:
                delays = self._delays(probes[material], length, Stretch.REGULAR)
                # A miss counts as the longest delay, so half or more of them leave no median.
                median = float(np.median(delays))
                measures[f"delay_{material}_{length}"] = median if median < np.inf else np.nan
                measures[f"detected_{material}_{length}"] = mean(delays < np.inf)
        # The opening is random, so a detection in it is a false alarm.
        openings = [
            self._delays(probes["new"], length, Stretch.OPENING) for length in CYCLE_REPEATS
        ]
        measures["false_alarms"] = mean(np.concatenate(openings) < np.inf)
        return measures

    def _delays(self, trials: Trials, length: int, stretch: Stretch) -> Array:
        """Count, for each trial, the tones from the stretch's onset to a detection in it."""
        chosen = (trials["variant"] == length) & (trials["stretch"] == stretch)
        return first_run(trials["correct"][chosen].reshape(self.tests, -1), self.run)


def first_run(correct: Array, run: int) -> Array:
    """Return how far into each row the first `run` consecutive hits end, or else infinity."""
    all_hits: Array = sliding_window_view(correct, run, axis=1).min(axis=2)
    return np.where(all_hits.any(axis=1), all_hits.argmax(axis=1) + run, np.inf)
