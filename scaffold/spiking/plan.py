"""A plan: replay events as arrays of kinds and whole time steps, with all randomness drawn."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from scaffold.core.errors import InputError
from scaffold.core.kernels import kernel
from scaffold.core.schedule import Array
from scaffold.core.settings.shared import Settings

BLOCK = 4096  # events planned at a time, so that memory does not grow with the night
MAX_STEPS = 2_000_000  # in one event
NEVER = 2**30  # a time step beyond any event
USUAL_STEP_MS = 0.5
SHORT_SLOT_MS = 6.25  # the shortest for which the usual step is fine enough
BY_EVENT = ("kinds", "onsets", "steps", "drive", "absent", "seeds")  # the fields of a Plan


@dataclass(frozen=True)
class Plan:
    """Replay events, at most BLOCK of them, that either engine can play."""

    kinds: Array  # (event, slot): the remembered kind, or FREE
    onsets: Array  # (event, slot): the step at which the slot starts. Slots may come in any order
    steps: Array  # (event,): its length
    drive: Array  # (event, slot, member): steps from the slot's start to a forced spike, or NEVER
    absent: Array  # (event, kind): not met yet, so that its cells are silent. No columns if none
    seeds: Array  # (event,): for `rand()` and `xi` in a changed model
    dt_ms: float
    asleep: bool
    plasticity: float  # the share of each change of a weight that is made

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, events: slice) -> Self:
        return replace(self, **{name: getattr(self, name)[events] for name in BY_EVENT})

    @property
    def bounds(self) -> Array:
        """With the events laid end to end, the step at which each begins, and then the total."""
        return np.cumulative_sum(self.steps, dtype=np.int64, include_initial=True)


class Timing(NamedTuple):
    """The time steps of an event whose slots come in order and at an even pace."""

    onsets: Array
    steps: int
    dt_ms: float


class Spikes(NamedTuple):
    """Spikes or intrusions, sorted by event, step and cell."""

    event: Array
    step: Array  # from the start of the event
    cell: Array
    intrusion: Array

    def where(self, chosen: Array) -> Spikes:
        """Return the spikes that a mask or an array of indices selects."""
        return Spikes(*(column[chosen] for column in self))

    def in_order(self) -> Spikes:
        """Return the spikes sorted by event, step and cell."""
        return self.where(np.lexsort((self.cell, self.step, self.event)))


class Engine(Protocol):
    """A hippocampus: it holds the lateral weights, and turns plans into spikes."""

    @property
    def weights(self) -> Array:
        """The weights between cells, as [pre, post]."""

    @weights.setter
    def weights(self, weights: Array) -> None: ...

    @property
    def assembly_weights(self) -> Array:
        """The mean weight between each pair of assemblies, as [pre, post]."""

    def play(self, plan: Plan, intrusions: bool = False) -> Spikes:
        """Run the events. Spikes are returned at wake, and in any state with `intrusions`."""

    def voltages(self, plan: Plan, cells: Sequence[int]) -> Array:
        """Run the events, and return these cells' voltages as (step, cell), event after event."""

    def scale(self, factor: float) -> None:
        """Multiply every weight."""

    def fork(self) -> Self:
        """Return a copy that can learn without changing this one."""


def pieces(start: int, stop: int, cuts: Iterable[int]) -> Iterator[tuple[int, int]]:
    """Split a range of events at the cuts that fall within it, and yield each (start, stop)."""
    inside = [cut for cut in cuts if start < cut < stop]
    return pairwise(sorted({start, stop, *inside}))


def to_steps(milliseconds: Array | float, dt_ms: float) -> Array:
    """Round to the nearest time step. Halves round up, whatever the floating-point error."""
    return np.floor(np.asarray(milliseconds) / dt_ms + (0.5 + 1e-9)).astype(np.int64)


def slot_length(settings: Settings, asleep: bool) -> float:
    """Return the time from one item to the next in replay, in ms."""
    state = settings.sleep if asleep else settings.wake
    return settings.task.interval_ms / state.compression


def fine_enough(settings: Settings, asleep: bool, slot_ms: float | None = None) -> float:
    """Return a time step, in ms, whose results a five times smaller one confirms."""
    if slot_ms is None:
        slot_ms = slot_length(settings, asleep)
    cell = settings.hippocampus
    time_constants = [cell.tau_membrane_ms, cell.tau_lateral_ms, cell.tau_pace_ms]
    if asleep or settings.wake.plasticity:
        time_constants += [settings.stdp.tau_plus_ms, settings.stdp.tau_minus_ms]
    # In short slots the spikes of neighbours overlap, and learning turns on their exact order. So
    # the step has to shrink much faster than the slot. The power and the floor are empirical.
    for_slot = max(USUAL_STEP_MS * (slot_ms / SHORT_SLOT_MS) ** 4, slot_ms / 512)
    longest = min(for_slot, min(time_constants) / 4)
    # Halving keeps the possible steps few, since Brian2 needs a build for each.
    halvings = math.ceil(math.log2(USUAL_STEP_MS / longest) - 1e-9)
    return USUAL_STEP_MS / 2 ** max(halvings, 0)


def time_step(settings: Settings, asleep: bool) -> float:
    """Return the step that is used, in ms. Sleep and wake each have their own."""
    return fine_enough(settings, asleep) if settings.dt_ms == "auto" else settings.dt_ms


def timing(settings: Settings, slots: int, asleep: bool) -> Timing:
    """Return the onsets, length and time step of an event with an even pace."""
    onsets, steps = _in_steps(np.arange(slots)[None], settings, asleep)
    return Timing(onsets[0], int(steps[0]), time_step(settings, asleep))


def _in_steps(onsets: Array, settings: Settings, asleep: bool) -> tuple[Array, Array]:
    """Convert (event, slot) onsets from slot lengths to time steps, and add each event's length."""
    key = "sleep.compression" if asleep else "wake.compression"
    slot_ms = slot_length(settings, asleep)
    dt_ms = time_step(settings, asleep)
    if slot_ms < dt_ms * (1 - 1e-12):
        raise InputError(
            f"{key} = {settings.by_key[key]:g} puts two slots in one time step of "
            f"dt_ms = {dt_ms:g}. Leave dt_ms at auto."
        )
    # Each onset is rounded from the event's start, so that errors never add up.
    onset_steps = to_steps(onsets * slot_ms, dt_ms)
    tail = max(to_steps(settings.replay.tail_ms, dt_ms), 1)
    steps = onset_steps.max(axis=1) + tail
    if steps.max() > MAX_STEPS:
        raise InputError(
            f"{key} = {settings.by_key[key]:g} with a step of {dt_ms:g} ms makes an event "
            f"{steps.max():,} steps long; the limit is {MAX_STEPS:,}. Raise dt_ms."
        )
    return onset_steps.astype(np.int32), steps.astype(np.int32)


def make_plan(
    kinds: Array,
    settings: Settings,
    noise: np.random.Generator,
    asleep: bool,
    onsets: Array | None = None,
) -> Plan:
    """Plan events with the given content: time their slots, and draw when each cell is driven.

    Args:
        kinds: (event, slot): what is remembered.
        settings: All of the subject's.
        noise: The source of jitter and failures.
        asleep: Whether the events have the compression and plasticity of sleep, or of wake.
        onsets: (event, slot): when each slot starts, in slot lengths. By default 0, 1, 2 and so on.
    """
    events, slots = kinds.shape
    if onsets is None:
        even = timing(settings, slots, asleep)
        onset_steps = np.tile(even.onsets, (events, 1))
        steps = np.full(events, even.steps, np.int32)
    else:
        onset_steps, steps = _in_steps(np.ascontiguousarray(onsets), settings, asleep)

    # Each block has streams of its own, so a draw does not depend on how many follow it.
    jitter, failure = noise.spawn(2)
    replay = settings.replay
    dt_ms = time_step(settings, asleep)
    drive = np.empty((events, slots, settings.hippocampus.assembly), np.int32)
    fails = failure.random(drive.size, np.float32) < replay.failure
    normal = jitter.standard_normal(drive.size)
    _drive_steps(
        normal, fails, replay.drive_ms, replay.jitter_ms, replay.earliest_ms, dt_ms, drive.ravel()
    )
    return Plan(
        kinds=np.ascontiguousarray(kinds, np.int32),
        onsets=onset_steps,
        steps=steps,
        drive=drive,
        absent=np.zeros((events, 0), bool),
        seeds=jitter.spawn(1)[0].integers(2**31 - 1, size=(events,)),
        dt_ms=dt_ms,
        asleep=asleep,
        plasticity=1.0 if asleep else settings.wake.plasticity,
    )


@kernel(error_model="numpy")
def _drive_steps(
    normal: Array, fails: Array, mean: float, sd: float, earliest: float, dt: float, out: Array
) -> None:
    """Turn standard normal draws into the steps of forced spikes, in one pass."""
    for n in range(len(out)):
        time = max(mean + sd * normal[n], earliest)
        out[n] = NEVER if fails[n] else int(time / dt + 0.5)


def interleaved(plans: Sequence[Plan]) -> Plan:
    """Join plans of one length: the first event of each, then the second of each, and so on."""
    if len(plans) == 1:
        return plans[0]
    events = len(plans) * len(plans[0])
    joined: dict[str, Any] = {}
    for name in BY_EVENT:
        side_by_side = np.stack([getattr(plan, name) for plan in plans], axis=1)
        joined[name] = side_by_side.reshape(events, *side_by_side.shape[2:])
    return replace(plans[0], **joined)
