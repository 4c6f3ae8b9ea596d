"""Confidence intervals for means and shares. Each depends on its own sample alone."""

from functools import cache

import numpy as np
import scipy  # its stats module is slow to import, and loads on first use
from numpy.typing import ArrayLike

from scaffold.core.schedule import Array

# These measures are never treated as yes or no, even though a group at ceiling has only ones.
GRADED = ("accuracy", "completion", "surprise", "generation")


def interval(values: ArrayLike, confidence: float = 0.95) -> tuple[float, float]:
    """Return Student's t interval for a mean, or the exact binomial one if all are 0 or 1.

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
    return _t_interval(sample, confidence)


def paired_interval(pairs: Array, measure: str) -> tuple[float, float]:
    """Return the 95% interval of first minus second, from values shaped (subject, 2).

    For a share, it rests on how many subjects gain and how many lose.
    """
    change = pairs[:, 0] - pairs[:, 1]
    if not is_share(pairs, measure):
        return _t_interval(change, 0.95)
    gains = change == 1
    losses = change == -1
    gain_share = gains.mean()
    loss_share = losses.mean()
    # Nobody does both, so the two shares are negatively correlated.
    squared_correlation = 0.0
    if gain_share and loss_share:
        squared_correlation = gain_share * loss_share / ((1 - gain_share) * (1 - loss_share))
    return share_difference(gains, losses, "exact", correlation=-np.sqrt(squared_correlation))


def share_difference(
    first: Array, second: Array, method: str, correlation: float = 0.0
) -> tuple[float, float]:
    """Return the 95% interval of one share minus another, by Newcombe's method."""
    first_margins = _share_margins(first, method)
    # The second share is subtracted, so its upper margin bears on the lower limit, and vice versa.
    second_margins = _share_margins(second, method)[::-1]
    below, above = np.sqrt(
        first_margins**2 + second_margins**2 + 2 * correlation * first_margins * second_margins
    )
    difference = first.mean() - second.mean()
    return difference - below, difference + above


def _share_margins(sample: Array, method: str) -> Array:
    """Return the two limits of a share's 95% interval, minus the share."""
    limits = share_interval(int(sample.sum()), len(sample), 0.95, method)
    return np.subtract(limits, sample.mean())


def is_share(sample: Array, measure: str = "") -> bool:
    """Tell whether the values are all 0 or 1, and of a measure that is not graded."""
    if len(sample) == 0 or not ((sample == 0) | (sample == 1)).all():
        return False
    return not any(word in measure for word in GRADED)


@cache
def share_interval(
    count: int, total: int, confidence: float, method: str = "exact"
) -> tuple[float, float]:
    """Return a share's interval. Clopper and Pearson's `exact` never covers less than it claims."""
    low, high = scipy.stats.binomtest(count, total).proportion_ci(confidence, method)
    return float(low), float(high)


def _t_interval(sample: Array, confidence: float) -> tuple[float, float]:
    """Return Student's t interval for the mean. It is missing for fewer than two values."""
    if len(sample) < 2:
        return np.nan, np.nan
    if np.ptp(sample) == 0:
        return float(sample[0]), float(sample[0])
    margin = _critical_t(len(sample) - 1, confidence) * sample.std(ddof=1) / len(sample) ** 0.5
    return float(sample.mean() - margin), float(sample.mean() + margin)


@cache
def _critical_t(degrees: int, confidence: float) -> float:
    return scipy.stats.t.ppf((1 + confidence) / 2, degrees)
