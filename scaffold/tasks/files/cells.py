"""What the text in a column means: a name, a missing value, a time, right or wrong."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError, unknown
from scaffold.tasks.files.options import listed

WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+(e\+00)?")
MISSING = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "None", "NULL", "null"}
RIGHT = {"1", "true", "t", "yes", "y", "correct", "hit", "wahr", "vrai"}
WRONG = {"0", "false", "f", "no", "n", "incorrect", "wrong", "error", "miss", "falsch", "faux"}


def plain(cell: str) -> str:
    """The one spelling of a value. A cell of nothing but a quoted space is the space bar."""
    cell = unicodedata.normalize("NFC", cell.strip() or cell)
    # Spreadsheets and pandas save 1 as 1.0 when its column has an empty cell.
    return whole[1] if (whole := WHOLE_NUMBER.fullmatch(cell)) else cell


def values(cells: pd.Series) -> pd.Series:
    """`plain` for a whole column, as categories: later work is done once for each value."""
    codes, written = pd.factorize(cells)
    merged, names = pd.factorize(np.array([plain(cell) for cell in written], object))
    return pd.Series(pd.Categorical.from_codes(merged[codes], names), cells.index, name=cells.name)


def number(cell: str) -> float:
    """The number, with a decimal point or comma, or else NaN."""
    try:
        return float(cell.replace(",", ".").replace("_", "?"))
    except ValueError:
        return np.nan


def named(names: Iterable[str], name: str) -> list[str]:
    """Those that are this name, or failing that, differ from it only in case."""
    spelt, name = [(own, plain(own)) for own in names], plain(name)
    exact = [own for own, text in spelt if text == name]
    return exact or [own for own, text in spelt if text.casefold() == name.casefold()]


def find_column(names: Iterable[str], name: str) -> str:
    """The column of this name, or else of this number."""
    names = list(names)
    found = named(names, name)
    if twins := [own for own in names if found and own.startswith(f"{found[0]} (column ")]:
        found += twins
    if len(found) > 1:
        raise InputError(f"There are {len(found)} columns called {name!r}. Give its number.")
    if found:
        return found[0]
    if name.isdecimal() and 1 <= int(name) <= len(names):
        return names[int(name) - 1]
    raise unknown("column", name, [own[:40] for own in names])


def missing_marks(setting: str) -> set[str]:
    if setting == "auto":
        return MISSING
    return {""} if setting == "empty" else {"", *map(plain, setting.split(","))}


def doubt_marks(words: set[str]) -> str:
    """A question, if a mark for a missing value looks like the other tokens: NA among BA and KU."""
    for mark in sorted(words & {"NA", "nan"}):
        alike = sorted(
            word
            for word in words - MISSING
            if word.isalpha() and len(word) == len(mark) and word.isupper() == mark.isupper()
        )
        if alike:
            return (
                f"Is {mark!r} a missing value, or a token like {listed(alike, 3)}? If missing, "
                f"--set task.missing={mark}; if a token, --set task.missing=empty."
            )
    return ""
