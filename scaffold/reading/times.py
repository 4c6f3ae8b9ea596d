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
    for row in _running(timed):
        yield Doubt(
            row,
            f"{name} nearly always moves one way from row to row. If it is a running clock, give "
            "the column with the time from stimulus to response. If the rows are sorted by it, "
            "put them back in the order in which they were seen.",
        )
    if len(timed) >= FEW and timed.rt.nunique() > 1 and timed.rt.isin(range(10)).all():
        yield Doubt(timed.index[0], f"{name} has only the digits 0 to 9. Is it the right column?")
    used = timed[timed.correct]
    for row in _in_another_unit(used):
        yield Doubt(
            row,
            f"{name} is {written[row]} here, and as far from the usual {used.rt.median():g} in "
            "many rows. Save all times in one unit.",
        )
    marked = written[used.index].astype(str).str.fullmatch(r"[1-9]\d?[.,]\d{3}")
    for row in used.index[marked & (used.rt < used.rt[~marked].median() / 30)]:
        yield Doubt(
            row,
            f"{written[row]!r} in {name} is far below the other times, unless its mark separates "
            "thousands. Save all times in one unit, without such marks.",
        )
    for row in _codes(used):
        yield Doubt(
            row,
            f"{name} is at or very near {written[row]} far more often than near any time beside "
            f"it. {no_response_advice(selection, written[row])}, or mark those trials as errors "
            "with --correct.",
        )


def _running(trials: pd.DataFrame) -> Iterator[int]:
    """Yield the rows of sessions and blocks in which nearly every step has the same sign."""
    signs = np.sign(trials.groupby("block").rt.diff()).replace(0, np.nan)
    for level in ("session", "block"):
        steps = signs.groupby(trials[level])
        steady = (steps.transform("mean").abs() > 0.7) & (steps.transform("count") >= FEW)
        yield from trials.index[steady]


def _in_another_unit(trials: pd.DataFrame) -> Iterator[int]:
    """Yield the rows of blocks that are on another scale, and times scattered far off."""
    usual = trials.rt.quantile(0.5, interpolation="lower")
    far = np.abs(np.log(trials.rt / usual)) > np.log(OTHER_UNIT)
    # A few anticipations are as far off, and a code has one value. Under 1% are trimmed anyway.
    varied = trials.rt[far].groupby(trials.subject).transform("nunique") >= 5
    common = far.groupby(trials.subject).transform("mean") > 0.01
    yield from varied.index[varied & common[varied.index]]
    blocks = trials.groupby("block").rt
    medians = blocks.transform("median")[blocks.transform("nunique") >= 10]
    fastest = medians.groupby(trials.subject).transform("min")
    yield from medians.index[medians > OTHER_BLOCK * fastest]


def _codes(trials: pd.DataFrame) -> Iterator[int]:
    """Yield a row for each extreme time that is far commoner than those on the way to it."""
    if trials.rt.nunique() < FEW:
        return
    size = trials.groupby("subject").rt.transform("size")
    common = trials.groupby(["subject", "rt"]).rt.transform("size") > np.maximum(0.015 * size, 2)
    for sign in (1, -1):  # the slow end, and then the fast one
        logs = sign * np.log(trials.rt)
        extreme = logs > logs.quantile(0.1) + np.log(2 if sign == 1 else 4)
        # A deadline is logged with some jitter, and so has no one common value.
        candidates = logs[
            extreme & (common | (logs == logs.quantile(0.99, interpolation="higher")))
        ]
        values, counts = np.unique(logs, return_counts=True)
        for row, value in candidates.drop_duplicates().items():
            before = counts[(values > value - 0.3) & (values < value - 0.01)]
            exact = counts[values == value].item()
            about = counts[np.abs(values - value) <= 0.01].sum()
            spike = exact >= 5 * before.max(initial=1)
            lump = about > 2 * before.sum() and (about >= 5 or exact >= 3)
            if (spike or lump) and (common[row] or about > 0.015 * len(logs)):
                yield row
