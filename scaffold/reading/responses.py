"""Reaction times, and whether each response was correct, with the check of the second."""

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


class Doubt(NamedTuple):
    """What a check found."""

    row: int
    message: str  # what is wrong there, and the way out


def read_times(selection: Selection, rows: pd.Index) -> np.ndarray:
    """Return the times in these rows, with NaN for those that are missing or not above zero."""
    source = selection.source
    column = source.chosen(selection.options.rt, "rt")[rows]
    numbers = source.numbers(column.name)[rows]
    missing = _missing(selection, column)
    for row, value in column[np.isnan(numbers) & ~missing].items():
        problem = f"{value!r} in {column.name!r} (--rt) is not a number."
        raise source.error(row, f"{problem} {no_response_advice(selection, value)}.")
    return np.where(~missing & np.isfinite(numbers) & (numbers > 0), numbers, np.nan)


def read_correct(selection: Selection, rows: pd.Index) -> np.ndarray:
    """Mark the rows with a correct response. One that does not say counts as an error."""
    source, options = selection.source, selection.options
    option = "error" if options.error else "correct"
    column = source.chosen(options.error or options.correct, option)[rows]
    words = column.str.lower()
    if options.error:  # which may count them
        words = words.mask(source.numbers(column.name)[rows] > 1, "1")
    missing = _unanswered(selection, column)
    for row, value in column[~words.isin(YES | NO | RIGHT | WRONG) & ~missing].items():
        problem = (
            f"{value!r} in {column.name!r} (--{option}) is not 1 or 0, true or false, yes or no."
        )
        raise source.error(row, f"{problem} {no_response_advice(selection, value)}.")
    right = (words.isin(RIGHT | (NO if options.error else YES)) & ~missing).to_numpy()
    only_flags = options.error and not right.any() and not missing.all()
    return (column == "").to_numpy() if only_flags else right


def _unanswered(selection: Selection, column: pd.Series) -> np.ndarray:
    """Mark the answers that are missing. A code for a time, such as 0, still means no here."""
    return _missing(selection, column) & ~column.isin(["0", "1"]).to_numpy()


def _missing(selection: Selection, column: pd.Series) -> np.ndarray:
    """Mark the cells that say that there was no response."""
    options = selection.options
    marks = cells.MISSING | cells.missing_marks(options.missing) | {"[]", *options.no_response}
    numbers = selection.source.numbers(str(column.name))[column.index]
    codes = [cells.number(code) for code in options.no_response]
    return column.isin(marks).to_numpy() | np.isin(numbers, codes)


def no_response_advice(selection: Selection, value: str) -> str:
    """Say how to declare this value a code for no response."""
    codes = ",".join([*selection.options.no_response, value.replace(",", ".")])
    return f"If it means that there was no response, --set task.no_response={codes}"


def check_correct(selection: Selection, trials: pd.DataFrame) -> Iterator[Doubt]:
    """Doubt a column of answers that seems to be read backwards, for all or in one session."""
    options = selection.options
    if not (options.correct or options.error):
        return
    trials = trials[trials.asked]
    given, other = ("error", "correct") if options.error else ("correct", "error")
    column = selection.source.chosen(getattr(options, given), given)[trials.index]
    # Trials that ask for no response say nothing about the direction.
    answered = ~_unanswered(selection, column)
    trials = trials[answered] if trials.correct[answered].nunique() == 2 else trials
    share = trials.correct.mean()
    in_words = column.str.lower().isin(RIGHT | WRONG).any()
    misnamed = cells.usual(other, [column.name]) and not in_words
    if not answered.any():
        yield Doubt(trials.index[0], f"{column.name!r} (--{given}) is empty in every row.")
    elif misnamed or (share < 0.5 and len(trials) >= FEW):
        yield Doubt(
            trials.index[0],
            f"by --{given} {column.name}, {share:.1%} of the trials are correct"
            + (", but its name suggests the opposite" if misnamed else "")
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
