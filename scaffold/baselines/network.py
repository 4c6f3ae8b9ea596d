"""A stack of ReLU Elman layers and linear maps, and the windows in which it reads items."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from scaffold.baselines import bptt
from scaffold.core.errors import InputError
from scaffold.core.lanes import zeros
from scaffold.core.schedule import Array, since_break

type Start = Literal["zero", "final", "aligned"]

TOKEN, TAG = 0, 1  # the channels of one-hot input
FROZEN = bptt.Optimiser(0.0, 0.0, 0.0)


class Layer(NamedTuple):
    """A layer gets the one before it as input, and a one-hot channel if it names one."""

    units: int
    recurrent: bool = True
    channel: int = -1


class Diverged(InputError):
    """The network's numbers overflowed."""


@dataclass(frozen=True)
class Network:
    """Weights, and the optimiser's velocities, in the layout of `bptt`."""

    layers: Array
    weights: Array
    velocity: Array

    @classmethod
    def random(cls, stack: Sequence[Layer], symbols: int, rng: np.random.Generator) -> Self:
        """Start as PyTorch's RNN and Linear do, with two bias vectors in a recurrent layer."""
        layers = np.zeros(len(stack), bptt.LAYER)
        below = [0, *(layer.units for layer in stack)]
        for depth, (units, recurrent, channel) in enumerate(stack):
            rows = [symbols * (channel >= 0), below[depth], units * recurrent, 1 + recurrent]
            layers[depth] = (units, recurrent, channel, *np.cumsum(rows))
        shape = (len(stack), layers["rows"].max(), layers["units"].max())
        network = cls(layers, zeros(*shape), zeros(*shape))
        for depth, layer in enumerate(stack):
            bound = (layer.units if layer.recurrent else below[depth]) ** -0.5
            matrix = network.matrix(depth)
            matrix[:] = rng.uniform(-bound, bound, matrix.shape)
        return network

    def matrix(self, depth: int) -> Array:
        """One layer's weights, as (input, unit), without the padding."""
        return self.weights[depth, : self.layers[depth]["rows"], : self.layers[depth]["units"]]

    def top(self, count: int) -> Self:
        """The last layers alone, as if the others were silent. The weights are shared."""
        return type(self)(self.layers[-count:], self.weights[-count:], self.velocity[-count:])

    def copy(self) -> Self:
        """An independent network with these weights and a fresh optimiser."""
        weights = zeros(*self.weights.shape)
        weights[:] = self.weights
        return replace(self, weights=weights, velocity=zeros(*weights.shape))

    def blank(self, steps: int) -> Array:
        """Activity with nothing in mind, and room for windows of up to `steps` items."""
        return zeros(len(self.layers), steps + 1, self.weights.shape[2])

    def train(
        self,
        symbols: Array,
        trials: Array,
        targets: Array,
        optimiser: bptt.Optimiser,
        activity: Array | None = None,
    ) -> Array:
        """Each trial's log-probabilities, given before learning from its target."""
        return self._run(symbols, trials, targets, optimiser, activity)[0]

    def predict(self, symbols: Array, trials: Array) -> Array:
        """Each trial's log-probabilities, with no learning."""
        return self._run(symbols, trials)[0]

    def states(self, symbols: Array, trials: Array) -> Array:
        """What the readout gets at the end of each trial, with no learning."""
        return self._run(symbols, trials, recorded=self.layers[-2]["units"])[1]

    def _run(
        self,
        symbols: Array,
        trials: Array,
        targets: Array | tuple[()] = (),
        optimiser: bptt.Optimiser = FROZEN,
        activity: Array | None = None,
        recorded: int = 0,
    ) -> tuple[Array, Array]:
        if activity is None:
            activity = self.blank(trials["steps"].max())
        activity = activity[-len(self.layers) :]  # it may be that of a taller network
        scores = np.empty((len(trials), self.layers[-1]["units"]), np.float32)
        states = np.empty((len(trials), recorded), np.float32)
        bptt.run(
            self.layers,
            self.weights,
            self.velocity,
            zeros(*self.weights.shape),
            activity,
            zeros(*activity.shape),
            np.array(symbols, np.int16, order="C", ndmin=2),
            trials,
            np.array(targets, np.int16),
            optimiser,
            scores,
            states,
        )
        if not (np.isfinite(scores).all() and np.isfinite(self.weights).all()):
            raise Diverged("The RNN diverged: its numbers overflowed.")
        return scores, states


def separate(begins: Array, steps: int | Array) -> Array:
    """Trials that each start from a zero state."""
    trials = np.empty(len(begins), bptt.TRIAL)
    trials["begin"], trials["steps"], trials["carry"] = begins, steps, -1
    return trials


def sliding(ends: Array, seen: Array, window: int, start: Start) -> Array:
    """Trials whose windows stop short of `ends`, each `seen` items into its unbroken run."""
    steps, steps_before = np.minimum(seen, window), np.minimum(seen - 1, window)
    carry = {"zero": -1, "final": steps_before, "aligned": steps_before - (steps - 1)}[start]
    trials = np.empty(len(ends), bptt.TRIAL)
    trials["begin"], trials["steps"] = ends - steps, steps
    trials["carry"] = np.where(seen > 1, carry, -1)
    return trials


def each_item(runs: Array, window: int, start: Start, breaks: Array | bool = False) -> Array:
    """A trial that ends on each item of the (run, position) array."""
    seen = since_break(np.broadcast_to(breaks, runs.shape)).ravel()
    return sliding(np.arange(runs.size) + 1, seen + 1, window, start)
