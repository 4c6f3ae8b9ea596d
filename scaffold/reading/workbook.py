"""An Excel sheet as CSV text, so that one set of rules reads both."""

import io
from typing import Any

import pandas as pd

from scaffold.core.errors import InputError
from scaffold.reading.cells import listed
from scaffold.reading.header import TITLE_LINES

UNSAVED = "#FORMULA!"  # stands for a formula whose value is not in the file


def sheet_as_csv(content: bytes, wanted: str, column: str) -> str:
    """Return the sheet of this name, or the only one that has data, or that names the column."""
    book = _open(content, values=False)
    filled = [sheet.title for sheet in book.worksheets if any(map(any, sheet.values))]
    chosen = [name for name in filled if wanted in ("", name)]
    if len(chosen) > 1:
        chosen = [name for name in chosen if _names(book[name], column)]
    if len(chosen) != 1:
        raise InputError(
            f"Its sheets with data are: {listed(filled) or 'none'}. "
            "Choose one with --set task.sheet=NAME."
        )
    sheet = book[chosen[0]]
    cells = pd.DataFrame(sheet.values, dtype=object).to_numpy(copy=True)
    formulas = [cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"]
    if formulas:
        values = _open(content, values=True)[sheet.title]
        for formula in formulas:
            saved = values.cell(formula.row, formula.column)
            unsaved = saved.value is None and saved.data_type == "n"  # an empty text is a value
            cells[formula.row - 1, formula.column - 1] = UNSAVED if unsaved else saved.value
    for merged in sheet.merged_cells.ranges:  # only the top row of a merged cell has its value
        top, left = merged.min_row - 1, merged.min_col - 1
        cells[top : merged.max_row, left] = cells[top, left]
    return pd.DataFrame(cells, dtype=object).to_csv(header=False, index=False, lineterminator="\n")


def _names(sheet: Any, column: str) -> bool:
    top = sheet.iter_rows(max_row=min(TITLE_LINES, sheet.max_row), values_only=True)
    return any(str(cell).strip().casefold() == column.casefold() for row in top for cell in row)


def _open(content: bytes, values: bool) -> Any:
    import openpyxl  # slow to import, and most logs are text

    try:
        return openpyxl.load_workbook(io.BytesIO(content), data_only=values)
    except Exception as error:  # a damaged workbook raises errors of many unrelated kinds
        raise InputError(f"It does not open as an Excel workbook: {error}") from None
