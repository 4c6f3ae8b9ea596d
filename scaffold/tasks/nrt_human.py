"""The Number Reduction Task as Wagner et al. (2004) gave it to people."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from scaffold.core.schedule import Phase, Schedule, Sleep, Trials, Wake
from scaffold.core.settings.section import Flat, setting
from scaffold.core.task import MAX_TRIALS, Task
from scaffold.tasks.mirror import DIGITS, mirrored_responses

RESPONSES = 7
GUESSES = (2, 3, 4)  # the second response gives the answer, and the fourth ends the first half


class People(NamedTuple):
    """A group's count of solvers in the retest, without those who solved it in training."""

    study: str
    condition: str
    solved: int
    of: int
    trials: int


PEOPLE = [
    People("Wagner", "sleep", 13, 22, 300),
    People("Wagner", "wake", 10, 44, 300),  # 5 of 22 in each of two groups
    People("Wagner", "untrained", 5, 20, 300),
    # Lacaux et al. (2021), after a short rest, from github.com/celialx/Edison_scripts. Studies
    # disagree on which stage of sleep helps, so N1 (20 of 24) and N2 (2 of 14) are pooled.
    People("Lacaux", "sleep", 22, 38, 270),
    People("Lacaux", "wake", 15, 49, 270),
]


class NrtHuman(Task):
    """Nobody is asked to predict. Insight is knowing the last response before getting to it."""

    name: ClassVar[str] = "nrt-human"
    controls: ClassVar[Mapping[str, Flat]] = {"untrained": {"task.training": 0}}

    training: int = setting(90, "Strings before sleep", paper=True, ge=0, le=MAX_TRIALS)
    retest: int = setting(300, "Strings after sleep", paper=True, ge=1, le=MAX_TRIALS)

    def schedule(self, rng: np.random.Generator) -> Schedule:
        training_rng, retest_rng = rng.spawn(2)
        training = training_rng.choice(mirrored_responses(), self.training)
        retest = retest_rng.choice(mirrored_responses(), self.retest)
        phases: list[Phase] = [Wake(training)] if self.training else []
        phases += [Sleep(), Wake(retest, name="retest")]
        return Schedule(DIGITS, phases, cue=RESPONSES - 1, guesses=GUESSES)

    def measure(self, trials: Trials, probes: Mapping[str, Trials]) -> dict[str, float]:
        trial_by_cue = self._insights(trials)
        return super().measure(trials, probes) | {
            "trials_to_criterion": min(trial_by_cue.values(), default=np.nan),
            "insight": bool(trial_by_cue),
            "responses_needed": min(trial_by_cue, default=RESPONSES),
            "early_solver": False,
        }

    def measure_subject(self, phases: Sequence[Trials]) -> dict[str, float]:
        return {"early_solver": any(self._insights(trials) for trials in phases[:-1])}

    def _insights(self, trials: Trials) -> dict[int, float]:
        """Find the trial at which the silent guess after each cue length meets the criterion.

        A cue length is a number of responses. Those whose guess never meets it are left out.
        """
        trial_by_cue = {}
        for cue in GUESSES:
            correct = trials[f"guess_{cue}"] == trials["target"]
            trial = self._trials_to_criterion({"correct": correct})
            if not np.isnan(trial):
                trial_by_cue[cue] = trial
        return trial_by_cue
