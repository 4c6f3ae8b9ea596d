"""Every setting of a protocol and its learners, and how chosen values become checked ones."""

from collections.abc import Iterable
from typing import Any, cast, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from scaffold.core.errors import InputError, unknown
from scaffold.core.learner import Learner
from scaffold.core.settings.section import Flat, Section, flatten, plain_type, under
from scaffold.core.settings.shared import GROUPS, Settings
from scaffold.core.task import Task

BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
RESERVED = ("vary", "ranges", "sampling", "design", "conditions", "provenance", "by_key")


class Schema:
    """The shared groups of settings, the task's, and those that each learner brings."""

    def __init__(
        self,
        task: type[Task],
        built_in: Iterable[type[Learner]],
        own: Iterable[type[Learner]] = (),
        data: str = "",
    ) -> None:
        """A user's `own` learner takes the place of a built-in one that has its name.

        `data` is the user's table as CSV, for the task to read.
        """
        self.task = task
        self.own = list(own)
        self._data = data
        self.learners = {learner.name: learner for learner in (*built_in, *self.own)}
        self.groups: dict[str, type[Section]] = {"run": GROUPS["run"], "task": task, **GROUPS}
        self._shared = set(self._fields())
        for learner in self.learners.values():
            for name, group in learner.all_groups().items():
                known = self.groups.setdefault(name, group)
                related = issubclass(group, known) or issubclass(known, group)
                if name in RESERVED or not related or (group is learner and known is not learner):
                    raise InputError(f"{name}.* is taken: give {learner.__name__} another name.")
                self.groups[name] = group if issubclass(group, known) else known
        self.fields = self._fields()
        self._checked: dict[Any, tuple[Section, Flat, Flat]] = {}

    def type_of(self, key: str) -> Any:
        """A setting's type. Raises if there is no such setting."""
        table, _, name = key.rpartition(".")
        if key in self.fields:
            return plain_type(self.fields[key].annotation)
        if table in self.fields and get_origin(self.type_of(table)) is dict and name.isidentifier():
            return get_args(self.type_of(table))[1]
        same_ending = [known for known in self.fields if known.endswith(f".{key}")]
        raise unknown("setting", key, same_ending or self.fields)

    def resolve(self, learner: str, chosen: Flat) -> Settings:
        """Later ones win: the defaults, the learner's for this task, the task's, the chosen."""
        task = cast(Task, self._check("task", under(chosen, "task."))[0])
        suited = task.defaults(learner, chosen)
        flat: Flat = {}
        # Other learners' groups get their defaults too, since a plain function may read them.
        for other in reversed(self.learners.values()):
            own = other.defaults_for(task, suited | chosen)
            if other.name == learner:
                mine = self._declared_by(other) | own
            elif not set(other.groups) & set(self.learners[learner].groups):
                flat |= {key: value for key, value in own.items() if key not in self._shared}
        given: dict[str, Flat] = {name: {} for name in self.groups}
        for key, value in (flat | mine | suited | chosen).items():
            self.type_of(key)
            group, name = key.split(".", 1) if "." in key else ("", key)
            given[group][name] = value
        settings = Settings(by_key={})
        for group, values in given.items():
            section, by_key = self._check(group, values)
            vars(settings).update({group: section} if group else dict(section))
            settings.by_key |= by_key
        return settings

    def own_defaults(self, but: str) -> Flat:
        """Those of the fields of the user's own learners, except for one."""
        others = [learner for learner in self.own if learner.name != but]
        return {f"{o.prefix}.{n}": f.default for o in others for n, f in o.model_fields.items()}

    def _declared_by(self, learner: type[Learner]) -> Flat:
        """Its defaults in a group that another learner extends, perhaps with other defaults."""
        return {
            f"{name}.{key}".lstrip("."): field.default
            for name, group in learner.groups.items()
            if group is not self.groups[name]
            for key, field in group.model_fields.items()
            if not isinstance(field.default, dict)
        }

    def _fields(self) -> dict[str, FieldInfo]:
        return {
            f"{group}.{name}".lstrip("."): field
            for group, section in self.groups.items()
            for name, field in section.model_fields.items()
        }

    def _check(self, group: str, given: Flat) -> tuple[Section, Flat]:
        """Most groups are the same at every point of a sweep, and are checked once."""
        key = (group, *((name, _identity(value)) for name, value in given.items()))
        if key not in self._checked:
            section, prefix = self._validate(group, given), f"{group}.".lstrip(".")
            self._checked[key] = section, flatten(section.model_dump(), prefix), given
        return self._checked[key][:2]

    def _validate(self, group: str, given: Flat) -> Section:
        nested: Flat = {}
        prefix = f"{group}.".lstrip(".")
        for name, value in given.items():
            self.type_of(prefix + name)
            table, dot, entry = name.partition(".")
            nested[table] = nested.get(table, {}) | {entry: value} if dot else value
        try:
            return self.groups[group].model_validate(nested, context={"data": self._data})
        except ValidationError as errors:
            error = errors.errors()[0]
        reason = error["msg"].removeprefix("Value error, ").rstrip(".")
        if not error["loc"]:  # a rule about several settings, which words its own message
            raise InputError(f"{reason}.")
        key = f"{prefix}{error['loc'][0]}"
        meaning = ": ".join(filter(None, [self.fields[key].description, allowed(self.fields[key])]))
        raise InputError(f"{key} = {error['input']!r} is not allowed. {reason}. ({meaning}.)")


def allowed(field: FieldInfo) -> str:
    """A setting's range in words; empty if it has none."""
    limits = [
        f"{words} {getattr(rule, name):g}"
        for name, words in BOUNDS.items()
        for rule in field.metadata
        if hasattr(rule, name)
    ]
    return " and ".join(limits)


def source(field: FieldInfo, value: Any, chosen: bool) -> str:
    """Say whose value it is: the paper's, ours, or the user's if it was `chosen`."""
    if value != field.default:
        return "yours" if chosen else "ours"
    extra = field.json_schema_extra
    return "paper's" if isinstance(extra, dict) and extra.get("paper") else "ours"


def _identity(value: Any) -> Any:
    """For a list or an array it is the object itself, which `Schema._checked` keeps alive."""
    return (type(value), value) if isinstance(value, str | int | float) else id(value)
