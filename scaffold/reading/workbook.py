"""An Excel sheet as CSV text, so that one set of rules reads both."""

import io
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError
from scaffold.reading.cells import listed
from scaffold.reading.header import TITLE_LINES

UNSAVED = "#FORMULA!"  # stands for a formula whose value is not in the file


def sheet_as_csv(content: bytes, wanted: str, column: str) -> str:
    """Return the sheet of this name, or the only one that has data, or that names the column."""
    sheet = _choose_sheet(_open(content, values=False), wanted, column)
    cells = pd.DataFrame(sheet.values, dtype=object).to_numpy(copy=True)
    _fill_in_formulas(cells, sheet, content)
    for merged in sheet.merged_cells.ranges:  # only the top row of a merged cell has its value
        top = merged.min_row - 1
        left = merged.min_col - 1
        cells[top : merged.max_row, left] = cells[top, left]
    return pd.DataFrame(cells, dtype=object).to_csv(header=False, index=False, lineterminator="\n")


def _choose_sheet(book: Any, wanted: str, column: str) -> Any:
    """Return the one sheet that fits, or else ask which."""
    with_data = [sheet.title for sheet in book.worksheets if any(map(any, sheet.values))]
    candidates = [name for name in with_data if not wanted or name == wanted]
    if len(candidates) > 1:
        candidates = [name for name in candidates if _has_column(book[name], column)]
    if len(candidates) != 1:
        raise InputError(
            f"Its sheets with data are: {listed(with_data) or 'none'}. "
            "Choose one with --set task.sheet=NAME."
        )
    return book[candidates[0]]


def _fill_in_formulas(cells: np.ndarray, sheet: Any, content: bytes) -> None:
    """Replace each formula among the cells by the value that was saved with it."""
    formulas = [cell for cell in chain.from_iterable(sheet.iter_rows()) if cell.data_type == "f"]
    if not formulas:
        return
    values = _open(content, values=True)[sheet.title]
    for formula in formulas:
        saved = values.cell(formula.row, formula.column)
        unsaved = saved.value is None and saved.data_type == "n"  # an empty text is a value
        cells[formula.row - 1, formula.column - 1] = UNSAVED if unsaved else saved.value


def _has_column(sheet: Any, column: str) -> bool:
    """Tell whether a cell near the top of the sheet has this name."""
    top_rows = sheet.iter_rows(max_row=min(TITLE_LINES, sheet.max_row), values_only=True)
    cells = chain.from_iterable(top_rows)
    return any(str(cell).strip().casefold() == column.casefold() for cell in cells)


def _open(content: bytes, values: bool) -> Any:
    """Open a workbook, with either its formulas or their saved values in the cells."""
    import openpyxl  # slow to import, and most logs are text

    try:
        return openpyxl.load_workbook(io.BytesIO(content), data_only=values)
    except Exception as error:  # a damaged workbook raises errors of many unrelated kinds
        raise InputError(f"It does not open as an Excel workbook: {error}") from None
