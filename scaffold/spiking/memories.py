"""What there is to replay: the kinds that lead up to each trial, and those stored for the night."""

from collections.abc import Sequence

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


def stored(
    schedule: Schedule, code: Code, before: Sequence[Wake], settings: Settings
) -> tuple[Array, Array]:
    """The (memory, slot) kinds that a night can replay, and which of them are cued."""
    (items, breaks), cue = joined(before), cued_tokens(settings, code)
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
        cued = ((items.take(beginning, mode="clip") == cue) & (beginning <= last[:, None])).all(
            axis=1
        )
    else:
        kinds, cued = code.kinds(items), (items[:, : len(cue)] == cue).all(axis=1)
    if settings.sleep.cue_bias != 1 and cued.min() == cued.max():
        raise InputError(
            f"{'Every' if cued[0] else 'No'} memory of a subject begins with sleep.cued = "
            f"{settings.sleep.cued!r}, so cueing would do nothing. Cue other tokens, or fewer."
        )
    return kinds, cued


def cued_tokens(settings: Settings, code: Code) -> list[int]:
    """The items that a cued memory begins with."""
    names, tokens = settings.sleep.cued.split(), list(code.tokens)
    for name in names:
        if name not in tokens:
            raise unknown("sleep.cued token", name, tokens)
    if len(names) > code.slots:
        raise InputError(f"sleep.cued has {len(names)} tokens, but a memory has only {code.slots}.")
    if settings.sleep.cue_bias != 1 and not names:
        raise InputError(
            "sleep.cue_bias needs sleep.cued, the tokens that cued memories start with."
        )
    return [tokens.index(name) for name in names]


class Recruits:
    """The kinds met so far. A kind's cells are silent until then, so the future changes nothing."""

    def __init__(self, met: Array) -> None:
        self.met = met

    def absent(self, events: int) -> Array:
        """For `Plan.absent`, in events that bring nothing new."""
        return np.tile(~self.met[: 0 if self.met.all() else None], (events, 1))

    def meet(self, kinds: Array, afresh: Array, original: "Recruits") -> Array:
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
