"""The spiking model's default settings for each kind of task."""

from functools import cache

from scaffold.core.settings.files import named_models, read_model
from scaffold.core.settings.section import Flat, under
from scaffold.core.task import StreamTask, Task
from scaffold.spiking.settings import Hippocampus, Replay
from scaffold.tasks.nrt_human import NrtHuman
from scaffold.tasks.sequence import SequenceFile
from scaffold.tasks.structure import StructureTask

SLOT_MS = 12.5  # as in Lerner's replay of one item a second
STREAM_CONTEXT = 2
AFFORDABLE_CELLS = 8000  # half a gigabyte of weights
STREAMS = {
    "hippocampus.context": STREAM_CONTEXT,
    "readout.review_rate": 0.15,
    "record.snapshots": 2,
}
# Real sequences have exceptions, on which the usual readout falls far short.
NOISY_RULES = {
    "readout.margin": 0.5,  # or exceptions keep every Tempotron near threshold
    "readout.review_rate": 0.01,  # or review teaches the exceptions too
    "readout.tau_ms": 24.0,  # so that distant items count where completion is unreliable
    "stdp.a_minus": 0.015,  # or sleep unlearns a rule that holds only mostly
}
# People get no feedback on a guess, and nothing tells them when to decide.
WAGNERS_DESIGN = {"readout.rate": 0.0, "readout.window": "whole"}
# Fitted to the shares of Wagner's subjects who gained insight: the first two by eye, and the last
# three by protocols/nrt_human/fit.py.
FITTED = {
    "readout.weight_mean": 0.6,
    "readout.weight_sd": 0.03,
    "readout.margin": 0.132,
    "readout.review_rate": 0.141,
    "sleep.replays": 893,
}


def for_task(task: Task, chosen: Flat) -> Flat:
    """Return the defaults that suit a task, given the settings that the user has chosen."""
    defaults = dict(_for_kind_of_task(task, chosen))
    if isinstance(task, SequenceFile) and task.has_participants:
        defaults["record.cohort"] = False
    if has_reaction_times(task):
        defaults |= _fitted_to_reaction_times()
    return defaults


def has_reaction_times(task: Task) -> bool:
    """Tell whether the task compares learners with people's times."""
    return isinstance(task, SequenceFile) and bool(task.rt)


@cache
def _fitted_to_reaction_times() -> Flat:
    return read_model(named_models()["spiking-people"])


def _for_kind_of_task(task: Task, chosen: Flat) -> Flat:
    """Return the defaults that follow from the task's class."""
    match task:
        case NrtHuman():
            return WAGNERS_DESIGN | FITTED
        case StructureTask():
            # From the paradigm's own interval, so that `task.interval_ms` changes the slots.
            compression = type(task).model_fields["interval_ms"].default / SLOT_MS
            speeds = {"sleep.compression": compression, "wake.compression": compression}
            return STREAMS | speeds | {"hippocampus.context": 0}
        case SequenceFile() if task.episodic:
            return {}
        case SequenceFile():
            return STREAMS | NOISY_RULES | {"hippocampus.context": affordable_context(task, chosen)}
        case StreamTask():
            return STREAMS
    return {}


def affordable_context(task: SequenceFile, chosen: Flat) -> int:
    """Return the longest context, up to `STREAM_CONTEXT`, that fits in `AFFORDABLE_CELLS`."""
    try:
        slots = Replay(**under(chosen, "replay.")).span + 1
        cells_per_kind = slots * Hippocampus(**under(chosen, "hippocampus.")).assembly
    except ValueError:  # reported when the settings are checked
        return 0
    for context in range(STREAM_CONTEXT, 0, -1):
        kinds = task.different_runs(context + 1)
        if kinds * cells_per_kind <= AFFORDABLE_CELLS:
            return context
    return 0
