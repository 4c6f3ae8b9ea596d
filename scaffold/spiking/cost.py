"""Roughly what a subject will take, on one core of a recent desktop, and which engine it gets."""

from collections.abc import Sequence

from scaffold.core.learner import Case, Cost
from scaffold.core.schedule import Schedule
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.engines.compiler import has_compiler, require_compiler
from scaffold.spiking.engines.fast import refuse_changed_model
from scaffold.spiking.plan import timing
from scaffold.spiking.plasticity import rules
from scaffold.spiking.readout.base import VOLTAGE_SAMPLES
from scaffold.spiking.replay.night import downscaling

COMPILE_SECONDS = 20
BRIAN2_SECONDS = 70  # `auto` takes Brian2 for a run that needs no more than this on one core
SPIKE_BYTES = 225  # with the name of its phase, and half as many intrusions and completions


def estimate(schedule: Schedule, settings: Settings, usual: Cost) -> Cost:
    """Add the spiking model's time and memory to what any learner needs."""
    code = Code.of(schedule, settings)
    record = settings.record
    on_brian2 = settings.run.engine == "brian2"

    snapshots = 1 + len(schedule.nights) * record.snapshots
    if rules.plastic_awake(settings):
        snapshots += len(schedule.awake)
    matrix_bytes = 4 * code.assemblies**2
    cohort_bytes = snapshots * matrix_bytes
    example_bytes = _example_bytes(schedule, settings, code, snapshots) if record.subjects else 0
    share_of_examples = min(record.subjects / settings.run.subjects, 1)
    share_with_weights = 1 if record.cohort else share_of_examples

    bytes_per_synapse = 80 if on_brian2 else 20
    if record.voltages or settings.wake.plasticity:  # these work on copies of the weights
        bytes_per_synapse += 18
    seconds = _brian2_seconds if on_brian2 else _fast_seconds
    return Cost(
        seconds=seconds(schedule, settings),
        memory=usual.memory
        + bytes_per_synapse * code.cells**2
        + 2 * (cohort_bytes + example_bytes),
        kept=usual.kept + share_with_weights * cohort_bytes + share_of_examples * example_bytes,
        advice=f"Lower hippocampus.context, hippocampus.assembly or replay.span, which give "
        f"{code.cells:,} cells, or what record.* keeps.",
        kept_in_sweep=matrix_bytes,
        setup_seconds=COMPILE_SECONDS if on_brian2 else 0,
    )


def _example_bytes(schedule: Schedule, settings: Settings, code: Code, snapshots: int) -> float:
    """Estimate the spikes, voltages and cell weights that an example subject keeps."""
    record = settings.record
    replays, _ = _events(schedule, settings)
    events = replays + schedule.trials
    whole_events = min(events, len(schedule.phases) * record.events)
    spikes = whole_events * code.slots * code.assembly + events * len(record.cells) / len(code.keys)
    samples = min(whole_events, schedule.trials) * VOLTAGE_SAMPLES * len(code.tokens)
    if record.voltages:
        steps = max(timing(settings, code.slots, asleep).steps for asleep in {False, replays > 0})
        samples += 2 * whole_events * steps * len(record.voltages)  # in double precision
    weights = snapshots * code.cells**2 if code.cells <= record.max_cells else 0
    return SPIKE_BYTES * spikes + 4 * (samples + weights)


def _events(schedule: Schedule, settings: Settings) -> tuple[int, int]:
    """Return the numbers of replay events asleep and awake."""
    reviews = settings.readout.review_rate or settings.wake.plasticity
    events_per_trial = len(schedule.guesses) + (2 if reviews else 1)
    return len(schedule.nights) * settings.sleep.replays, events_per_trial * schedule.trials


def _fast_seconds(schedule: Schedule, settings: Settings) -> float:
    """Estimate the fast engine's time, which grows with the pairs of spikes in an event."""
    code = Code.of(schedule, settings)
    per_event = 4e-9 * (code.slots * code.assembly) ** 2 + 3e-9 * code.cells
    return 2e-3 + sum(_events(schedule, settings)) * per_event + 3e-8 * code.cells**2


def _brian2_seconds(schedule: Schedule, settings: Settings) -> float:
    """Estimate Brian2's time, which grows with the time steps and the cells."""
    code = Code.of(schedule, settings)
    replays, wake_events = _events(schedule, settings)
    steps = wake_events * timing(settings, code.slots, asleep=False).steps
    if replays:
        steps += replays * timing(settings, code.slots, asleep=True).steps
    restarts = len(schedule.nights) * len(downscaling(settings))  # of the compiled program
    seconds = 0.1 + 9e-9 * steps * code.cells + restarts * (0.01 + 2e-7 * code.cells**2)
    if code.context:  # each subject may meet other combinations, and need a build of its own
        seconds += COMPILE_SECONDS
    return seconds


def choose_engine(every: Sequence[Settings], run: Sequence[Case], local: bool) -> str:
    """Return the engine of a run, and refuse one that cannot run its model."""
    engine = every[0].run.engine
    if engine == "auto":
        engine = "brian2" if _prefers_brian2(every, run) else "fast"
    if engine == "fast":
        for settings in every:
            refuse_changed_model(settings)
    elif local:
        require_compiler()
    return engine


def _prefers_brian2(every: Sequence[Settings], run: Sequence[Case]) -> bool:
    """Take Brian2 for a model that needs it, and for about a minute of the default model."""
    if any(settings.brian2.changed for settings in every):
        return any(rules.why_brian2(settings.brian2) for settings in every)
    if not run:
        return False
    seconds = every[0].run.subjects * sum(_brian2_seconds(*case) for case in run)
    return seconds <= BRIAN2_SECONDS and has_compiler()
