"""Reading tokens from a typed list, a run of letters, or a column of a trial log."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from typing import Literal

from scaffold.core.errors import InputError, unknown

Rows = list[list[str]]
Letters = bool | Literal["auto"]

TITLE_LINES = 30  # a header or title is looked for this far down
RUN_LENGTH = 30  # a word this long is a run of one-letter tokens, unless it recurs
EPISODE_WIDTH = 16  # lines of one length up to this could be episodes, or a table
WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+(e\+00)?")
# The fence around text pasted from Markdown, and the byte-order marks of files that were joined.
NOT_DATA = re.compile(r"^```.*|\ufeff", re.MULTILINE)

csv.field_size_limit(2**30)  # a run of letters is one field


def read_tokens(
    text: str, column: str = "", episode_length: int | str = "auto", letters: Letters = "auto"
) -> list[str]:
    """The tokens in order. The options are the settings of the same names."""
    text = NOT_DATA.sub("", unicodedata.normalize("NFC", text))
    try:
        if column:
            cells = list(_column(text, column.strip()))
            whole = all(len(cell.split()) == episode_length for cell in cells)
            rows = [cell.split() if whole else [cell] for cell in cells]
        else:
            rows = _typed(text, episode_length)
    except csv.Error as error:
        raise InputError(f"A quotation mark is not closed or not doubled ({error}).") from None
    if _are_letters(rows, episode_length) if letters == "auto" else letters:
        rows = [list("".join("".join(row).split())) for row in rows]
    if isinstance(episode_length, int):
        _check_episodes(rows, episode_length)
    elif episode_length == "auto":
        _refuse_ambiguous(rows)
    # Spreadsheets and pandas save 1 as 1.0 when its column has an empty cell.
    plain = {
        word: found[1]
        for word in set(chain.from_iterable(rows))
        if (found := WHOLE_NUMBER.fullmatch(word))
    }
    return [plain.get(word, word) for row in rows for word in row]


def _table(text: str, delimiter: str) -> Iterator[list[str]]:
    """Rows that are not blank, with their cells trimmed."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        # A cell may have several lines. If they look like rows, a quotation has swallowed them.
        if any("\n" in cell and cell.count(delimiter) >= len(row) - 1 for cell in row):
            raise csv.Error(f"before line {reader.line_num}")
        if any(cells := [cell.strip() for cell in row]):
            yield cells


def _delimiter(text: str) -> str:
    """The one that the most lines have."""
    lines = [line.strip(" ") for line in re.sub(r'"[^"\n]*"', "", text[:100_000]).splitlines()]
    # Beside semicolons or tabs, a comma is a decimal sign; so it loses a tie.
    return max(";\t,", key=lambda mark: sum(mark in line for line in lines))


def _column(text: str, name: str) -> Iterator[str]:
    """The filled cells. Logs have rows for instructions and breaks, in which it is empty."""
    delimiters = dict.fromkeys((_delimiter(text), ",", ";", "\t", " "))
    for delimiter in delimiters:
        rows = _table(text, delimiter)
        for header in islice(rows, TITLE_LINES):
            named = [cell for cell in header if cell == name] or [
                cell for cell in header if cell.casefold() == name.casefold()
            ]
            if len(named) > 1:
                raise InputError(f"It has {len(named)} columns called {name!r}.")
            if named:
                return _cells_below(rows, header, named[0])
    widest = max(islice(_table(text, _delimiter(text)), TITLE_LINES), key=len, default=[])
    raise unknown("column", name, [cell[:40] for cell in widest if cell])


def _cells_below(rows: Iterator[list[str]], header: list[str], name: str) -> Iterator[str]:
    index, names = header.index(name), set(filter(None, header))
    for row in rows:
        if row[0] == "extraInfo":  # PsychoPy's footer
            return
        if name in row and 2 * len(names.intersection(row)) > len(names):
            index = row.index(name)  # the header of another log, joined on
        elif len(row) > index and row[index]:
            yield row[index]


def _typed(text: str, episode_length: int | str) -> Rows:
    """The words of each line, below any title or header."""
    if text.lstrip().startswith("[") and text.rstrip().endswith("]"):  # from Python or JSON
        text = re.sub(r"[\[\"']", "", re.sub(r"\s+", " ", text)).replace("]", "\n")
    table = list(_table(text, _delimiter(text)))
    rows = [[word for cell in row for word in re.split(r"[\s,;]+", cell) if word] for row in table]
    if runs := _runs(rows):
        return _below_title(rows, set("".join(runs)))
    numbered = [str(n) for n in range(len(rows[0]) if len(rows) > 1 else 0)]
    if len(numbered) > 3 and rows[0] == numbered and rows.count(numbered) == 1:
        return rows[1:]  # how pandas heads columns that have no names
    counts, first = Counter(chain.from_iterable(rows)), 0
    # A title or header is made of words that the lines below it do not use.
    for line, row in enumerate(rows[: min(TITLE_LINES, len(rows) - 1)]):
        counts.subtract(row)
        if 2 * sum(counts[word] > 0 for word in row) > len(row):
            return rows[first:]
        first = line + 1
        names = [cell for cell in table[line] if cell]
        width = Counter(map(len, table[first : first + 100])).most_common(1)[0][0]
        heads_columns = len(names) > 1 and len(table[line]) == width and len(table) > first + 1
        if heads_columns and sum(map(bool, table[-1])) > 1 and len(names) != episode_length:
            raise InputError(f"It is a table. Choose a --column from: {', '.join(names)[:400]}.")
    # Nothing has recurred. These lines were a title only if the data are all on the next one.
    return rows[first:] if rows and len(rows[-1]) > sum(map(len, rows[:-1])) else rows


def _runs(rows: Rows) -> list[str]:
    """The words too long to be tokens. The name of a stimulus may be as long, but recurs."""
    long = Counter(word for row in rows for word in row if len(word) >= RUN_LENGTH)
    return list(long) if 2 * len(long) > long.total() else []


def _below_title(rows: Rows, letters: set[str]) -> Rows:
    """The lines from the first that has only these letters."""
    fits = [letters.issuperset("".join(row)) for row in rows]
    first = fits.index(True) if any(fits) else 0
    for row, fit in zip(rows[first:], fits[first:], strict=True):
        if not fit and (len(row) > 1 or not row[0].isalnum()):
            raise InputError(
                f"The line {' '.join(row)[:60]!r} is no run of letters, as others are. Remove "
                "the other text, or put a header on top and name it with --column."
            )
    return rows[first:]


def _are_letters(rows: Rows, episode_length: int | str) -> bool:
    """Whether each letter is a token, and not each word."""
    if _runs(rows) or sum(map(len, rows)) == 1:
        return True
    words = {word for row in rows[:-1] for word in row}  # a wrapped run's last line is shorter
    lengths, alphabet = set(map(len, words)), set("".join(words))
    if len(lengths) != 1 or max(map(len, rows)) > 1 or not "".join(alphabet).isalnum():
        return False
    (length,) = lengths
    spelt = length > 3 and (len(words) > len(alphabet) or length >= RUN_LENGTH)
    if spelt != (length == episode_length):
        raise InputError(
            f"Is {rows[0][0][:40]!r} one token, or {length}? If each letter is a token, --set "
            "task.letters=true; if each word is, --set task.letters=false."
        )
    return spelt


def _refuse_ambiguous(rows: Rows) -> None:
    widths = set(map(len, rows))
    widest = max(widths, default=0)
    if len(rows) >= 10 and widest > 1 and widest <= (EPISODE_WIDTH if len(widths) == 1 else 3):
        raise InputError(
            f"Its lines have {'' if len(widths) == 1 else 'up to '}{widest} words each, which is "
            f"ambiguous. For episodes, --set task.episode_length={widest}. For one stream, --set "
            "task.episode_length=stream. For a table, or tokens with spaces in them, put a "
            "header on top and name it with --column."
        )


def _check_episodes(rows: Rows, length: int) -> None:
    if max(map(len, rows), default=0) > 1:
        for number, row in enumerate(rows, 1):
            if len(row) % length:
                raise InputError(
                    f"Row {number} of its data ({' '.join(row)[:60]}) has {len(row)} tokens, "
                    f"which is not whole episodes of task.episode_length = {length}."
                )
    elif len(rows) % length:
        raise InputError(
            f"Its {len(rows):,} tokens are not whole episodes of task.episode_length = {length}."
        )
