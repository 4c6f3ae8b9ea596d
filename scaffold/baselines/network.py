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

# The channels of one-hot input.
TOKEN = 0
TAG = 1

NO_CARRY = -1  # a trial that starts from a zero state
FROZEN = bptt.Optimiser(rate=0.0, momentum=0.0, clip=0.0)


class Layer(NamedTuple):
    """A layer of a stack. Its input is the layer before it, and a one-hot channel if it has one."""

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
        """Draw weights as PyTorch's RNN and Linear do, with two biases in a recurrent layer."""
        layers = np.zeros(len(stack), bptt.LAYER)
        units_below = [0, *(layer.units for layer in stack)]
        for depth, (units, recurrent, channel) in enumerate(stack):
            symbol_rows = symbols if channel >= 0 else 0
            state_rows = units if recurrent else 0
            bias_rows = 2 if recurrent else 1
            block_ends = np.cumsum([symbol_rows, units_below[depth], state_rows, bias_rows])
            layers[depth] = (units, recurrent, channel, *block_ends)
        shape = (len(stack), layers["rows"].max(), layers["units"].max())
        network = cls(layers, weights=zeros(*shape), velocity=zeros(*shape))
        for depth, layer in enumerate(stack):
            fan_in = layer.units if layer.recurrent else units_below[depth]
            bound = fan_in**-0.5
            matrix = network.matrix(depth)
            matrix[:] = rng.uniform(-bound, bound, matrix.shape)
        return network

    def matrix(self, depth: int) -> Array:
        """Return a view of one layer's weights, as (input, unit), without the padding."""
        layer = self.layers[depth]
        return self.weights[depth, : layer["rows"], : layer["units"]]

    def top(self, count: int) -> Self:
        """Return the last layers alone, as if the others were silent. The weights are shared."""
        return type(self)(self.layers[-count:], self.weights[-count:], self.velocity[-count:])

    def copy(self) -> Self:
        """Return an independent network with these weights and a fresh optimiser."""
        weights = zeros(*self.weights.shape)
        weights[:] = self.weights
        return replace(self, weights=weights, velocity=zeros(*weights.shape))

    def blank(self, steps: int) -> Array:
        """Return zero activity, with room for windows of up to `steps` items."""
        return zeros(len(self.layers), steps + 1, self.weights.shape[2])

    def train(
        self,
        symbols: Array,
        trials: Array,
        targets: Array,
        optimiser: bptt.Optimiser,
        activity: Array | None = None,
    ) -> Array:
        """Learn from each trial's target, and return the log-probabilities given before that."""
        scores, _ = self._run(symbols, trials, targets, optimiser, activity)
        return scores

    def predict(self, symbols: Array, trials: Array) -> Array:
        """Return each trial's log-probabilities, with no learning."""
        scores, _ = self._run(symbols, trials)
        return scores

    def states(self, symbols: Array, trials: Array) -> Array:
        """Return the hidden state that the readout gets at each trial's end, with no learning."""
        _, states = self._run(symbols, trials, recorded_units=self.layers[-2]["units"])
        return states

    def _run(
        self,
        symbols: Array,
        trials: Array,
        targets: Array | tuple[()] = (),
        optimiser: bptt.Optimiser = FROZEN,
        activity: Array | None = None,
        recorded_units: int = 0,
    ) -> tuple[Array, Array]:
        """Return each trial's log-probabilities, and the first `recorded_units` of its state."""
        if activity is None:
            activity = self.blank(trials["steps"].max())
        activity = activity[-len(self.layers) :]  # it may be that of a taller network
        scores = np.empty((len(trials), self.layers[-1]["units"]), np.float32)
        states = np.empty((len(trials), recorded_units), np.float32)
        gradient = zeros(*self.weights.shape)
        error = zeros(*activity.shape)
        bptt.run(
            self.layers,
            self.weights,
            self.velocity,
            gradient,
            activity,
            error,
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
    """Return trials that each start from a zero state."""
    trials = np.empty(len(begins), bptt.TRIAL)
    trials["begin"] = begins
    trials["steps"] = steps
    trials["carry"] = NO_CARRY
    return trials


def sliding(ends: Array, seen: Array, window: int, start: Start) -> Array:
    """Return trials whose windows slide along a stream, each stopping just before its end.

    `seen` is how many items of its unbroken run come before each end.
    """
    steps = np.minimum(seen, window)
    previous_steps = np.minimum(seen - 1, window)
    # The step of the previous trial whose state each window starts from.
    carry = {
        "zero": NO_CARRY,
        "final": previous_steps,
        "aligned": previous_steps - (steps - 1),
    }[start]
    trials = np.empty(len(ends), bptt.TRIAL)
    trials["begin"] = ends - steps
    trials["steps"] = steps
    trials["carry"] = np.where(seen > 1, carry, NO_CARRY)
    return trials


def each_item(runs: Array, window: int, start: Start, breaks: Array | bool = False) -> Array:
    """Return a trial that ends on each item of the (run, position) array."""
    seen = since_break(np.broadcast_to(breaks, runs.shape)).ravel()
    return sliding(np.arange(runs.size) + 1, seen + 1, window, start)
