"""Reaction times, and whether each response was correct: reading them, and checking them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from scaffold.reading import cells
from scaffold.reading.selection import Selection

YES = {"1", "true", "t", "yes", "y", "wahr", "vrai"}
NO = {"0", "false", "f", "no", "n", "falsch", "faux"}
RIGHT = {"correct", "hit"}
WRONG = {"incorrect", "wrong", "error", "miss"}
FEW = 20  # trials from which nothing can be told
OTHER_UNIT = 100  # two times that differ by this factor are not in one unit


class Doubt(NamedTuple):
    """What a check found."""

    row: int
    message: str  # what is wrong there, and the way out


def read_times(selection: Selection, rows: pd.Index) -> np.ndarray:
    """Return the times in these rows, with NaN for those that are missing or not above zero."""
    source, options = selection.source, selection.options
    column = source.chosen(options.rt, "rt")[rows]
    numbers = source.numbers(column.name)[rows]
    missing = column.isin(cells.MISSING | cells.missing_marks(options.missing) | {"[]"}).to_numpy()
    for row, value in column[np.isnan(numbers) & ~missing].items():
        raise source.error(
            row,
            f"{value!r} in {column.name!r} (--rt) is not a number. If it means that there is no "
            f"time, --set task.missing={value}.",
        )
    usable = ~missing & np.isfinite(numbers) & (numbers > 0)
    if not usable.any():
        raise source.error(rows[0], f"{column.name!r} (--rt) has no time above zero.")
    return np.where(usable, numbers, np.nan)


def read_correct(selection: Selection, rows: pd.Index) -> np.ndarray:
    """Mark the rows with a correct response. One that does not say counts as an error."""
    source, options = selection.source, selection.options
    option = "error" if options.error else "correct"
    column = source.chosen(options.error or options.correct, option)[rows]
    words = column.str.lower()
    missing = column.isin(cells.MISSING | cells.missing_marks(options.missing))
    for row, value in column[~words.isin(YES | NO | RIGHT | WRONG) & ~missing].items():
        raise source.error(
            row,
            f"{value!r} in {column.name!r} (--{option}) is not 1 or 0, true or false, yes or no. "
            f"If it means that there was no response, --set task.missing={value}.",
        )
    return (words.isin(RIGHT | (NO if options.error else YES)) & ~missing).to_numpy()


def check_correct(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt a column of answers that seems to be read backwards, for all or in one session."""
    options = selection.options
    if not (options.correct or options.error):
        return
    trials = trials[trials.asked]
    given, other = ("error", "correct") if options.error else ("correct", "error")
    column = selection.source.chosen(getattr(options, given), given)[trials.index]
    share = trials.correct.mean()
    in_words = column.str.lower().isin(RIGHT | WRONG).any()
    misnamed = cells.usual(other, [column.name]) and not in_words
    if misnamed or (share < 0.5 and len(trials) >= FEW):
        empty = column.isin(cells.MISSING).sum()
        yield Doubt(
            trials.index[0],
            f"by --{given} {column.name}, {share:.1%} of the trials are correct"
            + (f", and {empty:,} that do not say count as errors" if empty else "")
            + f". If it is the other way round, give --{other} {column.name} instead.",
        )
    groups = trials.groupby(["session", "file"]).correct
    low = (groups.transform("mean") < min(0.25, share / 2)) & (groups.transform("size") >= FEW)
    for row in trials.index[low]:
        yield Doubt(
            row,
            f"from here on, under a quarter of the session is correct by {column.name!r}, against "
            f"{share:.0%} of all trials. Code it as elsewhere, or leave it out with --where.",
        )


def check_times(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt times that are a clock, a code for no response, or in two units."""
    if not selection.options.rt:
        return
    written = selection.source.chosen(selection.options.rt, "rt")
    name = f"{written.name!r} (--rt)"
    timed = trials[trials.asked & trials.rt.notna()]
    steps = np.sign(timed.groupby("block").rt.diff()).replace(0, np.nan).groupby(timed.session)
    steady = (steps.transform("mean").abs() > 0.8) & (steps.transform("count") >= FEW)
    for row in timed.index[steady]:
        yield Doubt(
            row,
            f"{name} nearly always moves one way from row to row. If it is a running clock, give "
            "the column with the time from stimulus to response. If the rows are sorted by it, "
            "put them back in the order in which they were seen.",
        )
    if len(timed) >= FEW and timed.rt.nunique() > 1 and timed.rt.isin(range(10)).all():
        yield Doubt(timed.index[0], f"{name} has only the digits 0 to 9. Is it the right column?")
    used = timed[timed.correct]
    yield from _other_units(used.rt, written[used.index].astype(str), name)
    for row in _codes(used):
        yield Doubt(
            row,
            f"{name} is exactly {written[row]} on {(used.rt == used.rt[row]).sum():,} trials, far "
            f"from the usual {used.rt.median():g}. If that means no response, --set "
            f"task.missing={written[row]}, or mark those trials as errors with --correct.",
        )


def _other_units(times: pd.Series, written: pd.Series, name: str) -> Iterator[Doubt]:
    """Doubt a stretch of times in another unit, and a mark for thousands read as a decimal."""
    usual = times.quantile(0.5, interpolation="lower")
    far = np.abs(np.log(times / usual)) > np.log(OTHER_UNIT)
    many = far & (far.rolling(FEW).mean() > 0.25)
    if times[far].nunique() > 1 and many.any():  # one value alone is a code
        row = many.idxmax()
        yield Doubt(
            row,
            f"{name} is {written[row]} here, and as far from the usual {usual:g} in many rows "
            "near by. Save all times in one unit.",
        )
    marked = written.str.fullmatch(r"[1-9]\d?[.,]\d{3}")
    for row in times.index[marked & (times < times[~marked].median() / 30)]:
        yield Doubt(
            row,
            f"{written[row]!r} in {name} is far below the other times, unless its mark separates "
            "thousands. Save all times in one unit, without such marks.",
        )


def _codes(trials: pd.DataFrame) -> Iterator[int]:
    """Yield a row for each extreme time that is commoner than all the times near it together."""
    counts = trials.groupby(["subject", "rt"]).rt.transform("size")
    # Under 1% of a participant's times are trimmed from the comparison anyway.
    common = (counts > 1) & (counts >= 0.01 * trials.groupby("subject").rt.transform("size"))
    extreme = ~(trials.rt / trials.rt.median()).between(0.5, 1.5)
    if trials.rt.nunique() < FEW:
        return
    for row, time in trials.rt[common & extreme].drop_duplicates().items():
        exact = (trials.rt == time).sum()
        near = trials.rt.between(0.75 * time, 1.25 * time).sum() - exact
        if exact >= 3 and exact > 2 * near:
            yield row
