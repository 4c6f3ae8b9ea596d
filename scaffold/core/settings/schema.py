"""Every setting of a protocol and its learners, and how chosen values become checked ones."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, cast, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from scaffold.core.errors import InputError, unknown
from scaffold.core.learner import Learner
from scaffold.core.settings.section import Flat, Section, flatten, plain_type, under
from scaffold.core.settings.shared import GROUPS, Settings
from scaffold.core.task import Task

BOUNDS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
# Names that no learner's group of settings may have.
RESERVED = ("vary", "ranges", "sampling", "design", "conditions", "provenance", "by_key")


class _CheckedGroup(NamedTuple):
    """One group of settings that has passed its checks."""

    section: Section
    by_key: Flat
    given: Flat  # kept alive, since the key that it is cached under may hold the ids of its values


class Schema:
    """The shared groups of settings, the task's, and those that each learner brings."""

    def __init__(
        self,
        task: type[Task],
        built_in: Iterable[type[Learner]],
        user_learners: Iterable[type[Learner]] = (),
        data: str = "",
    ) -> None:
        """Collect the groups. A user's learner replaces a built-in one that has its name.

        `data` is the user's table as CSV, for the task to read.
        """
        self.task = task
        self.user_learners = list(user_learners)
        self._data = data
        self.learners = {learner.name: learner for learner in (*built_in, *self.user_learners)}
        self.groups: dict[str, type[Section]] = {"run": GROUPS["run"], "task": task, **GROUPS}
        self._shared_keys = set(self._fields())
        for learner in self.learners.values():
            self._add_groups(learner)
        self.fields = self._fields()
        self._checked: dict[Any, _CheckedGroup] = {}

    def type_of(self, key: str) -> Any:
        """Return a setting's type, refusing a key that names no setting."""
        if key in self.fields:
            return plain_type(self.fields[key].annotation)
        table, _, entry = key.rpartition(".")
        if table in self.fields:  # the key may be an entry of a setting that is a dictionary
            table_type = self.type_of(table)
            if get_origin(table_type) is dict and entry.isidentifier():
                return get_args(table_type)[1]
        same_ending = [known for known in self.fields if known.endswith(f".{key}")]
        raise unknown("setting", key, same_ending or self.fields)

    def resolve(self, learner: str, chosen: Flat) -> Settings:
        """Return all of a learner's settings, layered and checked.

        Later layers win: the declared defaults, the learner's for this task, the task's, `chosen`.
        """
        task = cast(Task, self._check("task", under(chosen, "task.")).section)
        overrides = task.defaults(learner, chosen) | chosen
        values = self._learner_defaults(learner, task, overrides) | overrides
        settings = Settings(by_key={})
        for group, given in self._by_group(values).items():
            checked = self._check(group, given)
            if group:
                setattr(settings, group, checked.section)
            else:  # keys without a dot are attributes of the settings themselves
                vars(settings).update(dict(checked.section))
            settings.by_key |= checked.by_key
        return settings

    def own_defaults(self, but: str) -> Flat:
        """Return the declared defaults of the user's own learners, except the one called `but`."""
        defaults: Flat = {}
        for learner in self.user_learners:
            if learner.name != but:
                for name, field in learner.model_fields.items():
                    defaults[f"{learner.prefix}.{name}"] = field.default
        return defaults

    def _add_groups(self, learner: type[Learner]) -> None:
        """Add a learner's groups. Where one extends another of the same name, the wider is kept."""
        for name, group in learner.all_groups().items():
            known = self.groups.setdefault(name, group)
            is_related = issubclass(group, known) or issubclass(known, group)
            prefix_is_taken = group is learner and known is not learner
            if name in RESERVED or not is_related or prefix_is_taken:
                raise InputError(f"{name}.* is taken: give {learner.__name__} another name.")
            if issubclass(group, known):
                self.groups[name] = group

    def _fields(self) -> dict[str, FieldInfo]:
        """Return the field of every setting in the groups so far, by key."""
        fields = {}
        for group, section in self.groups.items():
            for name, field in section.model_fields.items():
                fields[_prefix(group) + name] = field
        return fields

    def _learner_defaults(self, name: str, task: Task, overrides: Flat) -> Flat:
        """Return the defaults that the learners give for this task, when `name` is the one to run.

        Other learners' groups get their defaults too, since a plain function may read them.
        """
        active_groups = set(self.learners[name].groups)
        from_active: Flat = {}
        from_others: Flat = {}
        for learner in reversed(self.learners.values()):
            # A copy, so that no learner can change what the next one sees.
            defaults = learner.defaults_for(task, overrides.copy())
            if learner.name == name:
                from_active = self._declared_defaults(learner) | defaults
            elif active_groups.isdisjoint(learner.groups):
                for key, value in defaults.items():
                    if key not in self._shared_keys:
                        from_others[key] = value
        return from_others | from_active

    def _declared_defaults(self, learner: type[Learner]) -> Flat:
        """Return a learner's defaults in groups that another extends, perhaps with other ones."""
        defaults: Flat = {}
        for group, section in learner.groups.items():
            if section is self.groups[group]:
                continue
            for name, field in section.model_fields.items():
                if not isinstance(field.default, dict):
                    defaults[_prefix(group) + name] = field.default
        return defaults

    def _by_group(self, values: Flat) -> dict[str, Flat]:
        """Sort values into their groups. A key without a dot is in the group called ""."""
        by_group: dict[str, Flat] = {group: {} for group in self.groups}
        for key, value in values.items():
            self.type_of(key)  # refuses an unknown key
            if "." in key:
                group, name = key.split(".", 1)
                by_group[group][name] = value
            else:
                by_group[""][key] = value
        return by_group

    def _check(self, group: str, given: Flat) -> _CheckedGroup:
        """Check a group's values only once, since most are the same at every point of a sweep."""
        key = (group, *((name, _identity(value)) for name, value in given.items()))
        if key not in self._checked:
            section = self._validate(group, given)
            by_key = flatten(section.model_dump(), _prefix(group))
            self._checked[key] = _CheckedGroup(section, by_key, given)
        return self._checked[key]

    def _validate(self, group: str, given: Flat) -> Section:
        """Build a group's section from its values, refusing the first that is not allowed."""
        nested: Flat = {}
        for name, value in given.items():
            self.type_of(_prefix(group) + name)  # refuses an unknown key
            if "." in name:  # an entry of a setting that is a dictionary
                table, entry = name.split(".", 1)
                nested[table] = nested.get(table, {}) | {entry: value}
            else:
                nested[name] = value
        try:
            return self.groups[group].model_validate(nested, context={"data": self._data})
        except ValidationError as errors:
            first_error = errors.errors()[0]
        raise InputError(self._explain(group, first_error))

    def _explain(self, group: str, error: Mapping[str, Any]) -> str:
        """Word one of pydantic's errors for the user."""
        reason = error["msg"].removeprefix("Value error, ").rstrip(".")
        if not error["loc"]:  # a rule about several settings, which words its own message
            return f"{reason}."
        key = f"{_prefix(group)}{error['loc'][0]}"
        field = self.fields[key]
        meaning = ": ".join(part for part in (field.description, allowed(field)) if part)
        return f"{key} = {error['input']!r} is not allowed. {reason}. ({meaning}.)"


def allowed(field: FieldInfo) -> str:
    """Describe a setting's range in words, or return "" if it has none."""
    limits = []
    for bound, words in BOUNDS.items():
        for rule in field.metadata:
            if hasattr(rule, bound):
                limits.append(f"{words} {getattr(rule, bound):g}")
    return " and ".join(limits)


def source(field: FieldInfo, value: Any, chosen: bool) -> str:
    """Say whose value it is: the paper's, ours, or the user's if it was `chosen`."""
    if value != field.default:
        return "yours" if chosen else "ours"
    extra = field.json_schema_extra
    return "paper's" if isinstance(extra, dict) and extra.get("paper") else "ours"


def _prefix(group: str) -> str:
    """Return what the keys of a group start with. The group called "" has no prefix."""
    return f"{group}.".lstrip(".")


def _identity(value: Any) -> Any:
    """Return a hashable stand-in for a value. For a list or an array, it is the object's id."""
    return (type(value), value) if isinstance(value, str | int | float) else id(value)
