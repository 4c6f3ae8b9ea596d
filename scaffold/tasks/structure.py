"""What the three structure-detection tasks share: exposure, sleep, more exposure, and tests."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from scaffold.core.schedule import Array, Probe, Schedule, Sleep, Trials, Wake, concatenate
from scaffold.core.task import StreamTask, mean
from scaffold.tasks.paradigms import Stretch, Trial

MATERIALS = ("familiar", "new")
ROUNDS: dict[str, Any] = {"ge": 1, "le": 2000}  # the limits of a setting that counts rounds

type Round = list[tuple[int, Trial]]  # each trial with its cycle length or pattern number


class StructureTask(StreamTask):
    """Exposure on both sides of a night, each time followed by the same probes.

    The probe `familiar` has material from the exposure, and so shows what was learnt over trials.
    The probe `new` has material from nowhere else, and so shows what is found within a trial.
    """

    scores_probes: ClassVar[bool] = False  # it has measures of its own for them
    tokens: ClassVar[Sequence[str]]
    replay: ClassVar[Mapping[str, int]]  # stretches as long as its words, cycles or patterns

    def defaults(self, learner: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
        return super().defaults(learner, chosen) | dict(self.replay)

    def measure(self, trials: Trials, probes: Mapping[str, Trials]) -> dict[str, float]:
        return super().measure(trials, probes) | {
            f"contrast_{material}": contrast(probes[material]) for material in MATERIALS
        }

    def _encode(self, names: Sequence[str] | Array) -> Array:
        """Turn the names of tokens into their numbers."""
        index = {token: item for item, token in enumerate(self.tokens)}
        return np.array([index[name] for name in names], np.int16)

    def _probe(self, name: str, trials: Round) -> Probe:
        """Make a probe in which each trial is heard on its own."""
        return Probe(name, [self._encode(trial.tokens) for _, trial in trials], _labels(trials))

    def _wake(self, rng: np.random.Generator, rounds: Sequence[Round]) -> Wake:
        """Join the rounds into one stream, with the trials of each in a random order."""
        trials: Round = []
        for round_trials in rounds:
            trials += [round_trials[index] for index in rng.permutation(len(round_trials))]
        names = np.concatenate([trial.tokens for _, trial in trials])
        return Wake(self._encode(names), _labels(trials))

    def _schedule(self, training: Wake, retest: Wake, probes: Sequence[Probe]) -> Schedule:
        """Put a night between the two exposures, and the probes after each."""
        return Schedule(self.tokens, [training, *probes, Sleep(), retest, *probes])


def contrast(trials: Trials) -> float:
    """Return Orhan et al.'s score: surprise on the closing stretch minus on the last repeat."""
    closing = trials["stretch"] == Stretch.CLOSING
    return mean(trials["surprise"][closing]) - mean(trials["surprise"][trials["last_repeat"]])


def select(trials: Trials, chosen: Array | slice) -> Trials:
    """Keep the chosen trials in every array."""
    return {name: values[chosen] for name, values in trials.items()}


def _labels(trials: Round) -> dict[str, Array]:
    """Label each element with its trial's variant, and its place in that trial."""
    labels = [
        {
            "variant": np.full(len(trial.tokens), variant, np.int8),
            "element": np.arange(len(trial.tokens), dtype=np.int16),
            "stretch": trial.stretch,
            "repeat": trial.repeat,
            "last_repeat": trial.repeat == trial.repeat.max(),
            "position": trial.position,
        }
        for variant, trial in trials
    ]
    return concatenate(labels)
