"""Finding a table's delimiter and header, from the name of the column that the user asked for."""

import re
from collections import Counter

import numpy as np

from scaffold.core.errors import InputError
from scaffold.reading.cells import find_column, number, plain
from scaffold.reading.options import Options

TITLE_LINES = 100  # a header is looked for this far down
ONE_COLUMN = "\x1f"  # a delimiter that no file has, so that `;` and `,` can be tokens
SAY_HEADER = "Give the header's line with --set task.header=N, or 0 if there is none."


def find_header(lines: list[str], options: Options) -> tuple[str, int]:
    """Return the delimiter, and the header's line from 1, or 0 if there is none."""
    last = TITLE_LINES + (0 if options.header == "auto" else options.header)
    top = {n: line for n, line in enumerate(lines[:last], 1) if line.strip(" ,;\t")}
    if not top:
        raise InputError("It is empty.")
    if options.header != "auto":
        line = top.get(options.header or min(top))
        if line is None:
            raise InputError(f"Line {options.header} is empty. {SAY_HEADER}")
        return _split(line, options.column)[0], options.header
    rows = {n: _split(line, options.column) for n, line in top.items()}
    names = {n: [cell for cell in cells if cell] for n, (_, cells) in rows.items()}
    by_number = options.column.isdecimal()
    header = _by_number(names) if by_number else _by_name(names, options.column)
    return rows[header or min(rows)][0], header


def is_header(cells: list[str], column: str) -> bool:
    """Tell whether a row could be a header: it has the tokens' column, and no number."""
    named = column.casefold() in (cell.casefold() for cell in cells)
    return named and not any(_numeric(cells))


def _split(line: str, column: str) -> tuple[str, list[str]]:
    """Return a line's delimiter and its cells, roughly."""
    unquoted = re.sub(r'"[^"]*"', "Q", line).strip(" ")
    # Beside semicolons or tabs, a comma is a decimal sign or part of a name.
    marks = [mark for mark in "\t;,| " if mark in unquoted]
    if not marks or plain(line).casefold() == column.casefold():
        return ONE_COLUMN, [plain(line.strip(' "'))]
    return marks[0], [plain(cell.strip(' "')) for cell in line.split(marks[0])]


def _by_name(rows: dict[int, list[str]], column: str) -> int:
    """Choose the widest row that could be the header. Others may be settings above it."""
    first = min(rows)
    possible = [line for line, cells in rows.items() if is_header(cells, column)]
    if not possible:
        # The first line may have numbers as names. Failing that, say what the names are.
        wordiest = max(rows, key=lambda line: _numeric(rows[line]).count(False))
        line = first if column in rows[first] else wordiest
        find_column(rows[line], column)
        if line != first:
            raise InputError(f"Is line {line} the header? {SAY_HEADER}")
        return first
    best = max(possible, key=lambda line: len(rows[line]))
    for line, cells in rows.items():
        as_wide = len(cells) == len(rows[best]) > 1 and set(cells) != set(rows[best])
        if as_wide and line in possible and abs(line - best) == 1:
            raise InputError(f"Lines {best} and {line} could both be the header. {SAY_HEADER}")
    return best


def _by_number(rows: dict[int, list[str]]) -> int:
    """Take the first full row for the header if it alone has no numbers, or for data if alike."""
    width = Counter(map(len, rows.values())).most_common(1)[0][0]
    line, *below = (line for line, cells in rows.items() if len(cells) >= width)
    top = rows[line]
    if below and not any(_numeric(top)) and any(_numeric(rows[below[0]])):
        return line
    seen = {cell for n in below for cell in rows[n]}
    data = all(cell in seen or not np.isnan(number(cell)) for cell in top)
    numbered = top == [str(n) for n in range(len(top))]  # as pandas heads unnamed columns
    if line == min(rows) and data and not numbered:
        return 0
    raise InputError(f"Is line {line} a header, or data? {SAY_HEADER}")


def _numeric(cells: list[str]) -> list[bool]:
    return [bool(np.isfinite(number(cell))) for cell in cells]
