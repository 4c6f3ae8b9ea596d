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
    _named: ClassVar[bool] = False  # whether it or a base class sets `name` itself
    scores_probes: ClassVar[bool] = True  # whether each probe's accuracy is a measure
    takes_data: ClassVar[bool] = False  # whether it reads `data=`, from its validation context
    controls: ClassVar[Mapping[str, Flat]] = {}  # its own conditions, as overlays of settings

    interval_ms: float = setting(1000.0, "Time between items in life", gt=0, le=1e6)
    criterion: float = setting(0.95, "Accuracy that counts as having learnt", gt=0, le=1)
    criterion_trials: int = setting(20, "Consecutive trials that it must hold over", ge=1)

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Name a new subclass after its class, unless it sets or inherits a name."""
        if "name" not in vars(cls) and not cls._named:
            cls.name = hyphenated(cls)
        else:
            cls._named = True  # a variant of a named protocol keeps that name, and its figures

    @property
    def scored_trials(self) -> int:
        """The number of trials at the end of a phase that accuracy is taken over."""
        return 50

    def schedule(self, rng: np.random.Generator) -> Schedule:
        """Draw one subject's phases, with all randomness from `rng`."""
        raise NotImplementedError(f"{type(self).__name__} needs a schedule method")

    def defaults(self, learner: str, chosen: Mapping[str, Any]) -> dict[str, Any]:
        """Return settings by key that suit this task. They override the learner's own.

        Args:
            learner: The name of the learner that they are for.
            chosen: The user's settings, which override these in turn.
        """
        return {}

    def for_subject(self, number: int) -> Self:
        """Return the task as this subject gets it, where subjects differ by more than chance."""
        return self

    def unused(self) -> set[str]:
        """Return the names of its settings that have no effect, given its other settings."""
        return set()

    def subject_labels(self) -> dict[str, str]:
        """Return text columns for the summary, about the subject given to `for_subject`."""
        return {}

    def rows(self) -> pd.DataFrame | None:
        """Return the user's own table, if the trials have a label `row` that points into it."""
        return None

    def tables(self, sweep: bool) -> list[str]:
        """List the further files of its result, so that a clash is seen before the work."""
        return []

    def notices(self, subjects: range) -> Iterator[str]:
        """Yield what the user should know before a run."""
        yield from ()

    def inputs(self) -> dict[str, str]:
        """Return the SHA-256 of each file that the task reads."""
        return {}

    def counted(self, trials: Trials) -> Array:
        """Return a mask of the trials that count towards the criterion."""
        return np.ones(len(trials["correct"]), bool)

    def measure(self, trials: Trials, probes: Mapping[str, Trials]) -> dict[str, float]:
        """Return the measures of one wake phase and its probes.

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
            by_slot = trials["completion"].reshape(len(trials["correct"]), -1)
            last_slot = by_slot[:, -1]
            measures["completion"] = mean(last_slot[last])
        return measures

    def measure_subject(self, phases: Sequence[Trials]) -> dict[str, float]:
        """Return measures of all wake phases together, for the last one's row of the summary."""
        return {}

    def _trials_to_criterion(self, trials: Trials) -> float:
        """Count the trials up to the end of the first window that meets the criterion, or NaN."""
        counted = self.counted(trials)
        correct = _window_sums(trials["correct"] & counted, self.criterion_trials)
        asked = _window_sums(counted, self.criterion_trials)
        met = (asked > 0) & (correct / np.maximum(asked, 1) >= self.criterion)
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
        """The number of trials in each phase; None for a night."""
        named = {"training": self.training, "retest": self.retest, "sleep": None}
        return [named[word] if word in named else int(word) for word in self.chain.split()]

    @property
    def total(self) -> int:
        """The number of trials in the whole chain."""
        return sum(length or 0 for length in self.lengths)

    def unused(self) -> set[str]:
        """Return the names of the lengths that the chain does not use."""
        return {"training", "retest"} - set(self.chain.split())

    def phases(self, wake: Callable[[slice], list[Phase]]) -> list[Phase]:
        """Build the chain's phases, with `wake` making those of each range of trials."""
        phases: list[Phase] = []
        start = 0
        for length in self.lengths:
            if length is None:
                phases.append(Sleep())
            else:
                phases += wake(slice(start, start + length))
                start += length
        return phases

    @model_validator(mode="after")
    def _check_chain(self) -> Self:
        """Refuse a chain with an unknown word, no trials or too many."""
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
    """Return the mean, or NaN if there are no values."""
    return float(np.mean(values, dtype=float)) if len(values) else np.nan


def _window_sums(values: Array, width: int) -> Array:
    """Sum each stretch of `width` consecutive values."""
    cumulative = np.concatenate([[0], np.cumsum(values)])
    return cumulative[width:] - cumulative[:-width]
