"""What the points that fit about as well as the best say about each setting."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from scaffold.core.settings.ranges import Range
from scaffold.fitting.search import Search

WIDE = 0.5  # of a range: near-best points that span more leave the setting open
EDGE = 0.02  # of a range: this close to an end, the range may be what stops them
TRADE_OFF = 0.8  # the partial rank correlation of two settings among them
MOVES = 0.2  # of its range: how far one of the two must move for that to matter
NEAR_BEST_PER_SETTING = 4  # fewer near-best points than this tell little


def points_table(search: Search) -> pd.DataFrame:
    """Return a row for each point that was tried, with its loss and whether it is near-best."""
    best = search.scores[search.best]
    return pd.DataFrame(search.points).assign(
        loss=[score.loss for score in search.scores],
        near_best=[search.excess(score, best) <= 1 for score in search.scores],
        stage=search.stages,
        error=[score.error for score in search.scores],
    )


def ranges_table(points: pd.DataFrame, ranges: dict[str, Range]) -> pd.DataFrame:
    """Return each setting's best value, its least and greatest near-best value, and a verdict."""
    near = points[points.near_best]
    best = points.loss.idxmin()
    enough = _enough_near_best(points, ranges)
    partners = _trade_offs(near, ranges) if enough else {}
    rows = []
    for axis, span in ranges.items():
        low = near[axis].min()
        high = near[axis].max()
        start, end = span.place([low, high])
        if axis in partners:
            verdict = "trades off"
        elif end - start > WIDE:
            verdict = "not pinned down"
        elif start < EDGE or end > 1 - EDGE:
            verdict = "at an end of its range"
        elif enough:
            verdict = "pinned down"
        else:
            verdict = "too few points to tell"
        trades_off_with = ", ".join(partners.get(axis, []))
        rows.append((axis, str(span), points[axis][best], low, high, verdict, trades_off_with))
    columns = ["setting", "range", "best", "low", "high", "verdict", "trades_off_with"]
    return pd.DataFrame(rows, columns=columns)


def _enough_near_best(points: pd.DataFrame, ranges: dict[str, Range]) -> bool:
    """Tell whether the near-best points are enough to show how far they reach.

    A few will do for a whole number whose neighbours on both sides were tried, and fit worse.
    """
    near = points[points.near_best]
    if len(near) >= NEAR_BEST_PER_SETTING * len(ranges):
        return True
    for axis, span in ranges.items():
        if not span.integer:
            return False
        neighbours = {near[axis].min() - 1, near[axis].max() + 1}
        in_range = {value for value in neighbours if span.low <= value <= span.high}
        # With other settings away from their best, a neighbour may be worse for their sake.
        others_near_best = np.ones(len(points), bool)
        for other in ranges.keys() - {axis}:
            others_near_best &= points[other].isin(near[other]).to_numpy()
        tried = set(points[axis][others_near_best])
        if not in_range <= tried:
            return False
    return True


def cautions(points: pd.DataFrame, table: pd.DataFrame, ranges: dict[str, Range]) -> Iterator[str]:
    """Yield what to be wary of, given the `points_table` and the `ranges_table` of a fit."""
    for row in table.itertuples():
        between = f"from {row.low:.4g} to {row.high:.4g}"
        if row.verdict == "trades off":
            yield (
                f"{row.setting} trades off with {row.trades_off_with}: values {between} fit about "
                "as well, so the data cannot pin it down alone."
            )
        elif row.verdict == "not pinned down":
            yield f"The data cannot pin down {row.setting}: values {between} fit about as well."
        elif row.verdict == "at an end of its range":
            yield f"{row.setting} fits well at an end of its range, and may fit better beyond it."
    if not _enough_near_best(points, ranges):
        yield (
            f"Too few points ({points.near_best.sum()}) fit about as well as the best, so the "
            "ranges are too narrow and a trade-off would be missed. Raise --budget, or narrow "
            "--range."
        )
    failed = points.error[points.error != ""]
    if len(failed):
        yield f"{len(failed):,} points have no score. The first: {failed.iloc[0]}"


def _trade_offs(near: pd.DataFrame, ranges: dict[str, Range]) -> dict[str, list[str]]:
    """Return, for each setting, the others that it trades off with among the near-best points.

    Partial correlations also find three settings that trade off, of which no two alone do.
    """
    moved = {axis: np.ptp(span.place(near[axis].to_numpy())) for axis, span in ranges.items()}
    free = [axis for axis in ranges if moved[axis]]
    if len(free) < 2 or len(near) < NEAR_BEST_PER_SETTING * len(free):
        return {}
    correlation = near[free].corr("spearman").to_numpy()
    precision = np.linalg.inv(correlation + 1e-9 * np.eye(len(free)))
    partners: dict[str, list[str]] = {}
    for (i, one), (j, other) in combinations(enumerate(free), 2):
        partial = precision[i, j] / np.sqrt(precision[i, i] * precision[j, j])
        if abs(partial) > TRADE_OFF and max(moved[one], moved[other]) > MOVES:
            partners.setdefault(one, []).append(other)
            partners.setdefault(other, []).append(one)
    return partners
