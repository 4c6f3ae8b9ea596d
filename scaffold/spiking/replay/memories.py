"""What there is to replay: the kinds that lead up to each trial, and those stored for the night."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from scaffold.core.errors import InputError, unknown
from scaffold.core.schedule import Array, Probe, Schedule, Wake, joined, since_break
from scaffold.core.settings.shared import Settings
from scaffold.spiking.code import FREE, Code
from scaffold.spiking.plan import NEVER, pieces


def stretches(schedule: Schedule, code: Code, phase: Wake | Probe, before: Sequence[Wake]) -> Array:
    """(trial, slot): the kinds that lead up to each trial's answer, and the answer's own."""
    if schedule.cue is not None:
        return code.kinds(np.asarray(phase.items))
    if isinstance(phase, Probe):
        return np.concatenate([_ending_on_each(code.kinds(run), code) for run in phase.items])
    items, breaks = joined([*before, phase])
    return _ending_on_each(code.kinds(items, breaks), code, breaks)[-len(phase.items) :]


def _ending_on_each(kinds: Array, code: Code, breaks: Array | None = None) -> Array:
    padded = np.pad(kinds, (code.slots - 1, 0), constant_values=FREE)
    windows = sliding_window_view(padded, code.slots)
    if breaks is None or not breaks.any():
        return windows
    return np.where(np.arange(code.slots)[::-1] <= since_break(breaks)[:, None], windows, FREE)


class Stored(NamedTuple):
    """The memories that a night can replay."""

    kinds: Array  # (memory, slot)
    cued: Array
    trial: Array  # the one that it ends on, counted through all wake phases


def stored(schedule: Schedule, code: Code, before: Sequence[Wake], settings: Settings) -> Stored:
    (items, breaks), cue, sleep = joined(before), cued_tokens(settings, code), settings.sleep
    if schedule.cue is None:
        seen = since_break(breaks)
        # Between breaks a run may be short, and is replayed as far as it goes.
        needed = 2 if breaks.any() else code.slots + code.context
        last = np.flatnonzero(seen >= needed - 1)
        if not len(last):
            raise InputError(
                f"Sleep has {seen.max() + 1} tokens to replay, and needs at least {needed}. "
                "Give more before the night, or lower replay.span and hippocampus.context."
            )
        kinds = _ending_on_each(code.kinds(items, breaks), code, breaks)[last]
        beginning = (last - np.minimum(seen[last], code.slots - 1))[:, None] + np.arange(len(cue))
        matches = (items.take(beginning, mode="clip") == cue) & (beginning <= last[:, None])
    else:
        kinds, last, matches = code.kinds(items), np.arange(len(items)), items[:, : len(cue)] == cue
    if sleep.cue_bias == 1:
        return Stored(kinds, np.zeros(len(last), bool), last)
    cued, asked = matches.all(axis=1), [f"begins with sleep.cued = {sleep.cued!r}"] if cue else []
    if sleep.cued_label:
        cued &= np.isin(_cue_labels(before)[last], sleep.cued_label.split())
        asked.append(f"has sleep.cued_label = {sleep.cued_label!r}")
    if cued.min() == cued.max():
        raise InputError(
            f"{'Every' if cued[0] else 'No'} memory of a subject {' and '.join(asked)}, so cueing "
            "would do nothing. Cue others, or fewer."
        )
    return Stored(kinds, cued, last)


def _cue_labels(wakes: Sequence[Wake]) -> Array:
    each = [wake.cue_labels if len(wake.cue_labels) else [""] * len(wake.items) for wake in wakes]
    return np.concatenate([np.asarray(labels, str) for labels in each])


def check_cued_labels(schedule: Schedule, settings: Settings) -> None:
    for label in settings.sleep.cued_label.split() if schedule.nights else ():
        known = sorted(set(_cue_labels(schedule.nights[-1]).tolist()) - {""})
        if not known:
            raise InputError(
                "sleep.cued_label needs a task that gives its memories cue labels "
                "(Wake.cue_labels), and this one gives none. To cue by content, use sleep.cued."
            )
        if label not in known:
            raise unknown("sleep.cued_label", label, known)


def cued_tokens(settings: Settings, code: Code) -> list[int]:
    """The items that a cued memory begins with."""
    names, tokens = settings.sleep.cued.split(), list(code.tokens)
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
        """For `Plan.absent`, in events that bring nothing new."""
        return np.tile(~self.met[: 0 if self.met.all() else None], (events, 1))

    def meet(self, kinds: Array, afresh: Array, original: Recruits) -> Array:
        """The same for (event, slot) kinds. At each event in `afresh`, it is `original` again."""
        if original.met.all():
            return original.absent(len(kinds))
        absent = np.empty((len(kinds), len(self.met)), bool)
        restarts = set(afresh.tolist())
        for start, stop in pieces(0, len(kinds), restarts):
            first = np.where(original.met if start in restarts else self.met, 0, NEVER)
            event, slot = np.nonzero(kinds[start:stop] != FREE)
            np.minimum.at(first, kinds[start + event, slot], event)
            absent[start:stop] = first > np.arange(stop - start)[:, None]
            self.met = first < NEVER
        return absent
