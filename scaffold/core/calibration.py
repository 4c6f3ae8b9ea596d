"""Surprise from scores that are not probabilities, such as Tempotron peaks."""

import math

import numpy as np

from scaffold.core.kernels import kernel
from scaffold.core.schedule import Array

LOWEST_GAIN, GAINS = 1 / 16, 12  # gains of 0, then from the lowest up in doublings
SWITCH = 1e-3  # the chance that the best gain changes on a trial, as it does after sleep


def even_belief() -> Array:
    return np.full(GAINS, 1 / GAINS)


@kernel(error_model="numpy")
def calibrated_surprise(scores: Array, targets: Array, belief: Array) -> Array:
    """Bits, under a softmax whose gain is known from earlier trials alone.

    `belief` is a probability for each gain, and is updated by Bayes's rule after each trial.
    """
    bits = np.empty(len(targets), np.float32)
    odds, chance = np.empty(scores.shape[1]), np.empty(GAINS)
    for trial, target in enumerate(targets):
        top = scores[trial, 0]
        for score in scores[trial]:
            top = max(top, score)
        for token in range(len(odds)):
            odds[token] = math.exp(LOWEST_GAIN * (scores[trial, token] - top))
        chance[0] = predicted = belief[0] / len(odds)
        for gain in range(1, GAINS):
            answer, total = odds[target], 0.0
            for token in range(len(odds)):
                total += odds[token]
                odds[token] *= odds[token]  # doubles the gain
            chance[gain] = belief[gain] * answer / total
            predicted += chance[gain]
        bits[trial] = -math.log2(predicted)
        for gain in range(GAINS):
            belief[gain] = (1 - SWITCH) * chance[gain] / predicted + SWITCH / GAINS
    return bits


@kernel()
def surprise_by_run(scores: Array, targets: Array, belief: Array, lengths: Array) -> Array:
    """For a probe: each run of trials starts from `belief`, and leaves it as it was."""
    bits, start = np.empty(len(targets), np.float32), 0
    for length in lengths:
        run = slice(start, start + length)
        # One by one, since assigning to a slice takes Numba two seconds to compile.
        for n, value in enumerate(calibrated_surprise(scores[run], targets[run], belief.copy())):
            bits[start + n] = value
        start += length
    return bits
