"""Replay as arrays of kinds and integer time steps, with all randomness already drawn."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from scaffold.core.errors import InputError
from scaffold.core.kernels import kernel
from scaffold.core.schedule import Array
from scaffold.core.seeds import Subject
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import FREE

BLOCK = 4096  # events planned at a time, so that memory does not grow with the night
MAX_STEPS = 2_000_000  # in one event
NEVER = 2**30  # a time step beyond any event
USUAL_STEP_MS, SHORT_SLOT_MS = 0.5, 6.25
BY_EVENT = ("kinds", "drive", "backward", "absent", "seeds")


@dataclass(frozen=True)
class Plan:
    """Replay events, at most BLOCK of them."""

    kinds: Array  # (event, slot): the remembered kind, or FREE
    drive: Array  # (event, slot, member): steps from the slot's start to a forced spike, or NEVER
    backward: Array  # (event,): whether the last slot comes first
    absent: Array  # (event, kind): not met yet, so that its cells are silent. No columns if none
    seeds: Array  # (event,): for `rand()` and `xi` in a changed model
    onsets: Array  # the steps at which slots start, in time order
    steps: int  # in each event
    dt_ms: float
    asleep: bool
    plasticity: float  # the share of each change of a weight that is made

    def __len__(self) -> int:
        return len(self.kinds)

    @property
    def slot_onsets(self) -> Array:
        """(event, slot): the step at which each slot starts."""
        return np.where(self.backward[:, None], self.onsets[::-1], self.onsets)

    def __getitem__(self, events: slice) -> Self:
        return replace(self, **{name: getattr(self, name)[events] for name in BY_EVENT})


class Timing(NamedTuple):
    onsets: Array  # the steps at which slots start, in time order
    steps: int  # in each event
    dt_ms: float


class Spikes(NamedTuple):
    """Spikes or intrusions, sorted by event, step and cell."""

    event: Array
    step: Array  # from the start of the event
    cell: Array
    intrusion: Array

    def where(self, chosen: Array) -> Spikes:
        return Spikes(*(column[chosen] for column in self))

    def in_order(self) -> Spikes:
        return self.where(np.lexsort((self.cell, self.step, self.event)))


class Engine(Protocol):
    """Turns plans into spikes and weights."""

    @property
    def weights(self) -> Array:
        """As [pre, post]."""

    @weights.setter
    def weights(self, weights: Array) -> None: ...

    @property
    def assembly_weights(self) -> Array:
        """The same, as the mean for each pair of assemblies."""

    def play(self, plan: Plan, intrusions: bool = False) -> Spikes:
        """Run the events. Spikes are returned at wake, and in any state with `intrusions`."""

    def voltages(self, plan: Plan, cells: Sequence[int]) -> Array:
        """Run the events, and give these cells' voltages as (event, step, cell)."""

    def scale(self, factor: float) -> None:
        """Multiply every weight."""

    def fork(self) -> Self:
        """A copy that can learn without changing this one."""


def pieces(start: int, stop: int, cuts: Iterable[int]) -> Iterator[tuple[int, int]]:
    """A range of events, split at the cuts that fall within it."""
    return pairwise(sorted({start, stop, *(cut for cut in cuts if start < cut < stop)}))


def to_steps(milliseconds: Array | float, dt_ms: float) -> Array:
    """The nearest time step. Halves round up, whatever the floating-point error."""
    return np.floor(np.asarray(milliseconds) / dt_ms + (0.5 + 1e-9)).astype(np.int64)


def fine_enough(settings: Settings, asleep: bool) -> float:
    """A step, in ms, whose results a five times smaller one confirms."""
    cell, stdp, slot_ms = settings.hippocampus, settings.stdp, slot_length(settings, asleep)
    taus = [cell.tau_membrane_ms, cell.tau_lateral_ms, cell.tau_pace_ms]
    taus += [stdp.tau_plus_ms, stdp.tau_minus_ms] if asleep or settings.wake.plasticity else []
    # In short slots the spikes of neighbours overlap, and learning turns on their exact order. So
    # the step has to shrink much faster than the slot.
    for_slot = max(USUAL_STEP_MS * (slot_ms / SHORT_SLOT_MS) ** 4, slot_ms / 512)
    # Halving keeps the steps few, since Brian2 needs a build for each.
    halvings = math.ceil(math.log2(USUAL_STEP_MS / min(for_slot, min(taus) / 4)) - 1e-9)
    return USUAL_STEP_MS / 2 ** max(halvings, 0)


def time_step(settings: Settings, asleep: bool) -> float:
    """Return the step that is used, in ms."""
    return fine_enough(settings, asleep) if settings.dt_ms == "auto" else settings.dt_ms


def slot_length(settings: Settings, asleep: bool) -> float:
    return settings.task.interval_ms / (settings.sleep if asleep else settings.wake).compression


def timing(settings: Settings, slots: int, asleep: bool) -> Timing:
    """Sleep and wake each have a step of their own, so that neither changes the other."""
    key, slot_ms = (
        "sleep.compression" if asleep else "wake.compression",
        slot_length(settings, asleep),
    )
    dt = time_step(settings, asleep)
    if slot_ms < dt * (1 - 1e-12):
        raise InputError(
            f"{key} = {settings.by_key[key]:g} puts two slots in one time step of "
            f"dt_ms = {dt:g}. Leave dt_ms at auto."
        )
    # Each onset is rounded from the event's start, so that errors never add up.
    onsets = to_steps(np.arange(slots) * slot_ms, dt)
    steps = int(onsets[-1] + max(to_steps(settings.replay.tail_ms, dt), 1))
    if steps > MAX_STEPS:
        raise InputError(
            f"{key} = {settings.by_key[key]:g} with a step of {dt:g} ms makes an event "
            f"{steps:,} steps long; the limit is {MAX_STEPS:,}. Raise dt_ms."
        )
    return Timing(onsets, steps, dt)


def make_plan(kinds: Array, settings: Settings, noise: np.random.Generator, asleep: bool) -> Plan:
    """Forward events with the given content."""
    replay, shape = settings.replay, (*kinds.shape, settings.hippocampus.assembly)
    # Each block has streams of its own, so a draw does not depend on how many follow it.
    jitter, failure = noise.spawn(2)
    onsets, steps, dt = timing(settings, kinds.shape[1], asleep)
    drive = np.empty(shape, np.int32)
    times = replay.drive_ms, replay.jitter_ms, replay.earliest_ms, dt
    fails = failure.random(drive.size, np.float32) < replay.failure
    _drive_steps(jitter.standard_normal(drive.size), fails, *times, drive.ravel())
    return Plan(
        kinds=np.ascontiguousarray(kinds, np.int32),
        drive=drive,
        backward=np.zeros(len(kinds), bool),
        absent=np.zeros((len(kinds), 0), bool),
        seeds=jitter.spawn(1)[0].integers(2**31 - 1, size=len(kinds)),
        onsets=onsets,
        steps=steps,
        dt_ms=dt,
        asleep=asleep,
        plasticity=1.0 if asleep else settings.wake.plasticity,
    )


@kernel(error_model="numpy")
def _drive_steps(
    normal: Array, fails: Array, mean: float, sd: float, earliest: float, dt: float, out: Array
) -> None:
    for n in range(len(out)):
        out[n] = NEVER if fails[n] else int(max(mean + sd * normal[n], earliest) / dt + 0.5)


def interleaved(plans: Sequence[Plan]) -> Plan:
    """The first event of each plan, then the second of each, and so on."""

    if len(plans) == 1:
        return plans[0]

    def weave(name: str) -> Array:
        side_by_side = np.stack([getattr(plan, name) for plan in plans], axis=1)
        return side_by_side.reshape(len(plans) * len(plans[0]), *side_by_side.shape[2:])

    woven: dict[str, Any] = {name: weave(name) for name in BY_EVENT}
    return replace(plans[0], **woven)


def downscaling(settings: Settings) -> dict[int, float]:
    """After how many of a night's replays every weight is multiplied, and by what."""
    sleep = settings.sleep
    steps = min(sleep.downscaling_steps, sleep.replays)
    if not (steps and sleep.downscaling):
        return {}
    after = (sleep.replays * step // steps for step in range(1, steps + 1))
    return dict.fromkeys(after, (1 - sleep.downscaling) ** (1 / steps))


def night_plans(
    memories: Array, cued: Array, settings: Settings, subject: Subject, night: int
) -> Iterator[tuple[Plan, Array]]:
    """A night's events, and which of the (memory, slot) kinds in `memories` each one replays."""
    sleep, slots = settings.sleep, memories.shape[1]
    choice, noise, direction, extent, shuffle = subject.rng("night", night).spawn(5)
    odds = np.cumsum(np.where(cued, sleep.cue_bias, 1.0))
    for done in range(0, sleep.replays, BLOCK):
        events = min(BLOCK, sleep.replays - done)
        draws = choice.random(events) * odds[-1]
        # With even odds, the search has an answer in closed form.
        even = np.maximum(np.ceil(draws).astype(int) - 1, 0)
        drawn = even if sleep.cue_bias == 1 else np.searchsorted(odds, draws)
        kinds = memories[drawn]
        if sleep.shuffle:
            kinds = shuffle.permuted(kinds, axis=0)
        if 0 < sleep.fragment < slots:
            place = np.arange(slots) - extent.integers(slots - sleep.fragment + 1, size=(events, 1))
            kinds[(place < 0) | (place >= sleep.fragment)] = FREE
        plan = make_plan(kinds, settings, noise, asleep=True)
        yield replace(plan, backward=direction.random(events) < sleep.reverse), drawn
