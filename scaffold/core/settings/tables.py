"""A user's small table, a design or targets, read strictly."""

import csv
import io
import logging
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from scaffold.core.errors import InputError
from scaffold.core.text import read_text

log = logging.getLogger("scaffold")

type Table = str | Path | pd.DataFrame
DECIMAL = re.compile(r"[+-]?\d*([.,])\d+(?:[eE][+-]?\d+)?")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # or a decimal: it could be either
TITLE_LINES = 20


def read_table(given: Table, what: str, known: Collection[str]) -> dict[str, dict[str, Any]]:
    """The rows, each under words that say where it is. An empty cell is "".

    The header is the first line that has one of the `known` names.
    """
    if isinstance(given, pd.DataFrame):
        source, header = f"the {what}", [str(name) for name in given.columns]
        cells = given.astype(object).where(given.notna(), "").to_numpy().tolist()
        rows = {f"Row {number} of {source}": row for number, row in enumerate(cells, 1)}
    elif isinstance(given, str | Path):
        source = str(given)
        header, rows = _read(Path(given).expanduser(), known)
    else:
        raise InputError(f"Give the {what} as the path of a CSV file, or as a DataFrame.")
    if not rows or not header:
        raise InputError(f"There are no rows below the header of {source}.")
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"There are two columns called {twice[0]!r} in {source}.")
    for place, name in enumerate(header):
        column = [row[place] for row in rows.values()]
        # pandas and R number the rows, in a first column without a name.
        numbering = not place and column in (
            [str(n + first) for n in range(len(rows))] for first in (0, 1)
        )
        if not name and any(column) and not numbering:
            raise InputError(f"Column {place + 1} of {source} has no name.")
    return {
        where: {name: cell for name, cell in zip(header, row, strict=True) if name}
        for where, row in rows.items()
    }


def _read(path: Path, known: Collection[str]) -> tuple[list[str], dict[str, list[str]]]:
    text = read_text(path)
    top = text.split("\n", TITLE_LINES)[:TITLE_LINES]
    named = (n for n, line in enumerate(top) if _is_header(line, known))
    start = next(named, next((n for n, line in enumerate(top) if line.strip()), 0))
    if any(line.strip() for line in top[:start]):
        log.warning(f"The header of {path} is on line {start + 1}. What is above it is left out.")
    delimiter = max(",;\t", key=top[start].count)
    body = io.StringIO(text.split("\n", start)[-1])
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        lines = [(start + reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"Line {start + reader.line_num} of {path}: {error}.") from None
    rows = {f"Line {number} of {path}": row for number, row in lines if any(row)}
    if not rows:
        raise InputError(f"{path} is empty.")
    header = rows.pop(next(iter(rows)))
    for where, row in rows.items():
        if len(row) != len(header):
            raise InputError(
                f"{where} has {len(row)} cells, and the header has {len(header)}. Give every row a "
                "cell for each column, and write decimals with a point."
            )
    return header, _with_decimal_points(rows, delimiter)


def _is_header(line: str, known: Collection[str]) -> bool:
    names = (name.strip(' "').lower() for name in re.split(r"[,;\t+]", line))
    return any(name in known for name in names) and not line.startswith("#")


def _with_decimal_points(rows: dict[str, list[str]], delimiter: str) -> dict[str, list[str]]:
    """1,234 is a decimal only if other numbers show that this file writes them so."""
    cells = [(where, cell) for where, row in rows.items() for cell in row]
    decimals = [(where, cell, m[1]) for where, cell in cells if (m := DECIMAL.fullmatch(cell))]
    marks = {mark for _, cell, mark in decimals if not THOUSANDS.fullmatch(cell)}
    marks = marks or ({"."} if delimiter == "," else set())
    for where, cell, mark in decimals:
        if THOUSANDS.fullmatch(cell) and marks != {mark}:
            raise InputError(
                f"{where} has {cell}, which could be a decimal or thousands. Write "
                f"{cell.replace(',', '.')}0 or {cell.replace(mark, '')}."
            )
    return {
        where: [cell.replace(",", ".") if DECIMAL.fullmatch(cell) else cell for cell in row]
        for where, row in rows.items()
    }
