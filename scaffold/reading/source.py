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

TABLE_NAME = "data"  # what a table in memory is called
OTHER_FORMATS = {
    "an R file": ".rdata .rda .rds",
    "a MATLAB file": ".mat",
    "a NumPy file": ".npy .npz",
    "a workbook other than .xlsx": ".xls .ods .numbers",
    "an archive": ".zip .gz .bz2 .xz",
    "in a format that is not read here": ".sav .dta .edat2 .edat3 .psydat .pkl .parquet .h5",
}
FAILED_FORMULAS = (UNSAVED, "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!")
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

    @property
    def other_columns(self) -> pd.Index:
        """The names of all columns but that of the tokens."""
        return self.rows.columns.drop(self.token_column)

    def error(self, row: int | np.integer, message: str) -> InputError:
        """Return an error that says where this row stood."""
        return InputError(f"{self.place(row)}: {message}")

    def place(self, row: int | np.integer) -> str:
        """Name the file and the line of a row."""
        name = self.names[self.file[row]]
        unit = "row" if name == TABLE_NAME else "line"
        return f"{name}, {unit} {self.line[row]}"

    def values(self, column: str) -> pd.Series:
        """Return a column in plain spelling, as categories, so that each is worked on once."""
        if column not in self._values:
            written_codes, written = pd.factorize(self.rows[column])
            # Several written forms, such as 1 and 1.0, may have one plain spelling.
            spellings = np.array([cells.plain(cell) for cell in written], object)
            plain_codes, categories = pd.factorize(spellings)
            codes = plain_codes[written_codes]
            self._values[column] = pd.Series(pd.Categorical.from_codes(codes, categories))
        return self._values[column].rename(column)

    def numbers(self, column: str) -> np.ndarray:
        """Return a column as numbers, with NaN where it has none."""
        values = self.values(column).cat
        return np.array([cells.number(cell) for cell in values.categories])[values.codes]

    def chosen(self, wanted: str, option: str) -> pd.Series:
        """Return the values of the column that an option names. Every file must have it."""
        try:
            column = cells.find_column(self.rows.columns, wanted)
        except InputError as error:
            raise InputError(f"--{option}, in {self.names[0]}: {error}") from None
        for name, columns in zip(self.names, self.columns, strict=True):
            if column not in columns:
                raise InputError(f"--{option}: {name} has no column {column!r}, as others have.")
        failed_rows = np.flatnonzero(self.values(column).isin(FAILED_FORMULAS))
        if len(failed_rows):
            raise self.error(
                failed_rows[0],
                f"{column!r} (--{option}) is a formula that failed, or has no saved value. Open "
                "the workbook in Excel or LibreOffice, check that cell, and save it again.",
            )
        return self.values(column)


def from_table(csv: str, options: Options) -> Source:
    """Take a table that was in memory, and so has no layout to work out. Rows count from 0."""
    table = pd.read_csv(io.StringIO(csv), dtype=object, na_filter=False, skip_blank_lines=False)
    table = table.rename(columns=cells.plain)
    inputs = {TABLE_NAME: hashlib.sha256(csv.encode()).hexdigest()}
    return _join_tables({TABLE_NAME: table}, options, argument=[0], inputs=inputs)


def from_files(options: Options, report: list[str]) -> Source:
    """Read every file that the options name, and add the columns that their names hold."""
    argument_by_path = paths.find(options.files, report)
    several_files = len(argument_by_path) > 1
    folder = os.path.commonpath([path.parent for path in argument_by_path])
    tables = {}
    inputs = {}
    files_by_note: dict[str, list[str]] = {}  # so that 200 files of one form make one sentence
    for path in argument_by_path:
        content = read_bytes(path)
        name = str(path.relative_to(folder))
        notes: list[str] = []
        try:
            table = _read_file(content, path, options, notes)
        except InputError as error:
            message = str(error)
            if several_files:
                message += " If it is no trial log, move it, or give a pattern that leaves it out."
            raise InputError(message) from None
        name_parts = paths.name_parts(path)
        if several_files:
            name_parts["file"] = name
        _add_name_columns(table, name_parts, notes)
        tables[str(path)] = table
        inputs[str(path)] = hashlib.sha256(content).hexdigest()
        for note in notes:
            files_by_note.setdefault(note, []).append(name)
    for note, names in files_by_note.items():
        report.append(f"{cells.listed(names, 3)}: {note}")
    return _join_tables(tables, options, list(argument_by_path.values()), inputs)


def _add_name_columns(table: pd.DataFrame, name_parts: dict[str, str], notes: list[str]) -> None:
    """Add a column for each part of a file's name, under another name if that one is taken."""
    for key, value in name_parts.items():
        if key in table:
            notes.append(f"{key!r} is its own column. What its name says is '{key}_in_name'.")
            table[f"{key}_in_name"] = value
        else:
            table[key] = value


def _read_file(content: bytes, path: Path, options: Options, notes: list[str]) -> pd.DataFrame:
    """Read a workbook, a delimited table or a list of tokens into rows indexed by line."""
    suffix = path.suffix.lower()
    for kind, suffixes in OTHER_FORMATS.items():
        if suffix in suffixes.split():
            raise InputError(f"{path} is {kind}. Export it as CSV, or in Python {USE_PYTHON}")
    if suffix != ".xlsx":  # outside of the `try`, since its errors name the file already
        text = _decode_text(content, path, notes)
    try:
        if suffix == ".xlsx":
            text = sheet_as_csv(content, options.sheet, options.column)
        text = NOT_DATA.sub("", text)
        if options.column:
            return read_table(text, options, notes)
        return read_typed(text, options, notes)
    except InputError as error:
        raise InputError(f"Cannot read {path}. {error}") from None


def _decode_text(content: bytes, path: Path, notes: list[str]) -> str:
    """Decode a text file, with a note if its encoding is a guess."""
    try:
        text, encoding = decode(content, path)
    except InputError as error:
        raise InputError(f"{error} If it is in another format, {USE_PYTHON}") from None
    if encoding == WINDOWS:
        notes.append("Read as Windows-1252. If letters look wrong, save it as UTF-8.")
    return text


def _join_tables(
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
