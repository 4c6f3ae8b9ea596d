"""Before any work: which settings cannot work, which do nothing, and which deserve a word."""

import re
from collections.abc import Iterator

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
from scaffold.tasks.sequence import SequenceFile

MAX_CELLS = 20_000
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


def check(schedule: Schedule, settings: Settings) -> None:
    code, replay = Code.of(schedule, settings), settings.replay
    if code.cells > MAX_CELLS:
        raise InputError(
            f"{code.cells:,} cells ({code.slots} slots x {len(code.keys):,} kinds x "
            f"{code.assembly}) would need {20 * code.cells**2 / 1e9:,.1f} GB, and the limit is "
            f"{MAX_CELLS:,} cells. Lower hippocampus.context, hippocampus.assembly or replay.span."
        )
    if not code.cells:
        raise InputError(f"hippocampus.context = {code.context} needs a stream longer than that.")
    if max(replay.drive_ms, replay.earliest_ms) >= replay.tail_ms:
        raise InputError(
            f"replay.tail_ms = {replay.tail_ms:g} ends the event before its last slot is driven. "
            "It must be above replay.drive_ms and replay.earliest_ms."
        )
    for key in ("record.cells", "record.voltages"):
        if max(settings.by_key[key], default=0) >= code.cells:
            raise InputError(f"{key} must be below {code.cells}, the number of cells.")
    if not rules.why_brian2(settings.brian2):  # or else Brian2 sees the whole model
        rules.check(settings.brian2)
    for cue in {schedule.cue_of(phase) or code.slots - 1 for phase in schedule.awake}:
        check_window(settings, code.slots, cue)
    memories.cued_tokens(settings, code)
    rules.refuse_exact_lags(settings.brian2)
    memories.check_cued_labels(schedule, settings)
    if settings.sleep.replays and schedule.nights:
        timing(settings, code.slots, asleep=True)
        memories.stored(schedule, code, schedule.nights[0], settings)
    if source := settings.hippocampus.start_from:
        for subject in {settings.run.subject_numbers[0], settings.run.subject_numbers[-1]}:
            saved.SavedSubject(source, code, subject)


def in_effect(values: Flat, schedule: Schedule, settings: Settings) -> Flat:
    """The hippocampus's settings, less those that the others or the schedule make meaningless."""
    cell, sleep, stdp, model = settings.hippocampus, settings.sleep, settings.stdp, settings.brian2
    episodes, replay = schedule.cue is not None, settings.replay
    slots = len(schedule.awake[0].items[0]) if episodes else settings.replay.span + 1
    sleeps = bool(sleep.replays and schedule.nights)
    plastic, record = sleeps or settings.wake.plasticity, settings.record
    has_rules = any(rules.statements(getattr(model, key)) for key in rules.RULES)
    has_rules &= bool(model.changed or stdp.a_plus or stdp.a_minus)
    restored = cell.start_from and not cell.context
    idle_if = {
        ("replay.span",): episodes,
        ("sleep.", "record.snapshots"): not sleeps,
        tuple(f"brian2.{key}" for key in rules.RULES): not plastic,
        ("stdp.",): not plastic and not model.changed,
        ("sleep.cued", "sleep.cued_label"): sleep.cue_bias == 1,
        ("sleep.downscaling_steps",): not sleep.downscaling,
        ("wake.plasticity",): not has_rules,
        ("stdp.tau_plus_ms",): not stdp.a_plus and not model.changed,
        ("stdp.tau_minus_ms",): not stdp.a_minus and not model.changed,
        ("hippocampus.tau_pace_ms",): not cell.pace_peak and not model.changed,
        ("hippocampus.weight_sd", "readout.weight_sd"): restored,
        ("readout.weight_mean",): restored and not settings.readout.forgetting,
        ("replay.jitter_ms", "replay.earliest_ms"): settings.replay.failure == 1,
        ("replay.earliest_ms",): not replay.jitter_ms and replay.earliest_ms <= replay.drive_ms,
        ("record.max_cells", "record.events", "record.cells"): not record.subjects,
        ("record.voltages",): not (record.subjects and record.events),
    }
    values = without(values, *(key for keys, idle in idle_if.items() if idle for key in keys))
    if model.changed:
        texts = [text for key, text in values.items() if key.startswith("brian2.")]
        used = rules.words("\n".join(map(str, texts)))
        named = SYMBOLS | {name: f"brian2.constants.{name}" for name in model.constants}
        unused = {key for name, key in named.items() if name not in used}
        values = {key: value for key, value in values.items() if key not in unused}
    if schedule.nights:
        values["sleep.replays"] = sleep.replays
    if sleeps and sleep.fragment >= slots:
        values["sleep.fragment"] = 0
    if sleeps and sleep.downscaling:
        values["sleep.downscaling_steps"] = min(sleep.downscaling_steps, sleep.replays)
    if episodes:
        values["hippocampus.context"] = min(cell.context, slots - 1)
    return values | {"task.interval_ms": settings.task.interval_ms}


def notices(schedule: Schedule, settings: Settings, chosen: Flat) -> Iterator[str]:
    task, context = settings.task, settings.hippocampus.context
    own_stream = isinstance(task, SequenceFile) and not task.episodic
    if has_reaction_times(task):
        yield "With --rt, the spiking model's defaults are those of the model spiking-people."
    elif own_stream and context < STREAM_CONTEXT and "hippocampus.context" not in chosen:
        yield (
            f"hippocampus.context is lowered to {context}: more would need over "
            f"{AFFORDABLE_CELLS:,} cells."
        )
    model = settings.brian2
    if settings.run.engine == "auto" and (reason := rules.why_brian2(model)):
        yield f"The brian2 engine is used, because the fast one cannot run this model ({reason})."
    for key in ("potentiation", "depression"):
        if not model.post_before_pre and re.search(EITHER_ORDER, getattr(model, key)):
            yield (
                f"lag is always above 0 in brian2.{key}. Pairs in the other order have a rule of "
                "their own, brian2.post_before_pre."
            )
    states = {False, bool(settings.sleep.replays and schedule.nights)}
    needed = min(fine_enough(settings, asleep) for asleep in states)
    if settings.dt_ms != "auto" and settings.dt_ms > needed:
        yield (
            "dt_ms is coarser than these slots and time constants need, so results may be "
            "numerical artefacts. Set dt_ms=auto."
        )
