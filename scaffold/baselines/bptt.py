"""Truncated backpropagation through time in a stack of layers, one update a trial.

`weights[depth, row, unit]` has a row for each input of a layer. `activity[depth, step, unit]` has
the state that a window starts from at step 0, then a step for each of its items. The last layer is
the readout, which is computed for the last step only.

Loops over units take `LANES` of them at a time, so `unit` is the first of a vector of units.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from scaffold.core.kernels import kernel
from scaffold.core.lanes import LANES, load, spread, store, total, where
from scaffold.core.schedule import Array

# A layer's rows are, in order: a one-hot input, the layer below, its own last state, its biases.
LAYER = np.dtype(
    [
        ("units", np.intp),
        ("recurrent", np.intp),  # 1 for ReLU Elman cells, 0 for a linear map
        ("channel", np.intp),  # the row of `symbols` that it reads, or -1
        ("below_row", np.intp),
        ("state_row", np.intp),
        ("bias_row", np.intp),
        ("rows", np.intp),
    ]
)
# A trial shows `symbols[:, begin : begin + steps]`. It starts from step `carry` of the trial before
# it, or from zero if that is -1.
TRIAL = np.dtype([("begin", np.intp), ("steps", np.int32), ("carry", np.int32)])
ZERO = np.float32(0)
# Adding and subtracting this rounds an idle weight's decaying velocity, which would otherwise
# become subnormal and slow some CPUs a hundredfold.
TINY = 1e-20

# Nothing here allocates, and counting references to the arrays would take longer than the sums.
OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
inlined = njit(forceinline=True, **OPTIONS)


class Optimiser(NamedTuple):
    """Gradient descent with momentum, as PyTorch's SGD does it."""

    rate: float
    momentum: float
    clip: float  # the largest norm of a gradient; 0 is no limit


@inlined
def set_initial_state(activity: Array, carry: int) -> None:
    """Copy step `carry` of the previous trial into step 0, or zeros if `carry` is -1."""
    for depth in range(len(activity)):
        for unit in range(0, activity.shape[2], LANES):
            state = load(activity, (depth, carry, unit)) if carry >= 0 else spread(ZERO)
            store(activity, (depth, 0, unit), state)


@inlined
def forward(layers: Array, weights: Array, activity: Array, symbols: Array, trial: Array) -> None:
    """Fill in every layer's activity over the trial's window."""
    for depth in range(len(layers)):
        layer = layers[depth]
        units_below = layers[depth - 1]["units"] if depth else 0
        recurrent_units = layer["units"] * layer["recurrent"]  # none in a linear map
        below_row = layer["below_row"]
        state_row = layer["state_row"]
        is_readout = depth == len(layers) - 1
        first_step = trial["steps"] if is_readout else 1
        for step in range(first_step, trial["steps"] + 1):
            for unit in range(0, layer["units"], LANES):
                drive = spread(ZERO)
                for row in range(layer["bias_row"], layer["rows"]):
                    drive += load(weights, (depth, row, unit))
                if layer["channel"] >= 0:
                    symbol = symbols[layer["channel"], trial["begin"] + step - 1]
                    drive += load(weights, (depth, symbol, unit))
                for source in range(units_below):
                    weight = load(weights, (depth, below_row + source, unit))
                    drive += weight * activity[depth - 1, step, source]
                for source in range(recurrent_units):
                    weight = load(weights, (depth, state_row + source, unit))
                    drive += weight * activity[depth, step - 1, source]
                if layer["recurrent"]:
                    drive = where(drive <= 0, 0, drive)  # NaN stays, so that divergence shows
                store(activity, (depth, step, unit), drive)


@inlined
def log_softmax(activity: Array, step: int, scores: Array) -> None:
    """Fill `scores` with the log-probabilities that the readout gives at this step."""
    highest = -np.inf
    for token in range(len(scores)):
        highest = max(highest, activity[-1, step, token])
    mass = 0.0
    for token in range(len(scores)):
        mass += np.exp(activity[-1, step, token] - highest)
    for token in range(len(scores)):
        scores[token] = activity[-1, step, token] - highest - np.log(mass)


@inlined
def set_output_error(error: Array, steps: int, scores: Array, target: int) -> None:
    """Clear the errors, then set the readout's to the gradient of the cross-entropy."""
    for depth in range(len(error)):
        for step in range(steps + 1):
            for unit in range(0, error.shape[2], LANES):
                store(error, (depth, step, unit), spread(ZERO))
    for token in range(len(scores)):
        error[-1, steps, token] = np.exp(np.float64(scores[token])) - (token == target)


@inlined
def add(array: Array, index: tuple[int, int, int], values: Array) -> None:
    """Add to the lanes that begin at `array[index]`."""
    store(array, index, load(array, index) + values)


@inlined
def backward(
    layers: Array,
    weights: Array,
    gradient: Array,
    activity: Array,
    error: Array,
    symbols: Array,
    trial: Array,
) -> None:
    """Pass the error down and back, adding each weight's gradient to `gradient`."""
    for depth in range(len(layers) - 1, -1, -1):
        layer = layers[depth]
        units_below = layers[depth - 1]["units"] if depth else 0
        recurrent_units = layer["units"] * layer["recurrent"]  # none in a linear map
        below_row = layer["below_row"]
        state_row = layer["state_row"]
        is_readout = depth == len(layers) - 1
        before_first_step = trial["steps"] - 1 if is_readout else 0
        for step in range(trial["steps"], before_first_step, -1):
            for unit in range(0, layer["units"], LANES):
                delta = load(error, (depth, step, unit))
                if layer["recurrent"]:
                    delta = where(load(activity, (depth, step, unit)) <= 0, 0, delta)
                for row in range(layer["bias_row"], layer["rows"]):
                    add(gradient, (depth, row, unit), delta)
                if layer["channel"] >= 0:
                    symbol = symbols[layer["channel"], trial["begin"] + step - 1]
                    add(gradient, (depth, np.intp(symbol), unit), delta)
                for source in range(units_below):
                    index = (depth, below_row + source, unit)
                    add(gradient, index, delta * activity[depth - 1, step, source])
                    error[depth - 1, step, source] += total(delta * load(weights, index))
                for source in range(recurrent_units):
                    index = (depth, state_row + source, unit)
                    add(gradient, index, delta * activity[depth, step - 1, source])
                    if step > 1:  # the truncation: no error passes into the starting state
                        error[depth, step - 1, source] += total(delta * load(weights, index))


@inlined
def add_clipped(layers: Array, velocity: Array, gradient: Array, clip: float) -> None:
    """Move the gradient into the velocity, shortened to a norm of at most `clip`."""
    squares = spread(ZERO)
    for depth in range(len(layers)):
        for unit in range(0, layers[depth]["units"], LANES):
            for row in range(layers[depth]["rows"]):
                slope = load(gradient, (depth, row, unit))
                squares += slope * slope
    scale = clip / max(np.sqrt(total(squares)), clip)
    for depth in range(len(layers)):
        for unit in range(0, layers[depth]["units"], LANES):
            for row in range(layers[depth]["rows"]):
                add(velocity, (depth, row, unit), load(gradient, (depth, row, unit)) * scale)
                store(gradient, (depth, row, unit), spread(ZERO))


@inlined
def descend(layers: Array, weights: Array, velocity: Array, rate: float, momentum: float) -> None:
    """Step the weights against the velocity, then let the velocity decay by `momentum`."""
    for depth in range(len(layers)):
        for unit in range(0, layers[depth]["units"], LANES):
            for row in range(layers[depth]["rows"]):
                index = (depth, row, unit)
                change = load(velocity, index)
                add(weights, index, change * -rate)
                store(velocity, index, change * momentum + TINY - TINY)


@kernel(**OPTIONS)
def run(
    layers: Array,
    weights: Array,
    velocity: Array,
    gradient: Array,
    activity: Array,
    error: Array,
    symbols: Array,
    trials: Array,
    targets: Array,
    optimiser: Optimiser,
    scores: Array,
    states: Array,
) -> None:
    """Fill each trial's `scores` and `states`, then learn from its target if there are targets."""
    for index in range(len(trials)):
        trial = trials[index]
        set_initial_state(activity, trial["carry"])
        forward(layers, weights, activity, symbols, trial)
        log_softmax(activity, trial["steps"], scores[index])
        for unit in range(states.shape[1]):
            states[index, unit] = activity[-2, trial["steps"], unit]
        if len(targets):
            set_output_error(error, trial["steps"], scores[index], targets[index])
            # An unclipped gradient can go straight into the velocity.
            accumulator = gradient if optimiser.clip else velocity
            backward(layers, weights, accumulator, activity, error, symbols, trial)
            if optimiser.clip:
                add_clipped(layers, velocity, gradient, optimiser.clip)
            descend(layers, weights, velocity, optimiser.rate, optimiser.momentum)
