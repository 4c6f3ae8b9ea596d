"""Replay as arrays of kinds and integer time steps, with all randomness already drawn."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Protocol, Self

import numpy as np

from scaffold.errors import InputError, unknown
from scaffold.schedule import Array
from scaffold.seeds import Subject
from scaffold.settings.model import Settings
from scaffold.spiking.code import FREE

BLOCK = 4096  # events planned at a time, so that memory does not grow with the night
MAX_STEPS = 2_000_000  # in one event
NEVER = 2**30  # a time step beyond any event


@dataclass(frozen=True)
class Plan:
    """Replay events, at most BLOCK of them."""

    kinds: Array  # (event, slot): the remembered kind, or FREE
    drive: Array  # (event, slot, member): steps from the slot's start to a forced spike, or NEVER
    backward: Array  # (event,): whether the last slot comes first
    onsets: Array  # the steps at which slots start, in time order
    steps: int  # in each event
    plastic: bool

    def __len__(self) -> int:
        return len(self.kinds)

    def __getitem__(self, events: slice) -> Self:
        return replace(
            self, kinds=self.kinds[events], drive=self.drive[events], backward=self.backward[events]
        )


class Spikes(NamedTuple):
    """Spikes or intrusions, sorted by event, step and cell."""

    event: Array
    step: Array  # from the start of the event
    cell: Array
    intrusion: Array

    def where(self, chosen: Array) -> "Spikes":
        return Spikes(*(column[chosen] for column in self))

    def in_order(self) -> "Spikes":
        return self.where(np.lexsort((self.cell, self.step, self.event)))


class Engine(Protocol):
    """Turns plans into spikes and weights."""

    @property
    def weights(self) -> Array:
        """As [pre, post]."""

    @weights.setter
    def weights(self, weights: Array) -> None: ...

    def play(self, plan: Plan, intrusions: bool = False) -> Spikes:
        """Run the events. Spikes are returned at wake, and in any state with `intrusions`."""


def pieces(start: int, stop: int, cuts: Iterable[int]) -> Iterator[tuple[int, int]]:
    """A range of events, split at the cuts that fall within it."""
    return pairwise(sorted({start, stop, *(cut for cut in cuts if start < cut < stop)}))


def to_steps(milliseconds: Array | float, dt_ms: float) -> Array:
    """The nearest time step. Halves round up, whatever the floating-point error."""
    return np.floor(np.asarray(milliseconds) / dt_ms + (0.5 + 1e-9)).astype(np.int64)


def timing(settings: Settings, slots: int, asleep: bool) -> tuple[Array, int]:
    """The step at which each slot starts, and the steps in an event."""
    key, state = ("sleep", settings.sleep) if asleep else ("wake", settings.wake)
    interval, dt = settings.task.interval_ms, settings.dt_ms
    slot_ms = interval / state.compression
    if slot_ms < dt * (1 - 1e-12):
        raise InputError(
            f"{key}.compression = {state.compression:g} puts two slots in one time step. The "
            f"largest compression for dt_ms = {dt:g} is {interval / dt:g}; "
            f"dt_ms = {slot_ms:.6g} or less would do."
        )
    # Each onset is rounded from the event's start, so that errors never add up.
    onsets = to_steps(np.arange(slots) * slot_ms, dt)
    steps = int(onsets[-1] + max(to_steps(settings.replay.tail_ms, dt), 1))
    if steps > MAX_STEPS:
        raise InputError(
            f"{key}.compression = {state.compression:g} with dt_ms = {dt:g} makes an event "
            f"{steps:,} steps long; the limit is {MAX_STEPS:,}. Raise one of them."
        )
    return onsets, steps


def make_plan(kinds: Array, settings: Settings, noise: np.random.Generator, asleep: bool) -> Plan:
    """Forward events with the given content."""
    replay, shape = settings.replay, (*kinds.shape, settings.hippocampus.assembly)
    # Each block has streams of its own, so a draw does not depend on how many follow it.
    jitter, failure = noise.spawn(2)
    delay = np.maximum(jitter.normal(replay.drive_ms, replay.jitter_ms, shape), replay.earliest_ms)
    drive = (delay / settings.dt_ms + 0.5).astype(np.int32)
    drive[failure.random(shape, np.float32) < replay.failure] = NEVER
    onsets, steps = timing(settings, kinds.shape[1], asleep)
    kinds = np.ascontiguousarray(kinds, np.int32)
    return Plan(kinds, drive, np.zeros(len(kinds), bool), onsets, steps, plastic=asleep)


def cued_tokens(settings: Settings, tokens: Sequence[str], slots: int) -> list[int]:
    """The items that a cued memory begins with."""
    names = settings.sleep.cued.split()
    for name in names:
        if name not in tokens:
            raise unknown("sleep.cued token", name, tokens)
    if len(names) > slots:
        raise InputError(f"sleep.cued has {len(names)} tokens, but a memory has only {slots}.")
    if settings.sleep.cue_bias != 1 and not names:
        raise InputError(
            "sleep.cue_bias needs sleep.cued, the tokens that cued memories start with."
        )
    return [tokens.index(name) for name in names]


def night_plans(
    memories: Array, cued: Array, settings: Settings, subject: Subject, night: int
) -> Iterator[Plan]:
    """A night's events, drawn from `memories`, the (memory, slot) kinds experienced so far."""
    sleep, slots = settings.sleep, memories.shape[1]
    choice, noise, direction, extent, shuffle = subject.rng("night", night).spawn(5)
    odds = np.cumsum(np.where(cued, sleep.cue_bias, 1.0))
    for done in range(0, sleep.replays, BLOCK):
        events = min(BLOCK, sleep.replays - done)
        kinds = memories[np.searchsorted(odds, choice.random(events) * odds[-1])]
        if sleep.shuffle:
            kinds = shuffle.permuted(kinds, axis=0)
        if 0 < sleep.fragment < slots:
            place = np.arange(slots) - extent.integers(slots - sleep.fragment + 1, size=(events, 1))
            kinds[(place < 0) | (place >= sleep.fragment)] = FREE
        plan = make_plan(kinds, settings, noise, asleep=True)
        yield replace(plan, backward=direction.random(events) < sleep.reverse)
