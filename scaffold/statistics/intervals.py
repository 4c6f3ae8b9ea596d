"""Confidence intervals for means and shares. Each depends on its own sample alone."""

from functools import cache

import numpy as np
import scipy  # its stats module is slow to import, and loads on first use
from numpy.typing import ArrayLike

from scaffold.core.schedule import Array

# A group at ceiling has only ones, yet these are no counts of subjects.
GRADED = ("accuracy", "completion", "surprise", "generation")


def interval(values: ArrayLike, confidence: float = 0.95) -> tuple[float, float]:
    """For the mean: Student's t interval, or if all values are 0 or 1, the exact binomial one.

    Args:
        values: One for each subject.
        confidence: The share of such intervals that hold the true mean.

    Example:
        >>> low, high = interval([1] * 13 + [0] * 9)
    """
    return mean_interval(np.asarray(values, float), "", confidence)


def mean_interval(sample: Array, measure: str, confidence: float = 0.95) -> tuple[float, float]:
    """Return the interval that suits these values of a measure."""
    if is_share(sample, measure):
        return share_interval(int(sample.sum()), len(sample), confidence)
    return _student(sample, confidence)


def paired_interval(pairs: Array, measure: str) -> tuple[float, float]:
    """For first minus second, given as (subject, 2). Shares go by those who gain and who lose."""
    change = pairs[:, 0] - pairs[:, 1]
    if not is_share(pairs, measure):
        return _student(change, 0.95)
    gains, losses = change == 1, change == -1
    gain, loss = gains.mean(), losses.mean()
    # Nobody does both, so the two shares are negatively correlated.
    odds = gain * loss / ((1 - gain) * (1 - loss)) if gain and loss else 0.0
    return share_difference(gains, losses, "exact", correlation=-np.sqrt(odds))


def share_difference(
    first: Array, second: Array, method: str, correlation: float = 0.0
) -> tuple[float, float]:
    """For one share minus another, by Newcombe's way of combining the interval of each."""
    one, other = (
        np.subtract(share_interval(int(each.sum()), len(each), 0.95, method), each.mean())
        for each in (first, second)
    )
    difference = first.mean() - second.mean()
    below, above = np.sqrt(one**2 + other[::-1] ** 2 + 2 * correlation * one * other[::-1])
    return difference - below, difference + above


def is_share(sample: Array, measure: str = "") -> bool:
    """Tell whether each subject either has this or has not."""
    binary = len(sample) and ((sample == 0) | (sample == 1)).all()
    return bool(binary) and not any(word in measure for word in GRADED)


@cache
def share_interval(
    count: int, total: int, confidence: float, method: str = "exact"
) -> tuple[float, float]:
    """For a share. The `exact` one, Clopper and Pearson's, never covers less than it claims."""
    low, high = scipy.stats.binomtest(count, total).proportion_ci(confidence, method)
    return float(low), float(high)


def _student(sample: Array, confidence: float) -> tuple[float, float]:
    if len(sample) < 2:
        return np.nan, np.nan
    if np.ptp(sample) == 0:
        return float(sample[0]), float(sample[0])
    margin = _critical_t(len(sample) - 1, confidence) * sample.std(ddof=1) / len(sample) ** 0.5
    return float(sample.mean() - margin), float(sample.mean() + margin)


@cache
def _critical_t(degrees: int, confidence: float) -> float:
    return scipy.stats.t.ppf((1 + confidence) / 2, degrees)
