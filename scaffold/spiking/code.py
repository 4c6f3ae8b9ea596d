"""The hippocampal code: which cells stand for which item, in which slot of a replay event.

A *kind* is an item together with the items before it that cells are selective for. Each slot has
an assembly for each kind. Cells are numbered by slot, then kind, then place in the assembly.

A kind's *key* is its items as the digits of one number; see `combinations`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from scaffold.core.schedule import Array, Probe, Schedule, Wake, joined, since_break
from scaffold.core.settings.shared import Settings

FREE = -1  # the kind of a slot that has no remembered item


@dataclass(frozen=True)
class Code:
    """The layout of the cells that a schedule needs."""

    tokens: Sequence[str]
    keys: Array  # the key of each kind, in rising order
    context: int  # the number of earlier items that a cell is selective for
    slots: int  # the number of items that a replay event has room for
    assembly: int  # the number of cells in an assembly

    @classmethod
    def of(cls, schedule: Schedule, settings: Settings) -> Self:
        """Lay out cells for every kind that occurs in a schedule."""
        if schedule.cue is None:  # a stream
            slots = settings.replay.span + 1
        else:
            slots = np.asarray(schedule.awake[0].items).shape[1]
        context = settings.hippocampus.context
        return cls(
            tokens=schedule.tokens,
            keys=_keys_in(schedule, context),
            context=context,
            slots=slots,
            assembly=settings.hippocampus.assembly,
        )

    @property
    def assemblies(self) -> int:
        """The number of assemblies in all slots."""
        return self.slots * len(self.keys)

    @property
    def cells(self) -> int:
        """The number of cells in all slots."""
        return self.assemblies * self.assembly

    @property
    def lengths(self) -> Array:
        """How many items each kind stands for, which is the number of digits in its key."""
        base = len(self.tokens) + 1
        place_values = base ** np.arange(self.context + 1)
        return np.searchsorted(place_values, self.keys, "right")

    @property
    def items(self) -> Array:
        """The token that each kind stands for, without its context."""
        return (self.keys % (len(self.tokens) + 1) - 1).astype(np.int16)

    def kinds(self, items: Array, breaks: Array | None = None) -> Array:
        """Return the kind of each item of a stream or of episodes, or FREE where it has none."""
        keys = combinations(items, self.context, len(self.tokens), breaks)
        return np.where(keys > 0, np.searchsorted(self.keys, keys), FREE).astype(np.int32)

    def labels(self) -> tuple[Array, Array]:
        """Return each assembly's slot and name. A name lists the context, then the item."""
        base = len(self.tokens) + 1
        place_values = base ** np.arange(self.context, -1, -1)
        digits_by_kind = self.keys[:, None] // place_values % base
        names = []
        for digits in digits_by_kind:
            names.append(" ".join(self.tokens[digit - 1] for digit in digits if digit))
        return np.repeat(np.arange(self.slots), len(names)), np.tile(names, self.slots)

    def with_keys(self, keys: Array) -> Self:
        """Return a layout that has cells for these kinds as well."""
        return replace(self, keys=np.union1d(self.keys, keys))

    def lateral(self) -> Array:
        """Return which cells connect, as [pre, post]: all pairs in different slots."""
        cells_per_slot = self.cells // self.slots
        slot = np.arange(self.cells) // cells_per_slot
        return slot[:, None] != slot

    def lateral_weights(self, seed: np.random.SeedSequence, sd: float) -> Array:
        """Draw the initial lateral weights from a normal distribution, as [pre, post]."""
        normal = _KeyedNormal(seed, sd)
        cell_shape = (self.slots, len(self.keys), self.assembly)
        weights = np.empty((*cell_shape, *cell_shape))
        block_shape = (self.slots, self.assembly, self.slots, self.assembly)
        for pre_kind, pre_key in enumerate(self.keys):
            for post_kind, post_key in enumerate(self.keys):
                weights[:, pre_kind, :, :, post_kind] = normal.draw(pre_key, post_key, block_shape)
        for slot in range(self.slots):
            weights[slot, :, :, slot] = 0  # cells of one slot do not connect
        return weights.reshape(self.cells, self.cells)

    def readout_weights(self, seed: np.random.SeedSequence, sd: float) -> Array:
        """Draw the initial readout weights from a normal distribution, as [cell, token]."""
        normal = _KeyedNormal(seed, sd)
        block_shape = (self.slots, self.assembly, len(self.tokens))
        blocks = [normal.draw(key, 0, block_shape) for key in self.keys]
        return np.stack(blocks, axis=1).reshape(self.cells, -1)


def combinations(items: Array, context: int, alphabet: int, breaks: Array | None = None) -> Array:
    """Return the key of each item: the item and its context as the digits of one number.

    The base is `alphabet + 1`. Item n is the digit n + 1, and the digit 0 means "nothing yet". The
    item itself is the last digit. So with 9 tokens and a context of 1, the episode 0, 4, 2 has the
    keys 1, 15 and 53.

    The start of an episode is a context of its own, and so is a break. The first items of a stream
    have no context, and get the key 0.
    """
    if breaks is None:
        breaks = np.zeros(items.shape[-1], bool)
    items_since_break = since_break(breaks)
    base = alphabet + 1
    digits = items.astype(np.int64) + 1
    keys = digits.copy()
    for back in range(1, context + 1):
        in_same_run = items_since_break[back:] >= back
        keys[..., back:] += digits[..., :-back] * base**back * in_same_run
    if items.ndim == 1:  # a stream
        follows_a_break = np.logical_or.accumulate(breaks[:context])
        keys[:context] *= follows_a_break
    return keys


def items_of(name: str, tokens: Sequence[str]) -> list[int]:
    """Split an assembly's name into its items, or return none if that cannot be done.

    A token may itself have spaces in it, so each that the name starts with is tried.
    """
    if name in tokens:
        return [tokens.index(name)]
    for item, token in enumerate(tokens):
        if name.startswith(f"{token} "):
            later_items = items_of(name.removeprefix(f"{token} "), tokens)
            if later_items:
                return [item, *later_items]
    return []


def _keys_in(schedule: Schedule, context: int) -> Array:
    """Return the keys of the kinds that need cells, in rising order."""
    alphabet = len(schedule.tokens)
    if not context:
        return np.arange(1, alphabet + 1)
    keys_by_sequence = [
        combinations(items, context, alphabet, breaks) for items, breaks in _sequences(schedule)
    ]
    keys = np.unique(np.concatenate(keys_by_sequence, axis=None))
    return keys[keys > 0]


def _sequences(schedule: Schedule) -> list[tuple[Array, Array | None]]:
    """Return all that the subject sees, as arrays of items, each with its breaks if it has any."""
    if schedule.cue is not None:  # episodes
        return [(np.asarray(phase.items), None) for phase in schedule.awake]

    # Each run of a probe stands alone, but a context carries over from one wake phase to the next.
    sequences: list[tuple[Array, Array | None]] = []
    for phase in schedule.awake:
        if isinstance(phase, Probe):
            sequences.extend((run, None) for run in phase.items)
    wakes = [phase for phase in schedule.awake if isinstance(phase, Wake)]
    if wakes:
        sequences.append(joined(wakes))
    return sequences


class _KeyedNormal:
    """Normal draws that depend on a pair of kinds, and not on which other kinds have cells.

    Otherwise items that come later, or in a probe, would change the initial weights of all cells.
    """

    def __init__(self, seed: np.random.SeedSequence, sd: float) -> None:
        self.rng = np.random.Generator(np.random.Philox(seed))
        self.state = self.rng.bit_generator.state
        self.sd = sd

    def draw(self, first_key: int, second_key: int, shape: tuple[int, ...]) -> Array:
        """Return the draws for this pair of keys, which are the same on every call."""
        # Philox is counter-based, so each pair can have a stretch of the stream to itself.
        self.state["state"]["counter"][1:3] = (first_key, second_key)
        self.rng.bit_generator.state = self.state
        return self.rng.normal(0, self.sd, shape)
