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
type Rows = dict[str, list[Any]]  # cells, by where the row is, as in "Line 3 of design.csv"

DECIMAL = re.compile(r"[+-]?\d*([.,])\d+(?:[eE][+-]?\d+)?")
THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # or a decimal: it could be either
TITLE_LINES = 20  # the header is looked for within this many lines


def read_table(given: Table, what: str, known: Collection[str]) -> dict[str, dict[str, Any]]:
    """Read a CSV file or a DataFrame into rows of cells by column name.

    Each row's key says where it is, for error messages. An empty cell is "". A file's header is
    the first line that has one of the `known` names.
    """
    if isinstance(given, pd.DataFrame):
        source = f"the {what}"
        header = [str(name) for name in given.columns]
        cells = given.astype(object).where(given.notna(), "").to_numpy().tolist()
        rows = {f"Row {number} of {source}": row for number, row in enumerate(cells, 1)}
    elif isinstance(given, str | Path):
        source = str(given)
        header, rows = _read_csv(Path(given).expanduser(), known)
    else:
        raise InputError(f"Give the {what} as the path of a CSV file, or as a DataFrame.")
    if not rows or not header:
        raise InputError(f"There are no rows below the header of {source}.")
    _check_header(header, rows, source)
    table = {}
    for where, row in rows.items():
        table[where] = {name: cell for name, cell in zip(header, row, strict=True) if name}
    return table


def _check_header(header: list[str], rows: Rows, source: str) -> None:
    """Refuse two columns of one name, and a column that has values but no name."""
    for name in header:
        if name and header.count(name) > 1:
            raise InputError(f"There are two columns called {name!r} in {source}.")
    for index, name in enumerate(header):
        if name:
            continue
        column = [row[index] for row in rows.values()]
        # pandas and R number the rows, in a first column without a name.
        if index == 0 and _is_row_numbers(column):
            continue
        if any(column):
            raise InputError(f"Column {index + 1} of {source} has no name.")


def _is_row_numbers(column: list[Any]) -> bool:
    """Tell whether a column of text counts up from 0 or from 1."""
    numbers = [str(number) for number in range(len(column) + 1)]
    return column in (numbers[:-1], numbers[1:])


def _read_csv(path: Path, known: Collection[str]) -> tuple[list[str], Rows]:
    """Return a file's header and the rows below it that are not empty."""
    text = read_text(path)
    first_lines = text.split("\n", TITLE_LINES)[:TITLE_LINES]
    start = _find_header(first_lines, known)
    if any(line.strip() for line in first_lines[:start]):
        log.warning(f"The header of {path} is on line {start + 1}. What is above it is left out.")
    delimiter = max(",;\t", key=first_lines[start].count)
    rows = _split_rows(text, start, delimiter, path)
    if not rows:
        raise InputError(f"{path} is empty.")
    header = rows.pop(next(iter(rows)))
    for where, row in rows.items():
        if len(row) != len(header):
            raise InputError(
                f"{where} has {len(row)} cells, and the header has {len(header)}. Give every row a "
                "cell for each column, and write decimals with a point."
            )
    _refuse_ambiguous_numbers(rows, delimiter)
    return header, {where: _with_decimal_points(row) for where, row in rows.items()}


def _find_header(lines: list[str], known: Collection[str]) -> int:
    """Return the index of the first line with a known name, or else of the first with any text."""
    for index, line in enumerate(lines):
        if _is_header(line, known):
            return index
    for index, line in enumerate(lines):
        if line.strip():
            return index
    return 0


def _is_header(line: str, known: Collection[str]) -> bool:
    names = (name.strip(' "').lower() for name in re.split(r"[,;\t+]", line))
    return any(name in known for name in names) and not line.startswith("#")


def _split_rows(text: str, start: int, delimiter: str, path: Path) -> Rows:
    """Split the lines from index `start` on into cells, leaving out empty rows."""
    body = io.StringIO(text.split("\n", start)[-1])
    reader = csv.reader(body, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows = {}
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                rows[f"Line {start + reader.line_num} of {path}"] = cells
    except csv.Error as error:
        raise InputError(f"Line {start + reader.line_num} of {path}: {error}.") from None
    return rows


def _refuse_ambiguous_numbers(rows: Rows, delimiter: str) -> None:
    """Refuse a number such as 1,234, unless the file shows that its mark is the decimal one."""
    decimal_marks = set()  # of the numbers that can only be decimals
    ambiguous = []
    for where, row in rows.items():
        for cell in row:
            match = DECIMAL.fullmatch(cell)
            if not match:
                continue
            mark = match[1]
            if THOUSANDS.fullmatch(cell):
                ambiguous.append((where, cell, mark))
            else:
                decimal_marks.add(mark)
    if not decimal_marks and delimiter == ",":
        decimal_marks = {"."}
    for where, cell, mark in ambiguous:
        if decimal_marks != {mark}:
            raise InputError(
                f"{where} has {cell}, which could be a decimal or thousands. Write "
                f"{cell.replace(',', '.')}0 or {cell.replace(mark, '')}."
            )


def _with_decimal_points(row: list[str]) -> list[str]:
    """Replace the decimal commas in a row by points."""
    return [cell.replace(",", ".") if DECIMAL.fullmatch(cell) else cell for cell in row]
