"""Step one: from files, or a table in memory, to rows of text that know where they stood."""

import hashlib
import io
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from scaffold.core.errors import InputError
from scaffold.core.text import WINDOWS, decode, read_bytes
from scaffold.reading import cells, paths
from scaffold.reading.options import USE_PYTHON, Options
from scaffold.reading.table import read_table
from scaffold.reading.typed import read_typed
from scaffold.reading.workbook import UNSAVED, sheet_as_csv

DATA = "data"  # what a table in memory is called
OTHER_FORMATS = {
    "an R file": ".rdata .rda .rds",
    "a MATLAB file": ".mat",
    "a NumPy file": ".npy .npz",
    "a workbook other than .xlsx": ".xls .ods .numbers",
    "an archive": ".zip .gz .bz2 .xz",
    "in a format that is not read here": ".sav .dta .edat2 .edat3 .psydat .pkl .parquet .h5",
}
NO_VALUE = (UNSAVED, "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!")
# The fence around text pasted from Markdown, and the byte-order marks of files that were joined.
NOT_DATA = re.compile(r"^```.*|\ufeff", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    """The rows of all the files, as text."""

    rows: pd.DataFrame
    token_column: str
    file: np.ndarray  # for each row, as an index into `names`
    line: np.ndarray  # for each row
    short: np.ndarray  # whether each row ends before its header does
    names: list[str]
    columns: list[set[str]]  # of each file
    argument: np.ndarray  # for each file, which --file named it
    inputs: dict[str, str]  # the SHA-256 of each
    _values: dict[str, pd.Series] = field(default_factory=dict)

    def error(self, row: int | np.integer, message: str) -> InputError:
        """Return an error that says where this row stood."""
        return InputError(f"{self.place(row)}: {message}")

    def place(self, row: int | np.integer) -> str:
        """Name the file and the line of a row."""
        name = self.names[self.file[row]]
        return f"{name}, {'row' if name == DATA else 'line'} {self.line[row]}"

    def values(self, column: str) -> pd.Series:
        """Return a column in plain spelling, as categories, so that each is worked on once."""
        if column not in self._values:
            codes, written = pd.factorize(self.rows[column])
            merged, names = pd.factorize(np.array([cells.plain(x) for x in written], object))
            self._values[column] = pd.Series(pd.Categorical.from_codes(merged[codes], names))
        return self._values[column].rename(column)

    def numbers(self, column: str) -> np.ndarray:
        """Return a column as numbers, with NaN where it has none."""
        values = self.values(column).cat
        return np.array([cells.number(each) for each in values.categories])[values.codes]

    def chosen(self, wanted: str, option: str) -> pd.Series:
        """Return the values of the column that an option names. Every file must have it."""
        try:
            column = cells.find_column(self.rows.columns, wanted)
        except InputError as error:
            raise InputError(f"--{option}, in {self.names[0]}: {error}") from None
        for name, columns in zip(self.names, self.columns, strict=True):
            if column not in columns:
                raise InputError(f"--{option}: {name} has no column {column!r}, as others have.")
        for row in np.flatnonzero(self.values(column).isin(NO_VALUE)):
            raise self.error(
                row,
                f"{column!r} (--{option}) is a formula that failed, or has no saved value. Open "
                "the workbook in Excel or LibreOffice, check that cell, and save it again.",
            )
        return self.values(column)


def from_table(csv: str, options: Options) -> Source:
    """Take a table that was in memory, and so has no layout to work out. Rows count from 0."""
    table = pd.read_csv(io.StringIO(csv), dtype=object, na_filter=False, skip_blank_lines=False)
    table = table.rename(columns=cells.plain)
    return _joined({DATA: table}, options, [0], {DATA: hashlib.sha256(csv.encode()).hexdigest()})


def from_files(options: Options, report: list[str]) -> Source:
    """Read every file that the options name, and add the columns that their names hold."""
    found = paths.find(options.files, report)
    folder = os.path.commonpath([path.parent for path in found])
    tables, inputs = {}, {}
    remarks: dict[str, list[str]] = {}  # so that 200 files of one form make one sentence
    for path in found:
        content, name, notes = read_bytes(path), str(path.relative_to(folder)), list[str]()
        inputs[str(path)] = hashlib.sha256(content).hexdigest()
        try:
            tables[str(path)] = table = _read_file(content, path, options, notes)
        except InputError as error:
            narrower = " If it is no trial log, move it, or give a pattern that leaves it out."
            raise InputError(f"{error}{narrower if len(found) > 1 else ''}") from None
        parts = paths.name_parts(path) | ({"file": name} if len(found) > 1 else {})
        for key, value in parts.items():
            if key in table:
                notes.append(f"{key!r} is its own column. What its name says is '{key}_in_name'.")
            table[f"{key}_in_name" if key in table else key] = value
        for note in notes:
            remarks.setdefault(note, []).append(name)
    report.extend(f"{cells.listed(names, 3)}: {note}" for note, names in remarks.items())
    return _joined(tables, options, list(found.values()), inputs)


def _read_file(content: bytes, path: Path, options: Options, notes: list[str]) -> pd.DataFrame:
    suffix = path.suffix.lower()
    for kind, suffixes in OTHER_FORMATS.items():
        if suffix in suffixes.split():
            raise InputError(f"{path} is {kind}. Export it as CSV, or in Python {USE_PYTHON}")
    if suffix != ".xlsx":
        try:
            text, encoding = decode(content, path)
        except InputError as error:
            raise InputError(f"{error} If it is in another format, {USE_PYTHON}") from None
        if encoding == WINDOWS:
            notes.append("Read as Windows-1252. If letters look wrong, save it as UTF-8.")
    try:
        if suffix == ".xlsx":
            text = sheet_as_csv(content, options.sheet, options.column)
        return (read_table if options.column else read_typed)(
            NOT_DATA.sub("", text), options, notes
        )
    except InputError as error:
        raise InputError(f"Cannot read {path}. {error}") from None


def _joined(
    tables: dict[str, pd.DataFrame], options: Options, argument: list[int], inputs: dict[str, str]
) -> Source:
    """Put the tables one below another. All must have the tokens in a column of one name."""
    wanted = options.column or "token"
    token_columns = {cells.find_column(table, wanted) for table in tables.values()}
    if len(token_columns) > 1:
        raise InputError(
            f"--column {wanted} is {cells.listed(sorted(token_columns))} in different files. "
            "Give the column one name in all of them."
        )
    rows = pd.concat(tables.values())
    return Source(
        rows=rows.fillna("").reset_index(drop=True),
        token_column=token_columns.pop(),
        file=np.repeat(np.arange(len(tables)), [len(table) for table in tables.values()]),
        line=rows.index.to_numpy(),
        short=np.concatenate([table.isna().any(axis=1) for table in tables.values()]),
        names=list(tables),
        columns=[set(table) for table in tables.values()],
        argument=np.array(argument),
        inputs=inputs,
    )
