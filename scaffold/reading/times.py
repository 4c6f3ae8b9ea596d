"""Checking that a column can hold reaction times, in one unit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from scaffold.reading.responses import FEW, Doubt, no_response_advice
from scaffold.reading.selection import Selection

OTHER_UNIT = 100  # a time that is this many times off the usual one is in another unit
OTHER_BLOCK = 8  # or a whole block's median, this many times


def check_times(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt times that are a clock, a code for no response, or in two units."""
    if not selection.options.rt:
        return
    written = selection.source.chosen(selection.options.rt, "rt")
    name = f"{written.name!r} (--rt)"
    timed = trials[trials.asked & trials.rt.notna()]
    for row in _running_clock_rows(timed):
        yield Doubt(
            row,
            f"{name} nearly always moves one way from row to row. If it is a running clock, give "
            "the column with the time from stimulus to response. If the rows are sorted by it, "
            "put them back in the order in which they were seen.",
        )
    if len(timed) >= FEW and timed.rt.nunique() > 1 and timed.rt.isin(range(10)).all():
        yield Doubt(timed.index[0], f"{name} has only the digits 0 to 9. Is it the right column?")
    used = timed[timed.correct]
    for row in _other_unit_rows(used):
        yield Doubt(
            row,
            f"{name} is {written[row]} here, and as far from the usual {used.rt.median():g} in "
            "many rows. Save all times in one unit.",
        )
    like_thousands = written[used.index].astype(str).str.fullmatch(r"[1-9]\d?[.,]\d{3}")
    far_below_others = used.rt < used.rt[~like_thousands].median() / 30
    for row in used.index[like_thousands & far_below_others]:
        yield Doubt(
            row,
            f"{written[row]!r} in {name} is far below the other times, unless its mark separates "
            "thousands. Save all times in one unit, without such marks.",
        )
    for row in _no_response_code_rows(used):
        yield Doubt(
            row,
            f"{name} is at or very near {written[row]} far more often than near any time beside "
            f"it. {no_response_advice(selection, written[row])}, or mark those trials as errors "
            "with --correct.",
        )


def _running_clock_rows(trials: pd.DataFrame) -> Iterator[int]:
    """Yield the rows of sessions and blocks in which nearly every step has the same sign."""
    signs = np.sign(trials.groupby("block").rt.diff()).replace(0, np.nan)
    for level in ("session", "block"):
        steps = signs.groupby(trials[level])
        steady = (steps.transform("mean").abs() > 0.7) & (steps.transform("count") >= FEW)
        yield from trials.index[steady]


def _other_unit_rows(trials: pd.DataFrame) -> Iterator[int]:
    """Yield the rows of times scattered far off, and of blocks that are on another scale."""
    usual = trials.rt.quantile(0.5, interpolation="lower")
    far = np.abs(np.log(trials.rt / usual)) > np.log(OTHER_UNIT)
    # A few anticipations are as far off, and a code has one value. Under 1% are trimmed anyway.
    varied = trials.rt[far].groupby(trials.subject).transform("nunique") >= 5
    common = far.groupby(trials.subject).transform("mean") > 0.01
    yield from varied.index[varied & common[varied.index]]

    blocks = trials.groupby("block").rt
    block_median = blocks.transform("median")[blocks.transform("nunique") >= 10]
    fastest_median = block_median.groupby(trials.subject).transform("min")
    yield from block_median.index[block_median > OTHER_BLOCK * fastest_median]


def _no_response_code_rows(trials: pd.DataFrame) -> Iterator[int]:
    """Yield a row for each extreme time that is far commoner than those on the way to it."""
    if trials.rt.nunique() < FEW:
        return
    subject_trials = trials.groupby("subject").rt.transform("size")
    equal_times = trials.groupby(["subject", "rt"]).rt.transform("size")
    common = equal_times > np.maximum(0.015 * subject_trials, 2)
    # The slow end, and then the fast one. The sign makes the extreme times the highest.
    for sign, extreme_factor in ((1, 2), (-1, 4)):
        log_times = sign * np.log(trials.rt)
        extreme = log_times > log_times.quantile(0.1) + np.log(extreme_factor)
        # A deadline is logged with some jitter, and so has no one common value.
        at_top = log_times == log_times.quantile(0.99, interpolation="higher")
        candidates = log_times[extreme & (common | at_top)]
        values, counts = np.unique(log_times, return_counts=True)
        for row, value in candidates.drop_duplicates().items():
            counts_below = counts[(values > value - 0.3) & (values < value - 0.01)]
            exact_count = counts[values == value].item()
            near_count = counts[np.abs(values - value) <= 0.01].sum()
            spike = exact_count >= 5 * counts_below.max(initial=1)
            lump = near_count > 2 * counts_below.sum() and (near_count >= 5 or exact_count >= 3)
            if (spike or lump) and (common[row] or near_count > 0.015 * len(log_times)):
                yield row
