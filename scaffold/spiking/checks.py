"""Before any work: which settings cannot work, which do nothing, and which deserve a word."""

import inspect
import re
from collections.abc import Iterator

from pydantic.fields import FieldInfo

from scaffold.core.errors import InputError
from scaffold.core.schedule import Schedule
from scaffold.core.settings.section import Flat, without
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.defaults import (
    AFFORDABLE_CELLS,
    STREAM_CONTEXT,
    has_reaction_times,
)
from scaffold.spiking.plan import fine_enough, timing
from scaffold.spiking.plasticity import rules
from scaffold.spiking.readout.base import check_window
from scaffold.spiking.recording import saved
from scaffold.spiking.replay import memories
from scaffold.spiking.replay.source import ReplaySource
from scaffold.tasks.sequence import SequenceFile

MAX_CELLS = 20_000
# A rule that was written for lags of either sign, as with abs(lag) or lag < 0.
EITHER_ORDER = r"(abs|sign)\(\s*-?lag\b(\s*/\s*\w+)?\s*\)|\blag\s*(<=?\s*(-|0(?![\d.])))"
# The names by which the equations and rules refer to settings.
SYMBOLS = {
    "tau_membrane": "hippocampus.tau_membrane_ms",
    "tau_lateral": "hippocampus.tau_lateral_ms",
    "a_plus": "stdp.a_plus",
    "a_minus": "stdp.a_minus",
    "tau_plus": "stdp.tau_plus_ms",
    "tau_minus": "stdp.tau_minus_ms",
}
# For a setting that does nothing until another is changed: that other.
SWITCHES = {
    "sleep.cued": "sleep.cue_bias is not 1",
    "sleep.cued_label": "sleep.cue_bias is not 1",
    "sleep.downscaling_steps": "sleep.downscaling is above 0",
    "stdp.tau_plus_ms": "stdp.a_plus is above 0, and there is a night or wake.plasticity",
    "stdp.tau_minus_ms": "stdp.a_minus is above 0, and there is a night or wake.plasticity",
    "hippocampus.tau_pace_ms": "hippocampus.pace_peak is above 0",
    "readout.open_ms": "readout.window is after-cue",
    "readout.margin": "readout.rate or readout.review_rate is above 0",
    "readout.forgetting": "readout.rate or readout.review_rate is above 0",
    "readout.rate_trials": "readout.rate or readout.review_rate is above 0",
    "replay.earliest_ms": "replay.jitter_ms is above 0",
    "record.voltages": "record.subjects and record.events are above 0, in a run",
}


def check_source(source: type[ReplaySource], settings: Settings) -> None:
    """Refuse what is no replay source, and settings that would never reach it."""
    if not (isinstance(source, type) and issubclass(source, ReplaySource)):
        raise InputError("A learner's source must be a class derived from scaffold.ReplaySource.")
    for name, _ in inspect.getmembers(source, lambda member: isinstance(member, FieldInfo)):
        raise InputError(
            f"Declare the setting {name} on the learner, and not on its source {source.__name__}. "
            f"The source then reads it as self.settings.LEARNER.{name}."
        )
    if settings.sleep.cue_bias != 1 and not source.uses_cues:
        raise InputError(
            f"sleep.cue_bias would do nothing with the replay source {source.__name__}. If that "
            "acts on experience.cued, give its class uses_cues = True."
        )


def check(schedule: Schedule, settings: Settings) -> None:
    """Refuse settings that cannot work on this schedule."""
    code = Code.of(schedule, settings)
    _check_cells(code, settings)
    replay = settings.replay
    if max(replay.drive_ms, replay.earliest_ms) >= replay.tail_ms:
        raise InputError(
            f"replay.tail_ms = {replay.tail_ms:g} ends the event before its last slot is driven. "
            "It must be above replay.drive_ms and replay.earliest_ms."
        )
    if not rules.why_brian2(settings.brian2):  # or else Brian2 sees the whole model
        rules.check(settings.brian2)
    for cue in {schedule.cue_of(phase) or code.slots - 1 for phase in schedule.awake}:
        check_window(settings, code.slots, cue)
    rules.refuse_exact_lags(settings.brian2)

    # Each of these raises an error if it cannot be done.
    memories.cued_tokens(settings, code)
    memories.check_cued_labels(schedule, settings)
    if _sleeps(schedule, settings):
        timing(settings, code.slots, asleep=True)
        memories.stored(schedule, code, schedule.nights[0], settings)
    if settings.hippocampus.start_from:
        numbers = settings.run.subject_numbers
        for subject in {numbers[0], numbers[-1]}:
            saved.SavedSubject(settings.hippocampus.start_from, code, subject)


def _check_cells(code: Code, settings: Settings) -> None:
    """Refuse a network with too many cells or none, and a recording of cells that it lacks."""
    if code.cells > MAX_CELLS:
        raise InputError(
            f"{code.cells:,} cells ({code.slots} slots x {len(code.keys):,} kinds x "
            f"{code.assembly}) would need {20 * code.cells**2 / 1e9:,.1f} GB, and the limit is "
            f"{MAX_CELLS:,} cells. Lower hippocampus.context, hippocampus.assembly or replay.span."
        )
    if not code.cells:
        raise InputError(f"hippocampus.context = {code.context} needs a stream longer than that.")
    for key in ("record.cells", "record.voltages"):
        if max(settings.by_key[key], default=0) >= code.cells:
            raise InputError(f"{key} must be below {code.cells}, the number of cells.")


def _sleeps(schedule: Schedule, settings: Settings) -> bool:
    return bool(settings.sleep.replays and schedule.nights)


def in_effect(values: Flat, schedule: Schedule, settings: Settings) -> Flat:
    """Drop the settings that can change nothing here, and give the rest their effective values."""
    values = without(values, *_idle_prefixes(schedule, settings))
    if settings.brian2.changed:
        unused = _unused_by_equations(values, settings)
        values = {key: value for key, value in values.items() if key not in unused}

    sleep = settings.sleep
    has_episodes = schedule.cue is not None
    slots = len(schedule.awake[0].items[0]) if has_episodes else settings.replay.span + 1
    if schedule.nights:
        values["sleep.replays"] = sleep.replays
    if _sleeps(schedule, settings) and sleep.fragment >= slots:
        values["sleep.fragment"] = 0
    if _sleeps(schedule, settings) and sleep.downscaling:
        values["sleep.downscaling_steps"] = min(sleep.downscaling_steps, sleep.replays)
    if has_episodes:
        values["hippocampus.context"] = min(settings.hippocampus.context, slots - 1)
    return values | {"task.interval_ms": settings.task.interval_ms}


def _idle_prefixes(schedule: Schedule, settings: Settings) -> Iterator[str]:
    """Yield the keys, or how they begin, that the schedule or other settings make meaningless."""
    cell = settings.hippocampus
    sleep = settings.sleep
    stdp = settings.stdp
    model = settings.brian2
    replay = settings.replay
    record = settings.record
    sleeps = _sleeps(schedule, settings)
    plastic = sleeps or settings.wake.plasticity
    has_rules = any(rules.statements(getattr(model, key)) for key in rules.RULES)
    rules_act = has_rules and (model.changed or stdp.a_plus or stdp.a_minus)
    restored = cell.start_from and not cell.context  # so that every initial weight is replaced
    idle_if = {
        ("replay.span",): schedule.cue is not None,
        ("sleep.", "record.snapshots"): not sleeps,
        tuple(f"brian2.{key}" for key in rules.RULES): not plastic,
        ("stdp.",): not plastic and not model.changed,
        ("sleep.cued", "sleep.cued_label"): sleep.cue_bias == 1,
        ("sleep.downscaling_steps",): not sleep.downscaling,
        ("wake.plasticity",): not rules_act,
        ("stdp.tau_plus_ms",): not stdp.a_plus and not model.changed,
        ("stdp.tau_minus_ms",): not stdp.a_minus and not model.changed,
        ("hippocampus.tau_pace_ms",): not cell.pace_peak and not model.changed,
        ("hippocampus.weight_sd", "readout.weight_sd"): restored,
        ("readout.weight_mean",): restored and not settings.readout.forgetting,
        ("replay.jitter_ms", "replay.earliest_ms"): replay.failure == 1,
        ("replay.earliest_ms",): not replay.jitter_ms and replay.earliest_ms <= replay.drive_ms,
        ("record.max_cells", "record.events", "record.cells"): not record.subjects,
        ("record.voltages",): not (record.subjects and record.events),
    }
    for prefixes, is_idle in idle_if.items():
        if is_idle:
            yield from prefixes


def _unused_by_equations(values: Flat, settings: Settings) -> set[str]:
    """Return the keys of the constants that a changed model's text never names."""
    texts = [str(text) for key, text in values.items() if key.startswith("brian2.")]
    used = rules.words("\n".join(texts))
    keys = SYMBOLS | {name: f"brian2.constants.{name}" for name in settings.brian2.constants}
    return {key for name, key in keys.items() if name not in used}


def notices(schedule: Schedule, settings: Settings, chosen: Flat) -> Iterator[str]:
    """Yield what the user should know before a run that can go ahead."""
    task = settings.task
    context = settings.hippocampus.context
    is_users_stream = isinstance(task, SequenceFile) and not task.episodic
    if has_reaction_times(task):
        yield "With --rt, the spiking model's defaults are those of the model spiking-people."
    elif is_users_stream and context < STREAM_CONTEXT and "hippocampus.context" not in chosen:
        yield (
            f"hippocampus.context is lowered to {context}: more would need over "
            f"{AFFORDABLE_CELLS:,} cells."
        )

    model = settings.brian2
    if settings.run.engine == "auto":
        reason = rules.why_brian2(model)
        if reason:
            yield (
                f"The brian2 engine is used, because the fast one cannot run this model ({reason})."
            )
    for key in ("potentiation", "depression"):
        if not model.post_before_pre and re.search(EITHER_ORDER, getattr(model, key)):
            yield (
                f"lag is always above 0 in brian2.{key}. Pairs in the other order have a rule of "
                "their own, brian2.post_before_pre."
            )

    needed = fine_enough(settings, asleep=False)
    if _sleeps(schedule, settings):
        needed = min(needed, fine_enough(settings, asleep=True))
    if settings.dt_ms != "auto" and settings.dt_ms > needed:
        yield (
            "dt_ms is coarser than these slots and time constants need, so results may be "
            "numerical artefacts. Set dt_ms=auto."
        )
