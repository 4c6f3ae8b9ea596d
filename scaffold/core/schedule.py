"""What a subject goes through and what a learner gives back, as plain data.

Items are indices into the schedule's tokens. A task is made of one *stream*, where every item is
a trial, or of *episodes*, where each is one trial: its last item is asked for, given its first few.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from scaffold.core.errors import InputError

type Array = NDArray[Any]
type Trials = dict[str, Array]  # columns, with the trial as their first axis
type Details = dict[str, dict[str, tuple[tuple[str, ...], Array]]]  # (dims, values) by group, name
type Question = tuple[tuple[int, ...], int]  # the items shown, and the answer

MAX_TOKENS = 500


@dataclass(frozen=True)
class Wake:
    """Trials that teach. The wake phases of a stream continue one another, except at a break."""

    items: Array  # a stream (item,), or episodes (episode, position)
    labels: Mapping[str, Array] = field(default_factory=dict)  # for analysis, one value a trial
    breaks: Sequence[int] | Array = ()  # trials of a stream that start with no recent items in mind
    name: str = ""  # in place of `training`, `retest` and so on
    # What each trial's memory can be cued by in sleep, such as an odour; "" for nothing. Unlike
    # `labels`, these reach the learner. A memory of a stream has that of the trial that it ends on.
    cue_labels: Sequence[str] | Array = ()


@dataclass(frozen=True)
class Sleep:
    """A night, in which the learner may replay the wake phases so far."""


@dataclass(frozen=True)
class Probe:
    """Trials that leave no trace.

    Each sequence goes to a copy of the learner that has no recent items in mind. The copy may
    learn along the sequence, and is then thrown away.
    """

    name: str
    items: Sequence[Array] | Array  # streams of any lengths, or episodes (episode, position)
    labels: Mapping[str, Array] = field(default_factory=dict)
    cue: int | None = None  # in place of the schedule's


type Phase = Wake | Sleep | Probe


@dataclass(frozen=True)
class Schedule:
    """One subject's phases, in order."""

    tokens: Sequence[str]
    phases: Sequence[Phase]
    cue: int | None = None  # items of an episode shown before the question; None for a stream
    guesses: Sequence[int] = ()  # shorter cues, after which the learner guesses without feedback

    def __post_init__(self) -> None:
        if not 2 <= len(self.tokens) <= MAX_TOKENS:
            raise InputError(
                f"A task needs 2 to {MAX_TOKENS} different tokens; this has {len(self.tokens)}."
            )
        if not self.awake:
            raise InputError("A schedule needs at least one Wake or Probe phase.")
        for name, phase in zip(self.names, self.awake, strict=True):
            self._check(name, phase)

    @property
    def awake(self) -> list[Wake | Probe]:
        """The phases that have trials."""
        return [phase for phase in self.phases if not isinstance(phase, Sleep)]

    @property
    def names(self) -> list[str]:
        """A name for each phase that has trials.

        Wake phases are `training`, `training-2` and so on until the first night, and `retest`,
        `retest-2` after it. With no night, all but the first are retests. A probe is named after
        a wake phase on its side of sleep, as in `retest.generation`.
        """
        trainings = len(self.nights[0]) if self.nights else 1
        names = []
        uses: Counter[str] = Counter()
        wakes_so_far = 0
        for day in self._days():
            # A probe takes the name of the day's latest wake phase, or else of its coming one.
            has_wake = any(isinstance(phase, Wake) for phase in day)
            wake_name = _wake_name(wakes_so_far, trainings) if has_wake else "rest"
            for phase in day:
                if isinstance(phase, Wake):
                    wake_name = phase.name or _wake_name(wakes_so_far, trainings)
                    wakes_so_far += 1
                    name = wake_name
                else:
                    name = f"{wake_name}.{phase.name}"
                uses[name] += 1
                names.append(name if uses[name] == 1 else f"{name}-{uses[name]}")
        return names

    @property
    def trials(self) -> int:
        """The number of trials in all phases together."""
        return sum(len(self.targets(phase)) for phase in self.awake)

    @property
    def nights(self) -> list[list[Wake]]:
        """The wake phases before each night that has something to replay."""
        nights = []
        wakes: list[Wake] = []
        for phase in self.phases:
            if isinstance(phase, Wake):
                wakes.append(phase)
            elif isinstance(phase, Sleep) and wakes:
                nights.append(wakes.copy())
        return nights

    def cue_of(self, phase: Wake | Probe) -> int | None:
        """Return how many items of an episode are shown in this phase; None for a stream."""
        if isinstance(phase, Probe) and phase.cue is not None:
            return phase.cue
        return self.cue

    def sequences(self, phase: Wake | Probe) -> list[Array]:
        """Split a phase into its unbroken runs of items."""
        if isinstance(phase, Wake) and self.cue is None:
            return np.split(phase.items, [trial for trial in phase.breaks if trial != 0])
        return list(phase.items)

    def targets(self, phase: Wake | Probe) -> Array:
        """Return the right answer on each trial of a phase."""
        if self.cue is None:
            return np.concatenate(phase.items if isinstance(phase, Probe) else [phase.items])
        return np.asarray(phase.items)[:, -1]

    def questions(self, look_back: int) -> Iterator[tuple[Wake | Probe, list[list[Question]]]]:
        """Yield each phase with the questions of each of its runs.

        A question is up to `look_back` items, and the answer.
        """
        recent: tuple[int, ...] = ()  # the last items of the latest wake phase
        for phase in self.awake:
            cue = self.cue_of(phase)
            continues = isinstance(phase, Wake) and cue is None and 0 not in phase.breaks
            runs = []
            for number, run in enumerate(self.sequences(phase)):
                carried_over = recent if continues and number == 0 else ()
                items = (*carried_over, *np.asarray(run).tolist())
                if cue is None:
                    asked = range(len(carried_over), len(items))
                    runs.append([(items[max(n - look_back, 0) : n], items[n]) for n in asked])
                else:
                    shown = items[max(cue - look_back, 0) : cue]
                    runs.append([(shown, items[-1])])
            if isinstance(phase, Wake):
                recent = items[max(len(items) - look_back, 0) :]
            yield phase, runs

    def unlabelled(self) -> Self:
        """Return the schedule as a learner gets it, without labels that give the rule away."""
        phases = [
            phase if isinstance(phase, Sleep) else replace(phase, labels={})
            for phase in self.phases
        ]
        return replace(self, phases=phases)

    def _days(self) -> list[list[Wake | Probe]]:
        """Split the phases at each night."""
        days: list[list[Wake | Probe]] = [[]]
        for phase in self.phases:
            if isinstance(phase, Sleep):
                days.append([])
            else:
                days[-1].append(phase)
        return days

    def _check(self, name: str, phase: Wake | Probe) -> None:
        """Refuse a phase whose breaks, items or labels are malformed."""
        cue = self.cue_of(phase)
        if isinstance(phase, Wake) and len(phase.breaks):
            steps = np.diff([-1, *phase.breaks, len(phase.items)])
            if cue is not None or steps.min() < 1:
                raise InputError(f"Phase {name}: breaks are trials of a stream, in rising order.")
        if cue is None:
            items = self._checked_stream(name, phase)
        else:
            items = self._checked_episodes(name, phase, cue)
        if items.dtype.kind not in "iu" or items.min() < 0 or items.max() >= len(self.tokens):
            raise InputError(f"Phase {name}: items are integers from 0 to {len(self.tokens) - 1}.")
        _check_labels(name, phase, trials=len(items))

    def _checked_stream(self, name: str, phase: Wake | Probe) -> Array:
        """Return a phase's items in one array, refusing runs that are empty or not flat."""
        runs = self.sequences(phase)
        if not runs or any(np.ndim(run) != 1 or len(run) == 0 for run in runs):
            raise InputError(
                f"Phase {name}: a stream is a one-dimensional array with at least one item. "
                "For episodes, give the schedule a cue."
            )
        return np.concatenate(runs)

    def _checked_episodes(self, name: str, phase: Wake | Probe, cue: int) -> Array:
        """Return a phase's episodes, refusing a length that differs or does not fit the cue."""
        items = np.asarray(phase.items)
        if items.ndim != 2 or items.shape[1:] != np.shape(self.awake[0].items)[1:]:
            raise InputError(f"Phase {name}: episodes are rows of one length in all phases.")
        episodes, length = items.shape
        if self.cue is None or episodes == 0 or not 1 <= cue < length:
            raise InputError(
                f"Phase {name}: a cue of {cue} needs episodes longer than that; "
                f"there are {episodes} of {length} items."
            )
        return items


def _check_labels(name: str, phase: Wake | Probe, trials: int) -> None:
    """Refuse labels or cue labels that do not have one value for each trial."""
    labels = dict(phase.labels)
    if isinstance(phase, Wake) and len(phase.cue_labels):
        if np.ndim(phase.cue_labels) != 1:
            raise InputError(f"Phase {name}: cue_labels is a list with one label a trial.")
        labels["cue_labels"] = np.asarray(phase.cue_labels)
    for label, values in labels.items():
        if len(values) != trials:
            raise InputError(
                f"Phase {name}: label {label!r} has {len(values)} values for {trials} trials."
            )


def concatenate(parts: Sequence[Trials]) -> Trials:
    """Join sets of trials that have the same arrays, one after another."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def joined(wakes: Sequence[Wake]) -> tuple[Array, Array]:
    """Return the items of these phases as one stream, and whether each comes after a break."""
    breaks = [np.isin(np.arange(len(wake.items)), wake.breaks) for wake in wakes]
    return np.concatenate([wake.items for wake in wakes]), np.concatenate(breaks)


def since_break(breaks: Array) -> Array:
    """Count the items that come before each one in its unbroken run, along the last axis."""
    position = np.arange(breaks.shape[-1])
    run_start = np.maximum.accumulate(np.where(breaks, position, 0), axis=-1)
    return position - run_start


def _wake_name(index: int, trainings: int) -> str:
    """Name the wake phase at `index`, where the first `trainings` of them are training."""
    if index < trainings:
        stem = "training"
        earlier = index
    else:
        stem = "retest"
        earlier = index - trainings
    return f"{stem}-{earlier + 1}" if earlier else stem


@dataclass
class Record:
    """A learner's answers for one subject."""

    # For each of `Schedule.awake`: a (trial, token) array, given before seeing the answer.
    scores: list[Array]
    log_probabilities: bool = False  # if not, surprise comes from calibrating the scores
    columns: list[Trials] = field(default_factory=list)  # other measures, phase by phase
    details: Details = field(default_factory=dict)  # the learner's insides, such as weights
