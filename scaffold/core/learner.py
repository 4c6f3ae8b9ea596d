"""The base class of every learner, whether it is built in or a user's own."""

from annotationlib import Format, get_annotations
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from scaffold.core.errors import InputError
from scaffold.core.machine import PROCESS_BYTES
from scaffold.core.schedule import Details, Record, Schedule
from scaffold.core.seeds import Subject
from scaffold.core.settings.section import Flat, Section, hyphenated
from scaffold.core.settings.shared import Settings
from scaffold.core.task import Task

type Learn = Callable[[Schedule, Settings, Subject], Record]
type Case = tuple[Schedule, Settings]

# For a group that learners record, such as `assemblies`: what makes a view of a result from it.
# It serves any learner that has the group, even one whose class a loaded result does not know.
VIEWS: dict[str, Callable[[Any], Any]] = {}


class Cost(NamedTuple):
    """What one subject takes, roughly, on one core of a recent desktop.

    Example:
        >>> Cost(seconds=2.0, memory=1e9, kept=1e5)
    """

    seconds: float
    memory: float  # bytes while it runs
    kept: float  # bytes in the result of a run
    advice: str = "Lower the number of trials."  # for when the memory is not there
    kept_in_sweep: float = 0  # bytes of `Learner.keep_in_sweep`
    setup_seconds: float = 0  # once for all subjects, such as compiling


class Learner(Section):
    """A model that predicts each trial. Its fields are its settings, and only `learn` is needed.

    Each subject and condition gets a fresh copy, whose settings are read-only.

    Example:
        >>> class Guesser(Learner):  # its name is "guesser"
        ...     bias: float = setting(0.0, "Preference for the first token")  # guesser.bias
        ...
        ...     def learn(self, schedule, settings, subject): ...
    """

    name: ClassVar[str]  # by default the class's own
    prefix: ClassVar[str]  # of its fields' keys; by default its name
    groups: ClassVar[Mapping[str, type[Section]]] = {}  # further settings, under their own prefix
    controls: ClassVar[Mapping[str, Flat]] = {}  # its own conditions, as overlays of settings
    switches: ClassVar[Mapping[str, str]] = {}  # by key: when a setting that can be idle acts
    in_sweep: ClassVar[Flat] = {}  # settings that a sweep fixes, since it keeps no trials

    def learn(self, schedule: Schedule, settings: Settings, subject: Subject) -> Record:
        """Score every token on every trial, each time before looking at the answer.

        Args:
            schedule: The subject's phases, without their labels.
            settings: All settings by group, as in `settings.sleep.replays`.
            subject: The source of any randomness, as in `subject.rng("initial weights")`.
        """
        raise InputError(f"The learner {self.name} needs a learn method.")

    @classmethod
    def defaults(cls, task: Task, chosen: Flat) -> Flat:
        """Return settings that suit `task`, by key or by field name. `chosen` overrides them."""
        return {}

    def reads(self, schedule: Schedule, settings: Settings) -> Flat:
        """Return the settings that can change its answers here, with the values in effect.

        Sweeping any other is refused. The task's settings count by themselves, except for
        `task.interval_ms`.
        """
        shared = {key: settings.by_key[key] for key in ("sleep.replays", "replay.span")}
        return shared | self.own_values(settings)

    def inputs(self, settings: Settings) -> dict[str, str]:
        """Return a hash of each file that it reads, by path, so that an edit is noticed."""
        return {}

    def check(self, schedule: Schedule, settings: Settings) -> None:
        """Raise InputError, before any work, for settings that cannot work on this schedule."""

    def notices(self, schedule: Schedule, settings: Settings, chosen: Flat) -> Iterator[str]:
        """Yield what the user should know before a run, though it can go ahead."""
        yield from ()

    def cost(self, schedule: Schedule, settings: Settings) -> Cost:
        """Estimate the time and memory that one subject takes.

        It serves `--dry-run`, dealing jobs to workers, and refusing what cannot fit.
        """
        trials = schedule.trials
        memory = PROCESS_BYTES + trials * (12 * len(schedule.tokens) + 60)
        return Cost(seconds=2e-3 + 1e-6 * trials, memory=memory, kept=20 * trials)

    @classmethod
    def choose_engine(
        cls, every: Sequence[Settings], run: Sequence[Case], local: bool
    ) -> str | None:
        """Return the engine that `run.engine` becomes, for a learner that has engines.

        `every` has the settings of each condition and grid point. `run` has them with their
        schedules, unless settings are varied or drawn. The jobs run here if `local`.
        """
        return None

    def time_steps(self, settings: Settings) -> dict[str, float]:
        """Return the steps of its simulation by name, if it has any, for the result to record."""
        return {}

    def keep_in_sweep(self, details: Details) -> Details:
        """Return what of subject 0's `Record.details` a sweep keeps along its first axis."""
        return {}

    @classmethod
    def view(cls, result: Any) -> Any:
        """Return its own way to look at what it recorded, which `result.view(name)` gives."""
        raise InputError(f"{cls.name} has no view of its own: see result.details.")

    @classmethod
    def figures(cls, result: Any) -> dict[str, Callable[[Any], Any]]:
        """Return its own standard figures by file name, each a function of the result."""
        return {}

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        """Name a new subclass, and refuse settings that would hide a learner's attributes."""
        cls.name = vars(cls).get("name") or hyphenated(cls)
        cls.prefix = vars(cls).get("prefix") or cls.name
        taken = set(cls.model_fields) & {*vars(Learner), "name", "prefix"}
        if taken:
            raise InputError(f"{cls.__name__} cannot have a setting called {taken.pop()!r}.")

    @classmethod
    def all_groups(cls) -> dict[str, type[Section]]:
        """Return its groups of settings by prefix, including itself if it has fields."""
        groups = dict(cls.groups)
        if cls.model_fields:
            groups[cls.prefix] = cls
        return groups

    @classmethod
    def defaults_for(cls, task: Task, chosen: Flat) -> Flat:
        """Return the settings that suit `task`, by their full keys.

        A field that a subclass declares again keeps that default over an inherited `defaults`.
        """
        redeclared: set[str] = set()
        for ancestor in cls.__mro__:
            if "defaults" in vars(ancestor):
                break
            redeclared.update(get_annotations(ancestor, format=Format.FORWARDREF))
        defaults = cls.defaults(task, chosen)
        kept = {key: value for key, value in defaults.items() if key not in redeclared}
        return cls.qualified(kept)

    @classmethod
    def qualified(cls, values: Flat) -> Flat:
        """Turn the names of its fields into full keys, and leave other keys as they are."""
        by_key: Flat = {}
        for name, value in values.items():
            key = f"{cls.prefix}.{name}" if name in cls.model_fields else name
            by_key[key] = value
        return by_key

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """Return the instance of this learner that has these settings."""
        return getattr(settings, cls.prefix) if cls.model_fields else cls()

    def own_values(self, settings: Settings) -> Flat:
        """Return the settings of all its groups, by key."""
        groups = self.all_groups()
        values: Flat = {}
        for key, value in settings.by_key.items():
            group = key.partition(".")[0] if "." in key else ""
            if group in groups:
                values[key] = value
        return values


class Function(Learner):
    """A plain function as a learner. It has no settings of its own, and may read any."""

    function: ClassVar[Any]  # or a callable object, of which each job gets a copy

    def learn(self, schedule: Schedule, settings: Settings, subject: Subject) -> Record:
        return type(self).function(schedule, settings, subject)

    def reads(self, schedule: Schedule, settings: Settings) -> Flat:
        return settings.by_key

    @staticmethod
    def wrap(learn: Learn) -> type[Learner]:
        """Make a learner class from a function, and name it after the function."""
        name = getattr(learn, "__name__", type(learn).__name__)
        members = {"name": name, "function": learn, "__module__": "__main__"}
        return type(name, (Function,), members)
