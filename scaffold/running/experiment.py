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
from scaffold.core.settings.shared import COHORT, Run, Settings
from scaffold.core.task import Task
from scaffold.running.isolation import copy_of, fresh_class_data
from scaffold.running.job import Job, Keep
from scaffold.running.request import Request
from scaffold.running.users_code import CodeVersion, code_version, is_built_in

COPIES = 4  # of a run's arrays, from the workers to the saved file
DRAWS_CHECKED = 8  # subjects whose drawn settings show what a learner reads


@dataclass(frozen=True)
class Group:
    """One learner in one condition at one point, with the settings of the first subject."""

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
        local: Whether the jobs are done on this machine, and not on a cluster.
        code: The version of the code that does each learner's jobs.
        inputs: The hash of each file that a job reads.
        schedule_hashes: The hashes of a user's task's schedules, by its settings and the subject.
    """

    def __init__(
        self, request: Request, local: bool = True, code: dict[str, CodeVersion] | None = None
    ) -> None:
        self.request = request
        self.task = request.schema.task
        self.local = local
        self.code = code or {
            name: code_version(self.task, kind) for name, kind in request.learners.items()
        }
        self.inputs: dict[str, str] = {}
        self.schedule_hashes: dict[str, str] = {}

        self._subjects = [request.subject(number) for number in request.run.subject_numbers]
        self._task_differs_by_subject = self.task.for_subject is not Task.for_subject
        # These three go by a task's id, since tasks need not be hashable.
        self._tasks: dict[int, Task] = {}
        self._cached_schedule = lru_cache(maxsize=8)(self._draw_schedule)
        self._most_nights: dict[int, int] = {}

        self.groups = list(self._make_groups())
        self._check_groups()
        self._run_settings = self._choose_engines()
        self.engine = next((run.engine for run in self._run_settings.values()), "none")
        self.entries = [entry for group in self.groups for entry in self._make_entries(group)]
        if not request.axes:
            self._check_run()

    def __repr__(self) -> str:
        return self.outline(self.request, len(self.entries))

    def outline(self, request: Request, jobs: int) -> str:
        """Describe the size of a request: this experiment's, or one of which it is a sample."""
        first_subject = request.run.first_subject
        later = f", from number {first_subject}" if first_subject else ""
        return (
            f"{_kind_and_size(request)} of {self.task.name}: {jobs:,} jobs\n"
            f"Learners: {', '.join(request.learners)} (engine: {self.engine})\n"
            f"Conditions: {', '.join(request.conditions)}\n"
            f"Subjects: {request.run.subjects:,}{later} (seed {request.run.seed})"
        )

    def learner(self, group: Group) -> Learner:
        """Return the group's learner, built with the group's settings."""
        return self.request.learners[group.learner].of(group.settings)

    def schedule(self, settings: Settings, subject: int | None = None) -> Schedule:
        """Return a subject's schedule under these settings; by default the first subject's."""
        task_id = id(settings.task)
        self._tasks[task_id] = settings.task
        return self._cached_schedule(task_id, self.request.subject(subject).number)

    def cases(self, group: Group) -> Iterator[Case]:
        """Yield the schedules and settings of enough subjects to show what the group reads."""
        # Some subjects may have no night, and so read no setting of sleep.
        subject = self._subject_with_most_nights(group.settings)
        yield self.schedule(group.settings, subject), group.settings
        if self.request.drawn:
            for subject in self.request.run.subject_numbers[1:DRAWS_CHECKED]:
                settings = self._subject_settings(group, subject)
                yield self.schedule(settings, subject), settings

    def _subject_with_most_nights(self, settings: Settings) -> int:
        task_id = id(settings.task)
        if task_id not in self._most_nights:
            subjects = self.request.run.subject_numbers
            if not self._task_differs_by_subject:
                subjects = subjects[:1]
            nights = [len(self.schedule(settings, subject).nights) for subject in subjects]
            self._most_nights[task_id] = subjects[nights.index(max(nights))]
        return self._most_nights[task_id]

    def _draw_schedule(self, task_id: int, subject: int) -> Schedule:
        rng = self.request.subject(subject).rng("stimuli")
        task = self._task_for_subject(self._tasks[task_id], subject)
        with fresh_class_data(self.task):
            if not is_built_in(self.task):
                task = copy_of(task)
            return task.schedule(rng)

    def _task_for_subject(self, task: Task, subject: int) -> Task:
        if not self._task_differs_by_subject:
            return task
        # A shallow copy, since the task may hold all participants' data.
        return task.model_copy().for_subject(subject)

    def _schedule_hash(self, settings: Settings, subject: int) -> str:
        """Hash the schedule that a user's task gives this subject. A built-in task needs none."""
        if is_built_in(self.task):
            return ""
        name = digest(under(settings.by_key, "task."), subject)
        if name not in self.schedule_hashes:
            self.schedule_hashes[name] = digest(self.schedule(settings, subject))
        return self.schedule_hashes[name]

    def _make_groups(self) -> Iterator[Group]:
        request = self.request
        points = range(len(request.points))
        for point, learner, condition in product(points, request.learners, request.conditions):
            in_sweep = request.learners[learner].in_sweep if request.axes else {}
            overlay = request.conditions[condition] | in_sweep
            settings = request.settings(learner, request.points[point], overlay)
            group = Group(point, learner, condition, overlay, settings)
            if self._takes_part(group):
                yield group

    def _takes_part(self, group: Group) -> bool:
        """Tell whether the group's learner is run in the group's condition.

        Another learner's control is left out, unless this one reads what it changes.
        """
        learner = self.learner(group)
        if group.condition in learner.controls:
            return True
        all_learners = self.request.schema.learners.values()
        if not any(group.condition in other.controls for other in all_learners):
            return True
        schedule, settings = next(self.cases(group))
        read = learner.reads(schedule, settings)
        return any(key in read for key in self.request.conditions[group.condition])

    def _check_groups(self) -> None:
        """Refuse an experiment without groups, or one whose points have different cohorts."""
        if not self.groups:
            raise InputError("These conditions mean nothing to these learners: add a --learner.")
        arms = {(group.learner, group.condition) for group in self.groups}
        cohorts = {(group.learner, group.condition, group.settings.run) for group in self.groups}
        if len(cohorts) > len(arms):
            raise InputError(
                "The points of this sweep differ in their default subjects or conditions. "
                "Give --subjects and --condition, which all must share."
            )

    def _choose_engines(self) -> dict[str, Run]:
        """Return the run.* settings of each learner that needs an engine, naming that engine."""
        request = self.request
        is_plain_run = not request.axes and not request.drawn
        run_settings = {}
        for name, learner in request.learners.items():
            all_settings = [group.settings for group in self.groups if group.learner == name]
            if not all_settings:
                continue
            cases = []
            if is_plain_run:
                cases = [(self.schedule(settings), settings) for settings in all_settings]
            engine = learner.choose_engine(all_settings, cases, self.local)
            if engine:
                run_settings[name] = request.run.model_copy(update={"engine": engine})
        return run_settings

    def _make_entries(self, group: Group) -> Iterator[Entry]:
        """Yield an entry for each of the group's subjects."""
        first_subject = self.request.run.first_subject
        subjects_differ = bool(self.request.drawn) or self._task_differs_by_subject
        for subject in self._subjects:
            number = subject.number
            if number == first_subject or subjects_differ:
                settings = self._subject_settings(group, number)
                template = self._template_entry(group, settings, number)
            keep = self._what_to_keep(group, number)
            schedule_hash = self._schedule_hash(settings, number)
            key = f"{template.job.key}{schedule_hash}-{number}-{keep}"
            if keep == "all":
                key += f"-from-{first_subject}"  # a run records its first subjects
            job = replace(
                template.job, key=key, subject=subject, keep=keep, schedule_hash=schedule_hash
            )
            yield Entry(group, job, template.tokens, template.identity)

    def _what_to_keep(self, group: Group, subject: int) -> Keep:
        """Return how much of a job's trials and recordings the result has room for."""
        request = self.request
        if not request.axes:
            return "all"
        if request.design or subject != request.run.first_subject:
            return "summary"
        # A grid keeps a little more of the first subject, along its first axis.
        later_axes = list(request.axes.values())[1:]
        points_per_first_value = math.prod(len(values) for values in later_axes)
        return "some" if group.point % points_per_first_value == 0 else "summary"

    def _subject_settings(self, group: Group, subject: int) -> Settings:
        """Return the group's settings, with this subject's own draws."""
        if not self.request.drawn:
            return group.settings
        point = self.request.points[group.point]
        return self.request.settings(group.learner, point, group.overlay, subject)

    def _template_entry(self, group: Group, settings: Settings, subject: int) -> Entry:
        """Check a subject's job, and return an entry that all subjects like it can start from."""
        code = self.code[group.learner]
        learner = self.request.learners[group.learner].of(settings)
        schedule = self.schedule(settings, subject)
        learner.check(schedule, settings)
        files = settings.task.inputs() | learner.inputs(settings)
        inputs = {str(path): content for path, content in files.items()}
        self.inputs |= inputs
        identity = self._identity(learner, settings, inputs)

        settings = settings.with_group("task", self._task_for_subject(settings.task, subject))
        if learner.name in self._run_settings:
            settings = settings.with_group("run", self._run_settings[learner.name])
        cost = learner.cost(schedule, settings)
        if self.local:
            require_memory(cost.memory, "One subject", cost.advice)
        job = Job(
            key=code.hash + digest(identity, settings.run.engine),
            learner=learner,
            settings=settings,
            subject=self.request.subject(subject),
            keep="all",
            cost=cost,
            code=code,
            schedule_hash="",
        )
        return Entry(group, job, tuple(schedule.tokens), identity)

    def _identity(self, learner: Learner, settings: Settings, inputs: dict[str, str]) -> str:
        """Hash a job's settings and input files, but not its cohort or its engine."""
        values = without(settings.by_key, *COHORT, "run.engine")
        # Adding a learner of one's own to a sweep must not make the others' jobs look new.
        for key, default in self.request.schema.own_defaults(but=learner.name).items():
            if key in values and values[key] == default:
                del values[key]
        return digest(self.task.__name__, learner.name, values, self.request.drawn, inputs)

    def _check_run(self) -> None:
        """Refuse a run whose trials could not be kept side by side."""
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


def _kind_and_size(request: Request) -> str:
    """Say whether a request is a run or a sweep, and over how many points."""
    if not request.axes:
        return "Run"
    points = len(request.points)
    if not request.design:
        grid = " x ".join(f"{len(values):,} {axis}" for axis, values in request.axes.items())
        return f"Sweep over {points:,} grid points ({grid})"
    if request.sampling and request.sampling.indices:
        blocks = request.sampling.points
        return f"Sweep over {points:,} points ({blocks:,} x {points // blocks} for the indices)"
    return f"Sweep over {points:,} points"
