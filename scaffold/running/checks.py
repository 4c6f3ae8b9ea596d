"""Settings that would do nothing, and what else a user should know before an experiment.

Whoever varies a setting and gets a flat line will publish the flat line, so that is refused.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import combinations
from typing import Any

from scaffold.core.errors import InputError
from scaffold.core.hashes import digest
from scaffold.core.schedule import Wake
from scaffold.core.settings.section import Flat, without
from scaffold.core.settings.shared import PAIR
from scaffold.running.experiment import Experiment, Group
from scaffold.running.request import Request

VALUES_SHOWN = 6  # in a message that lists an axis's values

# By point, learner and condition: a hash of the settings that can change the outcome.
type Signatures = dict[tuple[int, str, str], str]
# By axis and value: each learner that reads it, with what it comes to for that learner.
type Meanings = dict[str, dict[Any, list[tuple[str, str]]]]


def review_experiment(experiment: Experiment, explicit: Collection[str]) -> list[str]:
    """Return the notices for an experiment. Refuse a sweep that cannot show anything.

    `explicit` has the keys that were set one by one, and not by a file.
    """
    request = experiment.request
    signatures: Signatures = {}
    keys_read: set[str] = set()  # by some group whose condition does not override them
    design_meanings: Meanings = {}
    learner_notices: list[str] = []
    for group in experiment.groups:
        schedule = experiment.schedule(group.settings)
        learner = experiment.learner(group)
        values = _effective_settings(experiment, group)
        signatures[group.point, group.learner, group.condition] = digest(values)
        keys_read |= values.keys() - group.overlay.keys()
        _add_design_meanings(design_meanings, request, group, values)
        chosen = request.fixed | request.points[group.point] | group.overlay
        learner_notices += learner.notices(schedule, group.settings, chosen)
    _refuse_unread_varied(request, keys_read)

    meanings = design_meanings if request.design else _grid_meanings(request, signatures)
    notices = [
        *_task_notices(experiment),
        *learner_notices,
        *_flat_axes(request, meanings),
        *_same_conditions(request, signatures),
        *_idle_settings(experiment, keys_read, explicit),
        *_idle_in_conditions(experiment),
        *_short_phases(experiment),
    ]
    return list(dict.fromkeys(notices))


def _effective_settings(experiment: Experiment, group: Group) -> Flat:
    """Return the settings that can change this group's outcome."""
    request = experiment.request
    values: Flat = {}
    for schedule, settings in experiment.cases(group):
        task = settings.task
        learner = request.learners[group.learner].of(settings)
        read = {key: value for key, value in settings.by_key.items() if key.startswith("task.")}
        if task.schedule.__module__.startswith("scaffold."):
            del read["task.interval_ms"]  # it is in no schedule of ours, but a learner may read it
        read |= learner.reads(schedule, settings)
        for name in task.unused():
            read.pop(f"task.{name}", None)
        values = read | values  # the first subject's values stand
    # A centre or a spread acts wherever the setting that is drawn does.
    keys_read = values.keys() - group.overlay.keys()
    point = request.points[group.point]
    varied = {key: value for key, value in point.items() if request.setting_of(key) in keys_read}
    return varied | values


def _add_design_meanings(meanings: Meanings, request: Request, group: Group, values: Flat) -> None:
    """Note what each column of a design comes to for this group, given its effective `values`."""
    for axis, column in request.design.items():
        for key in axis.split("+"):
            if key in values and key not in group.overlay:
                by_value = meanings.setdefault(axis, defaultdict(list))
                by_value[column[group.point]].append((group.learner, str(values[key])))


def _grid_meanings(request: Request, signatures: Signatures) -> Meanings:
    """Sort the groups' signatures by their value on each axis of a grid."""
    meanings: Meanings = {}
    for axis in request.axes:
        key = axis.split("+")[0]
        meanings[axis] = defaultdict(list)
        for (point, learner, _), signature in signatures.items():
            value = request.points[point][key]
            meanings[axis][value].append((learner, signature))
    return meanings


def _refuse_unread_varied(request: Request, keys_read: set[str]) -> None:
    """Refuse a sweep that varies a setting which nothing reads."""
    for key in request.varied:
        if key not in keys_read:
            hint = _switch_hints(request, [key]) or " Is a --learner missing?"
            raise InputError(
                f"{key} is varied, but means nothing to {', '.join(request.learners)} with this "
                f"task, these conditions and the other settings.{hint}"
            )


def _task_notices(experiment: Experiment) -> Iterator[str]:
    # By id, since many groups share a task, and tasks need not be hashable.
    tasks = {id(group.settings.task): group.settings.task for group in experiment.groups}
    for task in tasks.values():
        yield from task.notices(experiment.request.run.subject_numbers)


def _flat_axes(request: Request, meanings: Meanings) -> Iterator[str]:
    """Point out values of an axis that come to the same. Refuse an axis on which most do."""
    for axis, by_value in meanings.items():
        values_by_meaning = defaultdict(list)
        for value, meaning in by_value.items():
            if request.design:  # a value may be in any number of rows, in any order
                meaning = sorted(set(meaning))
            values_by_meaning[tuple(meaning)].append(str(value))

        same = max(values_by_meaning.values(), key=len)
        if len(same) > 1:
            shown = ", ".join(same[:VALUES_SHOWN])
            if len(same) > VALUES_SHOWN:
                shown += ", ..."
            message = f"{axis} = {shown} all mean the same to {', '.join(request.learners)} here."
            if 2 * len(same) > len(by_value):
                raise InputError(f"{message} Keep one of them.")
            yield message

        if len(by_value) > 1:
            for learner in request.learners:
                if _same_for_learner(learner, values_by_meaning):
                    yield f"{learner} is the same at every value of {axis}."


def _same_for_learner(learner: str, meanings: Iterable[tuple[tuple[str, str], ...]]) -> bool:
    """Tell whether these meanings differ only in what they come to for other learners."""
    distinct = set()
    for meaning in meanings:
        distinct.add(tuple(signature for name, signature in meaning if name == learner))
    return len(distinct) == 1


def _same_conditions(request: Request, signatures: Signatures) -> Iterator[str]:
    """Point out conditions that a learner is left out of or cannot tell apart, or nobody runs."""
    points = range(len(request.points))
    for learner in request.learners:
        by_condition = {
            condition: [signatures.get((point, learner, condition)) for point in points]
            for condition in request.conditions
        }
        absent = [name for name in by_condition if not any(by_condition[name])]
        if absent:
            yield f"{learner} is left out of {', '.join(absent)}, which means nothing to it."
        present = [name for name in by_condition if name not in absent]
        for one, other in combinations(present, 2):
            if by_condition[one] != by_condition[other]:
                continue
            if {one, other} == set(PAIR):
                yield f"{learner} does nothing in sleep here, so its sleep and wake are the same."
            else:
                yield f"The conditions {one!r} and {other!r} are the same for {learner}."
    for name in request.own_conditions.keys() - request.conditions.keys():
        yield f"The condition {name!r} is defined but not run: add --condition {name}."


def _idle_settings(
    experiment: Experiment, keys_read: set[str], explicit: Collection[str]
) -> Iterator[str]:
    """Point out settings that the user changed, but that nothing reads or the sweep overrides."""
    request = experiment.request
    learner = experiment.groups[0].learner
    choices = request.choices(request.points[0], request.subject())
    values = request.settings(learner, request.points[0]).by_key

    def differs_from_default(key: str) -> bool:
        others = {name: value for name, value in choices.items() if name != key}
        try:
            default = request.schema.resolve(learner, others).by_key.get(key)
        except InputError:
            return False
        return values[key] != default

    unread = [key for key in without(request.fixed, "run.") if key not in keys_read]
    idle = [key for key in unread if differs_from_default(key)]
    if idle:
        yield (
            f"No chosen learner reads {', '.join(idle)} with this task, these conditions and the "
            f"other settings, so setting that does nothing.{_switch_hints(request, idle)}"
        )
    for key in set(explicit) & set(request.varied):
        yield f"{key} is varied, so setting it does nothing."


def _idle_in_conditions(experiment: Experiment) -> Iterator[str]:
    """Point out settings in the user's own conditions that nothing reads."""
    for name, overlay in experiment.request.own_conditions.items():
        groups = [group for group in experiment.groups if group.condition == name]
        keys_read: set[str] = set()
        for group in groups:
            keys_read.update(_effective_settings(experiment, group))
        idle = [key for key in overlay if key not in keys_read]
        if groups and idle:
            yield f"No chosen learner reads {', '.join(idle)} in the condition {name!r}."


def _switch_hints(request: Request, keys: list[str]) -> str:
    """Say which other settings would make these act, where a chosen learner knows."""
    switches: dict[str, str] = {}
    for learner in request.learners.values():
        switches.update(learner.switches)
    return "".join(f" {key} acts only where {switches[key]}." for key in keys if key in switches)


def _short_phases(experiment: Experiment) -> Iterator[str]:
    """Point out phases that have too few trials for the criterion to be reached."""
    settings = experiment.groups[0].settings
    schedule = experiment.schedule(settings)
    window = settings.task.criterion_trials
    for name, phase in zip(schedule.names, schedule.awake, strict=True):
        if isinstance(phase, Wake) and len(phase.items) < window:
            yield (
                f"The criterion cannot be reached in {name}: it has {len(phase.items):,} trials, "
                f"and task.criterion_trials is {window:,}."
            )
