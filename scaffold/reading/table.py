"""Reading a delimited table with pandas, so that each row knows its line."""

import io
import re
from itertools import chain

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
        # All rows are one participant's, so too many can be refused before they are parsed.
        check_size(text.count("\n") - text.count("\n\n") - TITLE_LINES)
    lines = text.rstrip("\n").split("\n")
    delimiter, header_line = find_header(lines, options)
    if header_line > 1:
        notes.append(f"The header is on line {header_line}. What is above it is left out.")
    cells = _parse(lines, delimiter, first_line=max(header_line, 1))
    if not header_line:
        notes.append("It has no header, so its columns go by number.")
        cells = _add_numbered_header(cells)
    logs = _split_joined_logs(cells, options, notes)
    tables = [_apply_header(log, lines, options, notes) for log in logs]
    names = list(dict.fromkeys(chain.from_iterable(table.columns for table in tables)))
    joined = pd.concat(table.reindex(columns=names, fill_value="") for table in tables)
    return _without_text_lines(joined, notes)


def _parse(lines: list[str], delimiter: str, first_line: int) -> pd.DataFrame:
    """Split the lines from `first_line` on into rows of cells, indexed by line."""
    body = lines[first_line - 1 :]
    text = "\n".join(body) + "\n"
    unquoted_lines = re.sub(r'"[^"]*"', "", text).split("\n")
    width = 2 + max(line.count(delimiter) for line in unquoted_lines)
    if width * max(len(body), 10_000) > MAX_CELLS:
        raise InputError(f"It has lines of {width:,} cells: too many. Instead, {USE_PYTHON}")
    stream = io.StringIO(text)
    try:
        cells = pd.read_csv(
            stream,
            sep=delimiter,
            names=range(width),
            engine="python",  # unlike the C engine, it tells an empty cell from one a row lacks
            skipinitialspace=True,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
        )
    except ValueError:
        # Blame the first line with an odd number of marks, unless the parser stopped before it.
        last_read = first_line + text.count("\n", 0, stream.tell()) - 1
        unbalanced = (number for number, line in enumerate(body, first_line) if line.count('"') % 2)
        raise _quotation_error(min(next(unbalanced, last_read), last_read)) from None

    lines_per_row = np.ones(len(cells), int)
    if len(cells) < len(body):  # a quoted cell may have several lines
        lines_per_row += cells.fillna("").map(lambda cell: cell.count("\n")).sum(axis=1).to_numpy()
    cells.index = first_line + lines_per_row.cumsum() - lines_per_row
    _refuse_swallowed_rows(cells[lines_per_row > 1], delimiter)
    return cells


def _refuse_swallowed_rows(multiline_rows: pd.DataFrame, delimiter: str) -> None:
    """Refuse a quoted cell of several lines that has as many delimiters as a whole row."""
    for line, row in multiline_rows.iterrows():
        delimiters_inside = max(cell.count(delimiter) for cell in row.dropna() if "\n" in cell)
        if delimiters_inside >= max(row.count() - 1, 1):
            raise _quotation_error(line)


def _quotation_error(line: int) -> InputError:
    return InputError(f"Line {line} has a quotation mark that is not closed or not doubled.")


def _add_numbered_header(cells: pd.DataFrame) -> pd.DataFrame:
    """Put a header 1, 2, 3, ... on line 0, as wide as most rows are."""
    width = cells.count(axis=1).mode().max()
    cells.loc[0] = [str(place + 1) if place < width else None for place in cells.columns]
    return cells.sort_index()


def _split_joined_logs(
    cells: pd.DataFrame, options: Options, notes: list[str]
) -> list[pd.DataFrame]:
    """Cut the rows where a header comes again, and leave out a table of another kind."""
    names = cells.iloc[0].dropna().tolist()
    unique_names = _unique_names(names)
    token_column = names[unique_names.index(find_column(unique_names, options.column))]
    first_names = {name for name in names if name}
    header_lines = _repeated_headers(cells, token_column, first_names)
    logs: list[pd.DataFrame] = []
    for _, part in cells.groupby(cells.index.isin(header_lines).cumsum()):
        if logs and _is_other_table(part, first_names, options):
            notes.append(
                f"Line {part.index[0]} begins another kind of table, which is left out. To read "
                f"that one, --set task.header={part.index[0]}."
            )
            continue
        in_footer = part[0].eq("extraInfo").cummax()
        if in_footer.any():
            notes.append("PsychoPy's footer, from 'extraInfo' on, is left out.")
        logs.append(part[~in_footer])
    if len(logs) > 1:
        notes.append("The header comes again further down, so it is read as logs that were joined.")
    return logs


def _repeated_headers(cells: pd.DataFrame, token_column: str, names: set[str]) -> list[int]:
    """List the lines, below the first, that are a header with some of these names."""
    if len(names) == 1:  # the name may also be a token, as in a column A of A, B and C
        counts = cells[0].iloc[1:].value_counts()
        rare = 4 * counts.get(token_column, 0) <= counts.median()
        return list(cells.index[cells[0] == token_column][1:]) if rare else []
    has_token_column = cells.eq(token_column).any(axis=1)
    has_several_names = cells.isin(names).sum(axis=1) > 1
    candidates = cells.index[has_token_column & has_several_names][1:]
    return [
        line for line in candidates if is_header(cells.loc[line].dropna().tolist(), token_column)
    ]


def _is_other_table(part: pd.DataFrame, first_names: set[str], options: Options) -> bool:
    """Tell a table that says something else about the trials from a log of further ones."""
    names = part.iloc[0].dropna().tolist()
    if names[:3] == PRESENTATION_SUMMARY and "Type" not in first_names:
        return True
    labels = (options.participant, options.session, options.block, options.trial)
    used_columns = first_names & {*labels, options.rt, options.correct, options.error}
    lacking = sorted(used_columns.difference(names))
    mostly_same_columns = 2 * len(first_names.intersection(names)) > len(first_names)
    if mostly_same_columns:
        if lacking:
            raise InputError(f"The log from line {part.index[0]} on has no column {lacking[0]!r}.")
        return False
    if lacking:
        return True
    if options.participant not in used_columns:
        raise InputError(
            f"Line {part.index[0]} is a header with other columns. Are these more trials, or the "
            "same ones again? Put each table in a file of its own."
        )
    return False


def _apply_header(
    cells: pd.DataFrame, lines: list[str], options: Options, notes: list[str]
) -> pd.DataFrame:
    """Name the columns by the first row. A row with more cells than names is an error."""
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
    too_wide = widths[widths > len(names)]
    if not too_wide.empty:
        raise InputError(
            f"Line {too_wide.index[0]} has {too_wide.iloc[0]} cells, where {len(names)} are "
            "expected. If a cell has the delimiter in it, put that cell in quotation marks. If "
            f"the header is not on line {cells.index[0]}, --set task.header=N."
        )
    rows = rows.iloc[:, : len(names)].set_axis(_unique_names(names), axis=1)
    if not names[-1] and not rows.iloc[:, -1].fillna("").any():
        return rows.iloc[:, :-1]  # a delimiter at the end of every line makes no column
    return rows


def _has_row_names(last_cells: pd.Series, first_line: str, options: Options) -> bool:
    """Tell whether the cell without a name is the first of each row, or the last."""
    if options.row_names != "auto":
        return options.row_names
    # R quotes the row's number, and no other number.
    if re.match(r'"\d+"[^"]', first_line) and not re.search(r'"-?\d+\.\d+"', first_line):
        return True
    if last_cells.fillna("").any():
        raise InputError(
            f"From line {last_cells.index[0]} on, rows have one cell more than the header. If the "
            "first is a row name, as R writes, --set task.row_names=true. If the last has no "
            "name, --set task.row_names=false. A decimal comma needs quotation marks."
        )
    return False


def _without_text_lines(table: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Leave out lines such as `== Block 2 ==`: alone in their row, and unlike any other row."""
    first_cells = table.iloc[:, 0].fillna("")
    alone = first_cells.ne("") & table.iloc[:, 1:].fillna("").eq("").all(axis=1)
    in_other_rows = first_cells.isin(first_cells[~alone])
    texts = first_cells[alone & ~in_other_rows]
    texts = texts[texts.str.strip().str.match(LINE_OF_TEXT)]
    common_enough_for_data = 2 * alone.sum() > len(table) or 5 * len(texts) > len(table)
    if texts.empty or common_enough_for_data:
        return table
    notes.append(f"Left out {len(texts):,} lines of text, which make no break: {listed(texts, 3)}.")
    return table.drop(texts.index)


def _unique_names(names: list[str]) -> list[str]:
    """Make column names unique, by adding its number to a blank or repeated one."""
    names = [plain(name.strip()) for name in names]
    unique = []
    for place, name in enumerate(names):
        if name and name not in names[:place]:
            unique.append(name)
        else:
            unique.append(f"{name} (column {place + 1})".strip())
    return unique
