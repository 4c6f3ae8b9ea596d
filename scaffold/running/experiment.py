"""From a request to a checked list of jobs."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

from scaffold.core.errors import InputError
from scaffold.core.hashes import digest
from scaffold.core.learner import Case, Learner
from scaffold.core.machine import require_memory
from scaffold.core.schedule import Schedule
from scaffold.core.settings.section import Flat, under, without
from scaffold.core.settings.shared import COHORT, Settings
from scaffold.core.task import Task
from scaffold.running.isolation import copy_of, fresh_class_data
from scaffold.running.job import Job, Keep
from scaffold.running.request import Request
from scaffold.running.users_code import CodeVersion, code_version, is_built_in

COPIES = 4  # of a run's arrays, from the workers to the saved file
DRAWS_CHECKED = 8


@dataclass(frozen=True)
class Group:
    """A learner in a condition at a grid point, as the first subject has it."""

    point: int
    learner: str
    condition: str
    overlay: Flat  # what is fixed over the user's choices
    settings: Settings


@dataclass(frozen=True)
class Entry:
    """A job, and where its outcome belongs in the result."""

    group: Group
    job: Job
    tokens: tuple[str, ...]
    identity: str  # of its settings and input files, whatever the code and the engine


class Experiment:
    """Every job of a run or a sweep: each grid point, learner, condition and subject.

    Attributes:
        entries: One for each job. `entries[0].job.settings` are the first one's settings.
        engine: What will simulate the hippocampus.
    """

    def __init__(
        self, request: Request, local: bool = True, code: dict[str, CodeVersion] | None = None
    ) -> None:
        self.request, self.task, self.local = request, request.schema.task, local
        self.code = code or {
            name: code_version(self.task, kind) for name, kind in request.learners.items()
        }
        self.inputs: dict[str, str] = {}  # the hash of each file that a job reads
        self.schedule_hashes: dict[str, str] = {}  # of a user's task, by its settings and subject
        self._schedules = lru_cache(maxsize=8)(self._draw_schedule)
        self._tasks: dict[int, Task] = {}
        self._individual = self.task.for_subject is not Task.for_subject
        self._fullest: dict[int, int] = {}
        self._subjects = [request.subject(number) for number in request.run.subject_numbers]
        self.groups = list(self._groups())
        if not self.groups:
            raise InputError("These conditions mean nothing to these learners: add a --learner.")
        cohorts = {(g.learner, g.condition, g.settings.run) for g in self.groups}
        if len(cohorts) > len({(g.learner, g.condition) for g in self.groups}):
            raise InputError(
                "The points of this sweep differ in their default subjects or conditions. "
                "Give --subjects and --condition, which all must share."
            )
        self.engine = self._engine()
        self.entries = [entry for group in self.groups for entry in self._entries(group)]
        if not request.axes:
            self._check_run()

    def __repr__(self) -> str:
        return self.outline(self.request, len(self.entries))

    def outline(self, request: Request, jobs: int) -> str:
        """Its size in words; or that of a larger request, of which it is a sample."""
        points, sampling = len(request.points), request.sampling
        grid = " x ".join(f"{len(values):,} {axis}" for axis, values in request.axes.items())
        size = f"Sweep over {points:,} grid points ({grid})" if grid else "Run"
        if request.design:
            blocks = sampling and sampling.indices and sampling.points
            why = f" ({blocks:,} x {points // blocks} for the indices)" if blocks else ""
            size = f"Sweep over {points:,} points{why}"
        later = f", from number {request.run.first_subject}" if request.run.first_subject else ""
        return (
            f"{size} of {self.task.name}: {jobs:,} jobs\n"
            f"Learners: {', '.join(request.learners)} (engine: {self.engine})\n"
            f"Conditions: {', '.join(request.conditions)}\n"
            f"Subjects: {request.run.subjects:,}{later} (seed {request.run.seed})"
        )

    def learner(self, group: Group) -> Learner:
        return self.request.learners[group.learner].of(group.settings)

    def schedule(self, settings: Settings, subject: int | None = None) -> Schedule:
        self._tasks[id(settings.task)] = settings.task  # tasks need not be hashable
        return self._schedules(id(settings.task), self.request.subject(subject).number)

    def cases(self, group: Group) -> Iterator[Case]:
        """Subjects enough to show what the group reads, though one may have no night."""
        request, task = self.request, group.settings.task
        if id(task) not in self._fullest:
            numbers = request.run.subject_numbers[: None if self._individual else 1]
            nights = [len(self.schedule(group.settings, number).nights) for number in numbers]
            self._fullest[id(task)] = numbers[nights.index(max(nights))]
        yield self.schedule(group.settings, self._fullest[id(task)]), group.settings
        for number in request.run.subject_numbers[1 : DRAWS_CHECKED if request.drawn else 1]:
            point = request.points[group.point]
            settings = request.settings(group.learner, point, group.overlay, number)
            yield self.schedule(settings, number), settings

    def _draw_schedule(self, task: int, subject: int) -> Schedule:
        rng = self.request.subject(subject).rng("stimuli")
        own = self._for_subject(self._tasks[task], subject)
        with fresh_class_data(self.task):
            return (own if is_built_in(self.task) else copy_of(own)).schedule(rng)

    def _for_subject(self, task: Task, subject: int) -> Task:
        # A shallow copy, since the task may hold all participants' data.
        return task.model_copy().for_subject(subject) if self._individual else task

    def _schedule_hash(self, settings: Settings, subject: int) -> str:
        """Hash the schedule that a user's task gives this subject. A built-in task needs none."""
        if is_built_in(self.task):
            return ""
        name = digest(under(settings.by_key, "task."), subject)
        if name not in self.schedule_hashes:
            self.schedule_hashes[name] = digest(self.schedule(settings, subject))
        return self.schedule_hashes[name]

    def _groups(self) -> Iterator[Group]:
        request = self.request
        for point, name, condition in product(
            range(len(request.points)), request.learners, request.conditions
        ):
            in_sweep = request.learners[name].in_sweep if request.axes else {}
            overlay = request.conditions[condition] | in_sweep
            settings = request.settings(name, request.points[point], overlay)
            if self._takes_part(group := Group(point, name, condition, overlay, settings)):
                yield group

    def _takes_part(self, group: Group) -> bool:
        """Another learner's control is left out, unless this one reads what it changes."""
        learner, others = self.learner(group), self.request.schema.learners.values()
        if group.condition in learner.controls:
            return True
        if not any(group.condition in other.controls for other in others):
            return True
        read = learner.reads(*next(self.cases(group)))
        return not read.keys().isdisjoint(self.request.conditions[group.condition])

    def _engine(self) -> str:
        single_run = not (self.request.axes or self.request.drawn)
        self._engines = {}
        for name, learner in self.request.learners.items():
            every = [group.settings for group in self.groups if group.learner == name]
            cases = [(self.schedule(settings), settings) for settings in every if single_run]
            if every and (engine := learner.choose_engine(every, cases, self.local)):
                self._engines[name] = self.request.run.model_copy(update={"engine": engine})
        return next((run.engine for run in self._engines.values()), "none")

    def _entries(self, group: Group) -> Iterator[Entry]:
        request = self.request
        alike = not request.drawn and not self._individual
        # A grid keeps a little more of the first subject, along its first axis.
        on_first_axis = group.point % math.prod(map(len, list(request.axes.values())[1:])) == 0
        first = request.run.first_subject
        for subject in self._subjects:
            number = subject.number
            if number == first or not alike:
                settings = self._settings(group, number)
                entry = self._prepare(group, settings, number)
            more = number == first and on_first_axis and not request.design
            keep: Keep = "all" if not request.axes else "some" if more else "summary"
            schedule_hash = self._schedule_hash(settings, number)
            key = f"{entry.job.key}{schedule_hash}-{number}-{keep}"
            key += f"-from-{first}" if keep == "all" else ""  # a run records its first subjects
            job = replace(
                entry.job, key=key, subject=subject, keep=keep, schedule_hash=schedule_hash
            )
            yield Entry(group, job, entry.tokens, entry.identity)

    def _settings(self, group: Group, subject: int) -> Settings:
        """Return the group's settings, with this subject's own draws."""
        if not self.request.drawn:
            return group.settings
        point = self.request.points[group.point]
        return self.request.settings(group.learner, point, group.overlay, subject)

    def _prepare(self, group: Group, settings: Settings, number: int) -> Entry:
        request = self.request
        code = self.code[group.learner]
        learner = request.learners[group.learner].of(settings)
        schedule = self.schedule(settings, number)
        learner.check(schedule, settings)
        files = settings.task.inputs() | learner.inputs(settings)
        inputs = {str(path): content for path, content in files.items()}
        self.inputs |= inputs
        # Adding a learner of one's own to a sweep must not make the others' jobs look new.
        values = without(settings.by_key, *COHORT, "run.engine")
        for key, default in request.schema.own_defaults(but=learner.name).items():
            if key in values and values[key] == default:
                del values[key]
        identity = digest(self.task.__name__, learner.name, values, request.drawn, inputs)

        settings = settings.with_group("task", self._for_subject(settings.task, number))
        if learner.name in self._engines:
            settings = settings.with_group("run", self._engines[learner.name])
        cost = learner.cost(schedule, settings)
        if self.local:
            require_memory(cost.memory, "One subject", cost.advice)
        key = code.hash + digest(identity, settings.run.engine)
        job = Job(key, learner, settings, request.subject(number), "all", cost, code, "")
        return Entry(group, job, tuple(schedule.tokens), identity)

    def _check_run(self) -> None:
        if len({entry.tokens for entry in self.entries}) > 1:
            raise InputError(
                "The subjects and conditions of a run must have the same tokens. To compare "
                "alphabets or files, use sweep."
            )
        require_memory(
            COPIES * sum(entry.job.cost.kept for entry in self.entries),
            "Keeping every trial and recording",
            "Lower run.subjects or what record.* keeps, or use sweep, which keeps the summary.",
        )
