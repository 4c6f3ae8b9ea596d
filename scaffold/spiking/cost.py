"""What a subject will take, and which engine it gets.

Times are rough figures for one core of a recent desktop.
"""

from collections.abc import Sequence

from scaffold.core.learner import Case, Cost
from scaffold.core.schedule import Schedule, Wake
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import Code
from scaffold.spiking.engines.compiler import has_compiler, require_compiler
from scaffold.spiking.engines.fast import refuse_changed_model
from scaffold.spiking.plan import downscaling, timing
from scaffold.spiking.plasticity import rules
from scaffold.spiking.readout.base import VOLTAGE_SAMPLES

COMPILE_SECONDS = 20
BRIAN2_SECONDS = 70  # `auto` takes Brian2 for a run that needs no more than this on one core
SPIKE_BYTES = 150  # with the name of its phase


def estimate(schedule: Schedule, settings: Settings, usual: Cost) -> Cost:
    code, record = Code.of(schedule, settings), settings.record
    cells, (replays, waking) = code.cells, _events(schedule, settings)
    snapshots = 1 + (len(schedule.nights) * record.snapshots if replays else 0)
    if rules.plastic_awake(settings):
        snapshots += sum(isinstance(phase, Wake) for phase in schedule.phases)
    by_assembly = 4 * code.assemblies**2

    phases = [len(schedule.targets(phase)) for phase in schedule.awake]
    traced = sum(min(trials, record.events) for trials in phases)
    whole = traced + min(replays, len(schedule.nights) * record.events)
    spikes = whole * code.slots * code.assembly * 1.5  # with intrusions and completion
    spikes += (replays + schedule.trials) * len(record.cells) * 1.5 / len(code.keys)
    example = SPIKE_BYTES * spikes + 4 * VOLTAGE_SAMPLES * traced * len(code.tokens)
    example += 4 * snapshots * cells**2 if cells <= record.max_cells else 0
    if record.voltages:
        longest = max(timing(settings, code.slots, asleep).steps for asleep in {False, replays > 0})
        example += 8 * whole * longest * len(record.voltages)
    counts = sum(13 * len(wake.items) for night in schedule.nights for wake in night if replays)
    examples = min(record.subjects / settings.run.subjects, 1)  # as a share of the cohort

    on_brian2 = settings.run.engine == "brian2"
    copies = bool(record.voltages) + bool(settings.wake.plasticity)  # to watch, and to probe
    memory = cells**2 * ((80 if on_brian2 else 20) + 9 * copies) + 2 * snapshots * by_assembly
    per_event = 4e-9 * (code.slots * code.assembly) ** 2 + 3e-9 * cells
    fast = 2e-3 + (replays + waking) * per_event + 3e-8 * cells**2
    if settings.sleep.downscaling:
        fast += 1.5e-9 * cells**2 * len(schedule.nights) * len(downscaling(settings))
    return Cost(
        seconds=_brian2_seconds(schedule, settings) if on_brian2 else fast,
        memory=usual.memory + memory + (2 * example if examples else 0),
        kept=usual.kept
        + (1 if record.cohort else examples) * (snapshots * by_assembly + counts)
        + examples * example,
        advice=f"Lower hippocampus.context, hippocampus.assembly or replay.span, which give "
        f"{cells:,} cells, or what record.* keeps.",
        kept_in_sweep=by_assembly,
        setup_seconds=COMPILE_SECONDS if on_brian2 else 0,
    )


def choose_engine(every: Sequence[Settings], run: Sequence[Case], local: bool) -> str:
    """`auto` is `fast`, but for a model that needs Brian2 or about a minute of the default one."""
    engine, subjects = every[0].run.engine, every[0].run.subjects
    if engine == "auto" and any(settings.brian2.changed for settings in every):
        needs_brian2 = any(rules.why_brian2(settings.brian2) for settings in every)
        engine = "brian2" if needs_brian2 else "fast"
    elif engine == "auto":
        brief = run and subjects * sum(_brian2_seconds(*case) for case in run) <= BRIAN2_SECONDS
        engine = "brian2" if brief and has_compiler() else "fast"
    if engine == "fast":
        for settings in every:
            refuse_changed_model(settings)
    elif local:
        require_compiler()
    return engine


def _events(schedule: Schedule, settings: Settings) -> tuple[int, int]:
    """Replay events asleep and awake."""
    reviews = settings.readout.review_rate or settings.wake.plasticity
    each_trial = len(schedule.guesses) + (2 if reviews else 1)
    return len(schedule.nights) * settings.sleep.replays, each_trial * schedule.trials


def _brian2_seconds(schedule: Schedule, settings: Settings) -> float:
    code = Code.of(schedule, settings)
    steps = sum(
        events * timing(settings, code.slots, asleep).steps
        for events, asleep in zip(_events(schedule, settings), (True, False), strict=True)
        if events
    )
    # With context, each subject may meet other combinations and need a build of its own.
    scalings = len(schedule.nights) * len(downscaling(settings))  # each starts the program anew
    seconds = 0.1 + 9e-9 * steps * code.cells + scalings * (0.01 + 2e-7 * code.cells**2)
    return seconds + (COMPILE_SECONDS if code.context else 0)
