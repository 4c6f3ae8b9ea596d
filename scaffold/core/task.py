"""What every task has: its settings, a schedule for each subject, and its measures."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import model_validator

from scaffold.core.schedule import Array, Phase, Schedule, Sleep, Trials
from scaffold.core.settings.section import Flat, Section, hyphenated, setting

if TYPE_CHECKING:
    import pandas as pd

MAX_TRIALS = 5_000_000
PHASES = "training, retest, sleep, or a number of trials"


class Task(Section):
    """A task made of episodes. Its fields are the `task.*` settings.

    Derive from it and write `schedule`. Its name is that of the class, as in `bookends`.

    Example:
        >>> class Bookends(Task):
        ...     def schedule(self, rng):
        ...         episodes = rng.integers(3, size=(500, 6))
        ...         episodes[:, -1] = episodes[:, 0]
        ...         phases = [Wake(episodes[:300]), Sleep(), Wake(episodes[300:])]
        ...         return Schedule(["A", "B", "C"], phases, cue=5)
    """

    name: ClassVar[str] = ""  # by default the class's own, as in `bookends`
    _named: ClassVar[bool] = False
    scores_probes: ClassVar[bool] = True  # whether each probe's accuracy is a measure
    takes_data: ClassVar[bool] = False  # whether it reads `data=`, from its validation context
    controls: ClassVar[Mapping[str, Flat]] = {}  # its own conditions, as overlays of settings

    interval_ms: float = setting(1000.0, "Time between items in life", gt=0, le=1e6)
    criterion: float = setting(0.95, "Accuracy that counts as having learnt", gt=0, le=1)
    criterion_trials: int = setting(20, "Consecutive trials that it must hold over", ge=1)

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        if "name" not in vars(cls) and not cls._named:
            cls.name = hyphenated(cls)
        else:
            cls._named = True  # a variant of a named protocol keeps that name, and its figures

    @property
    def scored_trials(self) -> int:
        """Accuracy is taken over this many, at the end of a phase."""
        return 50

    def schedule(self, rng: np.random.Generator) -> Schedule:
        """Draw one subject's phases, with all randomness from `rng`."""
        raise NotImplementedError(f"{type(self).__name__} needs a schedule method")

    def defaults(self, learner: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """Settings by key that suit this task, and override the learner's own.

        Args:
            learner: The name of the learner that they are for.
            chosen: The user's settings, which override these in turn.
        """
        return {}

    def for_subject(self, number: int) -> Self:
        """The task as this subject gets it, where subjects differ by more than chance."""
        return self

    def unused(self) -> set[str]:
        """The names of its settings that others have made meaningless."""
        return set()

    def subject_labels(self) -> dict[str, str]:
        """Text for the summary about the subject that this is `for_subject`."""
        return {}

    def rows(self) -> pd.DataFrame | None:
        """The user's own table, if the trials have a label `row` that points into it."""
        return None

    def tables(self, sweep: bool) -> list[str]:
        """The further files that its result will have, so that a clash is seen before the work."""
        return []

    def notices(self, subjects: range) -> Iterator[str]:
        """What the user should know before a run."""
        yield from ()

    def inputs(self) -> dict[str, str]:
        """The SHA-256 of each file that the task reads."""
        return {}

    def counted(self, trials: Trials) -> Array:
        """Which trials the criterion is about."""
        return np.ones(len(trials["correct"]), bool)

    def measure(self, trials: Trials, probes: Mapping[str, Trials]) -> dict[str, float]:
        """The summary of one wake phase and its probes.

        Args:
            trials: Arrays by name: `target`, `predicted`, `correct`, `surprise` in bits, the
                phase's labels and the learner's own columns.
            probes: The same for each probe on this side of the night, by its name.
        """
        last = slice(-self.scored_trials, None)
        measures = {
            "accuracy": mean(trials["correct"][last]),
            "trials_to_criterion": self._trials_to_criterion(trials),
            "surprise": mean(trials["surprise"][last]),
        }
        if "completion" in trials:
            asked = trials["completion"].reshape(len(trials["correct"]), -1)[:, -1]
            measures["completion"] = mean(asked[last])
        return measures

    def measure_subject(self, phases: Sequence[Trials]) -> dict[str, float]:
        """Measures of all wake phases together. They go in the last one's row of the summary."""
        return {}

    def _trials_to_criterion(self, trials: Trials) -> float:
        def windows(values: Array) -> Array:
            total = np.concatenate([[0], np.cumsum(values)])
            return total[self.criterion_trials :] - total[: -self.criterion_trials]

        counted = self.counted(trials)
        right, asked = windows(trials["correct"] & counted), windows(counted)
        met = (asked > 0) & (right / np.maximum(asked, 1) >= self.criterion)
        return float(met.argmax() + self.criterion_trials) if met.any() else np.nan


class StreamTask(Task):
    """A task in which every item of one long stream is a trial.

    Example:
        >>> class Cycle(StreamTask):
        ...     def schedule(self, rng):
        ...         stream = np.arange(3000) % 3
        ...         return Schedule("ABC", [Wake(stream[:2000]), Sleep(), Wake(stream[2000:])])
    """

    criterion_trials: int = setting(1000, "Consecutive trials that it must hold over", ge=1)

    @property
    def scored_trials(self) -> int:
        return 2000

    def defaults(self, learner: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
        return {"sleep.replays": 120_000, "run.subjects": 10}


class Chained(Section):
    """Settings for a task whose wake phases and nights can come in any order."""

    training: int = setting(90, "Trials before sleep", paper=True, ge=1, le=MAX_TRIALS)
    retest: int = setting(300, "Trials after sleep", paper=True, ge=1, le=MAX_TRIALS)
    chain: str = setting("training sleep retest", f"The phases in order: {PHASES}")

    @property
    def lengths(self) -> list[int | None]:
        """The trials in each phase; None for a night."""
        named = {"training": self.training, "retest": self.retest, "sleep": None}
        return [named[word] if word in named else int(word) for word in self.chain.split()]

    @property
    def total(self) -> int:
        return sum(length or 0 for length in self.lengths)

    def unused(self) -> set[str]:
        return {"training", "retest"} - set(self.chain.split())

    def phases(self, wake: Callable[[slice], list[Phase]]) -> list[Phase]:
        """The chain, with `wake` making the phases for each range of trials."""
        phases: list[Phase] = []
        done = 0
        for length in self.lengths:
            phases += [Sleep()] if length is None else wake(slice(done, done + length))
            done += length or 0
        return phases

    @model_validator(mode="after")
    def _has_trials(self) -> Self:
        for word in self.chain.split():
            if not re.fullmatch(r"training|retest|sleep|[1-9][0-9]{0,8}", word):
                raise ValueError(f"task.chain has {word!r}. Between spaces, write {PHASES}")
        if not 1 <= self.total <= MAX_TRIALS:
            raise ValueError(
                f"task.chain = {self.chain!r} has {self.total:,} trials; "
                f"1 to {MAX_TRIALS:,} are allowed"
            )
        return self


def mean(values: Array) -> float:
    """The mean, or NaN of nothing."""
    return float(np.mean(values, dtype=float)) if len(values) else np.nan
