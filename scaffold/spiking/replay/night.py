"""From what a replay source gives to the plans of a night."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from scaffold.core.errors import InputError
from scaffold.core.schedule import Array
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import FREE
from scaffold.spiking.plan import BLOCK, Plan, fine_enough, make_plan, slot_length, time_step
from scaffold.spiking.replay.memories import Experience, Recruits
from scaffold.spiking.replay.source import ReplaySource, checked


def night_plans(
    source: ReplaySource,
    experience: Experience,
    recruits: Recruits,
    settings: Settings,
    rng: np.random.Generator,
) -> Iterator[tuple[Plan, Array]]:
    """Yield a night's plans, block by block, each with the memory that each event replays."""
    sleep = settings.sleep
    name = type(source).__name__
    # A stream for each purpose, so that switching one option on leaves the other draws alone.
    choice, noise, direction, extent, shuffle = rng.spawn(5)
    for first in range(0, sleep.replays, BLOCK):
        events = range(first, min(first + BLOCK, sleep.replays))
        replays = source.replay(experience, events, choice)
        memory, kinds, onsets = checked(replays, name, len(events), experience, recruits.met)
        if onsets is not None:
            _check_time_step(onsets, name, settings)
        if sleep.shuffle:
            kinds = shuffle.permuted(kinds, axis=0)
        if 0 < sleep.fragment < kinds.shape[1]:
            kinds = _fragments(kinds, sleep.fragment, extent)
        if sleep.reverse:
            forwards = np.arange(kinds.shape[1])[None] if onsets is None else onsets
            onsets = _mirrored(forwards, direction.random(len(events)) < sleep.reverse)
        plan = make_plan(kinds, settings, noise, asleep=True, onsets=onsets)
        yield replace(plan, absent=recruits.absent(len(plan))), memory


def _fragments(kinds: Array, length: int, rng: np.random.Generator) -> Array:
    """Keep `length` adjacent items of each event, from a random slot on, and free the rest."""
    events, slots = kinds.shape
    first_slot = rng.integers(slots - length + 1, size=(events, 1))
    place = np.arange(slots) - first_slot
    return np.where((place >= 0) & (place < length), kinds, FREE)


def _mirrored(onsets: Array, backward: Array) -> Array:
    """Mirror the onsets of the `backward` events in time, which keeps the gaps between items."""
    first_and_last = onsets.min(axis=1, keepdims=True) + onsets.max(axis=1, keepdims=True)
    return np.where(backward[:, None], first_and_last - onsets, onsets)


def _check_time_step(onsets: Array, name: str, settings: Settings) -> None:
    """Refuse a source whose shortest tenth of gaps between items is too short for the time step."""
    gaps = np.diff(np.sort(onsets, axis=1), axis=1)
    gaps = gaps[gaps > 0]  # items at the same moment are so at any step
    if not len(gaps):
        return
    gap_ms = float(np.quantile(gaps, 0.1)) * slot_length(settings, asleep=True)
    needed = fine_enough(settings, asleep=True, slot_ms=gap_ms)
    # A step that is too coarse even for an even pace is the user's choice, and has had its notice.
    step = min(time_step(settings, asleep=True), fine_enough(settings, asleep=True))
    # Any jitter makes some gaps shorter than a slot, so one halving is let pass.
    if needed < step / 2:
        raise InputError(
            f"The replay source {name} puts many items only {gap_ms:.3g} ms apart, which needs a "
            "finer time step. Are its onsets in units of one item, as 0, 1, 2? If so, set dt_ms to "
            f"{needed:g}."
        )


def downscaling(settings: Settings) -> dict[int, float]:
    """Return the factor by which every weight is multiplied, by the number of replays so far."""
    sleep = settings.sleep
    steps = min(sleep.downscaling_steps, sleep.replays)
    if not (steps and sleep.downscaling):
        return {}
    factor = (1 - sleep.downscaling) ** (1 / steps)
    return {sleep.replays * step // steps: factor for step in range(1, steps + 1)}
