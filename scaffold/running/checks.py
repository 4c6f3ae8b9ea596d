"""Settings that would do nothing, and what else a user should know before an experiment.

Whoever varies a setting and gets a flat line will publish the flat line, so that is refused.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import combinations
from typing import Any

from scaffold.core.errors import InputError
from scaffold.core.hashes import digest
from scaffold.core.schedule import Wake
from scaffold.core.settings.section import Flat, without
from scaffold.core.settings.shared import PAIR
from scaffold.core.task import Task
from scaffold.running.experiment import Experiment, Group

# By axis and value: each learner that reads it, with what it comes to for that learner.
type Meanings = dict[str, dict[Any, Any]]


def review(experiment: Experiment, explicit: Collection[str]) -> list[str]:
    """Raises for a sweep that cannot show anything, and returns notices.

    `explicit` has the keys that were set one by one, and not by a file.
    """
    request, effect = experiment.request, {}
    acting: set[str] = set()
    notices: list[str] = []
    tasks: dict[int, Task] = {}
    meant: Meanings = defaultdict(lambda: defaultdict(set))
    for group in experiment.groups:
        schedule, learner = experiment.schedule(group.settings), experiment.learner(group)
        values = in_effect(experiment, group)
        effect[group.point, group.learner, group.condition] = digest(values)
        for axis, listed in request.design.items():
            for key in (values.keys() - group.overlay.keys()).intersection(axis.split("+")):
                meant[axis][listed[group.point]].add((group.learner, str(values[key])))
        acting |= values.keys() - group.overlay.keys()
        chosen = request.fixed | request.points[group.point] | group.overlay
        tasks[id(group.settings.task)] = group.settings.task
        notices += learner.notices(schedule, group.settings, chosen)
    for key in request.varied:
        if key not in acting:
            raise InputError(
                f"{key} is varied, but means nothing to {', '.join(request.learners)} with this "
                "task, these conditions and the other settings."
                + (_switches(experiment, [key]) or " Is a --learner missing?")
            )
    notices[:0] = (
        line for task in tasks.values() for line in task.notices(request.run.subject_numbers)
    )
    notices += _flat_axes(experiment, meant if request.design else _along_grid(experiment, effect))
    notices += _same_conditions(experiment, effect)
    notices += _idle_settings(experiment, acting, explicit)
    notices += _short_phases(experiment)
    return list(dict.fromkeys(notices))


def in_effect(experiment: Experiment, group: Group) -> Flat:
    """The settings that can change this group's outcome."""
    values: Flat = {}
    for schedule, settings in experiment.cases(group):
        task, learner = settings.task, experiment.request.learners[group.learner].of(settings)
        own = {key: value for key, value in settings.by_key.items() if key.startswith("task.")}
        if task.schedule.__module__.startswith("scaffold."):
            del own["task.interval_ms"]  # it is in no schedule of ours, but a learner may read it
        own |= learner.reads(schedule, settings)
        unused = {f"task.{name}" for name in task.unused()}
        values = {key: value for key, value in own.items() if key not in unused} | values
    # A centre or a spread acts wherever the setting that is drawn does.
    request, read = experiment.request, values.keys() - group.overlay.keys()
    point = request.points[group.point]
    return {key: point[key] for key in point if request.setting_of(key) in read} | values


def _along_grid(experiment: Experiment, effect: dict[Any, str]) -> Meanings:
    request = experiment.request
    meant: Meanings = {}
    for axis in request.axes:
        key, meant[axis] = axis.split("+")[0], defaultdict(list)
        for (point, learner, _), signature in effect.items():
            meant[axis][request.points[point][key]].append((learner, signature))
    return meant


def _flat_axes(experiment: Experiment, meant: Meanings) -> Iterator[str]:
    request = experiment.request
    for axis, by_value in meant.items():
        alike = defaultdict(list)
        for value, signatures in by_value.items():
            alike[tuple(sorted(signatures) if request.design else signatures)].append(str(value))
        if len(same := max(alike.values(), key=len)) > 1:
            message = (
                f"{axis} = {', '.join(same[:6])}{', ...' if same[6:] else ''} all mean the same to "
                f"{', '.join(request.learners)} here."
            )
            if 2 * len(same) > len(by_value):
                raise InputError(f"{message} Keep one of them.")
            yield message
        for learner in request.learners if len(by_value) > 1 else ():
            own = {tuple(s for name, s in signatures if name == learner) for signatures in alike}
            if len(own) == 1:
                yield f"{learner} is the same at every value of {axis}."


def _same_conditions(experiment: Experiment, effect: dict[Any, str]) -> Iterator[str]:
    request = experiment.request
    for learner in request.learners:
        along = {
            name: [effect.get((point, learner, name)) for point in range(len(request.points))]
            for name in request.conditions
        }
        if absent := [name for name, signatures in along.items() if not any(signatures)]:
            yield f"{learner} is left out of {', '.join(absent)}, which means nothing to it."
        for one, other in combinations((name for name in along if name not in absent), 2):
            if along[one] == along[other] and {one, other} == set(PAIR):
                yield f"{learner} does nothing in sleep here, so its sleep and wake are the same."
            elif along[one] == along[other]:
                yield f"The conditions {one!r} and {other!r} are the same for {learner}."
    for name in request.own_conditions.keys() - request.conditions.keys():
        yield f"The condition {name!r} is defined but not run: add --condition {name}."


def _idle_settings(
    experiment: Experiment, acting: set[str], explicit: Collection[str]
) -> Iterator[str]:
    """Those that the user changed to no effect."""
    request, learner = experiment.request, experiment.groups[0].learner
    choices = request.choices(request.points[0], request.subject())
    values = request.settings(learner, request.points[0]).by_key

    def changed(key: str) -> bool:
        try:
            others = {name: value for name, value in choices.items() if name != key}
            return values[key] != request.schema.resolve(learner, others).by_key.get(key)
        except InputError:
            return False

    unread = without(request.fixed, "run.").keys() - acting
    if idle := [key for key in request.fixed if key in unread and changed(key)]:
        yield (
            f"No chosen learner reads {', '.join(idle)} with this task, these conditions and the "
            f"other settings, so setting that does nothing.{_switches(experiment, idle)}"
        )
    for key in set(explicit) & set(request.varied):
        yield f"{key} is varied, so setting it does nothing."
    for name, overlay in request.own_conditions.items():
        groups = [group for group in experiment.groups if group.condition == name]
        read = {key for group in groups for key in in_effect(experiment, group)}
        if groups and (idle := [key for key in overlay if key not in read]):
            yield f"No chosen learner reads {', '.join(idle)} in the condition {name!r}."


def _switches(experiment: Experiment, keys: list[str]) -> str:
    """Say which other settings would make these act, where a chosen learner knows."""
    learners = experiment.request.learners.values()
    known = {key: when for learner in learners for key, when in learner.switches.items()}
    return "".join(f" {key} acts only where {known[key]}." for key in keys if key in known)


def _short_phases(experiment: Experiment) -> Iterator[str]:
    settings = experiment.groups[0].settings
    schedule, window = experiment.schedule(settings), settings.task.criterion_trials
    for name, phase in zip(schedule.names, schedule.awake, strict=True):
        if isinstance(phase, Wake) and len(phase.items) < window:
            yield (
                f"The criterion cannot be reached in {name}: it has {len(phase.items):,} trials, "
                f"and task.criterion_trials is {window:,}."
            )
