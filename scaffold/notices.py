"""What a user should know before an experiment starts, though it can run."""

from collections.abc import Iterator

from scaffold.choices import settings_for
from scaffold.conditions import CONTROLS, PAIR
from scaffold.experiment import Experiment
from scaffold.job import schedule_for
from scaffold.learners import BASELINES, reads, sleeps
from scaffold.schedule import Wake
from scaffold.settings import layers


def notices(experiment: Experiment) -> Iterator[str]:
    controls = [name for name in experiment.conditions if name in CONTROLS]
    for learner in experiment.learners:
        if learner in BASELINES and controls:
            yield f"{learner} has no hippocampus, and is left out of {', '.join(controls)}."
        awake = not any(sleeps(learner, entry.job.settings) for entry in experiment.entries)
        if awake and set(PAIR) <= set(experiment.conditions):
            yield f"{learner} does nothing in sleep, so its sleep and wake are the same."
        if flat := [key for key in experiment.varied if not reads(learner, key)]:
            yield f"{learner} is the same at every value of {', '.join(flat)}."
    own = {key.partition(".")[0] for key in experiment.own_conditions}
    for name in sorted(own - set(experiment.conditions)):
        yield f"The condition {name!r} is defined but not run: add --condition {name}."
    if idle := _idle_settings(experiment):
        yield f"No chosen learner reads {', '.join(idle)}: is a --learner missing?"

    job = experiment.entries[0].job
    schedule, window = schedule_for(job.settings, job.subject), job.settings.task.criterion_trials
    for name, phase in zip(schedule.names, schedule.awake, strict=True):
        if isinstance(phase, Wake) and len(phase.items) < window:
            yield (
                f"The criterion cannot be reached in {name}: it has {len(phase.items):,} trials, "
                f"and task.criterion_trials is {window:,}."
            )


def _idle_settings(experiment: Experiment) -> list[str]:
    """Those that the user changed to no effect."""
    values = experiment.values_at(experiment.points[0]) | experiment.drawn
    task = {f"task.{key}": value for key, value in experiment.entries[0].job.settings.task}
    usual = layers.values(settings_for(experiment.task, task))
    return [
        key
        for key in experiment.chosen
        if values[key] != usual.get(key)
        and not any(reads(learner, key) for learner in experiment.learners)
    ]
