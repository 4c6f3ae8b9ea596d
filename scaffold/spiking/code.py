"""Which cells stand for what.

A *kind* is an item together with the items before it that cells are selective for. Each slot has
an assembly for each kind. Cells are numbered by slot, then kind, then place in the assembly.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np

from scaffold.core.schedule import Array, Probe, Schedule, Wake, joined, since_break
from scaffold.core.settings.shared import Settings

FREE = -1  # the kind of a slot that has no remembered item


@dataclass(frozen=True)
class Code:
    """The cells that a schedule needs."""

    tokens: Sequence[str]
    keys: Array  # each kind as one number; see `combinations`
    context: int
    slots: int
    assembly: int

    @classmethod
    def of(cls, schedule: Schedule, settings: Settings) -> Self:
        context, alphabet = settings.hippocampus.context, len(schedule.tokens)
        runs: list[tuple[Array, Array | None]]
        if schedule.cue is None:
            slots = settings.replay.span + 1
            wakes = [p for p in schedule.awake if isinstance(p, Wake)]
            runs = [(run, None) for p in schedule.awake if isinstance(p, Probe) for run in p.items]
            runs += [joined(wakes)] if wakes and context else []
        else:
            runs = [(np.asarray(phase.items), None) for phase in schedule.awake]
            slots = runs[0][0].shape[1]
        if context:
            each = [combinations(items, context, alphabet, breaks) for items, breaks in runs]
            keys = np.unique(np.concatenate(each, None))
        else:
            keys = np.arange(1, alphabet + 1)
        return cls(schedule.tokens, keys[keys > 0], context, slots, settings.hippocampus.assembly)

    @property
    def assemblies(self) -> int:
        return self.slots * len(self.keys)

    @property
    def cells(self) -> int:
        return self.assemblies * self.assembly

    @property
    def lengths(self) -> Array:
        """How many items each kind stands for."""
        powers = (len(self.tokens) + 1) ** np.arange(self.context + 1)
        return np.searchsorted(powers, self.keys, "right")

    def kinds(self, items: Array, breaks: Array | None = None) -> Array:
        """The kind of each item of a stream or of episodes."""
        keys = combinations(items, self.context, len(self.tokens), breaks)
        return np.where(keys > 0, np.searchsorted(self.keys, keys), FREE).astype(np.int32)

    def labels(self) -> tuple[Array, Array]:
        """The slot and the name of each assembly. A name lists the context, then the item."""
        base = len(self.tokens) + 1
        digits = self.keys[:, None] // base ** np.arange(self.context, -1, -1) % base
        names = [" ".join(self.tokens[digit - 1] for digit in row if digit) for row in digits]
        return np.repeat(np.arange(self.slots), len(names)), np.tile(names, self.slots)

    def with_keys(self, keys: Array) -> Self:
        """With cells for these kinds as well."""
        return replace(self, keys=np.union1d(self.keys, keys))

    def lateral(self) -> Array:
        """Which cells connect, as [pre, post]: those of different slots."""
        slot = np.arange(self.cells) // (self.cells // self.slots)
        return slot[:, None] != slot

    def lateral_weights(self, seed: np.random.SeedSequence, sd: float) -> Array:
        """Normal initial weights, as [pre, post]."""
        kinds, draw = len(self.keys), _Keyed(seed)
        weights = np.empty((self.slots, kinds, self.assembly) * 2)
        for (pre, pre_key), (post, post_key) in product(enumerate(self.keys), repeat=2):
            weights[:, pre, :, :, post] = draw(
                pre_key, post_key, sd, (self.slots, self.assembly) * 2
            )
        for slot in range(self.slots):
            weights[slot, :, :, slot] = 0
        return weights.reshape(self.cells, self.cells)

    def readout_weights(self, seed: np.random.SeedSequence, sd: float) -> Array:
        """Normal initial weights, as [cell, token]."""
        draw, shape = _Keyed(seed), (self.slots, self.assembly, len(self.tokens))
        blocks = [draw(key, 0, sd, shape) for key in self.keys]
        return np.stack(blocks, axis=1).reshape(self.cells, -1)


def combinations(items: Array, context: int, alphabet: int, breaks: Array | None = None) -> Array:
    """Each item and its context as the digits of one number, with digit 0 for "nothing yet".

    The start of an episode is a context of its own, and so is a break. The first items of a stream
    have none, and get the number 0.
    """
    digits = items.astype(np.int64) + 1
    keys = digits.copy()
    breaks = np.zeros(items.shape[-1], bool) if breaks is None else breaks
    seen = since_break(breaks)
    for back in range(1, context + 1):
        keys[..., back:] += digits[..., :-back] * (alphabet + 1) ** back * (seen[back:] >= back)
    if items.ndim == 1:
        keys[:context] *= np.logical_or.accumulate(breaks[:context])
    return keys


def items_of(name: str, tokens: Sequence[str]) -> list[int]:
    """An assembly's name as items. A token may itself have spaces in it."""
    if name in tokens:
        return [tokens.index(name)]
    for item, token in enumerate(tokens):
        if name.startswith(f"{token} ") and (rest := items_of(name[len(token) + 1 :], tokens)):
            return [item, *rest]
    return []


class _Keyed:
    """Normal draws that depend on a pair of kinds, and not on which other kinds have cells.

    Otherwise items that come later, or in a probe, would change the initial weights of all cells.
    """

    def __init__(self, seed: np.random.SeedSequence) -> None:
        self.rng = np.random.Generator(np.random.Philox(seed))
        self.start = self.rng.bit_generator.state

    def __call__(self, first: int, second: int, sd: float, shape: tuple[int, ...]) -> Array:
        self.start["state"]["counter"][1:3] = first, second
        self.rng.bit_generator.state = self.start
        return self.rng.normal(0, sd, shape)
