"""A table, read strictly: a row that does not fit its header is an error."""

import csv
import io
import re
from itertools import islice

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError
from scaffold.core.task import MAX_TRIALS
from scaffold.tasks.files.cells import MISSING, find_column, named, number, plain
from scaffold.tasks.files.options import NONE, TITLE_LINES, Options, check_size

SAMPLE = 300_000  # characters that are enough to find the delimiter and the header
MAX_CELLS = 200_000_000
SAY_HEADER = "Give the header's line with --set task.header=N, or 0 if there is none."

type Head = dict[int, list[str]]  # the cells of the first rows that are not blank, by line

csv.field_size_limit(2**30)  # a run of letters is one field


def read_table(text: str, options: Options, notes: list[str]) -> tuple[pd.DataFrame, str]:
    """The rows, indexed by line, and the name of the column that has the tokens."""
    if options.participant in ("", NONE) and not options.where and len(text) > MAX_TRIALS:
        check_size(text.count("\n") - text.count("\n\n") - TITLE_LINES)
    delimiter, header = _layout(text, options)
    if header > 1:
        notes.append(f"The header is on line {header}. What is above it is left out.")
    if footer := re.search(r"\nextraInfo[,;\t]*\n", text):
        notes.append("PsychoPy's footer, from 'extraInfo' on, is left out.")
        text = text[: footer.start()]
    cells, widths = _cells(text, delimiter, max(header, 1))
    if not header:
        notes.append("It has no header, so its columns go by number.")
        cells.loc[0], widths[0] = [str(n + 1) for n in cells.columns], widths.mode().max()
        cells = cells.sort_index()
    starts = [0, *(_repeats(cells, options.column) if options.header == "auto" and header else [])]
    if len(starts) > 1:
        notes.append("The header comes again further down, so it is read as logs that were joined.")
    parts = [
        _under_header(cells.iloc[start:end], widths, text, delimiter, options, notes)
        for start, end in zip(starts, [*starts[1:], None], strict=True)
    ]
    rows, column = pd.concat(parts).fillna(""), find_column(parts[0].columns, options.column)
    again = rows.index[rows[column] == column]
    if options.header == "auto" and header and len(again) == 1 and again[0] <= TITLE_LINES:
        raise InputError(f"Lines {header} and {again[0]} could both be the header. {SAY_HEADER}")
    return rows, column


def delimiters(text: str) -> list[str]:
    """Those that the most lines have come first. A space is the last resort."""
    lines = [line.strip(" ") for line in re.sub(r'"[^"\n]*"', "", text[:SAMPLE]).split("\n")[:200]]
    counts = {mark: sum(mark in line for line in lines) for mark in ";\t,"}
    # Beside semicolons or tabs, a comma is a decimal sign; so it loses a tie.
    return [*sorted(counts, key=lambda mark: -counts[mark]), " "]


def head_of(text: str, delimiter: str, rows: int = 3 * TITLE_LINES) -> Head:
    reader = csv.reader(io.StringIO(text[:SAMPLE]), delimiter=delimiter, skipinitialspace=True)
    head, line = {}, 1
    for row in islice(reader, rows):
        if any(cells := [plain(cell) for cell in row]):
            head[line] = cells
        line = reader.line_num + 1
    return head


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _layout(text: str, options: Options) -> tuple[str, int]:
    """The delimiter, and the line of the header or 0."""
    name, given = options.column, options.header
    rows = 3 * TITLE_LINES + (0 if given == "auto" else given)
    heads = {mark: head_of(text, mark, rows) for mark in delimiters(text)}
    best = next(iter(heads))
    if not heads[best]:
        raise InputError("It is empty.")
    if name.isdecimal():
        if int(name) > 1 and max(map(len, heads[best].values())) == 1:
            best = " "
        return best, _header_by_content(heads[best], name) if given == "auto" else given
    for mark, head in heads.items():
        lines = [line for line in head if given in ("auto", line) and named(head[line], name)]
        if given == "auto":
            lines = [line for line in lines if not _is_data(head, line)]
        if mark == " ":  # beside another delimiter, a space is part of a name
            lines = [line for line in lines if len(heads[best].get(line, [])) == 1]
        if lines:
            return mark, _header_by_name({line: head[line] for line in lines}, name)
    if given == 0:
        raise InputError("Without a header, --column takes a number, counted from 1.")
    # The header is the first of the rows with the most words that are not numbers.
    words = {
        line: sum(np.isnan(number(cell)) for cell in row if cell)
        for line, row in heads[best].items()
    }
    line = given if given in words else max(words, key=words.__getitem__)
    find_column(filter(None, heads[best][int(line)]), name)
    raise InputError(SAY_HEADER)


def _is_data(head: Head, line: int) -> bool:
    """Whether a row has a number in it, and stands below one that is as wide."""
    numbers = any(not np.isnan(number(cell)) for cell in head[line])
    return numbers and any(_filled(head[n]) >= _filled(head[line]) for n in head if n < line)


def _header_by_name(rows: Head, name: str) -> int:
    """Which of the rows that hold the name is the header. Others may be settings above it."""
    best = max(rows, key=lambda line: _filled(rows[line]))
    place = {line: row.index(named(row, name)[0]) for line, row in rows.items()}
    for line in rows:
        rival = _filled(rows[line]) == _filled(rows[best]) and place[line] != place[best]
        if rival and set(rows[line]) != set(rows[best]):
            raise InputError(f"Lines {best} and {line} could both be the header. {SAY_HEADER}")
    return best


def _header_by_content(head: Head, column: str) -> int:
    """A header has a word above a column of numbers, and a row of data has a token that recurs."""
    usual = np.median([_filled(row) for row in head.values()])
    line = next(line for line, row in head.items() if _filled(row) >= usual)
    top, below = head[line], [head[n] for n in head if n > line]
    columns = [[row[n] for row in below if n < len(row)] for n in range(len(top))]
    for cell, cells in zip(top, columns, strict=True):
        numbers = [number(own) for own in cells if own not in MISSING]
        if (
            numbers
            and not np.isnan(numbers).any()
            and np.isnan(number(cell))
            and cell not in MISSING
        ):
            return line
    place = int(column) - 1
    if not 0 <= place < len(top):
        raise InputError(f"--column is {column}, but its columns are numbered 1 to {len(top)}.")
    numbered = len(top) > 1 and top == [str(n) for n in range(len(top))]  # as pandas heads them
    if line == min(head) and top[place] in columns[place] and not numbered:
        return 0
    raise InputError(f"Is line {line} a header, or data? {SAY_HEADER}")


def _cells(text: str, delimiter: str, first: int) -> tuple[pd.DataFrame, pd.Series]:
    """The cells from a line on, and how many each row has. Both are indexed by line."""
    body = text.split("\n", first - 1)[-1].rstrip("\n") + "\n"
    if body.count("\n") < 2 or first > text.count("\n"):
        raise InputError(f"It has no rows below line {first}.")
    # pandas pads short rows without a word and does not number lines, so those are counted here.
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True)
    ends, widths = np.fromiter(((reader.line_num, len(row)) for row in reader), (int, 2)).T
    lines = first + np.r_[0, ends[:-1]]
    if widths.max() * max(len(widths), 10_000) > MAX_CELLS:
        raise InputError(f"Line {lines[widths.argmax()]} has {widths.max():,} cells: too many.")
    unclosed = "Line {} has a quotation mark that is not closed or not doubled."
    try:
        cells = pd.read_csv(
            io.BytesIO(body.encode()),
            sep=delimiter,
            names=range(max(widths.max(), 1)),
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        ).set_axis(lines)
    except ValueError:
        raise InputError(unclosed.format(lines[-1])) from None
    # A cell may have several lines. If they look like rows, a quotation has swallowed them.
    for row in np.flatnonzero(np.diff(ends, prepend=0) > 1):
        if any(
            "\n" in cell and cell.count(delimiter) >= widths[row] - 1 for cell in cells.iloc[row]
        ):
            raise InputError(unclosed.format(lines[row]))
    return cells, pd.Series(widths, lines)


def _repeats(cells: pd.DataFrame, column: str) -> list[int]:
    """Where the header comes again. Its names may also be tokens, as in a column A of A, B, C."""
    names = cells.iloc[0].tolist()
    filled = set(filter(None, names))
    like = cells.isin(filled).sum(axis=1).to_numpy() * 2 > len(filled)
    own = named(names, column)
    place = names.index(own[0]) if own else int(column) - 1
    if like.sum() < 2 or not 0 <= place < len(names):
        return []
    like &= (cells == names[place]).any(axis=1).to_numpy()
    if len(filled) == 1:
        counts = cells[place].iloc[1:].value_counts()
        is_token = 4 * counts.get(names[place], 0) > counts.median()
    else:
        is_token = (cells[place][~like] == names[place]).any()
    return [] if is_token else np.flatnonzero(like)[1:].tolist()


def _under_header(
    cells: pd.DataFrame,
    widths: pd.Series,
    text: str,
    delimiter: str,
    options: Options,
    notes: list[str],
) -> pd.DataFrame:
    """The rows below the first, under its names."""
    names, rows = cells.iloc[0].tolist()[: widths[cells.index[0]]], cells.iloc[1:].copy()
    blank = (rows.to_numpy() == "").all(axis=1)
    if len(names) == 1:  # then a delimiter on its own is a key, and a blank line an empty cell
        rows.loc[blank & (widths[rows.index] == 2).to_numpy(), 0] = delimiter
    else:
        rows, blank = rows[~blank], blank[~blank]
    width = widths[rows.index[~blank]]
    if len(width) and (width == len(names) + 1).all():
        names = _one_more(names, rows[~blank], text, options, notes)
    if len(long := width[width > len(names)]):
        raise InputError(
            f"Line {long.index[0]} has {long.iloc[0]} cells, where {len(names)} are expected. "
            f"If a cell has a {delimiter!r} in it, put that cell in quotation marks. "
            f"If the header is not on line {cells.index[0]}, --set task.header=N."
        )
    unique = [
        name if name and name not in names[:n] else f"{name} (column {n + 1})".strip()
        for n, name in enumerate(names)
    ]
    rows = rows.iloc[:, : len(names)].set_axis(unique, axis=1)
    # A row that ends early has lost either its last cells, or one that shifts the rest.
    tokens = rows.loc[width.index, find_column(unique, options.column)]
    short = tokens[(width < width.max()) & (tokens != "")]
    if len(strange := short[~short.isin(tokens.drop(short.index))]):
        raise InputError(
            f"Line {strange.index[0]} has {width[strange.index[0]]} cells, not {width.max()}, so "
            f"{strange.iloc[0][:40]!r} may not be a token. Complete that line or remove it."
        )
    if len(short):
        notes.append(f"{len(short):,} rows end early. Their last cells are read as empty.")
    # A delimiter at the end of every line makes no column.
    return rows.loc[
        :, [bool(n) or rows[u].ne("").any() for n, u in zip(names, unique, strict=True)]
    ]


def _one_more(
    names: list[str], rows: pd.DataFrame, text: str, options: Options, notes: list[str]
) -> list[str]:
    """The header, when every row has one cell more. R's write.table puts row names first."""
    first = options.row_names
    if first == "auto":
        line = text.split("\n", rows.index[0])[rows.index[0] - 1]
        first = bool(re.match(r'"\d+"[^"]', line)) and rows[0].is_unique
        quoted_anyway = re.search(r'[^"]"-?\d+(\.\d+)?"', line)  # R quotes no other number
        if (first and quoted_anyway) or (not first and rows[len(names)].ne("").any()):
            raise InputError(
                f"From line {rows.index[0]} on, every row has one cell more than the header. If "
                "the first is a row name, as R writes, --set task.row_names=true. If the last has "
                "no name, --set task.row_names=false. A decimal comma needs quotation marks."
            )
    if first:
        notes.append("The first cell of each row is a row name, as R writes them.")
    return ["", *names] if first else [*names, ""]
