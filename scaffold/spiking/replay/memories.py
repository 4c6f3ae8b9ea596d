"""What there is to replay: the kinds that lead up to each trial, and those stored for the night."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scaffold.core.errors import InputError, unknown
from scaffold.core.schedule import Array, Probe, Schedule, Wake, joined, since_break
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import FREE, Code
from scaffold.spiking.plan import NEVER, pieces


@dataclass(frozen=True)
class Experience:
    """The memories that a night can replay, oldest first. Its length is their number.

    A memory is an episode, or a stretch of a stream that has one item for each slot.

    Attributes:
        items: (memory, slot): its tokens, by index. -1 is no item, as after a break.
        kinds: (memory, slot): the assemblies that stand for them. With `hippocampus.context`, a
            token has one kind for each context. Without it, these equal `items`.
        cued: (memory,): whether it matches `sleep.cued` and `sleep.cued_label`.
        trial: (memory,): the trial that it ends on, counted through all wake phases.
    """

    items: Array
    kinds: Array
    cued: Array
    trial: Array

    def __post_init__(self) -> None:
        for array in vars(self).values():
            array.flags.writeable = False  # a replay source may be the user's code

    def __len__(self) -> int:
        return len(self.kinds)


def stretches(schedule: Schedule, code: Code, phase: Wake | Probe, before: Sequence[Wake]) -> Array:
    """Return the kinds that lead up to each trial's answer, and its own, as (trial, slot)."""
    if schedule.cue is not None:
        return code.kinds(np.asarray(phase.items))
    if isinstance(phase, Probe):
        return np.concatenate([_windows(code.kinds(run), code) for run in phase.items])
    items, breaks = joined([*before, phase])
    windows = _windows(code.kinds(items, breaks), code, breaks)
    return windows[-len(phase.items) :]


def _windows(kinds: Array, code: Code, breaks: Array | None = None) -> Array:
    """Return the stretch that ends on each item of a stream. It never reaches back over a break."""
    padded = np.pad(kinds, (code.slots - 1, 0), constant_values=FREE)
    windows = sliding_window_view(padded, code.slots)
    if breaks is None or not breaks.any():
        return windows
    items_back = np.arange(code.slots)[::-1]
    return np.where(items_back <= since_break(breaks)[:, None], windows, FREE)


def stored(
    schedule: Schedule, code: Code, before: Sequence[Wake], settings: Settings
) -> Experience:
    """Return the memories that the wake phases `before` a night have left."""
    items, breaks = joined(before)
    cue = cued_tokens(settings, code)
    if schedule.cue is None:
        kinds, trial, begins_with_cue = _stream_memories(items, breaks, code, cue)
    else:
        kinds = code.kinds(items)
        trial = np.arange(len(items))
        begins_with_cue = (items[:, : len(cue)] == cue).all(axis=1)
    cued = _cued(begins_with_cue, trial, before, settings)
    item_of_kind = np.append(code.items, FREE)  # so that FREE, as an index, stays FREE
    return Experience(item_of_kind[kinds], kinds, cued, trial)


def _stream_memories(
    items: Array, breaks: Array, code: Code, cue: list[int]
) -> tuple[Array, Array, Array]:
    """Return a stream's memories, the trial that each ends on, and whether it begins with `cue`."""
    items_before = since_break(breaks)
    # Between breaks a run may be short, and is replayed as far as it goes.
    needed = 2 if breaks.any() else code.slots + code.context
    last = np.flatnonzero(items_before >= needed - 1)
    if not len(last):
        raise InputError(
            f"Sleep has {items_before.max() + 1} tokens to replay, and needs at least {needed}. "
            "Give more before the night, or lower replay.span and hippocampus.context."
        )
    kinds = _windows(code.kinds(items, breaks), code, breaks)[last]
    first = last - np.minimum(items_before[last], code.slots - 1)
    opening = first[:, None] + np.arange(len(cue))
    matches = (items.take(opening, mode="clip") == cue) & (opening <= last[:, None])
    return kinds, last, matches.all(axis=1)


def _cued(begins_with_cue: Array, trial: Array, wakes: Sequence[Wake], settings: Settings) -> Array:
    """Return which memories are cued, and refuse a cue that tells none from the others."""
    sleep = settings.sleep
    if sleep.cue_bias == 1:
        return np.zeros(len(trial), bool)
    cued = begins_with_cue
    criteria = []
    if sleep.cued.split():
        criteria.append(f"begins with sleep.cued = {sleep.cued!r}")
    if sleep.cued_label:
        cued = cued & np.isin(_cue_labels(wakes)[trial], sleep.cued_label.split())
        criteria.append(f"has sleep.cued_label = {sleep.cued_label!r}")
    if cued.all() or not cued.any():
        raise InputError(
            f"{'Every' if cued[0] else 'No'} memory of a subject {' and '.join(criteria)}, so "
            "cueing would do nothing. Cue others, or fewer."
        )
    return cued


def _cue_labels(wakes: Sequence[Wake]) -> Array:
    """Return the cue label of every trial, with "" for none."""
    labels = []
    for wake in wakes:
        if len(wake.cue_labels):
            labels.append(np.asarray(wake.cue_labels, str))
        else:
            labels.append(np.full(len(wake.items), ""))
    return np.concatenate(labels)


def check_cued_labels(schedule: Schedule, settings: Settings) -> None:
    """Refuse a `sleep.cued_label` that no memory has."""
    if not schedule.nights:
        return
    for label in settings.sleep.cued_label.split():
        known = sorted(set(_cue_labels(schedule.nights[-1]).tolist()) - {""})
        if not known:
            raise InputError(
                "sleep.cued_label needs a task that gives its memories cue labels "
                "(Wake.cue_labels), and this one gives none. To cue by content, use sleep.cued."
            )
        if label not in known:
            raise unknown("sleep.cued_label", label, known)


def cued_tokens(settings: Settings, code: Code) -> list[int]:
    """Return the items that a cued memory begins with."""
    names = settings.sleep.cued.split()
    tokens = list(code.tokens)
    for name in names:
        if name not in tokens:
            raise unknown("sleep.cued token", name, tokens)
    if len(names) > code.slots:
        raise InputError(f"sleep.cued has {len(names)} tokens, but a memory has only {code.slots}.")
    if settings.sleep.cue_bias != 1 and not (names or settings.sleep.cued_label.split()):
        raise InputError(
            "sleep.cue_bias needs sleep.cued, the tokens that cued memories start with, or "
            "sleep.cued_label."
        )
    return [tokens.index(name) for name in names]


class Recruits:
    """The kinds met so far. A kind's cells are silent until then, so the future changes nothing."""

    def __init__(self, met: Array) -> None:
        self.met = met

    def absent(self, events: int) -> Array:
        """Return `Plan.absent` for events that bring nothing new."""
        if self.met.all():
            return np.zeros((events, 0), bool)
        return np.tile(~self.met, (events, 1))

    def meet(self, kinds: Array, restarts: Array, original: Recruits) -> Array:
        """Meet these (event, slot) kinds in turn, and return `Plan.absent` for their events.

        At each event in `restarts`, all that `original` has not met is forgotten.
        """
        if original.met.all():
            return original.absent(len(kinds))
        absent = np.empty((len(kinds), len(self.met)), bool)
        cuts = set(restarts.tolist())
        for start, stop in pieces(0, len(kinds), cuts):
            met = original.met if start in cuts else self.met
            # By kind: the first of these events that has it. It is absent from all earlier ones.
            first_met = np.where(met, 0, NEVER)
            event, slot = np.nonzero(kinds[start:stop] != FREE)
            np.minimum.at(first_met, kinds[start + event, slot], event)
            absent[start:stop] = first_met > np.arange(stop - start)[:, None]
            self.met = first_met < NEVER
        return absent
