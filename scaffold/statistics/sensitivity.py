"""Sobol' indices: the share of a measure's variance over a design that each setting explains."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from scaffold.core.schedule import Array
from scaffold.statistics.comparisons import paired
from scaffold.statistics.groups import counted

EFFECT = "sleep-minus-wake"  # in place of a condition
RESAMPLES = 999
GROUP = ["learner", "condition", "phase"]
INDICES = [f"{name}{end}" for name in ("first_order", "total") for end in ("", "_low", "_high")]


def point_means(summary: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    """Each measure's mean over subjects, by learner, condition, phase and point of a design."""
    kept, keys = counted(summary), [*GROUP, "point"]
    both = paired(kept, "sleep", "wake", ["learner", "phase", "point"]).assign(condition=EFFECT)
    effects = both[keys].assign(**{m: both[f"{m}_x"] - both[f"{m}_y"] for m in measures})
    table = pd.concat([kept, effects]).groupby(keys, sort=False)[measures].mean().astype(float)
    if "early_solver" in measures:
        everybody = summary.groupby(keys, sort=False)["early_solver"].mean().astype(float)
        table = table.drop(columns="early_solver").join(everybody, how="outer", sort=False)
    return table


def sobol(means: pd.DataFrame, settings: Sequence[str], points: int) -> pd.DataFrame:
    """The indices of `point_means` on Saltelli's design; see `core.settings.ranges.sample`.

    They are missing for a measure that is the same at every point, or that some point lacks.
    """
    labels, outputs = [], []
    for group, part in means.groupby(GROUP, sort=False):
        for measure, values in part.droplevel(GROUP).dropna(axis=1, how="all").items():
            labels += [(setting, *group, measure) for setting in settings]
            outputs.append(values.reindex(range(points)).to_numpy())
    blocks = np.reshape(outputs, (len(outputs), -1, len(settings) + 2)).transpose(2, 0, 1)
    usable = np.isfinite(blocks).all(axis=(0, 2)) & (np.ptp(blocks[:2], axis=(0, 2)) > 1e-12)
    found = np.full((len(outputs), len(settings), len(INDICES)), np.nan)
    if usable.any():
        found[usable] = _with_intervals(blocks[:, usable])
    table = pd.DataFrame(labels, columns=["setting", *GROUP, "measure"])
    return table.join(pd.DataFrame(found.reshape(len(table), -1), columns=INDICES))


def _with_intervals(blocks: Array) -> Array:
    """From (place in a block, output, block) to (output, setting, index)."""
    settings, outputs, count = len(blocks) - 2, *blocks.shape[1:]

    def indices(chosen: Array) -> Array:
        # Every output twice, since SciPy squeezes one output of one setting to a bare number.
        values = np.tile(blocks[..., chosen], (1, 2, 1))
        given = {"f_A": values[0], "f_B": values[1], "f_AB": values[2:]}
        found = scipy.stats.sobol_indices(func=given, n=count)
        return np.reshape([found.first_order, found.total_order], (2, -1, settings))[:, :outputs]

    # The result's own `bootstrap` takes no seed.
    low, high = scipy.stats.bootstrap(
        (np.arange(count),), indices, n_resamples=RESAMPLES, method="percentile", rng=0
    ).confidence_interval
    found = np.stack([indices(np.arange(count)), low, high], axis=1)
    return found.reshape(len(INDICES), outputs, settings).transpose(1, 2, 0)
