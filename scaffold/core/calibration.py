"""Surprise from scores that are not probabilities, such as Tempotron peaks."""

import math

import numpy as np

from scaffold.core.kernels import kernel
from scaffold.core.schedule import Array

# The candidate gains of the softmax are 0, then from the lowest up in doublings.
LOWEST_GAIN = 1 / 16
GAINS = 12
SWITCH = 1e-3  # the chance that the best gain changes on a trial, as it does after sleep


def even_belief() -> Array:
    """Return the belief before any trial: the same probability for every gain."""
    return np.full(GAINS, 1 / GAINS)


@kernel(error_model="numpy")
def calibrated_surprise(scores: Array, targets: Array, belief: Array) -> Array:
    """Return each trial's surprise in bits, under a softmax fitted to earlier trials alone.

    `belief` is a probability for each gain, and is updated by Bayes's rule after each trial.
    """
    bits = np.empty(len(targets), np.float32)
    odds = np.empty(scores.shape[1])
    joint = np.empty(GAINS)  # the probability of each gain and of the target, together
    for trial, target in enumerate(targets):
        top = scores[trial, 0]
        for score in scores[trial]:
            top = max(top, score)
        for token in range(len(odds)):
            odds[token] = math.exp(LOWEST_GAIN * (scores[trial, token] - top))

        joint[0] = belief[0] / len(odds)  # at a gain of 0, all tokens are equally likely
        target_probability = joint[0]
        for gain in range(1, GAINS):
            target_odds = odds[target]
            total_odds = 0.0
            for token in range(len(odds)):
                total_odds += odds[token]
                odds[token] *= odds[token]  # doubles the gain
            joint[gain] = belief[gain] * target_odds / total_odds
            target_probability += joint[gain]
        bits[trial] = -math.log2(target_probability)

        for gain in range(GAINS):
            belief[gain] = (1 - SWITCH) * joint[gain] / target_probability + SWITCH / GAINS
    return bits


@kernel()
def surprise_by_run(scores: Array, targets: Array, belief: Array, lengths: Array) -> Array:
    """Return the surprise of a probe's trials, starting each run from `belief`, which is kept."""
    bits = np.empty(len(targets), np.float32)
    start = 0
    for length in lengths:
        run = slice(start, start + length)
        run_bits = calibrated_surprise(scores[run], targets[run], belief.copy())
        # One by one, since assigning to a slice takes Numba two seconds to compile.
        for offset, value in enumerate(run_bits):
            bits[start + offset] = value
        start += length
    return bits
