"""Reaction times, and whether each response was correct."""

import re

import numpy as np

from scaffold.tasks.files import cells
from scaffold.tasks.files.options import Options
from scaffold.tasks.files.selection import column_of
from scaffold.tasks.files.source import Source

THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def times(source: Source, rows: np.ndarray, options: Options, report: list[str]) -> np.ndarray:
    column = column_of(source, options.rt, "rt").iloc[rows].cat.remove_unused_categories()
    # PsychoPy may write a time as a list of one.
    written, codes = [own.strip("[] ") for own in column.cat.categories], column.cat.codes
    numbers = np.array([cells.number(own) for own in written])[codes]
    marks = cells.MISSING | cells.missing_marks(options.missing)
    missing = np.array([own in marks for own in written])[codes]
    if (bad := np.isnan(numbers) & ~missing).any():
        value = column.iloc[bad.argmax()]
        raise source.error(
            rows[bad.argmax()],
            f"{value!r} in {column.name!r} (--rt) is not a number. If it means that there is no "
            f"time, --set task.missing={value}.",
        )
    valid = ~missing & np.isfinite(numbers) & (numbers > 0)
    grouped = np.array([bool(THOUSANDS.fullmatch(own)) for own in written])[codes] & valid
    rest = numbers[valid & ~grouped]
    if grouped.any() and rest.size and np.median(rest) > 30 * np.median(numbers[grouped]):
        raise source.error(
            rows[grouped.argmax()],
            f"{column.iloc[grouped.argmax()]!r} in {column.name!r} (--rt) is far below the other "
            "times, unless its mark separates thousands. Save all in one unit, without such marks.",
        )
    if not valid.any():
        raise source.error(rows[0], f"{column.name!r} (--rt) has no time above zero.")
    report.append(
        f"Times are from {column.name!r}, with a median of {np.median(numbers[valid]):g}. "
        f"{(~valid).sum():,} trials have no usable time."
    )
    return np.where(valid, numbers, np.nan)


def correct(source: Source, rows: np.ndarray, options: Options, report: list[str]) -> np.ndarray:
    column = column_of(source, options.correct, "correct").iloc[rows]
    written, codes = column.cat.categories, column.cat.codes
    right = np.array([own.lower() in cells.RIGHT for own in written])[codes]
    wrong = np.array([own.lower() in cells.WRONG for own in written])[codes]
    missing = column.isin(cells.MISSING | cells.missing_marks(options.missing)).to_numpy()
    if (bad := ~(right | wrong | missing)).any():
        value = column.iloc[bad.argmax()]
        raise source.error(
            rows[bad.argmax()],
            f"{value!r} in {column.name!r} (--correct) is not 1 or 0, true or false, yes or no. "
            f"If it means that there was no response, --set task.missing={value}.",
        )
    right &= ~missing
    unsaid = f" {missing.sum():,} do not say, and count as errors." if missing.any() else ""
    report.append(f"{right.mean():.1%} of the trials are correct, by {column.name!r}.{unsaid}")
    return right
