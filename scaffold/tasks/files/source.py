"""From files to rows of text, each of which knows where it stood."""

import hashlib
import io
import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError
from scaffold.core.text import WINDOWS, decode, read_bytes
from scaffold.tasks.files.options import Options, listed
from scaffold.tasks.files.paths import name_parts
from scaffold.tasks.files.table import read_table
from scaffold.tasks.files.typed import read_typed

OTHER_FORMATS = {
    ".mat": "a MATLAB file: export it with writetable or writematrix",
    ".npy": "a NumPy array: export it with numpy.savetxt",
    ".npz": "a NumPy archive: export one array with numpy.savetxt",
    ".xls": "an old Excel workbook: save it as .xlsx or CSV",
    ".ods": "an OpenDocument workbook: save it as .xlsx or CSV",
}
# The fence around text pasted from Markdown, and the byte-order marks of files that were joined.
NOT_DATA = re.compile(r"^```.*|\ufeff", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    """The rows of all the files. `file` and `line` say where each one stood."""

    rows: pd.DataFrame
    column: str  # the one that has the tokens
    file: np.ndarray
    line: np.ndarray
    paths: list[Path]
    argument: np.ndarray  # for each path, which --file named it
    columns: list[set[str]]  # for each path
    inputs: dict[str, str]

    def error(self, row: int, message: str) -> InputError:
        return InputError(f"{self.paths[self.file[row]]}, line {self.line[row]}: {message}")


def load(paths: dict[Path, int], options: Options, report: list[str]) -> Source:
    tables, inputs, column = [], {}, ""
    remarks: dict[str, list[str]] = {}  # so that 200 files of one form make one sentence
    folder = os.path.commonpath([path.parent for path in paths])
    for path in paths:
        data, name, notes = read_bytes(path), str(path.relative_to(folder)), list[str]()
        inputs[str(path)] = hashlib.sha256(data).hexdigest()
        text = _text(data, path, options.sheet, notes)
        try:
            table, own = (read_table if options.column else read_typed)(text, options, notes)
        except InputError as error:
            raise InputError(f"Cannot read {path}. {error}") from None
        if column not in ("", own):
            raise InputError(
                f"--column {options.column} is {own!r} in {path}, but {column!r} in the files "
                "before it. Give the column one name in all of them."
            )
        column = own
        parts = name_parts(path) | ({"file": name} if len(paths) > 1 else {})
        for key, value in parts.items():
            if key in table:
                notes.append(f"{key!r} is its own column. What its name says is '{key}_in_name'.")
            table[f"{key}_in_name" if key in table else key] = value
        tables.append(table)
        for note in notes:
            remarks.setdefault(note, []).append(name)
    report.extend(f"{listed(names, 3)}: {note}" for note, names in remarks.items())
    rows = pd.concat(tables).fillna("").astype(str)
    file = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    line, argument = rows.index.to_numpy(), np.array(list(paths.values()))
    rows, columns = rows.reset_index(drop=True), [set(table) for table in tables]
    return Source(rows, column, file, line, list(paths), argument, columns, inputs)


def _text(data: bytes, path: Path, sheet: str, notes: list[str]) -> str:
    if path.suffix.lower() in OTHER_FORMATS:
        raise InputError(f"Cannot read {path}. It is {OTHER_FORMATS[path.suffix.lower()]}.")
    if path.suffix.lower() == ".xlsx":
        return _sheet(data, path, sheet)
    text, encoding = decode(data, path)
    if encoding == WINDOWS:
        notes.append("Read as Windows-1252. If letters look wrong, save it as UTF-8.")
    return NOT_DATA.sub("", text) if "```" in text or "\ufeff" in text else text


def _sheet(data: bytes, path: Path, sheet: str) -> str:
    """A sheet as CSV, so that one set of rules reads both."""
    try:
        sheets = pd.read_excel(
            io.BytesIO(data), None, header=None, dtype=str, na_filter=False, engine="openpyxl"
        )
    except Exception as error:  # a damaged workbook raises errors of many unrelated kinds
        raise InputError(f"Cannot read {path} as an Excel workbook: {error}") from None
    filled = [name for name, cells in sheets.items() if cells.size]
    chosen = [name for name in filled if sheet in ("", name)]
    if len(chosen) != 1:
        raise InputError(
            f"The sheets with data in {path} are: {listed(filled) or 'none'}. "
            "Choose one with --set task.sheet=NAME."
        )
    return sheets[chosen[0]].to_csv(header=False, index=False, lineterminator="\n")
