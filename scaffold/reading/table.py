"""Reading a delimited table with pandas, so that each row knows its line."""

import io
import re

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError
from scaffold.reading.cells import check_size, find_column, listed, plain
from scaffold.reading.header import TITLE_LINES, find_header, is_header
from scaffold.reading.options import NONE, USE_PYTHON, Options

MAX_CELLS = 200_000_000
PRESENTATION_SUMMARY = ["Event Type", "Code", "Type"]  # its second table has every trial again
# A comment, a rule of dashes, three words, or a word and a number. A token may be `no go` or `+`.
LINE_OF_TEXT = r"#.|.*[^\w\s]{2}|\S+\s+\S+\s+\S|\S+\s+\d+\W*$"


def read_table(text: str, options: Options, notes: list[str]) -> pd.DataFrame:
    """Return the rows as text, indexed by line. Cells past the end of a short row are NaN."""
    if options.participant in ("", NONE) and not options.where:
        check_size(text.count("\n") - text.count("\n\n") - TITLE_LINES)
    lines = text.rstrip("\n").split("\n")
    delimiter, header = find_header(lines, options)
    if header > 1:
        notes.append(f"The header is on line {header}. What is above it is left out.")
    cells = _parse(lines, delimiter, max(header, 1))
    if not header:
        notes.append("It has no header, so its columns go by number.")
        width = cells.count(axis=1).mode().max()
        cells.loc[0] = [str(n + 1) if n < width else None for n in cells]
        cells = cells.sort_index()
    parts = _joined_logs(cells, options, notes)
    tables = [_under_header(part, lines, options, notes) for part in parts]
    table = pd.concat(table.reindex(columns=_all_names(tables), fill_value="") for table in tables)
    return _without_text_lines(table, notes)


def _parse(lines: list[str], delimiter: str, first: int) -> pd.DataFrame:
    """Split the lines from `first` on into cells."""
    body = lines[first - 1 :]
    text = "\n".join(body) + "\n"
    width = 2 + max(line.count(delimiter) for line in re.sub(r'"[^"]*"', "", text).split("\n"))
    if width * max(len(body), 10_000) > MAX_CELLS:
        raise InputError(f"It has lines of {width:,} cells: too many. Instead, {USE_PYTHON}")
    # Unlike the C engine, this one tells an empty cell from one that a row lacks.
    layout = {"sep": delimiter, "names": range(width), "engine": "python", "skipinitialspace": True}
    as_text = {"dtype": object, "na_filter": False, "skip_blank_lines": False}
    stream = io.StringIO(text)
    unclosed = "Line {} has a quotation mark that is not closed or not doubled."
    try:
        cells = pd.read_csv(stream, **layout, **as_text)
    except ValueError:
        reached = first + text.count("\n", 0, stream.tell()) - 1
        odd = (n for n, line in enumerate(body, first) if line.count('"') % 2)
        raise InputError(unclosed.format(min(next(odd, reached), reached))) from None
    spans = np.ones(len(cells), int)
    if len(cells) < len(body):  # a quoted cell may have several lines
        spans += cells.fillna("").map(lambda cell: cell.count("\n")).sum(axis=1).to_numpy()
    cells.index = first + spans.cumsum() - spans
    for line, row in cells[spans > 1].iterrows():
        inside = [cell.count(delimiter) for cell in row.dropna() if "\n" in cell]
        if max(inside) >= max(row.count() - 1, 1):  # it has swallowed whole rows
            raise InputError(unclosed.format(line))
    return cells


def _joined_logs(cells: pd.DataFrame, options: Options, notes: list[str]) -> list[pd.DataFrame]:
    """Cut the rows where a header comes again, and leave out a table of another kind."""
    names = cells.iloc[0].dropna().tolist()
    column = names[_unique(names).index(find_column(_unique(names), options.column))]
    known = set(filter(None, names))
    again = cells.index[cells.eq(column).any(axis=1) & cells.isin(known).sum(axis=1).gt(1)]
    starts = [line for line in again[1:] if is_header(cells.loc[line].dropna().tolist(), column)]
    if len(known) == 1:  # the name may also be a token, as in a column A of A, B and C
        counts = cells[0].iloc[1:].value_counts()
        rare = 4 * counts.get(column, 0) <= counts.median()
        starts = cells.index[cells[0] == column][1:] if rare else []
    parts: list[pd.DataFrame] = []
    for _, part in cells.groupby(cells.index.isin(starts).cumsum()):
        if parts and _is_other_table(part, known, options):
            notes.append(
                f"Line {part.index[0]} begins another kind of table, which is left out. To read "
                f"that one, --set task.header={part.index[0]}."
            )
            continue
        footer = part[0].eq("extraInfo").cummax()
        if footer.any():
            notes.append("PsychoPy's footer, from 'extraInfo' on, is left out.")
        parts.append(part[~footer])
    if len(parts) > 1:
        notes.append("The header comes again further down, so it is read as logs that were joined.")
    return parts


def _is_other_table(part: pd.DataFrame, first_names: set[str], options: Options) -> bool:
    """Tell a table that says something else about the trials from a log of further ones."""
    names = part.iloc[0].dropna().tolist()
    if names[:3] == PRESENTATION_SUMMARY and "Type" not in first_names:
        return True
    labels = (options.participant, options.session, options.block, options.trial)
    chosen = first_names & {*labels, options.rt, options.correct, options.error}
    lacking = sorted(chosen.difference(names))
    if 2 * len(first_names.intersection(names)) > len(first_names):
        if lacking:
            raise InputError(f"The log from line {part.index[0]} on has no column {lacking[0]!r}.")
        return False
    if lacking:
        return True
    if options.participant not in chosen:
        raise InputError(
            f"Line {part.index[0]} is a header with other columns. Are these more trials, or the "
            "same ones again? Put each table in a file of its own."
        )
    return False


def _under_header(
    cells: pd.DataFrame, lines: list[str], options: Options, notes: list[str]
) -> pd.DataFrame:
    """Give the rows below the first its names. A row with more cells than names is an error."""
    names = cells.iloc[0].dropna().tolist()
    rows = cells.iloc[1:]
    filled = (rows.notna() & rows.ne("")).any(axis=1)
    widths = rows[filled].count(axis=1)
    if len(names) > 1:  # in a single column, a blank line is an empty cell
        rows = rows[filled]
    if len(widths) and widths.median() == len(names) + 1:
        first_line = lines[widths.index[0] - 1]
        if _has_row_names(rows[len(names)], first_line, options):
            notes.append("The first cell of each row is a row name, as R writes them.")
            names.insert(0, "")
        else:
            names.append("")
    for line, width in widths[widths > len(names)].items():
        raise InputError(
            f"Line {line} has {width} cells, where {len(names)} are expected. If a cell has the "
            "delimiter in it, put that cell in quotation marks. If the header is not on line "
            f"{cells.index[0]}, --set task.header=N."
        )
    rows = rows.iloc[:, : len(names)].set_axis(_unique(names), axis=1)
    # A delimiter at the end of every line makes no column.
    return rows if names[-1] or rows.iloc[:, -1].fillna("").any() else rows.iloc[:, :-1]


def _has_row_names(last: pd.Series, first_line: str, options: Options) -> bool:
    """Tell whether the cell without a name is the first of each row, or the last."""
    if options.row_names != "auto":
        return options.row_names
    # R quotes the row's number, and no other number.
    if re.match(r'"\d+"[^"]', first_line) and not re.search(r'"-?\d+\.\d+"', first_line):
        return True
    if last.fillna("").any():
        raise InputError(
            f"From line {last.index[0]} on, rows have one cell more than the header. If the first "
            "is a row name, as R writes, --set task.row_names=true. If the last has no name, "
            "--set task.row_names=false. A decimal comma needs quotation marks."
        )
    return False


def _without_text_lines(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Leave out lines such as `== Block 2 ==`: alone in their row, and unlike any other row."""
    first = table.iloc[:, 0].fillna("")
    alone = first.ne("") & table.iloc[:, 1:].fillna("").eq("").all(axis=1)
    texts = first[alone & ~first.isin(first[~alone])]
    texts = texts[texts.str.strip().str.match(LINE_OF_TEXT)]
    if texts.empty or 2 * alone.sum() > len(table) or 5 * len(texts) > len(table):
        return table
    notes.append(f"Left out {len(texts):,} lines of text, which make no break: {listed(texts, 3)}.")
    return table.drop(texts.index)


def _unique(names: list[str]) -> list[str]:
    """Tell a blank or repeated name from the others by its number."""
    names = [plain(name.strip()) for name in names]
    return [
        name if name and name not in names[:place] else f"{name} (column {place + 1})".strip()
        for place, name in enumerate(names)
    ]


def _all_names(tables: list[pd.DataFrame]) -> list[str]:
    return list(dict.fromkeys(name for table in tables for name in table))
