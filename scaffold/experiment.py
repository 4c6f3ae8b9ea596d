"""From what the user asked for to a checked list of jobs."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from scaffold import __version__
from scaffold.choices import settings_for
from scaffold.conditions import CONTROLS, PAIR
from scaffold.cost import Cost, estimate, has_compiler
from scaffold.errors import InputError, unknown
from scaffold.fingerprint import digest, of_code
from scaffold.job import Job, schedule_for
from scaffold.learners import BASELINES, MODULES, Learner, named_learner, reads
from scaffold.seeds import Subject
from scaffold.settings import layers
from scaffold.settings.draws import draw, is_drawn
from scaffold.settings.files import to_toml
from scaffold.settings.grid import MAX_POINTS, axis_values
from scaffold.settings.layers import Flat, under
from scaffold.settings.model import Settings
from scaffold.settings.spiking import Brian2
from scaffold.spiking.fast import refuse_changed_model
from scaffold.tasks.base import Task

MAX_JOBS = 1_000_000
BRIAN2_SECONDS = 70  # `auto` takes Brian2 for a run that needs no more than this on one core
COHORT = ("run.learners", "run.conditions", "run.subjects")  # who takes part, not how they do


@dataclass(frozen=True)
class Entry:
    """A job, and where its outcome belongs in the result."""

    point: int
    learner: str
    condition: str
    drawn: Flat
    job: Job
    cost: Cost
    tokens: tuple[str, ...]


class Experiment:
    """Every combination of grid point, learner, condition and subject.

    `chosen` holds the user's settings, with a sweep's axes under `vary.` and conditions of their
    own under `conditions.NAME.`.
    """

    def __init__(self, task: type[Task], chosen: Flat, own_learners: Mapping[str, Learner]) -> None:
        self.task = task
        self.chosen = {
            k: v for k, v in chosen.items() if not k.startswith(("vary.", "conditions."))
        }
        self.own_conditions = under(chosen, "conditions.")
        for key in (named.partition(".")[2] for named in self.own_conditions):
            layers.type_of(key, task)
            if key.startswith("run."):
                raise InputError(f"A condition cannot set {key}: all share one cohort.")
        self.drawn = {key: value for key, value in self.chosen.items() if is_drawn(value)}
        if any(key.startswith("run.") for key in self.drawn):
            raise InputError("The run.* settings are the cohort's, and cannot be drawn by subject.")
        self.axes = {axis: axis_values(axis, v, task) for axis, v in under(chosen, "vary.").items()}
        self.varied = [key for axis in self.axes for key in axis.split("+")]
        for key in self.varied:
            if self.varied.count(key) > 1 or key in self.drawn:
                raise InputError(f"{key} is varied twice, or both varied and drawn.")
        first = {key: listed[0] for axis, listed in self.axes.items() for key in axis.split("+")}
        self.run = self._resolve("spiking", self._choices(first, Subject(0, 0))).run
        self.learners = {n: own_learners.get(n) or named_learner(n) for n in self.run.learners}
        self.conditions = {name: self._overlay(name) for name in self.run.conditions}
        self._check_size()
        self.axes = {axis: self._checked_axis(axis, first) for axis in self.axes}
        self.points = [
            {key: v for axis, v in zip(self.axes, point, strict=True) for key in axis.split("+")}
            for point in product(*self.axes.values())
        ]
        self._code = {name: of_code((task, learn)) for name, learn in self.learners.items()}
        self.inputs: dict[str, str] = {}  # the hash of each file that a job reads

        # What a job costs decides the engine, which is in turn one of the job's settings.
        self.engine: str = self.run.engine
        self.entries = list(self._entries())
        if "spiking" not in self.learners:
            self.engine = "none"
        elif self.engine == "auto":
            self.engine = self._auto_engine()
            self.entries = list(self._entries())
        if self.engine == "brian2" and not has_compiler():
            raise InputError(
                "The brian2 engine needs a C++ compiler and make. Install build-essential (Debian, "
                "Ubuntu), the Xcode command line tools (macOS) or Visual Studio's build tools "
                "(Windows). With the default equations, --engine fast gives the same result."
            )
        self._check()

    @property
    def identity(self) -> dict[str, Any]:
        """What two commands must agree on to share a folder."""
        values, unfixed = self.common_values(["spiking"])
        fixed = {k: v for k, v in values.items() if k not in {*unfixed, *COHORT, "run.engine"}}
        files = {} if {"task.file", "hippocampus.start_from"} & set(self.varied) else self.inputs
        conditions = {f"conditions.{key}": str(v) for key, v in self.own_conditions.items()}
        return (
            {"protocol": self.task.name, "--vary": sorted(self.axes)} | fixed | conditions | files
        )

    @property
    def extent(self) -> dict[str, list[Any]]:
        """What a later command may add to."""
        cohort: list[Any] = [self.learners, self.conditions, range(self.run.subjects)]
        return self.axes | {key: list(names) for key, names in zip(COHORT, cohort, strict=True)}

    def common_values(self, learners: Iterable[str]) -> tuple[Flat, set[str]]:
        """The settings before any condition, and which of them differ by learner or grid point."""
        first, subjects = self.points[0], range(10 if self.drawn else 1)
        along_axes = [
            first | dict.fromkeys(axis.split("+"), value)
            for axis, listed in self.axes.items()
            for value in listed
        ]
        values, *others = (
            self.values_at(point, learner, n)
            for learner, point, n in product(learners, [first, *along_axes], subjects)
        )
        unfixed = layers.differing(values, others) | set(self.varied)
        return values | self.drawn, unfixed - set(self.drawn)

    def values_at(self, point: Flat, learner: str = "spiking", subject: int = 0) -> Flat:
        """One subject's settings at a grid point, before any condition."""
        choices = self._choices(point, Subject(self.run.seed, subject))
        return layers.values(self._resolve(learner, choices))

    def toml(self) -> str:
        """Settings that repeat this experiment, and pin no learner's defaults on another."""
        values, unfixed = self.common_values(self.learners | MODULES)
        extra = {f"vary.{axis}": listed for axis, listed in self.axes.items()}
        extra |= {f"conditions.{key}": value for key, value in self.own_conditions.items()}
        return to_toml(values | extra, self.task, unfixed)

    def _choices(self, point: Flat, subject: Subject) -> Flat:
        drawn = {
            key: draw(key, text, subject, integer=layers.type_of(key, self.task) is int)
            for key, text in self.drawn.items()
        }
        return self.chosen | drawn | point

    def _resolve(self, learner: str, choices: Flat) -> Settings:
        return settings_for(self.task, choices, learner)

    def _overlay(self, name: str) -> Flat:
        own = {key.split(".")[0] for key in self.own_conditions}
        if taken := own & {*PAIR, *CONTROLS}:
            raise InputError(f"The condition {taken.pop()!r} is built in. Give yours another name.")
        known = PAIR | CONTROLS | {n: under(self.own_conditions, f"{n}.") for n in sorted(own)}
        if name not in known:
            raise unknown("condition", name, known)
        if name not in PAIR and (fixed := set(known[name]) & set(self.varied)):
            raise InputError(f"{fixed.pop()} cannot be varied: the condition {name!r} fixes it.")
        return known[name]

    def _check_size(self) -> None:
        points = math.prod(map(len, self.axes.values()))
        jobs = points * len(self.learners) * len(self.conditions) * self.run.subjects
        if points > MAX_POINTS or jobs > MAX_JOBS:
            raise InputError(
                f"{points:,} grid points make {jobs:,} runs of one subject. The limits are "
                f"{MAX_POINTS:,} and {MAX_JOBS:,}. Vary fewer values, or lower run.subjects."
            )
        for name in (*self.learners, *self.conditions):
            if not name or "/" in name or name in ("learner", "condition", "subject", "phase"):
                raise InputError(f"{name!r} cannot name a learner or a condition.")

    def _checked_axis(self, axis: str, first: Flat) -> list[Any]:
        """An axis's values with their proper type, each once."""
        keys = axis.split("+")
        points = (first | dict.fromkeys(keys, value) for value in self.axes[axis])
        return list(dict.fromkeys(self.values_at(point)[keys[0]] for point in points))

    def _entries(self) -> Iterator[Entry]:
        subjects = [Subject(self.run.seed, number) for number in range(self.run.subjects)]
        shape = [len(listed) for listed in self.axes.values()]
        for index, learner in product(range(len(self.points)), self.learners):
            # A sweep keeps one subject's weights, along its first axis.
            on_first_axis = index % math.prod(shape[1:]) == 0
            for condition in self.conditions:
                if condition in CONTROLS and learner in BASELINES:
                    continue
                for subject in subjects:
                    if subject.number == 0 or self.drawn:
                        entry = self._prepare(index, learner, condition, subject)
                    weights = subject.number == 0 and on_first_axis and learner == "spiking"
                    keep: Any = "all" if not self.axes else "weights" if weights else "summary"
                    key = f"{entry.job.key}-{subject.number}-{keep}"
                    yield replace(
                        entry, job=replace(entry.job, key=key, subject=subject, keep=keep)
                    )

    def _prepare(self, point: int, learner: str, condition: str, subject: Subject) -> Entry:
        choices = self._choices(self.points[point], subject) | self.conditions[condition]
        unrecorded = {"record.subjects": 0, "record.snapshots": 1} if self.axes else {}
        settings = self._resolve(learner, choices | unrecorded | {"run.engine": self.engine})
        final, inputs = layers.values(settings), _inputs(settings)
        self.inputs |= inputs
        own = {key: value for key, value in final.items() if key not in COHORT}
        key = digest(__version__, learner, self._code[learner], own, inputs)
        schedule = schedule_for(settings, subject)
        return Entry(
            point, learner, condition, {name: final[name] for name in self.drawn},
            Job(key, self.learners[learner], settings, subject, "all"),
            estimate(learner, schedule, settings), tuple(schedule.tokens),
        )  # fmt: skip

    def _auto_engine(self) -> str:
        if any(entry.job.settings.brian2 != Brian2() for entry in self.entries):
            return "brian2"
        small = sum(entry.cost.brian2_seconds for entry in self.entries) <= BRIAN2_SECONDS
        return "brian2" if small and not self.axes and not self.drawn and has_compiler() else "fast"

    def _check(self) -> None:
        if not self.entries:
            raise InputError("These conditions act on the hippocampus: add the spiking learner.")
        for entry in self.entries:
            if self.engine == "fast" and entry.job.subject.number == 0:
                refuse_changed_model(entry.job.settings)
        if not self.axes and len({entry.tokens for entry in self.entries}) > 1:
            raise InputError(
                "The subjects and conditions of a run must have the same tokens. To compare "
                "alphabets or files, use sweep."
            )
        for key in self.varied:
            if not any(reads(learner, key) for learner in self.learners):
                raise InputError(
                    f"{key} is varied, but means nothing to {', '.join(self.learners)}. "
                    "Choose a --learner that has it."
                )


def _inputs(settings: Settings) -> dict[str, str]:
    inputs = settings.task.inputs()
    if folder := settings.hippocampus.start_from:
        from scaffold.spiking.saved import fingerprint

        inputs[folder] = fingerprint(folder, settings.run.subjects)
    return inputs
