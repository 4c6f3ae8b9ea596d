"""Reading reaction times and answers, and checking that the answers are not read backwards."""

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
FEW = 20  # nothing can be told from fewer trials than this


class Doubt(NamedTuple):
    """A row that a check finds suspicious, and why."""

    row: int
    message: str  # what is wrong there, and the way out


def read_times(selection: Selection, rows: pd.Index) -> np.ndarray:
    """Return the times in these rows, with NaN for those that are missing or not above zero."""
    source = selection.source
    column = source.chosen(selection.options.rt, "rt")[rows]
    numbers = source.numbers(column.name)[rows]
    missing = _missing(selection, column)
    _refuse_unreadable(selection, column[np.isnan(numbers) & ~missing], "rt", "a number")
    return np.where(~missing & np.isfinite(numbers) & (numbers > 0), numbers, np.nan)


def read_correct(selection: Selection, rows: pd.Index) -> np.ndarray:
    """Mark the rows with a correct response. One that does not say counts as an error."""
    source = selection.source
    options = selection.options
    option = "error" if options.error else "correct"
    column = source.chosen(options.error or options.correct, option)[rows]
    words = column.str.lower()
    if options.error:  # a column of errors may count them
        words = words.mask(source.numbers(column.name)[rows] > 1, "1")
    missing = _unanswered(selection, column)
    unreadable = column[~words.isin(YES | NO | RIGHT | WRONG) & ~missing]
    _refuse_unreadable(selection, unreadable, option, "1 or 0, true or false, yes or no")
    words_for_correct = RIGHT | (NO if options.error else YES)
    correct = (words.isin(words_for_correct) & ~missing).to_numpy()
    if options.error and not correct.any() and not missing.all():
        # The column flags the errors only, and is left empty for a correct response.
        return (column == "").to_numpy()
    return correct


def _refuse_unreadable(
    selection: Selection, unreadable: pd.Series, option: str, expected: str
) -> None:
    """Refuse the first of these cells, if there are any, for not being what was expected."""
    if unreadable.empty:
        return
    value = unreadable.iloc[0]
    problem = f"{value!r} in {unreadable.name!r} (--{option}) is not {expected}."
    advice = no_response_advice(selection, value)
    raise selection.source.error(unreadable.index[0], f"{problem} {advice}.")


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
    given = "error" if options.error else "correct"
    other = "correct" if options.error else "error"
    column = selection.source.chosen(getattr(options, given), given)[trials.index]
    # Trials that ask for no response say nothing about the direction.
    answered = ~_unanswered(selection, column)
    if trials.correct[answered].nunique() == 2:
        trials = trials[answered]
    share = trials.correct.mean()
    in_words = column.str.lower().isin(RIGHT | WRONG).any()
    misnamed = cells.usual(other, [column.name]) and not in_words
    if not answered.any():
        yield Doubt(trials.index[0], f"{column.name!r} (--{given}) is empty in every row.")
    elif misnamed or (share < 0.5 and len(trials) >= FEW):
        remark = ", but its name suggests the opposite" if misnamed else ""
        yield Doubt(
            trials.index[0],
            f"by --{given} {column.name}, {share:.1%} of the trials are correct{remark}. "
            f"If it is the other way round, give --{other} {column.name} instead.",
        )
    sessions = trials.groupby(["session", "file"]).correct
    mostly_wrong = sessions.transform("mean") < min(0.25, share / 2)
    long_enough = sessions.transform("size") >= FEW
    for row in trials.index[mostly_wrong & long_enough]:
        yield Doubt(
            row,
            f"from here on, under a quarter of the session is correct by {column.name!r}, against "
            f"{share:.0%} of all trials. Code it as elsewhere, or leave it out with --where.",
        )
