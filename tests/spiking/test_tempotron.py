import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scaffold import InputError, Patterns, Tempotron


def kernel(lag, tau, tau_synapse):
    """Gütig and Sompolinsky's, normalised numerically."""

    def shape(t):
        return (
            t * np.exp(-t / tau)
            if tau == tau_synapse
            else np.exp(-t / tau) - np.exp(-t / tau_synapse)
        )

    fine = shape(np.linspace(0, 40, 400_001))
    return shape(np.maximum(lag, 0)) / fine[abs(fine).argmax()]


TAUS = [(15, 3.75), (10, 10), (3, 12), (10, 10 + 1e-4)]


@pytest.mark.parametrize("taus", [*TAUS, (10, 10 + 1e-13)])
@pytest.mark.parametrize("time", [0, 3, 3.6e7])
def test_one_spike_of_weight_one_peaks_at_one(taus, time):
    response = Tempotron([1.0], *taus).respond(Patterns.of([([time], [0])]), (0, time + 100))
    assert response.peak.item() == pytest.approx(1, abs=1e-12)


@given(st.integers(0, 2**32), st.sampled_from(TAUS), st.sampled_from([0, 20, 70, 110]))
def test_the_peak_is_that_of_a_fine_grid(seed, taus, opens):
    rng = np.random.default_rng(seed)
    time, afferent = rng.integers(0, 100, 12).astype(float), rng.integers(0, 6, 12)
    weights, grid = rng.normal(size=(6, 3)), np.linspace(opens, 120, (120 - opens) * 200 + 1)
    voltage = kernel(grid[:, None] - time, *taus) @ weights[afferent]
    neurons, patterns = Tempotron(weights, *taus), Patterns.of([(time, afferent)])
    response = neurons.respond(patterns, (opens, 120))
    np.testing.assert_allclose(response.peak[0], voltage.max(axis=0), atol=1e-5)
    np.testing.assert_allclose(neurons.voltage(patterns, 0, grid), voltage, atol=1e-6)
    at_peak = neurons.voltage(patterns, 0, response.t_max_ms[0]).diagonal()
    np.testing.assert_allclose(at_peak, response.peak[0], atol=1e-12)


def test_only_wrong_neurons_learn_and_by_the_kernel():
    start = np.array([[0.2, 0.9, 0.2, 0.9]] * 2)
    neurons, time = Tempotron(start), np.array([0.0, 4.0])
    response = neurons.learn(Patterns.of([(time, [0, 1])]), [[1, 0, 0, 1]], 0.1, (0, 50))
    step = 0.1 * kernel(response.t_max_ms[0, 0] - time, 15, 3.75)
    np.testing.assert_allclose(neurons.weights - start, np.outer(step, [1, -1, 0, 0]), atol=1e-9)


def test_shunting_ignores_input_after_the_output_spike():
    patterns = Patterns.of([([0, 5], [0, 1])])
    assert Tempotron([1.5, 3], shunt=True).respond(patterns, (0, 50)).peak.item() == pytest.approx(
        1.5
    )
    assert Tempotron([1.5, 3]).respond(patterns, (0, 50)).peak.item() > 4


def epochs_to_learn(load, most, seed):
    rng, afferents = np.random.default_rng(seed), 500
    count = int(load * afferents)
    patterns = Patterns.of((rng.uniform(0, 500, afferents), range(afferents)) for _ in range(count))
    labels = rng.random(count) < 0.5
    neuron = Tempotron(rng.normal(0, 1e-3, afferents), 10, 2.5, shunt=True, momentum=0.99)
    for epoch in range(1, most + 1):
        peak = neuron.learn(patterns, labels, 2.1e-4, (0, 500)).peak[:, 0]
        if ((peak >= 1) == labels).all():
            return epoch
    return None


def test_capacity():
    assert 40 < epochs_to_learn(2, 400, seed=1) < 400


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="Afferents"):
        Tempotron([1.0]).respond(Patterns.of([([1], [3])]), (0, 10))
    with pytest.raises(InputError, match="0 ms"):
        Tempotron([1.0]).respond(Patterns.of([([np.nan], [0])]), (0, 10))


@pytest.mark.parametrize(("should_fire", "peak"), [(True, 1.3), (False, 0.7)])
def test_learning_goes_on_until_the_margin_is_cleared(should_fire, peak):
    neuron, trials = Tempotron([1.0], margin=0.3), Patterns.of([([5.0], [0])] * 100)
    neuron.learn(trials, should_fire, 0.01, (0, 100))
    assert neuron.weights.item() == pytest.approx(peak, abs=0.0101)


def test_forgetting_leads_back_to_the_resting_weight_on_trials_that_teach():
    neuron, silence = (
        Tempotron([0.9, 0.1], forgetting=0.1, resting_weight=0.5),
        Patterns.of([([], [])] * 7),
    )
    neuron.respond(silence, (0, 10))
    neuron.learn(silence, False, rate=0.01, window=(0, 10))
    np.testing.assert_allclose(neuron.weights[:, 0], 0.5 + np.array([0.4, -0.4]) * 0.9**7)
