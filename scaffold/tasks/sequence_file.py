"""Reading tokens from a typed list, a run of letters, or a column of a trial log."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from scaffold.errors import InputError, unknown

Rows = list[list[str]]

TITLE_LINES = 30  # a header or title is looked for this far down
RUN_LENGTH = 30  # a word this long is a run of one-letter tokens
EPISODE_WIDTH = 16  # lines of one length up to this could be episodes, or a table
WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
FENCE = re.compile(r"^```.*", re.MULTILINE)  # comes along when text is pasted from Markdown

csv.field_size_limit(2**30)  # a run of letters is one field


def read_tokens(text: str, column: str, episode_length: int | str) -> list[str]:
    """The tokens in order. `episode_length` is a number, "stream", or "auto" if unsaid."""
    text = FENCE.sub("", unicodedata.normalize("NFC", text))
    try:
        rows = [[cell] for cell in _column(text, column.strip())] if column else _typed(text)
    except csv.Error as error:
        raise InputError(f"A quotation mark is not closed or not doubled ({error}).") from None
    words = [word for row in rows for word in row]
    if _are_runs(words, episode_length):
        rows = [list("".join(word.split())) for word in words]
    elif episode_length == "auto":
        _refuse_ambiguous(rows)
    if isinstance(episode_length, int):
        _check_episodes(rows, episode_length)
    words = [word for row in rows for word in row]
    # Spreadsheets and pandas save 1 as 1.0 when its column has an empty cell.
    whole = {word: found[1] for word in set(words) if (found := WHOLE_NUMBER.fullmatch(word))}
    return [whole.get(word, word) for word in words]


def _table(text: str, delimiter: str) -> Iterator[list[str]]:
    """Rows that are not blank, with their cells trimmed."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        if (
            any("\n" in cell for cell in row)
            and sum(cell.count("\n") for cell in row) > TITLE_LINES
        ):
            raise csv.Error(f"before line {reader.line_num}")
        if any(cells := [cell.strip() for cell in row]):
            yield cells


def _delimiter(text: str) -> str:
    """The one that the most lines have."""
    lines = re.sub(r'"[^"\n]*"', "", text[:100_000]).splitlines()
    # Beside semicolons or tabs, a comma is a decimal sign; so it loses a tie.
    return max(
        ";\t,", key=lambda mark: sum(mark in line.strip(" \t" * (mark != "\t")) for line in lines)
    )


def _column(text: str, name: str) -> list[str]:
    seen: list[str] = []
    for delimiter in (_delimiter(text), ",", ";", "\t", " "):
        rows = _table(text, delimiter)
        for _, header in zip(range(TITLE_LINES), rows, strict=False):
            folded = [cell.casefold() for cell in header]
            names, wanted = (header, name) if name in header else (folded, name.casefold())
            if names.count(wanted) > 1:
                raise InputError(f"It has {names.count(wanted)} columns called {name!r}.")
            if wanted in names:
                index = names.index(wanted)
                # Logs have rows for instructions and breaks, and joined logs repeat their header.
                return [r[index] for r in rows if len(r) > index and r[index] and r != header]
            if delimiter == _delimiter(text) and sum(map(bool, header)) > len(seen):
                seen = [cell[:40] for cell in header if cell]
    raise unknown("column", name, seen)


def _typed(text: str) -> Rows:
    """The words of each line, below any title or header."""
    table = list(_table(text, _delimiter(text)))
    rows = [[word for cell in row for word in re.split(r"[\s,;]+", cell) if word] for row in table]
    if runs := _runs([word for row in rows for word in row]):
        return _below_title(rows, set("".join(runs)))
    counts, first = Counter(word for row in rows for word in row), 0
    # A title or header is made of words that the lines below it do not use.
    for line, row in enumerate(rows[: min(TITLE_LINES, len(rows) - 1)]):
        counts.subtract(row)
        if 2 * sum(counts[word] > 0 for word in row) > len(row):
            return rows[first:]
        first = line + 1
        names = [cell for cell in table[line] if cell]
        width = Counter(map(len, table[first : first + 100])).most_common(1)[0][0]
        heads_columns = len(names) > 1 and len(table[line]) == width and len(table) > first + 1
        if heads_columns and sum(map(bool, table[-1])) > 1:
            raise InputError(f"It is a table. Choose a --column from: {', '.join(names)[:400]}.")
    return rows  # nothing recurs, so there is no title


def _runs(words: list[str]) -> list[str]:
    """The words too long to be tokens. A file name may be as long, but has marks and recurs."""
    long = Counter(word for word in words if len(word) >= RUN_LENGTH)
    plain = [word for word in long if word.isalnum()]
    return plain or (list(long) if 2 * long.total() > len(words) == len(set(words)) else [])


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


def _are_runs(words: list[str], episode_length: int | str) -> bool:
    episodes = set(map(len, words)) == {episode_length} and "".join(set(words)).isalnum()
    return episodes or len(words) == 1 or bool(_runs(words))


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
