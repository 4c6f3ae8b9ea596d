"""Confidence intervals for means and shares."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np
import scipy  # its stats module is slow to import, and loads on first use
from numpy.typing import ArrayLike

from scaffold.core.schedule import Array

RESAMPLES, BATCH = 2000, 200
AT_ONCE = 10_000  # values that are resampled together, which bounds the memory


def interval(values: ArrayLike, confidence: float = 0.95) -> tuple[float, float]:
    """For the mean: Wilson's interval if all values are 0 or 1, or else a seeded bootstrap.

    Args:
        values: One for each subject.
        confidence: The share of such intervals that hold the true mean.

    Example:
        >>> low, high = interval([1] * 13 + [0] * 9)
    """
    low, high = intervals([np.asarray(values, float)], confidence)[0]
    return low, high


def intervals(samples: Sequence[Array], confidence: float = 0.95) -> Array:
    """For each sample of one measure, as (sample, end).

    It is a share only if all samples say so: a group's accuracy may be 1 throughout, and is none.
    """
    if not all(map(is_share, samples)):
        return _bootstrapped(samples, confidence)
    return np.reshape([wilson(int(x.sum()), len(x), confidence) for x in samples], (-1, 2))


def _bootstrapped(samples: Sequence[Array], confidence: float) -> Array:
    """Samples of one size share their resampling, for speed."""
    limits, by_size = np.full((len(samples), 2), np.nan), defaultdict(list)
    for index, sample in enumerate(samples):
        if len(sample) > 1 and np.ptp(sample) == 0:
            limits[index] = sample[0]
        elif len(sample) > 1 and not np.isnan(sample).any():
            by_size[len(sample)].append(index)
    for size, indices in by_size.items():
        for part in np.array_split(indices, min(1 + size * len(indices) // AT_ONCE, len(indices))):
            found = scipy.stats.bootstrap(
                (np.array([samples[index] for index in part]),),
                np.mean,
                axis=-1,
                n_resamples=RESAMPLES,
                batch=BATCH,
                confidence_level=confidence,
                method="percentile",
                rng=0,
            )
            limits[part] = np.transpose(found.confidence_interval)
    return limits


def paired_intervals(pairs: Sequence[Array]) -> Array:
    """For first minus second, given as (subject, 2). Shares go by those who gain and who lose."""
    changes = [pair[:, 0] - pair[:, 1] for pair in pairs]
    if not all(map(is_share, pairs)):
        return _bootstrapped(changes, 0.95)
    return np.reshape([_gain_less_loss(each == 1, each == -1) for each in changes], (-1, 2))


def _gain_less_loss(gains: Array, losses: Array) -> tuple[float, float]:
    """Nobody does both, so the two shares are negatively correlated."""
    gain, loss = gains.mean(), losses.mean()
    odds = gain * loss / ((1 - gain) * (1 - loss)) if gain and loss else 0.0
    return newcombe(gains, losses, correlation=-np.sqrt(odds))


def newcombe(first: Array, second: Array, correlation: float = 0.0) -> tuple[float, float]:
    """For one share minus another, from Wilson's interval of each."""
    one, other = (
        np.subtract(wilson(int(each.sum()), len(each), 0.95), each.mean())
        for each in (first, second)
    )
    difference = first.mean() - second.mean()
    below, above = np.sqrt(one**2 + other[::-1] ** 2 + 2 * correlation * one * other[::-1])
    return difference - below, difference + above


def is_share(sample: Array) -> bool:
    return bool(len(sample) and ((sample == 0) | (sample == 1)).all())


@cache
def wilson(count: int, total: int, confidence: float) -> tuple[float, float]:
    return scipy.stats.binomtest(count, total).proportion_ci(confidence, "wilson")
