"""Finding a table's delimiter and header, from the name of the column that the user asked for."""

import re
from collections import Counter
from itertools import chain

import numpy as np

from scaffold.core.errors import InputError
from scaffold.reading.cells import find_column, number, plain
from scaffold.reading.options import Options

TITLE_LINES = 100  # a header is looked for this far down
ONE_COLUMN = "\x1f"  # a delimiter that no file has, so that `;` and `,` can be tokens
HEADER_ADVICE = "Give the header's line with --set task.header=N, or 0 if there is none."


def find_header(lines: list[str], options: Options) -> tuple[str, int]:
    """Return the delimiter, and the header's line from 1, or 0 if there is none."""
    last_line = TITLE_LINES + (0 if options.header == "auto" else options.header)
    top = {line: text for line, text in enumerate(lines[:last_line], 1) if text.strip(" ,;\t")}
    if not top:
        raise InputError("It is empty.")
    if options.header == "auto":
        header_line = _guess_header_line(top, options.column)
    else:
        header_line = options.header
    first_row = top.get(header_line or min(top))
    if first_row is None:
        raise InputError(f"Line {header_line} is empty. {HEADER_ADVICE}")
    delimiter, _ = _split(first_row, options.column)
    return delimiter, header_line


def _guess_header_line(top: dict[int, str], column: str) -> int:
    """Choose the header among the first lines that are not blank. Return 0 if there is none."""
    rows = {}
    for line, text in top.items():
        _, cells = _split(text, column)
        rows[line] = [cell for cell in cells if cell]
    if column.isdecimal():
        return _header_for_column_number(rows)
    return _header_for_column_name(rows, column)


def is_header(cells: list[str], column: str) -> bool:
    """Tell whether a row could be a header: it has the tokens' column, and no number."""
    named = column.casefold() in (cell.casefold() for cell in cells)
    return named and not any(_numeric(cells))


def _split(line: str, column: str) -> tuple[str, list[str]]:
    """Return a line's delimiter and its cells, roughly."""
    unquoted = re.sub(r'"[^"]*"', "Q", line).strip(" ")
    # Beside semicolons or tabs, a comma is a decimal sign or part of a name.
    delimiter = next((mark for mark in "\t;,| " if mark in unquoted), None)
    if delimiter is None or plain(line).casefold() == column.casefold():
        return ONE_COLUMN, [plain(line.strip(' "'))]
    return delimiter, [plain(cell.strip(' "')) for cell in line.split(delimiter)]


def _header_for_column_name(rows: dict[int, list[str]], column: str) -> int:
    """Choose the widest row that could be the header. Others may be settings above it."""
    first = min(rows)
    candidates = [line for line, cells in rows.items() if is_header(cells, column)]
    if not candidates:
        # The first line may have numbers as names. Failing that, say what the names are.
        wordiest = max(rows, key=lambda line: _numeric(rows[line]).count(False))
        likeliest = first if column in rows[first] else wordiest
        find_column(rows[likeliest], column)  # raises if the column is not among them
        if likeliest != first:
            raise InputError(f"Is line {likeliest} the header? {HEADER_ADVICE}")
        return first
    widest = max(candidates, key=lambda line: len(rows[line]))
    names = rows[widest]
    for line in candidates:
        adjacent = abs(line - widest) == 1
        as_wide = len(rows[line]) == len(names) > 1
        if adjacent and as_wide and set(rows[line]) != set(names):
            raise InputError(f"Lines {widest} and {line} could both be the header. {HEADER_ADVICE}")
    return widest


def _header_for_column_number(rows: dict[int, list[str]]) -> int:
    """Take the first full row for the header if it alone has no numbers, or for data if alike."""
    usual_width, _ = Counter(map(len, rows.values())).most_common(1)[0]
    first, *below = (line for line, cells in rows.items() if len(cells) >= usual_width)
    first_cells = rows[first]
    if below and not any(_numeric(first_cells)) and any(_numeric(rows[below[0]])):
        return first
    cells_below = set(chain.from_iterable(rows[line] for line in below))
    like_data = all(cell in cells_below or not np.isnan(number(cell)) for cell in first_cells)
    # This is how pandas heads columns that have no names.
    numbered = first_cells == [str(n) for n in range(len(first_cells))]
    if first == min(rows) and like_data and not numbered:
        return 0
    raise InputError(f"Is line {first} a header, or data? {HEADER_ADVICE}")


def _numeric(cells: list[str]) -> list[bool]:
    """Tell for each cell whether it is a finite number."""
    return [bool(np.isfinite(number(cell))) for cell in cells]
