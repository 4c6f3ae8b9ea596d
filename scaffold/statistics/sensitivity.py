"""Sobol' indices: the share of a measure's variance over a design that each setting explains."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from scaffold.core.schedule import Array
from scaffold.statistics.comparisons import pair_subjects
from scaffold.statistics.groups import counted

EFFECT = "sleep-minus-wake"  # in place of a condition
RESAMPLES = 999
GROUP = ["learner", "condition", "phase"]
INDICES = ["first_order", "first_order_low", "first_order_high", "total", "total_low", "total_high"]


def point_means(summary: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    """Return each measure's mean over subjects, by learner, condition, phase and point."""
    kept = counted(summary)
    keys = [*GROUP, "point"]
    pairs = pair_subjects(kept, "sleep", "wake", ["learner", "phase", "point"])
    differences = {name: pairs[f"{name}_x"] - pairs[f"{name}_y"] for name in measures}
    effects = pairs.assign(condition=EFFECT)[keys].assign(**differences)
    table = pd.concat([kept, effects]).groupby(keys, sort=False)[measures].mean().astype(float)
    if "early_solver" in measures:  # their share is of all subjects, not only of those who count
        early_share = summary.groupby(keys, sort=False)["early_solver"].mean().astype(float)
        table = table.drop(columns="early_solver").join(early_share, how="outer", sort=False)
    return table


def sobol(means: pd.DataFrame, settings: Sequence[str], points: int) -> pd.DataFrame:
    """Return the indices of `point_means` on Saltelli's design (`core.settings.ranges.sample`).

    They are missing for a measure that is the same at every point, or that some point lacks.
    """
    labels = []
    outputs = []  # one measure of one group, at every point
    for group, group_means in means.groupby(GROUP, sort=False):
        measured = group_means.droplevel(GROUP).dropna(axis=1, how="all")
        for measure, values in measured.items():
            labels += [(setting, *group, measure) for setting in settings]
            outputs.append(values.reindex(range(points)).to_numpy())

    # The points come in blocks: Saltelli's A, his B, and then a mixture AB for each setting.
    block_size = len(settings) + 2
    blocks = np.reshape(outputs, (len(outputs), -1, block_size)).transpose(2, 0, 1)
    complete = np.isfinite(blocks).all(axis=(0, 2))
    varies = np.ptp(blocks[:2], axis=(0, 2)) > 1e-12
    usable = complete & varies

    indices = np.full((len(outputs), len(settings), len(INDICES)), np.nan)
    if usable.any():
        indices[usable] = _indices_with_intervals(blocks[:, usable])
    table = pd.DataFrame(labels, columns=["setting", *GROUP, "measure"])
    return table.join(pd.DataFrame(indices.reshape(len(table), -1), columns=INDICES))


def _indices_with_intervals(blocks: Array) -> Array:
    """Estimate the `INDICES`, with intervals from resampling whole blocks.

    `blocks` is shaped (place in a block, output, block), and the result (output, setting, index).
    """
    block_size, output_count, block_count = blocks.shape
    setting_count = block_size - 2

    def estimate(chosen_blocks: Array) -> Array:
        # Every output twice, since SciPy squeezes one output of one setting to a bare number.
        values = np.tile(blocks[..., chosen_blocks], (1, 2, 1))
        evaluations = {"f_A": values[0], "f_B": values[1], "f_AB": values[2:]}
        indices = scipy.stats.sobol_indices(func=evaluations, n=block_count)
        doubled = np.reshape([indices.first_order, indices.total_order], (2, -1, setting_count))
        return doubled[:, :output_count]

    all_blocks = np.arange(block_count)
    # The `bootstrap` method of SciPy's Sobol' result takes no seed.
    low, high = scipy.stats.bootstrap(
        (all_blocks,), estimate, n_resamples=RESAMPLES, method="percentile", rng=0
    ).confidence_interval
    stacked = np.stack([estimate(all_blocks), low, high], axis=1)
    return stacked.reshape(len(INDICES), output_count, setting_count).transpose(1, 2, 0)
