"""The compiled kernel against a plain float64 network."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax

from scaffold.baselines.bptt import Optimiser
from scaffold.baselines.network import TAG, TOKEN, Layer, Network, separate, sliding

TOKENS = 4
READOUT = Layer(TOKENS, recurrent=False)
STACKS = {
    "naive": [Layer(5, channel=TOKEN), READOUT],
    "deep": [Layer(4, channel=TOKEN), Layer(4), Layer(4), READOUT],
    "wider than a vector": [Layer(35, channel=TOKEN), READOUT],
    "chunked": [Layer(5, channel=TAG), Layer(3, False), Layer(5, channel=TOKEN), READOUT],
}


def matrices(network):
    return [network.matrix(depth).astype(float) for depth in range(len(network.layers))]


def read(stack, weights, states, symbols):
    """Every layer's output after each column of symbols, beginning with `states`."""
    history = [states or [np.zeros(layer.units) for layer in stack]]
    for column in symbols.T:
        outputs = []
        for layer, matrix, state in zip(stack, weights, history[-1], strict=True):
            one_hot = np.eye(TOKENS)[column[layer.channel]] if layer.channel >= 0 else []
            own_and_biases = [state, [1, 1]] if layer.recurrent else [[1]]
            drive = np.concatenate([one_hot, *outputs[-1:], *own_and_biases]) @ matrix
            outputs.append(np.maximum(drive, 0) if layer.recurrent else drive)
        history.append(outputs)
    return history


def example(name, items):
    rng = np.random.default_rng(0)
    return Network.random(STACKS[name], TOKENS, rng), rng.integers(TOKENS, size=(2, items))


@pytest.mark.parametrize("name", STACKS)
@pytest.mark.parametrize("window", [1, 4])
def test_gradient_matches_finite_differences(name, window):
    network, symbols = example(name, 3 + window)
    stack, weights = STACKS[name], matrices(network)
    carried = read(stack, weights, None, symbols[:, :3])[-1]  # a constant: BPTT stops here

    def loss():
        return -log_softmax(read(stack, weights, carried, symbols[:, 3:])[-1][-1])[2]

    trials = separate(np.array([0, 3]), [3, window])
    trials["carry"][1] = 3
    activity = network.blank(4)
    network.train(symbols, trials[:1], [0], Optimiser(0.0, 0.0, 0.0), activity)
    network.train(symbols, trials[1:], [2], Optimiser(1.0, 0.0, 0.0), activity)

    for matrix, after in zip(weights, matrices(network), strict=True):
        slopes = np.empty_like(matrix)
        for index, weight in np.ndenumerate(matrix.copy()):
            matrix[index] = weight + 1e-7
            above = loss()
            matrix[index] = weight - 1e-7
            slopes[index] = (above - loss()) / 2e-7
            matrix[index] = weight
        assert np.abs(slopes).max() > 1e-4
        np.testing.assert_allclose(matrix - after, slopes, atol=1e-6)


@settings(max_examples=30, deadline=None, derandomize=True)
@given(
    st.sampled_from(list(STACKS)), st.integers(1, 6), st.sampled_from(["zero", "final", "aligned"])
)
def test_each_way_to_start_a_window(name, window, start):
    network, symbols = example(name, 12)
    asked = np.arange(1, 13)
    expected, final = [], None
    for end in asked:
        # With the weights fixed, an aligned state is the same as reading from the beginning.
        begin = 0 if start == "aligned" else max(0, end - window)
        state = final if start == "final" else None
        final = read(STACKS[name], matrices(network), state, symbols[:, begin:end])[-1]
        expected.append(log_softmax(final[-1]))
    scores = network.predict(symbols, sliding(asked, asked, window, start))
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_momentum_keeps_a_share_of_the_last_step():
    network, symbols = example("naive", 3)
    trial, before = separate(np.array([0]), 3), network.weights.copy()
    network.train(symbols, trial, [1], Optimiser(0.1, 0.8, 0.0))
    first_step, without = network.weights - before, network.copy()
    for each in (network, without):
        each.train(symbols, trial, [2], Optimiser(0.1, 0.8, 0.0))
    np.testing.assert_allclose(network.weights - without.weights, 0.8 * first_step, atol=1e-7)


@pytest.mark.parametrize("clip", [0.1, 100.0])
def test_clipping_shortens_only_a_long_gradient(clip):
    steps = []
    for limit in (0.0, clip):
        network, symbols = example("chunked", 3)
        before = network.weights.copy()
        network.train(symbols, separate(np.array([0]), 3), [1], Optimiser(1.0, 0.0, limit))
        steps.append(network.weights - before)
    free, clipped = steps
    np.testing.assert_allclose(clipped, free * min(1, clip / np.linalg.norm(free)), atol=1e-6)
